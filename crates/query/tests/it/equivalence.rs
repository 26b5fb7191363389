//! Indexes, hints and batch boundaries never change an answer. `SKINK_SEEDS` sets how many seeds to try.

use fastrand::Rng;
use skink_query::index::IndexSpec;
use skink_query::plan::{Count, Distinct};
use skink_value::notation::parse_document;
use skink_value::{Doc, DocBuf, Value, doc};

use crate::memory::Collection;
use crate::plan::{batch, plan_find, scope};

const COMMON: &[&str] = &["0", "1", "2", "3", "null"];
const RARE: &[&str] = &[
    "1.0",
    "2.5",
    "3.5",
    "Decimal128('3.5')",
    "-1",
    "255",
    "Long(3)",
    "NaN",
    "-Infinity",
    "''",
    "'a'",
    "'ab'",
    "'b'",
    "BSONSymbol('ab')",
    "true",
    "MinKey()",
    "MaxKey()",
    "ISODate(-1)",
    "[]",
    "{}",
];
const PATHS: &[&str] = &["a", "a", "a", "b", "b", "n", "a.x", "a.x", "a.y", "a.0", "a.0.x", "a.x.y"];
const PATTERNS: &[&str] = &["/^a/", "/^ab?/", "/b/", "/^A/i", "/^a|b/", "/^/"];
const COLLATIONS: &[&str] = &["{locale: 'simple'}", "{locale: 'en', strength: 1}", "{locale: 'da'}"];
const PARTIAL_FILTERS: &[&str] = &[
    "{n: {$gt: 1}}",
    "{a: {$gte: 'a'}}",
    "{a: {$exists: true}}",
    "{a: {$in: [1, 2, null]}}",
    "{$or: [{b: {$lte: 1}}, {'a.x': 2}]}",
];
/// Key patterns with their projections.
const WILDCARDS: &[(&str, &str)] = &[
    ("'$**': 1", ""),
    ("'$**': -1", ""),
    ("'a.$**': 1", ""),
    ("'a.x.$**': 1", ""),
    ("'a.0.$**': 1", ""),
    ("'$**': 1", "'a.x': 1, b: 1"),
    ("'$**': 1", "'a.x.y': 0, 'a.y': 0"),
    ("n: 1, 'a.$**': 1", ""),
    ("'$**': 1, n: -1", "n: 0"),
];

