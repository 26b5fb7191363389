//! `profile`. The level and the filter are one database's, and `slowms` and `sampleRate` the whole server's.

use std::sync::Arc;

use skink_value::{DocWriter, Number, Result, Value, bail, ensure};

use crate::profiler::{Profile, parse_filter};
use crate::request::{Call, arguments, whole};

arguments! {
    struct Request<'a> {
        b"slowms" => slow_millis: Optional<Number>,
        b"sampleRate" => sample_rate: Optional<Number>,
        b"filter" => filter: Optional<Value<'a>>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    // Any other number only asks.
    let level = u8::try_from(whole(call.required_subject()?)).ok().filter(|&level| level <= 2);
    let sample_rate = request.sample_rate.map(Number::to_f64);
    ensure!(sample_rate.is_none_or(|rate| (0.0..=1.0).contains(&rate)), BadValue, "sampleRate must be from 0 to 1");
    let filter = match request.filter {
        None => None,
        Some(Value::Document(filter)) => Some(Some(Arc::new(parse_filter(filter)?))),
        Some(word) if word.as_str() == Some("unset") => Some(None),
        Some(_) => bail!(BadValue, "the filter of profile must be an object, or 'unset'"),
    };
    if level > Some(0) {
        call.server.own_db().prepare_profile(call.database)?;
    }
    call.server.profiler.change(|settings| {
        let was = settings.profile_of(call.database.as_bytes()).clone();
        reply.push("was", i32::from(was.level)).push("slowms", settings.slow_millis);
        reply.push("sampleRate", settings.sample_rate);
        was.filter.as_deref().inspect(|filter| _ = reply.push("filter", filter));
        if level.is_some() || filter.is_some() {
            let profile = Profile { level: level.unwrap_or(was.level), filter: filter.unwrap_or(was.filter) };
            settings.databases.insert(call.database.into(), profile);
        }
        if let Some(millis) = request.slow_millis {
            settings.slow_millis = whole(millis).clamp(i32::MIN.into(), i32::MAX.into()) as i32;
        }
        settings.sample_rate = sample_rate.unwrap_or(settings.sample_rate);
    });
    Ok(())
}
