//! `dataSize`.

use std::time::Instant;

use skink_db::internal::Find;
use skink_value::{Doc, DocBuf, DocWriter, Namespace, Result, Value, ensure, error};

use crate::request::{Call, Switch, Truth, arguments};

arguments! {
    struct Request<'a> {
        b"keyPattern" => pattern: Optional<&'a Doc>,
        b"min" => min: Optional<&'a Doc>,
        b"max" => max: Optional<&'a Doc>,
        b"estimate" => estimate: Optional<Truth>,
        b"maxSize" => most_bytes: Optional<u64>,
        b"maxObjects" => most_documents: Optional<u64>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let (request, began): (Request<'_>, _) = (call.parse()?, Instant::now());
    let namespace = Namespace::parse(call.required_subject()?)?;
    let (min, max) = (request.min.unwrap_or_default(), request.max.unwrap_or_default());
    ensure!(min.is_empty() == max.is_empty(), BadValue, "dataSize takes min and max together");
    let Some(collection) = call.db().collection(&namespace)? else {
        reply.push("size", 0_i64).push("numObjects", 0_i64).push("millis", 0_i64);
        return Ok(());
    };

    let [most_bytes, most_documents] =
        [request.most_bytes, request.most_documents].map(|most| most.filter(|&most| most > 0).unwrap_or(u64::MAX));
    let (mut bytes, mut documents) = (collection.data_size, collection.count);
    if !min.is_empty() || bytes > most_bytes || documents > most_documents {
        let mut find = Find::default();
        let (start, end);
        if !min.is_empty() {
            let wanted = request.pattern.unwrap_or(min);
            let mut keys = collection.indexes.iter().filter_map(|index| index.spec.get("key")?.as_doc());
            let key = keys.find(|key| starts_with(key, wanted));
            let key = key.ok_or_else(|| error!(OperationFailed, "no index of {namespace} starts with {wanted}"))?;
            (start, end) = (padded(min, key), padded(max, key));
            find = Find { min: &start, max: &end, hint: Some(Value::Document(key)), ..find };
        }
        let average = request.estimate.is_on().then(|| bytes / documents.max(1));
        (bytes, documents) = (0, 0);
        let mut cursor = call.db().find(call.operation(&namespace, None, None), find)?;
        cursor.next_batch(call.db(), call.interrupt(), usize::MAX, &mut |document| {
            (bytes, documents) = (bytes + average.unwrap_or(document.size() as u64), documents + 1);
            bytes <= most_bytes && documents <= most_documents
        })?;
    }
    reply.push("size", bytes as i64).push("numObjects", documents as i64);
    reply.push("millis", began.elapsed().as_millis() as i64).push("estimate", request.estimate.is_on());
    if bytes > most_bytes || documents > most_documents {
        reply.push("maxReached", true);
    }
    Ok(())
}

fn starts_with(key: &Doc, prefix: &Doc) -> bool {
    let mut fields = key.iter();
    prefix.iter().all(|wanted| fields.next().is_some_and(|field| field.name() == wanted.name()))
}

/// A bound on the first fields of a key, as the first whole key that starts with it.
fn padded(bound: &Doc, key: &Doc) -> DocBuf {
    let mut whole = bound.to_owned();
    for field in key.iter().skip(bound.iter().count()) {
        let descends = field.value().as_number().is_some_and(|direction| direction.is_negative());
        whole.push(field.name(), if descends { Value::MaxKey } else { Value::MinKey });
    }
    whole
}
