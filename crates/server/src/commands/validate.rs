//! `validate`. Every check runs on a snapshot while writes go on, so `full` and `background` ask for nothing more.

use skink_db::internal::Validation;
use skink_value::{ArrayBuf, Code, DocWriter, Error, Result};

use crate::reply::count;
use crate::request::{Call, Switch, Truth, arguments};

arguments! {
    struct Request {
        b"full" => full: Optional<Truth>,
        b"background" => background: Optional<Truth>,
        b"repair" => repair: Optional<Truth>,
        b"fixMultikey" => fix_multikey: Optional<Truth>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request = call.parse()?;
    if request.repair.is_on() || request.fix_multikey.is_on() {
        return Err(Error::unsupported("repairs by validate"));
    }
    // Every validation is both, but applications test for MongoDB's refusal.
    skink_value::ensure!(
        !(request.full.is_on() && request.background.is_on()),
        InvalidOptions,
        "validate takes full or background, not both"
    );
    let namespace = call.namespace()?;
    let Validation { records, keys_per_index, errors } = match call.db().validate(&namespace, call.interrupt()) {
        Err(error) if error.code() == Code::DataCorruptionDetected => {
            Validation { errors: vec![error.message().to_owned()], ..Validation::default() }
        }
        outcome => outcome?,
    };
    reply.push("ns", namespace.as_str()).push("nrecords", count(records)).push("nIndexes", count(keys_per_index.len()));
    keys_per_index
        .iter()
        .fold(&mut reply.document("keysPerIndex"), |counts, (name, keys)| counts.push(name, count(*keys)));
    reply.push("valid", errors.is_empty()).push("repaired", false).push("warnings", ArrayBuf::new());
    reply.push("errors", errors.iter().collect::<ArrayBuf>());
    Ok(())
}
