//! The commands that form, change and describe a replica set.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use skink_db::internal::Interrupt;
use skink_replica::{MemberStatus, Replica, SetConfig, State, StepDown, View};
use skink_value::{ArrayBuf, Doc, DocBuf, DocWriter, Result, Timestamp, Value, doc, ensure, error};

use crate::replica_set::{config, optime};
use crate::reports::date;
use crate::request::{Call, Switch, Truth, arguments, whole};

/// How long a command waits for what it has set in motion, before it leaves that to the set.
const SETTLING_TIME: Duration = Duration::from_secs(5);

fn replica<'a>(call: &Call<'a>) -> Result<&'a Replica> {
    let (name, set) = (call.command.name, call.server.replica_set.as_ref());
    set.map(|set| &set.replica)
        .ok_or_else(|| error!(NoReplicationEnabled, "{name} needs the server to be started with --replSet"))
}

fn configured(replica: &Replica) -> Result<(Arc<View>, Arc<SetConfig>)> {
    let view = Arc::clone(&replica.view());
    let config = view.config.clone().ok_or_else(|| match replica.copy_progress() {
        Some((done, total)) => {
            error!(NotYetInitialized, "no replset config has been received: {done} of {total} bytes are copied")
        }
        None => error!(NotYetInitialized, "no replset config has been received: run replSetInitiate"),
    })?;
    Ok((view, config))
}

fn settle(call: &Call<'_>, replica: &Replica, is_settled: impl Fn(&View) -> bool) -> Result<()> {
    let deadline = Instant::now() + SETTLING_TIME;
    while let view = Arc::clone(&replica.view())
        && !is_settled(&view)
        && Instant::now() < deadline
    {
        call.interrupt().check()?;
        replica.await_view_after(view.number, Instant::now() + Interrupt::LONGEST_WAIT);
    }
    Ok(())
}

pub fn initiate(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let (replica, me) = (replica(call)?, call.server.config.own_host(call.server.port, "localhost"));
    let given = call.subject::<Value<'_>>()?.as_doc().filter(|given| !given.is_empty());
    replica.initiate(given.map_or_else(|| Ok(SetConfig::new(replica.name(), [&me])), config::parse)?)?;
    if given.is_none() {
        reply.push("info2", "no configuration was given, so the set has this one member").push("me", me);
    }
    settle(call, replica, |view| view.primary.is_some())
}

arguments! {
    struct Reconfig {
        b"force" => force: Optional<Truth>,
    }
}

pub fn reconfig(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    let Reconfig { force } = call.parse()?;
    let (replica, given) = (replica(call)?, call.required_subject::<&Doc>()?);
    configured(replica)?;
    replica.reconfigure(config::parse(given)?, force.is_on())?;
    settle(call, replica, |_| replica.is_configuration_in_effect())
}

pub fn get_config(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let (view, config) = configured(replica(call)?)?;
    reply.push("config", config::list(&config, view.term));
    Ok(())
}

arguments! {
    struct StepDownRequest {
        b"secondaryCatchUpPeriodSecs" => patience: Optional<u64>,
        b"force" => force: Optional<Truth>,
    }
}

fn seconds(call: &Call<'_>) -> Result<Duration> {
    let seconds = call.subject::<Value<'_>>()?.as_number().map_or(0, whole);
    ensure!(seconds >= 0, BadValue, "the number of seconds cannot be negative");
    Ok(Duration::from_secs(seconds.min(i32::MAX.into()).unsigned_abs()))
}

pub fn step_down(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    let StepDownRequest { patience, force } = call.parse()?;
    let (replica, is_forced) = (replica(call)?, force.is_on());
    let freeze = Some(seconds(call)?).filter(|freeze| !freeze.is_zero()).unwrap_or(Duration::from_mins(1));
    let patience = Duration::from_secs(patience.unwrap_or(if is_forced { 0 } else { 10 }));
    ensure!(patience <= freeze, BadValue, "the time to stay down must be at least secondaryCatchUpPeriodSecs");
    replica.step_down(StepDown { freeze, patience: patience.min(call.time_left().unwrap_or(patience)), is_forced })
}

pub fn freeze(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let replica = replica(call)?;
    ensure!(configured(replica)?.0.state != State::Primary, 95, "the primary cannot be frozen: use replSetStepDown");
    replica.freeze(seconds(call)?);
    Ok(())
}

pub fn get_status(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let replica = replica(call)?;
    let (view, config) = configured(replica)?;
    ensure!(view.state != State::Removed, InvalidReplicaSetConfig, "this server is not in the set's configuration");
    let (voters, majority) = (config.voters().count() as i32, config.majority() as i32);
    let last = call.db().store().standing().last;
    let applied = optime(Timestamp::from_bits(last.timestamp), last.entry.term);
    reply
        .push("set", &config.name)
        .push("date", date(SystemTime::now()))
        .push("myState", view.state.label().0)
        .push("term", view.term as i64)
        .push("syncSourceHost", source_of(&view, view.state))
        .push("majorityVoteCount", majority)
        .push("writeMajorityCount", majority)
        .push("votingMembersCount", voters)
        .push("writableVotingMembersCount", voters)
        .push(
            "optimes",
            doc! { "lastCommittedOpTime": applied, "readConcernMajorityOpTime": applied, "appliedOpTime": applied },
        )
        .push("members", replica.members(&view).iter().map(|status| describe(status, &view)).collect::<ArrayBuf>());
    Ok(())
}

fn source_of(view: &View, state: State) -> &str {
    view.primary.as_deref().filter(|_| matches!(state, State::Secondary | State::Copying)).unwrap_or_default()
}

fn describe(status: &MemberStatus, view: &View) -> DocBuf {
    let (number, name) = status.state.as_ref().map_or((8, "(not reachable/healthy)"), |state| state.label());
    let time = Timestamp::from_bits(status.applied.timestamp);
    let mut member = doc! {
        "_id": status.member.id, "name": status.member.host, "health": f64::from(status.state.is_ok()), "state": number, "stateStr": name,
        "uptime": crate::reply::count(status.uptime.as_secs()), "optime": optime(time, status.applied.entry.term),
        "optimeDate": Value::Date(i64::from(time.seconds) * 1000), "configVersion": status.config_version,
        "syncSourceHost": status.state.as_ref().map_or("", |&state| source_of(view, state)), "hasVote": status.has_vote,
    };
    if let Some((done, total)) = status.copy {
        member.push(
            "initialSyncStatus",
            doc! { "approxTotalBytesCopied": done as i64, "approxTotalDataSize": total as i64 },
        );
    }
    match status.contact {
        Some((silence, round_trip)) => member
            .push("lastHeartbeatRecv", date(SystemTime::now() - silence))
            .push("pingMs", round_trip.as_millis() as i64)
            .push("lastHeartbeatMessage", status.state.as_ref().err().map_or("", String::as_str)),
        None if view.host.as_ref() == Some(&status.member.host) => member.push("self", true),
        None => &mut member,
    };
    member
}
