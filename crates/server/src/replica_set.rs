//! A replica set of one member, for applications that insist on one. Its only member is always its primary.
//!
//! Its configuration is the one document of `local.system.replset`, as in MongoDB.

use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use skink_db::internal::{Db, Find, Interrupt, Operation, Update};
use skink_value::{ArrayBuf, Doc, DocBuf, Error, Namespace, Result, Value, bail, doc, ensure, error};

use crate::request::{Arguments, List, Truth, arguments};

pub struct ReplicaSet {
    pub name: String,
    config: Mutex<Option<SetConfig>>,
    is_initiated: AtomicBool,
}

#[derive(Clone)]
pub struct SetConfig {
    pub version: i32,
    pub member_id: i32,
    pub host: String,
    pub tags: DocBuf,
    /// As `replSetGetConfig` shows it.
    pub listed: DocBuf,
}

arguments! {
    struct Given<'a> {
        b"_id" => name: Required<&'a str>,
        b"version" => version: Optional<u64>,
        b"members" => members: Required<List<'a, &'a Doc>>,
        b"settings" => settings: Optional<&'a Doc>,
        b"term" => _term: Optional<Value<'a>>,
        b"protocolVersion" => protocol: Optional<u64>,
        b"writeConcernMajorityJournalDefault" => majority_is_journaled: Optional<Truth>,
    }
}

arguments! {
    struct Member<'a> {
        b"_id" => id: Required<u64>,
        b"host" => host: Required<&'a str>,
        b"tags" => tags: Optional<&'a Doc>,
        b"priority" => priority: Optional<Value<'a>>,
        b"votes" => votes: Optional<u64>,
        b"secondaryDelaySecs" => delay: Optional<u64>,
        b"arbiterOnly" => is_arbiter: Optional<Truth>,
        b"hidden" => is_hidden: Optional<Truth>,
        b"buildIndexes" => builds_indexes: Optional<Truth>,
    }
}

impl SetConfig {
    pub fn parse(config: &Doc, name: &str) -> Result<Self> {
        let invalid = |error: Error| error!(InvalidReplicaSetConfig, "{}", error.message());
        let given = Given::from_document("config", config).map_err(invalid)?;
        ensure!(
            given.name == name,
            InvalidReplicaSetConfig,
            "the set is named '{name}' by --replSet, not '{}'",
            given.name
        );
        ensure!(
            given.protocol.is_none_or(|protocol| protocol == 1),
            InvalidReplicaSetConfig,
            "protocolVersion must be 1"
        );
        let member = match given.members.iter().collect::<Vec<_>>()[..] {
            [] => bail!(InvalidReplicaSetConfig, "a set needs a member"),
            [only] => Member::from_document("members", only).map_err(invalid)?,
            _ => return Err(Error::unsupported("replica sets of more than one member")),
        };
        let is = |flag: Option<Truth>, wanted: bool| flag.is_none_or(|Truth(flag)| flag == wanted);
        if !is(given.majority_is_journaled, true)
            || given.settings.is_some_and(|settings| {
                settings.get("getLastErrorModes").and_then(Value::as_doc).is_some_and(|modes| !modes.is_empty())
            })
        {
            return Err(Error::unsupported("writeConcernMajorityJournalDefault: false or getLastErrorModes"));
        }
        let priority = member.priority.map_or(Some(1.0), |priority| Some(priority.as_number()?.to_f64()));
        let can_lead = is(member.is_arbiter, false)
            && is(member.is_hidden, false)
            && is(member.builds_indexes, true)
            && priority.is_some_and(|priority| priority > 0.0)
            && (member.votes.unwrap_or(1), member.delay.unwrap_or(0)) == (1, 0);
        ensure!(can_lead, InvalidReplicaSetConfig, "the only member must be one that can be primary");
        let small =
            |number: u64| i32::try_from(number).map_err(|_| error!(InvalidReplicaSetConfig, "{number} is too large"));
        let (version, member_id) = (small(given.version.unwrap_or(1))?, small(member.id)?);
        let has_port = member.host.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        let host = if has_port { member.host.to_owned() } else { format!("{}:27017", member.host) };
        let tags = member.tags.unwrap_or_default().to_owned();
        let member = doc! {
            "_id": member_id, "host": host, "arbiterOnly": false, "buildIndexes": true, "hidden": false,
            "priority": priority, "tags": tags, "secondaryDelaySecs": 0_i64, "votes": 1,
        };
        let listed = doc! {
            "_id": name, "version": version, "term": 1, "members": [member].iter().collect::<ArrayBuf>(), "protocolVersion": 1_i64,
            "writeConcernMajorityJournalDefault": true, "settings": given.settings.unwrap_or_default(),
        };
        Ok(Self { version, member_id, host, tags, listed })
    }
}

fn stored_in() -> Result<Namespace> {
    Namespace::new("local", "system.replset")
}

impl ReplicaSet {
    pub fn open(db: &Db, name: String) -> Result<Self> {
        let (interrupt, mut stored) = (Interrupt::default(), None);
        let mut cursor = db.find(Operation::new(&stored_in()?, &interrupt), Find::default())?;
        cursor.next_batch(db, &interrupt, 1, &mut |config| stored.replace(config.to_owned()).is_none())?;
        let config = stored.map(|stored| SetConfig::parse(&stored, &name)).transpose();
        let config = config.map_err(|error| error.context("The data folder belongs to another replica set"))?;
        Ok(Self { name, is_initiated: config.is_some().into(), config: Mutex::new(config) })
    }

    #[inline]
    pub fn is_initiated(&self) -> bool {
        self.is_initiated.load(Ordering::Acquire)
    }

    pub fn config(&self) -> Option<SetConfig> {
        self.config.lock().clone()
    }

    /// Stores what `change` makes of the configuration, durably.
    pub fn configure(&self, db: &Db, change: impl FnOnce(Option<&SetConfig>) -> Result<SetConfig>) -> Result<()> {
        let mut config = self.config.lock();
        let new = change(config.as_ref())?;
        let update = Update { upsert: true, ..Update::new(Doc::EMPTY, Value::Document(&new.listed)) };
        db.update(Operation::new(&stored_in()?, &Interrupt::default()), update)?;
        db.keep_history();
        db.sync()?;
        *config = Some(new);
        self.is_initiated.store(true, Ordering::Release);
        Ok(())
    }
}