/// Writes random documents, filters and indexes in the notation.
struct Generator {
    random: Rng,
    /// Out of ten. With none, indexes are not multikey and the planner takes more liberties.
    arrays: u8,
    /// Those that indexes use, so that filters meet them often.
    paths: Vec<&'static str>,
    /// Those that indexes and queries choose from.
    collations: &'static [&'static str],
}

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.random.usize(..choices.len())]
    }

    fn list(&mut self, sizes: std::ops::Range<usize>, mut item: impl FnMut(&mut Self) -> String) -> String {
        (0..self.random.usize(sizes)).map(|_| item(self)).collect::<Vec<_>>().join(", ")
    }

    fn fields(&mut self, names: &[&str], depth: u8) -> String {
        let present: Vec<_> = names.iter().filter(|_| self.random.u8(..5) > 0).collect();
        present.iter().map(|name| format!("{name}: {}, ", self.value(depth))).collect()
    }

    fn value(&mut self, depth: u8) -> String {
        match self.random.u8(..10) {
            roll if depth > 0 && roll < self.arrays => format!("[{}]", self.list(0..4, |this| this.value(depth - 1))),
            6.. if depth > 0 => format!("{{{}}}", self.fields(&["x", "y"], depth - 1)),
            0..3 if self.collations.len() > 1 => self.pick(&["'a'", "'A'", "'b'", "'B'", "'áb'"]).to_owned(),
            _ if self.random.u8(..4) > 0 => self.pick(COMMON).to_owned(),
            _ => self.pick(RARE).replace("[]", if self.arrays > 0 { "[]" } else { "4" }),
        }
    }

    fn operand(&mut self) -> String {
        let depth = u8::from(self.random.u8(..6) == 0);
        self.value(depth)
    }

    fn operator(&mut self, depth: u8) -> String {
        match self.random.u8(..if depth > 0 { 16 } else { 11 }) {
            0..=5 => format!("{}: {}", self.pick(&["$eq", "$eq", "$ne", "$gt", "$gte", "$lt", "$lte"]), self.operand()),
            6 | 7 => format!("{}: [{}]", self.pick(&["$in", "$in", "$nin", "$all"]), self.list(0..4, Self::operand)),
            8 => format!("$exists: {}", self.random.bool()),
            9 => format!("$regex: {}", self.pick(PATTERNS)),
            10 => self.pick(&["$type: 'number'", "$type: [10, 2]", "$type: 4", "$mod: [2, 1]", "$size: 1"]).to_owned(),
            11 => format!("$not: {{{}}}", self.operator(depth - 1)),
            12 | 13 => format!("$elemMatch: {{{}}}", self.list(1..3, |this| this.operator(depth - 1))),
            _ => {
                let clause =
                    |this: &mut Self| format!("{}: {{{}}}", this.pick(&["x", "y", "0"]), this.operator(depth - 1));
                format!("$elemMatch: {{{}}}", self.list(1..3, clause))
            }
        }
    }

    fn path(&mut self) -> &'static str {
        if self.random.u8(..4) > 0 { self.paths[self.random.usize(..self.paths.len())] } else { self.pick(PATHS) }
    }

    fn filter(&mut self, depth: u8) -> String {
        let clauses = self.list(1..4, |this| match this.random.u8(..8) {
            0 if depth > 0 => format!("$or: [{}]", this.list(2..4, |this| this.filter(depth - 1))),
            _ => format!("'{}': {{{}}}", this.path(), this.operator(2)),
        });
        format!("{{{clauses}}}")
    }

    fn pattern(&mut self) -> String {
        self.list(1..4, |this| format!("'{}': {}", this.path(), this.pick(&["1", "-1"])))
    }

    fn index(&mut self, name: usize) -> String {
        let option = match self.random.u8(..8) {
            0 | 1 => "sparse: true".to_owned(),
            2 => format!("partialFilterExpression: {}", self.pick(PARTIAL_FILTERS)),
            3 => "unique: true".to_owned(),
            _ => String::new(),
        };
        let (path, other) = (self.path(), self.pattern());
        let (key, projection) = match self.random.u8(..10) {
            0 => (format!("'{path}': 'hashed'"), ""),
            1 => (
                if self.random.bool() {
                    format!("'{path}': 'hashed', {other}")
                } else {
                    format!("{other}, '{path}': 'hashed'")
                },
                "",
            ),
            2..5 => self.random.choice(WILDCARDS).map(|&(key, projection)| (key.to_owned(), projection)).unwrap(),
            _ => (other, ""),
        };
        let projection =
            if projection.is_empty() { String::new() } else { format!("wildcardProjection: {{{projection}}},") };
        format!("{{key: {{{key}}}, name: 'i{name}', collation: {}, {projection} {option}}}", self.pick(self.collations))
    }
}

fn parse(text: &str) -> DocBuf {
    parse_document(text).unwrap()
}

/// Sorted rows may tie, so the answer is their sort keys in order and their ids in any order.
fn find(
    collection: &Collection,
    filter: &Doc,
    options: &Doc,
    batch_size: usize,
) -> Option<(Vec<Vec<u8>>, Vec<String>)> {
    let (mut plan, mut rows) = (plan_find(collection, filter, options).unwrap(), Vec::new());
    while let more @ [_, ..] = &batch(collection, &mut plan, batch_size).ok()?[..] {
        rows.extend_from_slice(more);
    }
    let mut keys = vec![Vec::new(); rows.len()];
    if let Some(Value::Document(sort)) = options.get("sort") {
        let order = skink_query::sort::SortOrder::parse(sort, &scope(options).unwrap()).unwrap();
        rows.iter().zip(&mut keys).try_for_each(|(row, key)| order.key((&**row).into(), key)).ok()?;
    }
    let mut ids: Vec<_> = rows.iter().map(|row| row.get("_id").unwrap().to_string()).collect();
    ids.sort();
    Some((keys, ids))
}

/// These can be answered from keys alone.
fn summarise(collection: &Collection, filter: &Doc, key: &str, options: &Doc) -> (u64, Vec<u8>) {
    let (scope, hint) = (scope(options).unwrap(), options.get("hint"));
    collection.with_context(|context| {
        let count = Count { filter, hint, ..Count::default() }.run(&scope, context).unwrap();
        let values = Distinct { key, filter, hint }.run(&scope, context).unwrap();
        let mut comparable = Vec::new();
        skink_value::key::encode(Value::Array(&values), Default::default(), scope.collation(), &mut comparable);
        (count, comparable)
    })
}

