//! MongoDB's built-in roles.

use super::{Actions, Name, Privileges, Resource};

const READ: Actions = Actions::of(
    "changeStream collStats dbHash dbStats find killCursors listCollections listIndexes listSearchIndexes planCacheRead",
);
const DEFINE: Actions =
    Actions::of("convertToCapped createCollection createIndex createSearchIndexes dropCollection updateSearchIndex");
const RESHAPE: Actions = DEFINE.with(Actions::of("dropIndex dropSearchIndex renameCollectionSameDB"));
const WRITE: Actions = Actions::of("insert remove update");
const READ_WRITE: Actions =
    READ.with(WRITE).with(RESHAPE).with(Actions::of("cleanupStructuredEncryptionData compactStructuredEncryptionData"));
const ADMINISTER: Actions = RESHAPE.with(Actions::of(
    "analyze bypassDocumentValidation collMod collStats compact dbStats dropDatabase enableProfiler listCollections \
     listIndexes listSearchIndexes planCacheIndexFilter planCacheRead planCacheWrite reIndex storageDetails validate",
));
const PROFILE: Actions = READ.with(Actions::of("convertToCapped createCollection dropCollection"));
const MANAGE_USERS: Actions = Actions::of(
    "changeCustomData changePassword createRole createUser dropRole dropUser grantRole revokeRole \
     setAuthenticationRestriction viewRole viewUser",
);
const MEASURE: Actions = Actions::of("collStats dbStats getDatabaseVersion getShardVersion indexStats");
const SHARD: Actions = Actions::of(
    "analyzeShardKey enableSharding moveCollection refineCollectionShardKey reshardCollection unshardCollection",
);
const ANALYZE: Actions = Actions::of("configureQueryAnalyzer");
const BALANCE: Actions = SHARD.with(ANALYZE).with(Actions::of("clearJumboFlag moveChunk splitChunk splitVector"));
const LOAD: Actions = DEFINE.with(Actions::of("bypassDocumentValidation collMod insert"));
const FIND: Actions = Actions::of("find");

struct Role {
    name: &'static str,
    /// Otherwise only `admin` has it.
    is_in_every_database: bool,
    includes: &'static [&'static str],
    /// Resources are separated by spaces, and spelled as [`resource`] reads them.
    grants: &'static [(&'static str, Actions)],
}

