//! MongoDB's names for what a privilege allows, and sets of them.
//!
//! Invariant: a name in the source is looked up while compiling, so a misspelt one fails the build.

/// Every action that a role may be given. Those of features that Skink lacks are kept so that any role can be restored.
/// The last two are not MongoDB's: `outToS3` is as in Atlas, and `outToFile` is Skink's own.
const NAMES: &str = "addShard allCollectionStats analyze analyzeShardKey anyAction appendOplogNote applicationMessage applyOps \
    auditConfigure authSchemaUpgrade bypassDefaultMaxTimeMS bypassDocumentValidation bypassWriteBlockingMode \
    changeCustomData changePassword changeStream checkMetadataConsistency cleanupOrphaned \
    cleanupStructuredEncryptionData clearJumboFlag collMod collStats compact compactStructuredEncryptionData \
    configureQueryAnalyzer connPoolStats connPoolSync convertToCapped createCollection createIndex createRole \
    createSearchIndexes createUser dbCheck dbHash dbStats dropCollection dropConnections dropDatabase dropIndex \
    dropRole dropSearchIndex dropUser enableProfiler enableSharding exportCollection find flushRouterConfig \
    forceUUID fsync getChangeStreamState getClusterParameter getCmdLineOpts getDatabaseVersion getDefaultRWConcern \
    getLog getParameter getShardMap getShardVersion grantRole hostInfo importCollection indexStats inprog insert \
    invalidateUserCache issueDirectShardOperations killAnyCursor killAnySession killCursors killop \
    listCachedAndActiveUsers listClusterCatalog listCollections listDatabases listIndexes listSampledQueries \
    listSearchIndexes listSessions listShards logRotate moveChunk moveCollection netstat oidReset oidcListKeys \
    oidcRefreshKeys operationMetrics planCacheIndexFilter planCacheRead planCacheWrite querySettings queryStatsRead \
    queryStatsReadTransformed reIndex readBackupFile refineCollectionShardKey remove removeShard \
    renameCollectionSameDB replSetConfigure replSetGetConfig replSetGetStatus replSetResizeOplog replSetStateChange \
    reshardCollection resync revokeRole rotateCertificates runTenantMigration serverStatus \
    setAuthenticationRestriction setChangeStreamState setClusterParameter setDefaultRWConcern \
    setFeatureCompatibilityVersion setParameter setUserWriteBlockMode shardedDataDistribution shardingState shutdown \
    splitChunk splitVector storageDetails top touch trafficRecord transitionFromDedicatedConfigServer \
    transitionToDedicatedConfigServer unlock unshardCollection update updateSearchIndex useTenant useUUID validate \
    viewRole viewUser \
    changeOwnCustomData changeOwnPassword checkFreeMonitoringStatus cpuProfiler createDatabase emptycapped \
    grantPrivilegesToRole grantRolesToRole grantRolesToUser impersonate internal moveRange remapTenant renameCollection \
    repairDatabase replSetHeartbeat replSetReconfig revokePrivilegesFromRole revokeRolesFromRole revokeRolesFromUser \
    setFreeMonitoring updateRole updateUser \
    outToFile outToS3";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Actions([u128; 2]);

impl Actions {
    pub const NONE: Self = Self([0; 2]);

    /// Takes names with a space between them.
    pub const fn of(names: &str) -> Self {
        let (mut set, mut rest) = (Self::NONE, names.as_bytes());
        while !rest.is_empty() {
            let name;
            (name, rest) = first_word(rest);
            let Some(action) = Self::named(name) else { panic!("MongoDB has no action of this name") };
            set = set.with(action);
        }
        set
    }

    pub const fn named(name: &[u8]) -> Option<Self> {
        let (mut place, mut rest) = (0, NAMES.as_bytes());
        while !rest.is_empty() {
            let known;
            (known, rest) = first_word(rest);
            if are_equal(known, name) {
                return Some(Self::at(place));
            }
            place += 1;
        }
        None
    }

    const fn at(place: usize) -> Self {
        let mut set = Self::NONE;
        set.0[place / 128] = 1 << (place % 128);
        set
    }

    pub const fn with(self, other: Self) -> Self {
        Self([self.0[0] | other.0[0], self.0[1] | other.0[1]])
    }

    pub fn without(self, other: Self) -> Self {
        Self([self.0[0] & !other.0[0], self.0[1] & !other.0[1]])
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.without(other) != self
    }

    /// In alphabetical order.
    pub fn names(self) -> Vec<&'static str> {
        let held = NAMES.split(' ').enumerate().filter(|&(place, _)| self.overlaps(Self::at(place)));
        let mut names: Vec<_> = held.map(|(_, name)| name).collect();
        names.sort_unstable();
        names
    }
}

/// [`Actions::of`], worked out while compiling.
macro_rules! actions {
    ($names:literal) => {
        const { $crate::security::Actions::of($names) }
    };
}
pub(crate) use actions;

const fn first_word(text: &[u8]) -> (&[u8], &[u8]) {
    let mut length = 0;
    while length < text.len() && text[length] != b' ' {
        length += 1;
    }
    let (word, rest) = text.split_at(length);
    (word, if let [_, rest @ ..] = rest { rest } else { rest })
}

const fn are_equal(mut left: &[u8], mut right: &[u8]) -> bool {
    while let ([a, left_rest @ ..], [b, right_rest @ ..]) = (left, right)
        && *a == *b
    {
        (left, right) = (left_rest, right_rest);
    }
    left.is_empty() && right.is_empty()
}