/// A hint of one fails unless it can answer the filter.
fn is_wildcard(spec: &IndexSpec) -> bool {
    spec.key_pattern().iter().any(|field| field.name().ends_with(b"$**"))
}

fn check(seed: u64) {
    let collations = if seed.is_multiple_of(2) { &COLLATIONS[..1] } else { COLLATIONS };
    let mut generator =
        Generator { collations, random: Rng::with_seed(seed), arrays: (seed % 3 * 2) as u8, paths: Vec::new() };
    generator.paths = (0..3).map(|_| generator.pick(PATHS)).collect();
    let (mut plain, mut indexed) = (Collection::default(), Collection::default());
    // An index that conflicts with another, and a document that an index cannot hold, are left out.
    (0..3).for_each(|name| _ = indexed.create_index(&parse(&generator.index(name))));
    // Enough indexes for the plan cache to be used.
    for field in ["v", "w", "x", "y", "z"].into_iter().filter(|_| seed % 5 == 1) {
        indexed.create_index(&doc! { "key": doc! { field: 1 }, "name": field, "sparse": true }).unwrap();
    }
    for id in 0..60 {
        let (fields, n) = (generator.fields(&["a", "b"], 3), generator.pick(COMMON));
        let document = parse(&format!("{{_id: {id}, {fields} n: {n}}}"));
        if indexed.insert(&document).is_ok() {
            plain.insert(&document).unwrap();
        }
    }
    if seed % 4 < 2 {
        indexed.sample().unwrap();
    }
    let specs: Vec<_> = indexed.indexes.iter().map(|index| &index.spec).collect();
    let complete =
        specs.iter().filter(|spec| !spec.is_sparse() && spec.partial_filter().is_none() && !is_wildcard(spec));
    let hints: Vec<_> = complete.map(|spec| Some(Value::string(spec.name()))).chain([None]).collect();
    for _ in 0..30 {
        let (mut filter, key) = (parse(&generator.filter(1)), generator.path());
        let mut sort =
            parse(&format!("{{{}}}", if generator.random.bool() { generator.pattern() } else { String::new() }));
        // Values for an index's first field and a sort by the rest, which chance alone seldom gives.
        if let Some(spec) =
            generator.random.choice(&specs).filter(|spec| !is_wildcard(spec) && generator.random.u8(..4) == 0)
        {
            let values = generator.list(1..4, Generator::operand);
            filter = parse(&format!("{{'{}': {{$in: [{values}]}}}}", spec.fields()[0].path));
            sort = spec.key_pattern().iter().skip(1).filter(|field| field.kind().is_number()).collect();
        }
        let mut options = doc! { "collation": parse(generator.pick(collations)) };
        if !sort.is_empty() {
            options.push("sort", &*sort);
        }
        let (rows, summary) = (find(&plain, &filter, &options, usize::MAX), summarise(&plain, &filter, key, &options));
        for &hint in &hints {
            let case = || {
                let specs: Vec<_> = specs.iter().map(|spec| spec.as_doc()).collect();
                format!("seed {seed}: {filter} {options} distinct {key} hint {hint:?} with {specs:?}")
            };
            let mut options = options.clone();
            hint.map(|hint| options.push("hint", hint));
            let batch_size = generator.random.choice([1, 3, usize::MAX]).unwrap();
            // A sort that fails on parallel arrays has no answer to compare.
            if rows.is_some() {
                assert_eq!(find(&indexed, &filter, &options, batch_size), rows, "{}", case());
            }
            assert_eq!(summarise(&indexed, &filter, key, &options), summary, "{}", case());
        }
    }
    for key in generator.paths {
        assert_eq!(
            summarise(&indexed, Doc::EMPTY, key, Doc::EMPTY),
            summarise(&plain, Doc::EMPTY, key, Doc::EMPTY),
            "seed {seed}"
        );
    }
}

#[test]
fn indexes_hints_and_batches_never_change_an_answer() {
    let seeds = std::env::var("SKINK_SEEDS").map_or(160, |seeds| seeds.parse().expect("a number of seeds"));
    (0..seeds).for_each(check);
}