const fn local(name: &'static str, grants: &'static [(&'static str, Actions)]) -> Role {
    Role { name, is_in_every_database: true, includes: &[], grants }
}

const fn global(name: &'static str, grants: &'static [(&'static str, Actions)]) -> Role {
    Role { is_in_every_database: false, ..local(name, grants) }
}

impl Role {
    const fn and(self, includes: &'static [&'static str]) -> Self {
        Self { includes, ..self }
    }
}

#[rustfmt::skip]
static ROLES: &[Role] = &[
    local("read", &[("own. own.system.js", READ)]),
    local("readWrite", &[("own. own.system.js", READ_WRITE)]),
    local("dbAdmin", &[("own.", ADMINISTER.with(ANALYZE)), ("own.system.profile", PROFILE)]),
    local("userAdmin", &[("own.", MANAGE_USERS)]),
    local("dbOwner", &[]).and(&["readWrite", "dbAdmin", "userAdmin"]),
    local("enableSharding", &[(".", SHARD)]),

    global("readAnyDatabase", &[(". .system.js buckets", READ), ("cluster", Actions::of("listDatabases"))]),
    global("readWriteAnyDatabase", &[(". .system.js buckets", READ_WRITE)]).and(&["readAnyDatabase"]),
    global("dbAdminAnyDatabase", &[
        (". buckets", ADMINISTER), (".", ANALYZE), (".system.profile", PROFILE), ("cluster", Actions::of("applyOps listDatabases")),
    ]),
    global("userAdminAnyDatabase", &[
        (". local. config.", MANAGE_USERS),
        (".", Actions::of("listCachedAndActiveUsers")),
        ("cluster", Actions::of("authSchemaUpgrade invalidateUserCache listDatabases viewUser")),
        (".system.users admin.system.users admin.system.roles admin.system.version admin.system.backup_users", READ),
        ("admin.system.users admin.system.roles", Actions::of("createIndex createSearchIndexes dropIndex dropSearchIndex")),
    ]),

    global("clusterMonitor", &[
        ("cluster", Actions::of("allCollectionStats connPoolStats getCmdLineOpts getDefaultRWConcern getLog getParameter \
            getShardMap hostInfo inprog listClusterCatalog listDatabases listSampledQueries listSessions listShards netstat \
            operationMetrics queryStatsRead queryStatsReadTransformed replSetGetConfig replSetGetStatus serverStatus \
            shardedDataDistribution shardingState top useUUID")),
        (". buckets config. local. config.system.sessions", MEASURE),
        ("config. local. config.system.js local.system.js", READ),
        ("local.system.replset local.replset.election local.replset.minvalid .system.profile", FIND),
    ]),
    global("clusterManager", &[
        ("cluster", Actions::of("addShard appendOplogNote applicationMessage checkMetadataConsistency cleanupOrphaned \
            flushRouterConfig getChangeStreamState getClusterParameter getDefaultRWConcern listSessions listShards \
            querySettings removeShard replSetConfigure replSetGetConfig replSetGetStatus replSetStateChange resync \
            runTenantMigration setChangeStreamState setClusterParameter setDefaultRWConcern setFeatureCompatibilityVersion \
            transitionFromDedicatedConfigServer transitionToDedicatedConfigServer")),
        (". buckets config. local.", BALANCE),
        ("config. config.system.js local.system.replset local.system.healthlog", READ),
        ("config. local. local.replset.election local.replset.minvalid", WRITE),
        ("any", Actions::of("dbCheck")),
    ]),
    global("hostManager", &[
        ("cluster", Actions::of("applicationMessage auditConfigure compact connPoolSync dropConnections flushRouterConfig \
            fsync invalidateUserCache killAnyCursor killAnySession killop logRotate oidReset oidcListKeys oidcRefreshKeys \
            replSetResizeOplog resync rotateCertificates setParameter shutdown touch trafficRecord unlock")),
        (".", Actions::of("killCursors")),
    ]),
    global("clusterAdmin", &[(".", Actions::of("dropDatabase")), ("any", Actions::of("exportCollection importCollection"))])
        .and(&["clusterMonitor", "clusterManager", "hostManager"]),
    global("directShardOperations", &[("cluster", Actions::of("issueDirectShardOperations"))]),
    global("searchCoordinator", &[
        ("cluster", Actions::of("bypassDefaultMaxTimeMS")), ("__mdb_internal_search.", READ_WRITE),
    ]).and(&["readAnyDatabase", "clusterMonitor", "directShardOperations"]),

    global("__queryableBackup", &[
        ("any", Actions::of("collStats listCollections listIndexes listSearchIndexes")),
        ("cluster", Actions::of("getParameter listDatabases useUUID")),
        (". buckets config. config.settings local. local.replset.election local.replset.minvalid .system.js .system.users \
            .system.profile admin.system.backup_users admin.system.roles admin.system.version", FIND),
    ]),
    global("backup", &[
        ("cluster", Actions::of("appendOplogNote readBackupFile serverStatus setUserWriteBlockMode")),
        ("config.settings", Actions::of("insert update")),
    ]).and(&["__queryableBackup"]),
    global("restore", &[
        ("cluster", Actions::of("applyOps bypassWriteBlockingMode forceUUID getParameter setUserWriteBlockMode useUUID")),
        (". buckets config. local. local.system.replset local.replset.election local.replset.minvalid .system.js \
            .system.users admin.system.backup_users admin.system.version", LOAD),
        (".", MANAGE_USERS),
        ("any", Actions::of("listCollections")),
        (".system.users admin.system.version admin.tempusers admin.temproles", FIND),
        (".system.users", WRITE),
        ("admin.system.roles", Actions::of("createIndex")),
        (".system.views", Actions::of("dropCollection")),
    ]),

    global("root", &[("any", Actions::of("validate")), ("cluster", Actions::of("bypassDefaultMaxTimeMS outToFile outToS3 useTenant"))]).and(&[
        "readWriteAnyDatabase", "dbAdminAnyDatabase", "userAdminAnyDatabase", "clusterAdmin", "directShardOperations",
        "backup", "restore",
    ]),
    global("__system", &[("any", Actions::of("anyAction"))]),
];

/// `database.collection`, where `own` is the role's database and an empty name is every ordinary one.
fn resource<'a>(spelling: &'a str, own: &'a str) -> Resource<&'a str> {
    match spelling.split_once('.') {
        Some(("own", collection)) => Resource::Data(own, collection),
        Some((database, collection)) => Resource::Data(database, collection),
        None if spelling == "any" => Resource::Any,
        None if spelling == "buckets" => Resource::Buckets("", ""),
        None => Resource::Cluster,
    }
}

fn roles_of(database: &str) -> impl Iterator<Item = &'static Role> {
    let has_roles = !database.is_empty() && database != "$external";
    ROLES.iter().filter(move |role| has_roles && (role.is_in_every_database || database == "admin"))
}

pub fn built_in_roles(database: &str) -> impl Iterator<Item = Name> {
    roles_of(database).map(move |role| Name::new(role.name, database))
}

pub fn is_built_in(name: &Name) -> bool {
    roles_of(&name.database).any(|role| role.name == name.name)
}

/// Adds nothing for a role that is not built in.
pub fn add_privileges(name: &str, database: &str, privileges: &mut Privileges) {
    let Some(role) = roles_of(database).find(|role| role.name == name) else { return };
    role.includes.iter().for_each(|included| add_privileges(included, database, privileges));
    for (resources, actions) in role.grants {
        resources.split(' ').for_each(|spelling| privileges.add(*actions, resource(spelling, database)));
    }
}
