//! `skink check`: verifies a stopped server's folder or a backup. It opens either through a scratch copy, and so changes nothing.

use std::path::Path;
use std::sync::Arc;

use bson::{Bson, Document, doc};
use skink_db::internal::{FileSystem, Scratch};
use skink_heal::Code;
use skink_store::DATA_FILE;
use skink_transfer::{Shelved, counted};

use crate::folder::{Folder, data_folders};
use crate::words::{self, json, number, owned, print, print_json};
use crate::{Result, plain};

/// In the lines for a person. The JSON has more.
const IDS_SHOWN: usize = 10;

#[derive(Default)]
struct Report {
    bytes: u64,
    collections: u64,
    documents: u64,
    findings: Vec<Document>,
}

pub fn check(path: &Path, as_json: bool) -> Result<bool> {
    let mut report = Report::default();
    if let Some(backup) = Shelved::find(path) {
        backup.faults().into_iter().for_each(|fault| report.add_fault(Code::BadChecksum, &fault));
        if backup.as_data_folder().is_ok() {
            report.examine(&|| Ok(backup.as_data_folder()?), &|file| file.replace(DATA_FILE, backup.image_name()))?;
        }
    } else {
        for (folder, prefix) in data_folders(path)? {
            if !folder.join(DATA_FILE).is_file() {
                report.add_fault(Code::UnreadableFolder, &format!("{prefix}{DATA_FILE} is missing, or is not a file"));
                continue;
            }
            let examined = report.examine(&|| Ok(Scratch::over(&folder)), &|file| format!("{prefix}{file}"));
            examined.map_err(|error| format!("cannot check {}: {error}", folder.display()))?;
        }
    }
    let is_clean = report.findings.is_empty();
    if as_json {
        print_json(report.into_doc())
    } else {
        report.print()
    }
    Ok(is_clean)
}

impl Report {
    fn add_fault(&mut self, code: Code, problem: &str) {
        self.findings.push(doc! { "code": code.name(), "ns": Bson::Null, "index": Bson::Null, "obstacle": problem });
    }

    /// `rename` gives a file's name as the user knows it.
    fn examine(&mut self, scratch: &dyn Fn() -> Result<Scratch>, rename: &dyn Fn(&str) -> String) -> Result<()> {
        let open = |accepts_loss| -> Result<_> {
            let files = scratch()?;
            // What an earlier run has found may have been put right since.
            files.remove(skink_heal::LEDGER_FILE)?;
            match Folder::open(Arc::new(files), accepts_loss) {
                Err(error) if error.code() != skink_value::Code::DataCorruptionDetected => Err(plain(error)),
                opened => Ok(opened),
            }
        };
        let folder = match open(false)? {
            Ok(folder) => folder,
            Err(damage) => {
                let rest = open(true)?.ok();
                self.add_fault(
                    if rest.is_some() { Code::BadLogRecord } else { Code::UnreadableFolder },
                    damage.message(),
                );
                let Some(rest) = rest else { return Ok(()) };
                rest
            }
        };
        self.bytes += folder.examine().map_err(plain)?;
        for collection in folder
            .db
            .collections(None)
            .unwrap_or_default()
            .iter()
            .filter(|each| each.namespace.as_str() != skink_db::internal::OPLOG)
        {
            (self.collections, self.documents) = (self.collections + 1, self.documents + collection.count);
        }
        // Opening it has mended some things, but only in the scratch copy.
        for finding in folder.healer.repairs().into_iter().map(|repair| repair.finding).chain(folder.healer.findings())
        {
            let mut shown = owned(&folder.healer.pinpoint(&finding))?;
            ["id", "foundBy", "foundAt"].into_iter().for_each(|name| _ = shown.remove(name));
            if let Some(Bson::String(file)) = shown.get_mut("file") {
                *file = rename(file);
            }
            self.findings.push(shown);
        }
        Ok(())
    }

    fn into_doc(self) -> Document {
        let [bytes, collections, documents] = [self.bytes, self.collections, self.documents].map(u64::cast_signed);
        doc! { "clean": self.findings.is_empty(), "collections": collections, "documents": documents, "bytes": bytes, "findings": self.findings }
    }

    fn print(&self) {
        for finding in &self.findings {
            print(words::finding(finding));
            if let Ok(range) = finding.get_document("range") {
                let bound = |names: &[&str], end: &str| {
                    let value = names.iter().find_map(|name| range.get(name)).filter(|value| **value != Bson::Null);
                    value.map_or(end.to_owned(), |value| json(value.clone()))
                };
                let records = range.contains_key("firstRecord");
                let records = records
                    .then(|| format!("records {} to {}, ", number(range, "firstRecord"), number(range, "lastRecord")));
                print(format!(
                    "  {}between {} and {}",
                    records.unwrap_or_default(),
                    bound(&["after", "from"], "the start"),
                    bound(&["before"], "the end")
                ));
            }
            if let Ok(ids @ [_, ..]) = finding.get_array("ids").map(Vec::as_slice) {
                let (count, shown) =
                    (number(finding, "documents"), ids[..ids.len().min(IDS_SHOWN)].iter().cloned().map(json));
                let more = if count > IDS_SHOWN as u64 { ", ..." } else { "" };
                print(format!(
                    "  {}, with _id {}{more}",
                    counted(count, "document"),
                    shown.collect::<Vec<_>>().join(", ")
                ));
            }
        }
        let read = format!(
            "{} in {}, {}",
            counted(self.documents, "document"),
            counted(self.collections, "collection"),
            words::size(self.bytes)
        );
        match self.findings.len() as u64 {
            0 => print(format!("Clean: {read}.")),
            count => print(format!(
                "Damaged: {} among {read}. skink repair --dry-run shows what can be done.",
                counted(count, "finding")
            )),
        }
    }
}
