//! The one table of commands, and the names of MongoDB's commands that are not in it.

use skink_value::{BStr, Doc, Error, Result, error};

use super::Trait::{Admin, EndsTransaction, Lenient, Reads, Retryable, Snapshot, Stable, Transactional, Writes};
use super::*;

/// Searched from the top, so the busiest come first.
#[rustfmt::skip]
pub static COMMANDS: &[Command] = &[
    row("find", find::run, &[Stable, Reads, Snapshot, Transactional], "Selects documents").planned(find::plan),
    row("update", update::run, &[Stable, Writes, Transactional, Retryable], "Changes documents").planned(update::plan).batched("updates"),
    row("insert", insert::run, &[Stable, Writes, Transactional, Retryable], "Adds documents").batched("documents"),
    row("getMore", get_more::run, &[Stable, Transactional], "Reads a cursor's next batch"),
    row("delete", delete::run, &[Stable, Writes, Transactional, Retryable], "Removes documents").planned(delete::plan).batched("deletes"),
    row("aggregate", aggregate::run, &[Stable, Reads, Snapshot, Writes, Transactional], "Runs a pipeline").planned(aggregate::plan),
    row("findAndModify", find_and_modify::run, &[Stable, Writes, Transactional, Retryable], "Changes or removes a document and returns it")
        .planned(find_and_modify::plan).or("findandmodify"),
    row("bulkWrite", bulk_write::run, &[Stable, Admin, Writes, Transactional, Retryable], "Writes to several collections").batched("ops"),
    row("count", count::run, &[Stable, Reads], "Counts documents").planned(count::plan),
    row("distinct", distinct::run, &[Reads, Snapshot, Transactional], "Lists the values of a field").planned(distinct::plan),
    row("killCursors", kill_cursors::run, &[Stable, Transactional], "Closes cursors"),
    row("explain", explain::run, &[Stable], "Shows how a command finds its documents"),

    row("hello", hello::run, &[Stable, Lenient, Transactional], "Describes the server to a driver"),
    row("isMaster", hello::run, &[Lenient, Transactional], "The older name of hello").or("ismaster"),
    row("ping", ping::run, &[Stable], "Checks that the server answers"),
    row("buildInfo", build_info::run, &[Lenient, Transactional], "Gives the server's version").or("buildinfo"),
    row("connectionStatus", connection_status::run, &[Transactional], "Says who the connection is signed in as"),
    row("whatsmyuri", whatsmyuri::run, &[Lenient], "Gives the client's address"),
    row("listCommands", list_commands::run, &[Lenient], "Lists the commands"),

    row("startSession", sessions::start, &[Lenient], "Makes a session id"),
    row("refreshSessions", sessions::refresh, &[Stable], "Keeps sessions alive"),
    row("endSessions", sessions::end, &[Stable], "Ends sessions, with their transactions and cursors"),
    row("killSessions", sessions::kill, &[], "Stops what some or all of the user's sessions are doing"),
    row("killAllSessions", sessions::kill_all, &[], "Stops what the sessions of some users, or of all, are doing"),
    row("killAllSessionsByPattern", sessions::kill_by_pattern, &[], "Stops what some sessions of any user are doing"),
    row("commitTransaction", sessions::commit_transaction, &[Stable, Admin, Writes, EndsTransaction], "Commits a transaction"),
    row("abortTransaction", sessions::abort_transaction, &[Stable, Admin, Writes, EndsTransaction], "Aborts a transaction"),

    row("replSetInitiate", repl_set::initiate, &[Admin, Lenient], "Starts a replica set of one member"),
    row("replSetReconfig", repl_set::reconfig, &[Admin], "Changes the replica set's configuration"),
    row("replSetGetConfig", repl_set::get_config, &[Admin], "Gives the replica set's configuration"),
    row("replSetGetStatus", repl_set::get_status, &[Admin, Lenient], "Gives the state of the replica set"),

    row("create", create::run, &[Stable, Writes, Lenient, Transactional], "Creates a collection"),
    row("collMod", coll_mod::run, &[Stable, Writes, Lenient], "Changes a collection, an index or a view"),
    row("drop", drop::run, &[Stable, Writes], "Removes a collection"),
    row("dropDatabase", drop_database::run, &[Stable, Writes], "Removes a database"),
    row("renameCollection", rename_collection::run, &[Admin, Writes], "Renames a collection"),
    row("listCollections", list_collections::run, &[Stable], "Lists a database's collections"),
    row("listDatabases", list_databases::run, &[Stable, Admin], "Lists the databases"),
    row("createIndexes", create_indexes::run, &[Stable, Writes, Transactional], "Builds indexes"),
    row("listIndexes", list_indexes::run, &[Stable], "Lists a collection's indexes"),
    row("dropIndexes", drop_indexes::run, &[Stable, Writes], "Removes indexes").or("deleteIndexes"),
    row("dbStats", db_stats::run, &[], "Gives a database's counts and sizes").or("dbstats"),
    row("collStats", coll_stats::run, &[], "Gives a collection's counts and sizes").or("collstats"),
    row("planCacheClear", plan_cache_clear::run, &[Lenient], "Forgets which indexes suit each shape of query"),
    row("validate", validate::run, &[Lenient], "Checks a collection's documents against its indexes"),

    row("currentOp", current_op::run, &[Admin, Lenient], "Lists the operations that are running"),
    row("killOp", current_op::kill, &[Admin], "Stops an operation"),
    row("fsync", fsync::run, &[Admin, Lenient], "Writes a checkpoint"),
    row("getLog", get_log::run, &[Admin], "Gives the latest lines of the log"),
    row("getParameter", get_parameter::run, &[Admin, Lenient], "Gives the values of server parameters"),
    row("shutdown", shutdown::run, &[Admin], "Stops the server cleanly"),
];

