//! `replSetInitiate`, `replSetReconfig`, `replSetGetConfig` and `replSetGetStatus`, for a set of one member.

use skink_value::{Doc, DocWriter, Result, Value, array, bail, doc, ensure, error};

use crate::replica_set::{ReplicaSet, SetConfig};
use crate::request::{Call, Switch, Truth, arguments};

/// The state number of a primary.
const PRIMARY: i32 = 1;

fn set<'a>(call: &Call<'a>) -> Result<&'a ReplicaSet> {
    let name = call.command.name;
    call.server
        .replica_set
        .as_ref()
        .ok_or_else(|| error!(NoReplicationEnabled, "{name} needs the server to be started with --replSet"))
}

fn config(call: &Call<'_>) -> Result<SetConfig> {
    set(call)?
        .config()
        .ok_or_else(|| error!(NotYetInitialized, "no replset config has been received: run replSetInitiate"))
}

pub fn initiate(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let set = set(call)?;
    let is_local = call.server.config.addresses.iter().all(|address| address.is_loopback());
    let own_name = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let me = format!("{}:{}", if is_local { "localhost" } else { &own_name }, call.server.port);
    let default = doc! { "_id": set.name, "members": array![doc! { "_id": 0, "host": me }] };
    let given = call.subject::<Value<'_>>()?.as_doc().filter(|given| !given.is_empty());
    set.configure(call.db(), |current| match current {
        Some(_) => bail!(AlreadyInitialized, "already initialized"),
        None => SetConfig::parse(given.unwrap_or(&default), &set.name),
    })?;
    if given.is_none() {
        reply.push("info2", "no configuration was given, so the set has this one member").push("me", me);
    }
    Ok(())
}

arguments! {
    struct Reconfig {
        b"force" => force: Optional<Truth>,
    }
}

pub fn reconfig(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    let Reconfig { force } = call.parse()?;
    let (set, given) = (set(call)?, call.required_subject::<&Doc>()?);
    config(call)?;
    set.configure(call.db(), |current| {
        let (new, version) = (SetConfig::parse(given, &set.name)?, current.map_or(0, |current| current.version));
        ensure!(force.is_on() || new.version > version, 103, "the new configuration needs a version above {version}");
        Ok(new)
    })
}

pub fn get_config(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    reply.push("config", config(call)?.listed);
    Ok(())
}

pub fn get_status(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let (config, time) = (config(call)?, call.db().cluster_time());
    let optime = doc! { "ts": time, "t": 1_i64 };
    let member = doc! {
        "_id": config.member_id, "name": config.host, "health": 1.0, "state": PRIMARY, "stateStr": "PRIMARY",
        "uptime": call.server.started.elapsed().as_secs() as i64, "optime": optime,
        "optimeDate": Value::Date(i64::from(time.seconds) * 1000), "configVersion": config.version, "configTerm": 1, "self": true,
    };
    reply
        .push("set", &set(call)?.name)
        .push("date", Value::Date(jiff::Timestamp::now().as_millisecond()))
        .push("myState", PRIMARY)
        .push("term", 1_i64);
    for count in ["majorityVoteCount", "writeMajorityCount", "votingMembersCount", "writableVotingMembersCount"] {
        reply.push(count, 1);
    }
    reply.push("optimes", doc! { "appliedOpTime": optime }).push("members", array![member]);
    Ok(())
}
