//! `skink repair`: shows a plan, and then has it carried out, on a server or in a stopped server's folder.
//!
//! A backup is read here, and only the ranges that are damaged go to the server.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use bson::spec::BinarySubtype;
use bson::{Binary, Bson, Document, doc};
use mongodb::sync::Client;
use skink_db::internal::{Coded, Db, FileSystem, OsFolder, Scratch};
use skink_heal::{Orders, Supply};
use skink_store::KeyRanges;
use skink_store::integrity::Salvage;
use skink_transfer::{Shelved, connect_to_each, counted};

use crate::folder::{Folder, data_folders};
use crate::health::run_command;
use crate::words::{self, documents, json, number, owned, print, text};
use crate::{Result, plain};

/// Of a backup, in one command.
const PORTION: usize = 4 << 20;

pub enum Patient {
    Server(String),
    Folder(PathBuf),
}

#[derive(Default)]
pub struct Prescription {
    pub is_dry_run: bool,
    pub backup: Option<PathBuf>,
    pub trusted: Option<String>,
    pub accepts_loss: bool,
}

/// One data folder, wherever its healer runs.
enum Ward {
    /// With whether it is a member's `local/`.
    Served(Client, bool),
    Stopped(Folder),
}

impl Ward {
    /// Returns the plan for what is left, which is all of it unless it `acts`.
    fn treat(&self, orders: &Orders, surveys: bool, acts: bool) -> Result<Document> {
        match self {
            Self::Served(server, is_local) => {
                let backup = orders
                    .backup
                    .as_deref()
                    .map(|all| Binary { subtype: BinarySubtype::Generic, bytes: Supply::encode(all) });
                let mut command = doc! { "skinkRepair": 1, "dryRun": !acts, "survey": surveys, "local": is_local, "acceptLoss": orders.accepts_loss };
                command.extend(
                    doc! { "trust": &orders.trusted, "backup": backup }
                        .into_iter()
                        .filter(|(_, value)| *value != Bson::Null),
                );
                run_command(server, command)
            }
            Self::Stopped(folder) => {
                if surveys {
                    folder.examine().map_err(plain)?;
                }
                if acts {
                    folder.healer.repair(orders, &|| true);
                }
                owned(&folder.healer.plan(orders).to_doc())
            }
        }
    }

    fn report(&self) -> Result<Document> {
        match self {
            Self::Served(server, false) => run_command(server, doc! { "skinkHealth": 1 }),
            Self::Served(server, true) => {
                Ok(run_command(server, doc! { "skinkHealth": 1 })?.get_document("local")?.clone())
            }
            Self::Stopped(folder) => owned(&folder.healer.report()),
        }
    }
}

/// Returns whether no damage is left.
pub fn repair(patient: &Patient, prescription: &Prescription) -> Result<bool> {
    let backup = prescription.backup.as_deref().map(open_backup).transpose()?;
    let wards = match patient {
        Patient::Server(uri) => served(uri)?,
        Patient::Folder(folder) => stopped(folder, prescription)?,
    };
    let mut is_healthy = true;
    for (name, ward) in &wards {
        let outcome = treat(name, ward, prescription, backup.as_ref());
        if let Ward::Stopped(folder) = ward {
            folder.healer.stop();
            folder.db.close().map_err(plain)?;
        }
        is_healthy &= outcome.map_err(|error| format!("{name}: {error}"))?;
    }
    Ok(is_healthy)
}

fn open_backup(path: &Path) -> Result<Db> {
    let backup =
        Shelved::find(path).ok_or_else(|| format!("{} is not a backup: it has no backup.json", path.display()))?;
    let (db, time) =
        backup.open_latest().map_err(|error| format!("cannot use the backup {}: {error}", path.display()))?;
    print(format!("The backup is as of {time}. A document that comes from it loses any change since."));
    Ok(db)
}

fn served(uri: &str) -> Result<Vec<(String, Ward)>> {
    let mut wards = Vec::new();
    for (host, server) in connect_to_each(uri)? {
        let report = run_command(&server, doc! { "skinkHealth": 1 }).map_err(|error| format!("{host}: {error}"))?;
        wards.push((host.clone(), Ward::Served(server.clone(), false)));
        if report.get_document("local").is_ok_and(|local| number(local, "openFindings") > 0) {
            wards.push((format!("{host}, in local/"), Ward::Served(server, true)));
        }
    }
    Ok(wards)
}

fn stopped(path: &Path, prescription: &Prescription) -> Result<Vec<(String, Ward)>> {
    let open = |(folder, _): (PathBuf, String)| -> Result<_> {
        let name = folder.display().to_string();
        let files: Arc<dyn FileSystem> = match prescription.is_dry_run {
            true => Arc::new(Scratch::over(&folder)),
            false => Arc::new(OsFolder::new(&folder).coded().map_err(plain)?),
        };
        let opened = Folder::open(files, false).map_err(|error| format!("cannot open {name}: {}", error.message()))?;
        Ok((name, Ward::Stopped(opened)))
    };
    if Shelved::find(path).is_some() {
        return Err(format!("{} is a backup, which is never changed: take another", path.display()).into());
    } else if prescription.trusted.is_some() {
        return Err("--trust needs the members to be running: use --uri".into());
    }
    let folders = data_folders(path)?;
    if folders.len() > 1 && (prescription.accepts_loss || prescription.backup.is_some()) {
        return Err(
            "this is a member's folder, and the other members may have all that it lacks: start it, and use --uri"
                .into(),
        );
    }
    folders.into_iter().map(open).collect()
}