/// MongoDB's commands that Skink does not have, so that asking for one is told apart from a typing mistake.
const UNSUPPORTED: &str = "analyze applyOps authenticate autoCompact cloneCollectionAsCapped \
    compact compactStructuredEncryptionData connPoolStats convertToCapped createRole \
    createSearchIndexes createUser dataSize dbHash dropAllRolesFromDatabase dropAllUsersFromDatabase \
    dropConnections dropRole dropSearchIndex dropUser features filemd5 fsyncUnlock getClusterParameter getCmdLineOpts \
    getDefaultRWConcern getDiagnosticData grantPrivilegesToRole grantRolesToRole grantRolesToUser hostInfo \
    invalidateUserCache listSearchIndexes lockInfo logRotate logout \
    mapReduce mapreduce planCacheClearFilters planCacheListFilters planCacheSetFilter profile reIndex \
    removeQuerySettings revokePrivilegesFromRole revokeRolesFromRole revokeRolesFromUser rolesInfo rotateCertificates \
    saslContinue saslStart serverStatus setClusterParameter setDefaultRWConcern setFeatureCompatibilityVersion \
    setIndexCommitQuorum setParameter setQuerySettings setUserWriteBlockMode splitVector top updateRole \
    updateSearchIndex updateUser usersInfo validateDBMetadata";

/// The command that a body's first field names.
#[inline]
pub fn named_by(body: &Doc) -> Result<&'static Command> {
    let name = body.first().map(|field| field.name()).unwrap_or_default();
    let is_named = |command: &&Command| name == command.name || command.alias.is_some_and(|alias| name == alias);
    COMMANDS.iter().find(is_named).ok_or_else(|| refusal(name))
}

#[cold]
fn refusal(name: &BStr) -> Error {
    if name.starts_with(b"replSet") || UNSUPPORTED.split(' ').any(|known| name == known) {
        Error::unsupported(format_args!("the {name} command"))
    } else {
        error!(
            CommandNotFound,
            "no such command: '{name}'{}",
            skink_value::did_you_mean(name, COMMANDS.iter().map(|command| command.name))
        )
    }
}

const fn row(name: &'static str, run: Run, traits: &'static [Trait], help: &'static str) -> Command {
    Command { name, run, traits, help, alias: None, batch: None, plan: None }
}

impl Command {
    const fn or(self, alias: &'static str) -> Self {
        Self { alias: Some(alias), ..self }
    }

    const fn batched(self, field: &'static str) -> Self {
        Self { batch: Some(field), ..self }
    }

    const fn planned(self, plan: Plan) -> Self {
        Self { plan: Some(plan), ..self }
    }
}
