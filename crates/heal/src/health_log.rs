//! Tells of findings and repairs: in the server's log without any data, and in `local.system.healthlog` in MongoDB's layout.

use skink_db::internal::Anatomy;
use skink_store::integrity::impatiently;
use skink_value::{Doc, DocBuf, Value, doc};

use crate::Healer;
use crate::finding::{Finding, Repair};
use crate::pace::now;

#[derive(Clone, Copy)]
pub enum Severity {
    Info,
    Warning,
    Error,
}

/// The collection that an entry is about.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Subject {
    pub namespace: Option<String>,
    pub uuid: Option<[u8; 16]>,
}

impl Subject {
    pub fn of(collection: Option<&Anatomy>) -> Self {
        Self { namespace: collection.map(|owner| owner.namespace().to_string()), uuid: collection.map(Anatomy::uuid) }
    }
}

impl Healer {
    pub(crate) fn add_to_log(&self, subject: &Subject, severity: Severity, operation: &str, message: &str, data: &Doc) {
        let Some(log) = &self.log else { return };
        let mut entry = doc! {};
        subject.namespace.as_ref().inspect(|namespace| _ = entry.push("namespace", namespace));
        subject.uuid.inspect(|bytes| _ = entry.push("collectionUUID", Value::Binary { subtype: 4, bytes }));
        entry.push("timestamp", Value::Date(now())).push("severity", ["info", "warning", "error"][severity as usize]);
        entry.push("msg", message).push("scope", if operation.starts_with("dbCheck") { "cluster" } else { "node" });
        entry.push("operation", operation).push("data", data);
        if let Err(error) = impatiently(|| log.add_to_health_log(&entry)) {
            tracing::warn!(code = ?error.code(), "Cannot write to the health log");
        }
    }

    fn log_finding(&self, finding: &Finding, severity: Severity, operation: &str, message: &str, data: &DocBuf) {
        self.add_to_log(
            &Subject { namespace: finding.namespace.clone(), uuid: None },
            severity,
            operation,
            message,
            data,
        );
    }

    pub(crate) fn announce_finding(&self, finding @ Finding { id, namespace, index, .. }: &Finding) {
        let (code, place) = (finding.code.name(), finding.place());
        tracing::error!(id, code, namespace, index, place, found_by = finding.found_by.name(), "Found damage");
        self.log_finding(finding, Severity::Error, "finding", &format!("found damage: {code}"), &finding.to_doc());
    }

    pub(crate) fn announce_obstacle(&self, finding @ Finding { id, namespace, index, obstacle, .. }: &Finding) {
        tracing::error!(id, code = finding.code.name(), namespace, index, obstacle, "Cannot repair damage yet");
        self.log_finding(finding, Severity::Warning, "repair", "not repaired yet", &finding.to_doc());
    }

    pub(crate) fn announce_repair(&self, repair @ Repair { finding, bytes, millis, .. }: &Repair) {
        let (Finding { id, namespace, index, .. }, method) = (finding, repair.method.name());
        tracing::info!(id, code = finding.code.name(), namespace, index, method, bytes, millis, "Repaired damage");
        self.log_finding(finding, Severity::Info, "repair", &format!("repaired: {method}"), &repair.to_doc());
    }
}
