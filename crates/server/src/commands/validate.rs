//! `validate`. Every check runs on a snapshot while writes go on, so `full` and `background` ask for nothing more.
//!
//! What it finds also goes to the healer, which repairs it in the background unless that is switched off.

use skink_db::internal::{Discrepancy, IndexValidation, Validation, Whereabouts};
use skink_value::{ArrayBuf, DocBuf, DocWriter, Result, doc, ensure};

use crate::reply::count;
use crate::request::{Call, Switch, Truth, Uuid, arguments};

/// For each of the reply's three lists.
const LONGEST_LIST: usize = 1 << 20;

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
    // Every validation is both, but applications test for MongoDB's refusal.
    ensure!(
        !(request.full.is_on() && request.background.is_on()),
        InvalidOptions,
        "validate takes full or background, not both"
    );
    let (namespace, interrupt, healer) =
        (call.namespace()?, call.interrupt(), call.server.health.of(call.server, call.db()));
    let validate = || healer.validate(&namespace, &mut |_| interrupt.tick());
    let (mut found, uuid) = validate()?;
    let lacks_arrays = found.indexes.iter().any(|index| index.unrecorded_arrays.is_some());
    let mut is_repaired = false;
    if (request.repair.is_on() && !found.errors.is_empty()) || (request.fix_multikey.is_on() && lacks_arrays) {
        healer.repair_collection(&namespace, &|| interrupt.check().is_ok())?;
        let before = std::mem::replace(&mut found, validate()?.0);
        is_repaired = before.errors != found.errors;
    }

    reply.push("ns", namespace.as_str()).push("uuid", Uuid(uuid).value());
    reply.push("nInvalidDocuments", count(found.invalid)).push("nNonCompliantDocuments", count(found.noncompliant));
    reply.push("nrecords", count(found.records)).push("nIndexes", count(found.indexes.len()));
    found
        .indexes
        .iter()
        .fold(&mut reply.document("keysPerIndex"), |counts, index| counts.push(&index.name, count(index.entries)));
    found.indexes.iter().fold(&mut reply.document("indexDetails"), |all, index| {
        all.push(&index.name, doc! { "valid": index.is_valid() })
    });
    let (extra, missing) = (entries(&found, |index| &index.extra.1), entries(&found, |index| &index.missing.1));
    let corrupt = bounded(found.corrupt.iter().map(identify));
    reply.push("valid", found.errors.is_empty()).push("repaired", is_repaired);
    reply.push("warnings", warnings(&found, [extra.len(), missing.len(), corrupt.len()]));
    reply.push("errors", found.errors.iter().collect::<ArrayBuf>());
    reply.push("extraIndexEntries", extra).push("missingIndexEntries", missing).push("corruptRecords", corrupt);
    if !found.errors.is_empty() {
        reply.push(
            "advice",
            "The server repairs what it can by itself. skink health shows what is left, and skink repair what to do.",
        );
    }
    Ok(())
}

fn identify(document: &Whereabouts) -> DocBuf {
    let mut shown = doc! { "recordId": document.record.cast_signed() };
    document.id.as_ref().inspect(|id| _ = shown.push("idKey", doc! { "_id": id }));
    shown
}

fn entries(found: &Validation, list: fn(&IndexValidation) -> &[Discrepancy]) -> ArrayBuf {
    bounded(found.indexes.iter().flat_map(|index| {
        list(index).iter().map(|entry| {
            DocBuf::build(|shown| {
                _ = shown
                    .push("indexName", &index.name)
                    .push_all(&identify(&entry.document))
                    .push("indexKey", &entry.fields)
            })
        })
    }))
}

fn bounded(items: impl Iterator<Item = DocBuf>) -> ArrayBuf {
    let mut size = 0;
    let fits = |item: &DocBuf| {
        size += item.size();
        size <= LONGEST_LIST
    };
    items.take_while(fits).collect()
}

/// `listed` is how many extra entries, missing entries and corrupt records the reply shows.
fn warnings(found: &Validation, listed: [usize; 3]) -> ArrayBuf {
    let total = |count: fn(&IndexValidation) -> u64| found.indexes.iter().map(count).sum::<u64>();
    let kinds = [
        (total(|index| index.extra.0), "extra index entries"),
        (total(|index| index.missing.0), "missing index entries"),
        (found.invalid, "invalid documents"),
    ];
    let mut warnings = ArrayBuf::new();
    for ((count, kind), listed) in kinds.into_iter().zip(listed).filter(|((count, _), _)| *count > 0) {
        let rest = if count > listed as u64 { format!(" Only {listed} are listed.") } else { String::new() };
        warnings.push(format!("Detected {count} {kind}.{rest}"));
    }
    if found.noncompliant > 0 {
        warnings.push(format!("{} documents do not comply with the collection's validator.", found.noncompliant));
    }
    warnings
}