fn treat(name: &str, ward: &Ward, prescription: &Prescription, backup: Option<&Db>) -> Result<bool> {
    let orders =
        |backup| Orders { trusted: prescription.trusted.clone(), accepts_loss: prescription.accepts_loss, backup };
    let before = ward.report()?;
    // A server that has findings has had someone look already, and a survey reads everything.
    let surveys = matches!(ward, Ward::Stopped(_)) || number(&before, "openFindings") == 0;
    let plan = ward.treat(&orders(None), surveys, false)?;
    let wanted = Supply::decode(plan.get_binary_generic("wanted")?).ok_or("the server is of another release")?;
    let portions = match backup {
        Some(backup) => read_portions(backup, wanted)?.into_iter().map(|portion| orders(Some(portion))).collect(),
        None => vec![orders(None)],
    };
    if documents(&plan, "steps").next().is_some() {
        print(format!("{name}: the plan is"));
        for orders in &portions {
            let plan = if orders.backup.is_some() { &ward.treat(orders, false, false)? } else { &plan };
            documents(plan, "steps").for_each(print_step);
        }
        if prescription.is_dry_run {
            print(format!("{name}: nothing was changed."));
            return Ok(false);
        }
        portions.iter().try_for_each(|orders| ward.treat(orders, false, true).map(drop))?;
    }
    let after = ward.report()?;
    let is_new = |repair: &&Document| documents(&before, "repairs").all(|old| old.get("id") != repair.get("id"));
    documents(&after, "repairs").filter(is_new).for_each(|repair| print(format!("  {}", words::repair(repair))));
    documents(&after, "findings").for_each(|finding| print(format!("  left: {}", words::finding(finding))));
    let left = number(&after, "openFindings");
    print(if left == 0 {
        format!("{name}: no damage is left.")
    } else {
        format!("{name}: {} left.", counted(left, "finding"))
    });
    Ok(left == 0)
}

/// What the backup has of the ranges, in portions that each fit in a command. There is at least one.
fn read_portions(backup: &Db, wanted: Vec<Supply>) -> Result<Vec<Vec<Supply>>> {
    let (snapshot, mut portions, mut size) = (backup.store().snapshot(), vec![Vec::new()], 0);
    for Supply { table, uuid, salvage: Salvage { covered, .. } } in wanted {
        // In a backup of another server, or from before the collection was made, the table is not the same one.
        let is_same = backup.owner_of(&snapshot, table).map(|owner| owner.uuid()) == uuid;
        let mut next = Some(covered);
        while let Some(range) = next {
            let nothing = Salvage { covered: range.clone(), ..Salvage::default() };
            let salvage =
                if is_same { snapshot.salvage(table, &range, PORTION / 2).coded().map_err(plain)? } else { nothing };
            next = KeyRanges::from(range).without(&salvage.covered.clone().into()).first().cloned();
            let bytes: usize = salvage.entries.iter().map(|(key, value)| key.len() + value.len()).sum();
            if size > 0 && size + bytes > PORTION {
                portions.push(Vec::new());
                size = 0;
            }
            size += bytes;
            portions
                .last_mut()
                .into_iter()
                .for_each(|portion| portion.push(Supply { table, uuid, salvage: salvage.clone() }));
        }
    }
    Ok(portions)
}

fn print_step(step: &Document) {
    let codes: Vec<_> = step.get_array("codes").ok().into_iter().flatten().filter_map(Bson::as_str).collect();
    let action = match text(step, "method") {
        "" => format!("leave it, as {}", text(step, "obstacle")),
        "dropped" => "give up what cannot be recovered".into(),
        method => format!("repair by {method}"),
    };
    let subject = step
        .get_str("place")
        .ok()
        .filter(|_| text(step, "ns").is_empty())
        .map_or_else(|| words::subject(step), String::from);
    print(format!("  {} in {subject}: {action}", codes.join(" and ")));
    if let count @ 1.. = number(step, "fromBackup") {
        let unit = if text(step, "ns").is_empty() { "record" } else { "document" };
        print(format!("    {} can come from the backup", counted(count, unit)));
    }
    let lists = [
        ("unrecoverable", "ids", "cannot be recovered"),
        (
            "conflicting",
            "conflictingIds",
            "in the backup would break a unique index, and will be set aside if given up",
        ),
    ];
    for (count, ids, fate) in lists {
        if let count @ 1.. = number(step, count) {
            print(format!("    {} {fate}:", counted(count, "document")));
            let ids = step.get_array(ids).ok().into_iter().flatten();
            ids.for_each(|id| print(format!("      {}", json(doc! { "_id": id }))));
        }
    }
    if !step.get_bool("idsAreComplete").unwrap_or(true) {
        print("    More may be lost than can be listed");
    }
}
