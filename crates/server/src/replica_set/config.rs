//! A set's configuration, as `replSetInitiate` and `replSetReconfig` take it and `replSetGetConfig` shows it.

use std::collections::BTreeMap;

use skink_replica::{Member, SetConfig, Tags};
use skink_value::{ArrayBuf, Doc, DocBuf, Error, Field, ObjectId, Result, Value, bail, doc, ensure, error};

use crate::request::{Arguments, List, Switch, Truth, arguments};

/// They tune MongoDB's own protocol.
const WITHOUT_MEANING: [&str; 5] = [
    "chainingAllowed",
    "heartbeatIntervalMillis",
    "heartbeatTimeoutSecs",
    "catchUpTimeoutMillis",
    "catchUpTakeoverDelayMillis",
];

arguments! {
    struct Given<'a> {
        b"_id" => name: Required<&'a str>,
        b"version" => version: Optional<u64>,
        b"members" => members: Required<List<'a, &'a Doc>>,
        b"settings" => settings: Optional<&'a Doc>,
        b"term" => _term: Optional<Value<'a>>,
        b"protocolVersion" => protocol: Optional<u64>,
        b"configsvr" => is_config_server: Optional<Truth>,
        b"writeConcernMajorityJournalDefault" => majority_is_journaled: Optional<Truth>,
    }
}

arguments! {
    struct GivenMember<'a> {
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

fn invalid(error: Error) -> Error {
    error!(InvalidReplicaSetConfig, "{}", error.message())
}

fn small<N: TryFrom<u64>>(number: u64) -> Result<N> {
    N::try_from(number).map_err(|_| error!(InvalidReplicaSetConfig, "{number} is too large"))
}

fn count(field: Field<'_>) -> Result<u32> {
    let count = field.value().as_number().and_then(|number| u32::try_from(number.to_exact_i64()?).ok());
    count
        .filter(|&count| count > 0)
        .ok_or_else(|| error!(InvalidReplicaSetConfig, "{} must be a whole number above 0", field.name()))
}

fn document(field: Field<'_>) -> Result<&Doc> {
    field.value().as_doc().ok_or_else(|| error!(InvalidReplicaSetConfig, "{} must be an object", field.name()))
}

fn refuse(is_asked: bool, feature: &str) -> Result<()> {
    if is_asked { Err(invalid(Error::unsupported(feature))) } else { Ok(()) }
}

pub fn parse(config: &Doc) -> Result<SetConfig> {
    let given = Given::from_document("config", config).map_err(invalid)?;
    ensure!(given.protocol.is_none_or(|protocol| protocol == 1), InvalidReplicaSetConfig, "protocolVersion must be 1");
    refuse(given.is_config_server.is_on(), "sharding")?;
    refuse(
        given.majority_is_journaled.is_some_and(|Truth(is_so)| !is_so),
        "writeConcernMajorityJournalDefault: false",
    )?;
    let mut config = SetConfig::new(given.name, []);
    config.version = small(given.version.unwrap_or(1))?;
    config.members = given.members.iter().map(parse_member).collect::<Result<_>>()?;
    for setting in given.settings.unwrap_or_default() {
        match setting.keyword() {
            "electionTimeoutMillis" => config.election_timeout_millis = count(setting)?,
            "getLastErrorModes" => {
                for mode in document(setting)? {
                    let counts = document(mode)?.iter().map(|tag| Ok((tag.name().to_string(), count(tag)?)));
                    config.modes.insert(mode.name().to_string(), counts.collect::<Result<BTreeMap<_, _>>>()?);
                }
            }
            "getLastErrorDefaults" => {
                let is_usual = |field: Field<'_>| {
                    field.value().as_number().is_some_and(|n| n.to_f64() == f64::from(field.is_named(b"w")))
                };
                refuse(!document(setting)?.iter().all(is_usual), "getLastErrorDefaults")?;
            }
            // It is drawn once, and comes back with the configuration that showed it.
            "replicaSetId" => {}
            name if WITHOUT_MEANING.contains(&name) => {
                tracing::warn!("Skink does not implement settings.{name}, and ignores it")
            }
            _ => bail!(InvalidReplicaSetConfig, "'{}' is not a setting of a replica set", setting.name()),
        }
    }
    Ok(config)
}

fn parse_member(member: &Doc) -> Result<Member> {
    let given = GivenMember::from_document("members", member).map_err(invalid)?;
    refuse(given.is_arbiter.is_on(), "arbiters")?;
    refuse(given.delay.is_some_and(|delay| delay > 0), "delayed members")?;
    refuse(given.builds_indexes.is_some_and(|Truth(builds)| !builds), "members without indexes")?;
    ensure!(given.votes.is_none_or(|votes| votes <= 1), InvalidReplicaSetConfig, "votes must be 0 or 1");
    let priority = given.priority.map_or(Some(1.0), |priority| Some(priority.as_number()?.to_f64()));
    let tags = given
        .tags
        .unwrap_or_default()
        .iter()
        .map(|tag| Some((tag.name().to_string(), tag.value().as_str()?.to_owned())));
    Ok(Member {
        priority: priority.ok_or_else(|| error!(InvalidReplicaSetConfig, "a priority must be a number"))?,
        votes: given.votes != Some(0),
        is_hidden: given.is_hidden.is_on(),
        tags: tags
            .collect::<Option<_>>()
            .ok_or_else(|| error!(InvalidReplicaSetConfig, "a tag's value must be a string"))?,
        ..Member::new(small(given.id)?, given.host)
    })
}

pub fn list_tags(tags: &Tags) -> DocBuf {
    let mut listed = DocBuf::new();
    tags.iter().for_each(|(name, value)| _ = listed.push(name, value));
    listed
}

pub fn list(config: &SetConfig, term: u64) -> DocBuf {
    let list_member = |member: &Member| {
        doc! {
            "_id": member.id, "host": member.host, "arbiterOnly": false, "buildIndexes": true, "hidden": member.is_hidden,
            "priority": member.priority, "tags": list_tags(&member.tags), "secondaryDelaySecs": 0_i64, "votes": i32::from(member.votes),
        }
    };
    let mut modes = DocBuf::new();
    for (name, counts) in &config.modes {
        let mut mode = DocBuf::new();
        counts.iter().for_each(|(tag, &count)| _ = mode.push(tag, crate::reply::count(count)));
        modes.push(name, mode);
    }
    let settings = doc! {
        "electionTimeoutMillis": config.election_timeout_millis as i32, "getLastErrorModes": modes, "replicaSetId": ObjectId(config.id),
    };
    doc! {
        "_id": config.name, "version": config.version, "term": term as i32, "members": config.members.iter().map(list_member).collect::<ArrayBuf>(),
        "protocolVersion": 1_i64, "writeConcernMajorityJournalDefault": true, "settings": settings,
    }
}
