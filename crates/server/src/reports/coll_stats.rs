//! `$collStats`.

use std::time::SystemTime;

use skink_value::{Doc, DocBuf, Error, Namespace, Result, Value, bail, doc, ensure, error};

use super::{date, host};
use crate::commands::write_storage_stats;
use crate::reply::count;
use crate::request::{Arguments, Call, Scale, Switch, arguments};

arguments! {
    struct Request<'a> {
        b"storageStats" => storage: Optional<&'a Doc>,
        b"count" => count: Optional<&'a Doc>,
        b"latencyStats" => latency: Optional<&'a Doc>,
        b"queryExecStats" => scans: Optional<&'a Doc>,
    }
}

arguments! {
    struct Storage {
        b"scale" => scale: Optional<Scale>,
    }
}

arguments! {
    struct Latency {
        b"histograms" => histograms: Optional<bool>,
    }
}

pub fn make(call: &Call<'_>, namespace: &Namespace, argument: Value<'_>) -> Result<Vec<DocBuf>> {
    let Value::Document(argument) = argument else { bail!(5447000, "$collStats takes an object") };
    let request = Request::from_document("$collStats", argument)?;
    let storage =
        request.storage.map(|options| Storage::from_fields("$collStats.storageStats", options.iter(), |_| Ok(())));
    let storage = storage.transpose()?;
    let are_empty = [request.count, request.scans].into_iter().flatten().all(Doc::is_empty);
    ensure!(are_empty, 31170, "count and queryExecStats of $collStats take an empty object");
    let latency =
        request.latency.map(|options| Latency::from_document("$collStats.latencyStats", options)).transpose()?;
    if request.scans.is_some() {
        return Err(Error::unsupported("queryExecStats in $collStats"));
    }

    let mut report = doc! { "ns": namespace.as_str(), "host": host(call), "localTime": date(SystemTime::now()) };
    let collection = call.db().collection(namespace)?;
    let existing =
        || collection.as_ref().ok_or_else(|| error!(NamespaceNotFound, "Collection [{namespace}] not found."));
    if let Some(Latency { histograms }) = latency {
        let usage = call.server.peers.with_namespaces(|all| all.0.get(namespace.as_str().as_bytes()).cloned());
        usage.unwrap_or_default().write_latencies(histograms.is_on(), &mut report.writer().document("latencyStats"));
    }
    if let Some(Storage { scale }) = storage {
        write_storage_stats(Some(existing()?), scale, &mut report.writer().document("storageStats"));
    }
    if request.count.is_some() {
        report.push("count", count(existing()?.count));
    }
    Ok(vec![report])
}
