//! What the server tells of itself: `explain`, and the stages that report on a collection.

use crate::harness::Server;
use crate::raw::{Socket, at};

/// Twenty documents, in which the indexed `a` has five values and `b` is the `_id`.
fn filled(server: &Server) -> Socket {
    let mut socket = Socket::to(server);
    let documents: Vec<_> = (0..20).map(|id| format!("{{_id: {id}, a: {}, b: {id}}}", id % 5)).collect();
    socket.run(&format!("{{insert: 'c', documents: [{}]}}", documents.join(", ")));
    socket.run("{createIndexes: 'c', indexes: [{key: {a: 1}, name: 'a'}]}");
    socket
}

/// Each line is a command, or a path in the last reply and its value. `~` stands for the top stage that was run.
fn check(socket: &mut Socket, script: &str, wrap: impl Fn(&str) -> String) {
    let (mut command, mut reply) = Default::default();
    for line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
        match line.split_once(" = ") {
            None => (command, reply) = (line, socket.run(&wrap(line))),
            Some((path, expected)) => {
                let found = at(&reply, &path.replace('~', "executionStats.executionStages"));
                assert_eq!(found.replace('"', ""), expected, "{path} of {command}");
            }
        }
    }
}

const EXPLANATIONS: &str = "
    {find: 'c', filter: {a: 1, b: {$gt: 2}}, collation: {locale: 'fr'}}
        queryPlanner.parsedQuery.$and.1.b.$gt = 2
        queryPlanner.collation.locale = fr
        executionStats.nReturned = 3
        executionStats.totalDocsExamined = 4
        ~.inputStage.indexName = a
    {find: 'c', filter: {_id: 1}}
        queryPlanner.parsedQuery._id.$eq = 1
        ~.keysExamined = 1
    {find: 'c', filter: {a: 1, _id: {$gt: 2}}}
        queryPlanner.rejectedPlans.0.inputStage.indexName = _id_
    {find: 'c', filter: {a: 1}, projection: {a: 1, _id: 0}}
        ~.stage = PROJECTION_COVERED
    {find: 'missing'}
        ~.stage = EOF
    {count: 'c'}
        ~.stage = RECORD_STORE_FAST_COUNT
    {count: 'c', query: {a: 1}}
        ~.nCounted = 4
        ~.inputStage.stage = COUNT_SCAN
    {distinct: 'c', key: 'a'}
        ~.stage = DISTINCT_SCAN
        executionStats.nReturned = 5
    {update: 'c', updates: [{q: {a: 1}, u: {$set: {b: 6}}, multi: true}]}
        ~.nMatched = 4
        ~.nWouldModify = 3
    {update: 'c', updates: [{q: {b: 100}, u: {}, upsert: true}]}
        ~.nWouldUpsert = 1
    {update: 'c', updates: [{q: {}, u: {$bogus: {a: 1}}}]}
        code = 9
    {delete: 'c', deletes: [{q: {a: 1}, limit: 0}]}
        ~.nWouldDelete = 4
        executionStats.nReturned = 0
    {findAndModify: 'c', query: {a: 1}, update: {$inc: {b: 1}}, fields: {b: 1}}
        ~.inputStage.nWouldModify = 1
        executionStats.nReturned = 1
    {aggregate: 'c', pipeline: [{$match: {a: 1}}, {$limit: 2}], cursor: {}}
        queryPlanner.optimizedPipeline = true
    {aggregate: 'c', pipeline: [{$match: {a: 1}}, {$group: {_id: '$b'}}, {$sort: {_id: 1}}, {$out: 'o'}], cursor: {}}
        stages.0.$cursor.queryPlanner.parsedQuery.a.$eq = 1
        stages.0.$cursor.executionStats.totalDocsExamined = 4
        stages.1.nReturned = Long(4)
        stages.2.$sort.sortKey._id = 1
        stages.3.$out.coll = o";

#[test]
fn every_kind_of_command_is_explained_and_none_writes() {
    let server = Server::start(&[]);
    let mut socket = filled(&server);
    check(&mut socket, EXPLANATIONS, |command| format!("{{explain: {command}}}"));
    assert_eq!(at(&socket.run("{count: 'c', query: {$expr: {$eq: ['$b', '$_id']}}}"), "n"), "20");
    assert_eq!(at(&socket.run("{count: 'o'}"), "n"), "0");
}

#[test]
fn the_longest_pipeline_is_explained_side_by_side() {
    let server = Server::start(&[]);
    let stages = vec!["{$set: {b: {$add: ['$b', 1]}}}"; 1000].join(", ");
    // Receiving a reply checks how deeply it nests.
    let reply = filled(&server).run(&format!("{{aggregate: 'c', pipeline: [{stages}], explain: true}}"));
    assert_eq!(at(&reply, "stages.900.$project"), "{}");
}

const REPORTS: &str = "
    'c', pipeline: [{$collStats: {storageStats: {scale: 2}, count: {}}}, {$unset: 'host'}]
        cursor.firstBatch.0.count = 20
        cursor.firstBatch.0.storageStats.size = 280
    'c', pipeline: [{$match: {a: 1, x: null}}]
    'c', pipeline: [{$indexStats: {}}, {$match: {name: 'a'}}]
        cursor.firstBatch.0.accesses.ops = Long(1)
    'c', pipeline: [{$planCacheStats: {}}]
        cursor.firstBatch.0.candidateIndexes.1 = x
    'c', pipeline: [{$collStats: {queryExecStats: {}}}]
        code = 238
    'c', pipeline: [{$collStats: {count: {a: 1}}}]
        code = 31170
    'c', pipeline: [{$limit: 1}, {$indexStats: {}}]
        code = 40602
    'c', pipeline: [{$facet: {a: [{$collStats: {}}]}}]
        code = 40600
    'missing', pipeline: [{$collStats: {count: {}}}]
        code = 26
    'missing', pipeline: [{$indexStats: {}}]
        cursor.firstBatch = []
    'missing', pipeline: [{$planCacheStats: {}}]
        code = 50933
    1, pipeline: [{$indexStats: {}}]
        code = 73";

#[test]
fn a_report_starts_a_pipeline() {
    let server = Server::start(&[]);
    let mut socket = filled(&server);
    for field in ["w", "x", "y", "z"] {
        socket.run(&format!("{{createIndexes: 'c', indexes: [{{key: {{{field}: 1}}, name: '{field}'}}]}}"));
    }
    socket.run("{explain: {find: 'c', filter: {a: 1}}}");
    socket.run("{planCacheClear: 'c'}");
    check(&mut socket, REPORTS, |command| format!("{{aggregate: {command}, cursor: {{}}}}"));
}
