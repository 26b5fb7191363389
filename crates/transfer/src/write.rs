//! Sends documents to a collection as the very bytes that they are.

use bson::{Bson, RawDocumentBuf};
use mongodb::options::WriteConcern;
use mongodb::sync::{Client, Database};
use skink_value::{Doc, DocBuf, Namespace};

use crate::error::{Error, Result, bail};

const BATCH_COUNT: usize = 1000;
const BATCH_BYTES: usize = 4 << 20;

/// Documents, or statements, for one command.
#[derive(Default)]
pub struct Batch {
    documents: Vec<DocBuf>,
    bytes: usize,
}

impl Batch {
    /// An empty batch has room for anything.
    pub fn has_room_for(&self, document: &Doc) -> bool {
        self.is_empty() || self.documents.len() < BATCH_COUNT && self.bytes + document.size() <= BATCH_BYTES
    }

    pub fn push(&mut self, document: DocBuf) {
        self.bytes += document.size();
        self.documents.push(document);
    }

    pub fn len(&self) -> usize {
        self.documents.len()
    }

    pub fn is_empty(&self) -> bool {
        self.documents.is_empty()
    }
}

/// A write that the server turned down, while it took the others.
pub struct Refusal {
    pub index: usize,
    pub reason: String,
}

pub struct Writer {
    database: Database,
    collection: String,
    /// The fields that every command has.
    settings: DocBuf,
}

impl Writer {
    /// Unless the URI says otherwise, a write has been synced when it returns.
    pub fn new(client: &Client, namespace: &Namespace, bypasses_validator: bool) -> Result<Self> {
        let concern = client.write_concern().cloned().unwrap_or_else(WriteConcern::majority);
        let mut settings = DocBuf::new();
        settings.push("ordered", false).push("bypassDocumentValidation", bypasses_validator);
        settings.push("writeConcern", owned(bson::serialize_to_raw_document_buf(&concern)?));
        Ok(Self {
            database: client.database(namespace.database()),
            collection: namespace.collection().into(),
            settings,
        })
    }

    pub fn insert(&self, documents: &Batch) -> Result<Vec<Refusal>> {
        self.send("insert", "documents", documents)
    }

    pub fn update(&self, statements: &Batch) -> Result<Vec<Refusal>> {
        self.send("update", "updates", statements)
    }

    pub fn delete(&self, statements: &Batch) -> Result<Vec<Refusal>> {
        self.send("delete", "deletes", statements)
    }

    fn send(&self, command: &str, field: &str, batch: &Batch) -> Result<Vec<Refusal>> {
        if batch.is_empty() {
            return Ok(Vec::new());
        }
        let command = DocBuf::build(|body| {
            body.push(command, &self.collection).push_all(&self.settings);
            if command != "delete" {
                // Otherwise the server would put the time in place of a timestamp of zero.
                body.push("bypassEmptyTsReplacement", true);
            }
            batch.documents.iter().fold(&mut body.array(field), |array, document| array.push(document));
        });
        let reply = self.database.run_raw_command(RawDocumentBuf::from_bytes(command.into_bytes())?).run()?;
        if let Ok(failure) = reply.get_document("writeConcernError") {
            bail!("the server did not confirm a write: {}", failure.get_str("errmsg")?);
        }
        let errors = reply.get_array("writeErrors").into_iter().flatten().filter_map(Bson::as_document);
        let refusals = errors.map(|error| {
            let index = usize::try_from(error.get_i32("index")?).ok().filter(|&index| index < batch.len());
            let index = index.ok_or_else(|| Error::new("the server refused a write that it was not sent"))?;
            Ok(Refusal { index, reason: error.get_str("errmsg")?.into() })
        });
        refusals.collect()
    }
}

/// A document that the driver made, or that a server sent.
pub fn owned(document: RawDocumentBuf) -> DocBuf {
    DocBuf::from_trusted(document.into_bytes())
}
