//! `skink health`: what a server, or each member of a set, has found and repaired.

use bson::{Bson, Document, doc};
use mongodb::error::ErrorKind;
use mongodb::sync::Client;
use skink_transfer::{connect_to_each, counted};

use crate::Result;
use crate::words::{self, documents, number, print, print_json, text};

/// Of each member, in the lines for a person.
const REPAIRS_SHOWN: usize = 20;

const COMMAND_NOT_FOUND: i32 = 59;

pub fn run_command(server: &Client, command: Document) -> Result<Document> {
    server.database("admin").run_command(command).run().map_err(|error| match &*error.kind {
        ErrorKind::Command(reply) if reply.code == COMMAND_NOT_FOUND => "the server is not Skink".into(),
        _ => skink_transfer::Error::from(error).into(),
    })
}

/// One server's report, in which the findings and repairs of a member's `local/` are among the others.
pub fn report_of(server: &Client) -> Result<Document> {
    let mut report = run_command(server, doc! { "skinkHealth": 1 })?;
    ["ok", "$clusterTime", "operationTime"].into_iter().for_each(|name| _ = report.remove(name));
    if let Some(Bson::Document(local)) = report.remove("local") {
        let open = number(&report, "openFindings") + number(&local, "openFindings");
        report.extend(doc! { "healthy": open == 0, "openFindings": open.cast_signed() });
        for list in ["findings", "repairs"] {
            let within = documents(&local, list).cloned().map(|mut item| {
                item.get_str("file")
                    .map(|file| format!("local/{file}"))
                    .into_iter()
                    .for_each(|file| _ = item.insert("file", file));
                item.into()
            });
            report.get_array_mut(list)?.extend(within);
        }
    }
    Ok(report)
}

/// A member that does not answer is an error, unless another has damage to report.
pub fn health(uri: &str, as_json: bool) -> Result<bool> {
    let (mut members, mut silent) = (Vec::new(), Vec::new());
    for (host, server) in connect_to_each(uri)? {
        let mut member = doc! { "host": &host };
        match report_of(&server) {
            Ok(report) => member.extend(report),
            Err(error) => {
                silent.push(format!("{host}: {error}"));
                member.insert("error", error.to_string());
            }
        }
        members.push(member);
    }
    let is_healthy = members.iter().all(|member| number(member, "openFindings") == 0);
    if silent.len() < members.len() && as_json {
        print_json(gathered(members, is_healthy && silent.is_empty()));
    } else if silent.len() < members.len() {
        members.iter().for_each(print_member);
    }
    if is_healthy && !silent.is_empty() {
        Err(format!("no report from {}", silent.join("; ")).into())
    } else {
        Ok(is_healthy)
    }
}

/// The findings and repairs of all the members in two lists, each item with its host.
fn gathered(mut members: Vec<Document>, is_healthy: bool) -> Document {
    let mut report = doc! { "healthy": is_healthy };
    for list in ["findings", "repairs"] {
        let mut all = Vec::new();
        for member in &mut members {
            all.extend(documents(member, list).map(|item| {
                Document::from_iter(doc! { "host": text(member, "host") }.into_iter().chain(item.clone()))
            }));
            member.remove(list);
        }
        report.insert(list, all);
    }
    report.insert("members", members);
    report
}

fn print_member(member: &Document) {
    let (host, open) = (text(member, "host"), number(member, "openFindings"));
    let Ok(scrub) = member.get_document("scrub") else {
        return print(format!("{host}: no report: {}", text(member, "error")));
    };
    print(if open == 0 {
        format!("{host}: healthy")
    } else {
        format!("{host}: DAMAGED, with {}", counted(open, "open finding"))
    });
    let last = scrub.get_datetime("lastFinishedAt").ok().and_then(|time| time.try_to_rfc3339_string().ok());
    let last = last.map_or("no pass has finished yet".into(), |time| {
        format!("the last pass read {} and ended at {time}", words::size(number(scrub, "lastBytes")))
    });
    let share = 100.0 * scrub.get_f64("coverage").unwrap_or(0.0);
    let running = if scrub.get_bool("running").unwrap_or(false) { " of the pass under way" } else { "" };
    print(format!("  scrub: {share:.0}%{running}; {last}"));
    documents(member, "findings").for_each(|finding| print(format!("  open: {}", words::finding(finding))));
    let repairs: Vec<_> = documents(member, "repairs").collect();
    let earlier = repairs.len().saturating_sub(REPAIRS_SHOWN);
    if earlier > 0 {
        print(format!("  {}, which --json lists", counted(earlier as u64, "earlier repair")));
    }
    repairs[earlier..].iter().for_each(|repair| print(format!("  {}", words::repair(repair))));
    for origin in documents(member, "lineage") {
        let as_of = origin.get_timestamp("asOf").map(|time| bson::DateTime::from_millis(1000 * i64::from(time.time)));
        let as_of = as_of.ok().and_then(|time| time.try_to_rfc3339_string().ok()).unwrap_or_default();
        print(format!("  copied {} from {}, as of {as_of}", text(origin, "copied"), text(origin, "from")));
    }
}
