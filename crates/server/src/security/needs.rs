//! The needs that depend on what a command says, each named after its command or report.

use skink_value::{Array, Doc, Result, Value, bail, ensure};

use super::check::{in_full, name_in};
use super::{Actions, Check, Kind, Need, Resource, actions, pipeline};
use crate::request::{Argument, List};

pub const INSERT: Need = Need::Varies(|check| write(check, actions!("insert"), check.subject()));

pub const UPDATE: Need = Need::Varies(|check| {
    let mut needed = actions!("update");
    for statement in check.documents("updates")? {
        needed = needed.with(upserting(check, statement)?);
    }
    write(check, needed, check.subject())
});

pub const FIND_AND_MODIFY: Need = Need::Varies(|check| {
    let change = if check.is_on(check.body, "remove")? { actions!("find remove") } else { actions!("find update") };
    write(check, change.with(upserting(check, check.body)?), check.subject())
});

pub const BULK_WRITE: Need = Need::Varies(|check| {
    let named = |entry| Ok((Actions::NONE, in_full(name_in(check.field(entry, "ns")?))));
    let mut targets = check.documents("nsInfo")?.map(named).collect::<Result<Vec<_>>>()?;
    for operation in check.documents("ops")? {
        for field in operation {
            let action = match field.keyword() {
                "insert" => actions!("insert"),
                "update" => actions!("update").with(upserting(check, operation)?),
                "delete" => actions!("remove"),
                _ => continue,
            };
            // The command reads every operation before it runs any, and refuses these.
            let place = u64::read(field.value(), check.label("ops")).ok();
            if let Some((needed, _)) = place.and_then(|place| targets.get_mut(place as usize)) {
                *needed = needed.with(action);
            }
        }
    }
    let mut written = targets.into_iter().filter(|&(needed, _)| needed != Actions::NONE);
    written.try_for_each(|(needed, target)| write(check, needed, target))
});

pub const AGGREGATE: Need = Need::Varies(|check| {
    let stages = check.field(check.body, "pipeline")?.and_then(Value::as_array);
    pipeline::require(check, check.collection, stages.unwrap_or(Array::EMPTY))
});

pub const EXPLAIN: Need = Need::Varies(|check| {
    let Some(body) = check.body.first().and_then(|first| first.value().as_doc()) else { return Ok(()) };
    let is_here = check.field(body, "$db")?.is_none_or(|database| database.as_str() == Some(check.database));
    ensure!(is_here, InvalidNamespace, "explain and its command name different databases");
    check.enter(crate::commands::named_by(body)?, body)
});

pub const CREATE: Need = Need::Varies(|check| {
    let is_view = check.field(check.body, "viewOn")?.is_some();
    let is_implied = !is_view && check.allows(actions!("insert"), check.subject());
    if !is_implied {
        check.require(actions!("createCollection"), check.subject())?;
    }
    if check.is_on(check.body, "capped")? {
        check.require(actions!("convertToCapped"), check.subject())?;
    }
    view(check)
});

pub const COLL_MOD: Need = Need::Varies(|check| {
    check.require(actions!("collMod"), check.subject())?;
    let is_whole = check.field(check.body, "viewOn")?.is_some() == check.field(check.body, "pipeline")?.is_some();
    ensure!(is_whole, InvalidOptions, "with --auth, a change to a view must give both viewOn and pipeline");
    // A smaller cap deletes documents.
    if check.body.contains("cappedSize") || check.body.contains("cappedMax") {
        check.require(actions!("convertToCapped"), check.subject())?;
    }
    view(check)
});

pub const DROP: Need = Need::Varies(|check| {
    check.require(actions!("dropCollection"), check.subject())?;
    keep_accounts(check.subject())
});

pub const RENAME_COLLECTION: Need = Need::Varies(|check| {
    let (from, to) = (in_full(check.collection), in_full(name_in(check.field(check.body, "to")?)));
    let is_plain = matches!((from, to), (Resource::Data(database, _), Resource::Data(other, _)) if database == other)
        && [from, to].into_iter().all(|name| check.allows(actions!("renameCollectionSameDB"), name))
        // Otherwise the new name would open what the old one hid.
        && (check.allows(actions!("find"), from) || !check.allows(actions!("find"), to));
    if !is_plain {
        check.require(actions!("find dropCollection"), from)?;
        check.require(actions!("insert createIndex"), to)?;
    }
    if check.is_on(check.body, "dropTarget")? {
        check.require(actions!("dropCollection"), to)?;
    }
    keep_accounts(from).and(keep_accounts(to))
});

pub const LIST_COLLECTIONS: Need = Need::Varies(|check| {
    let database = Resource::database(check.database);
    let wants_own = check.is_on(check.body, "authorizedCollections")? && check.is_on(check.body, "nameOnly")?;
    if wants_own && check.touches(database) { Ok(()) } else { check.require(actions!("listCollections"), database) }
});

pub const CURRENT_OP: Need = Need::Varies(|check| {
    if check.is_on(check.body, "$ownOps")? { Ok(()) } else { check.require(actions!("inprog"), Resource::Cluster) }
});

pub const CURRENT_OP_REPORT: Need = Need::Varies(|check| {
    if check.is_on(check.body, "allUsers")? { check.require(actions!("inprog"), Resource::Cluster) } else { Ok(()) }
});

pub const LIST_SESSIONS_REPORT: Need = Need::Varies(|check| {
    let users = check.field(check.body, "users")?.map(|users| List::read(users, check.label("users"))).transpose()?;
    let users = users.map(crate::reports::identities).transpose()?;
    let names_others = users.iter().flatten().any(|user| *user != check.call.client.identity);
    if names_others || check.is_on(check.body, "allUsers")? {
        check.require(actions!("listSessions"), Resource::Cluster)?;
    }
    Ok(())
});

#[inline]
pub(super) fn write(check: &mut Check<'_>, mut needed: Actions, target: Resource<&str>) -> Result<()> {
    if needed.overlaps(actions!("insert update")) && check.is_on(check.body, "bypassDocumentValidation")? {
        needed = needed.with(actions!("bypassDocumentValidation"));
    }
    check.require(needed, target)
}

#[inline]
fn upserting<'a>(check: &Check<'a>, statement: &'a Doc) -> Result<Actions> {
    Ok(if check.is_on(statement, "upsert")? { actions!("insert") } else { Actions::NONE })
}

/// A view lends what it reads to whoever may read the view, so its maker must be able to read that.
fn view(check: &mut Check<'_>) -> Result<()> {
    let Some(source) = check.field(check.body, "viewOn")? else { return Ok(()) };
    // Whoever can grant any role gains nothing by a view, and the role `restore` must make them without reading.
    if check.allows(actions!("grantRole"), Resource::database("admin")) {
        return Ok(());
    }
    let stages = check.field(check.body, "pipeline")?.and_then(Value::as_array);
    check.require(actions!("find"), Resource::Data(check.database, name_in(Some(source))))?;
    pipeline::require(check, name_in(Some(source)), stages.unwrap_or(Array::EMPTY))
}

fn keep_accounts(resource: Resource<&str>) -> Result<()> {
    match resource {
        Resource::Data(database, collection) if Kind::is_kept_in(database, collection) => {
            bail!(IllegalOperation, "{resource} cannot be dropped, renamed or replaced")
        }
        _ => Ok(()),
    }
}
