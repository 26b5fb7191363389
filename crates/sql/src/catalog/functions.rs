//! The functions and casts that ask about the session or the catalog.

use super::inventory::{Index, Inventory, Listed, quoted};
use super::types::{PgType, TYPES};
use super::{Cell, Inquiry, OWN_ROLE, SCHEMAS, array};
use crate::settings::VERSION;
use crate::store::{Action, Store};
use crate::{Datum, Result, Type};

/// The catalog's own tables, by which tools say what kind of thing a comment is on.
const SYSTEM_CLASSES: [(u32, &str); 6] = [
    (1247, "pg_type"),
    (1249, "pg_attribute"),
    (1255, "pg_proc"),
    (1259, "pg_class"),
    (2606, "pg_constraint"),
    (2615, "pg_namespace"),
];

/// Gives NULL if the first argument is that.
macro_rules! strict {
    ($inquiry:expr) => {
        |arguments, store| {
            let inquiry: fn(&Datum, &[Datum], &Store<'_>) -> Result<_> = $inquiry;
            match arguments.split_first() {
                None => bail!(UNDEFINED_FUNCTION, "the function needs an argument"),
                Some((Datum::Null, _)) => Ok(Datum::Null),
                Some((first, rest)) => inquiry(first, rest, store).map(Cell::datum),
            }
        }
    };
}

pub(crate) fn function(name: &str) -> Option<Inquiry> {
    Some(match name {
        "version" => |_, _| Ok(format!("PostgreSQL {VERSION}").datum()),
        "current_database" | "current_catalog" => |_, store| Ok(store.database.datum()),
        "current_user" | "session_user" | "current_role" | "user" => |_, store| Ok(store.user.datum()),
        "current_schema" => |_, _| Ok("public".datum()),
        "current_schemas" => strict!(|with_implicit, _, _| {
            array((with_implicit.condition()? == Some(true)).then_some("pg_catalog").into_iter().chain(["public"]))
        }),
        "current_setting" => strict!(|name, rest, store| match store.settings.show(&name.string()?) {
            Err(_) if rest.first().map(Datum::condition).transpose()? == Some(Some(true)) => Ok(None),
            shown => shown.map(Some),
        }),
        "pg_is_in_recovery" => |_, store| Ok((store.settings.show("in_hot_standby")? == "on").datum()),
        "pg_encoding_to_char" => strict!(|code, _, _| Ok(if code.integer()? == 6 { "UTF8" } else { "" })),
        "pg_get_userbyid" => strict!(|role, _, store| {
            let role = oid(role)?;
            Ok(if role == OWN_ROLE { store.user.to_owned() } else { format!("unknown (OID={role})") })
        }),
        "format_type" => strict!(|kind, rest, _| {
            let modifier = rest.first().filter(|modifier| !modifier.is_null()).map(Datum::integer).transpose()?;
            Ok(type_name(oid(kind)?, modifier.and_then(|modifier| modifier.try_into().ok()).unwrap_or(-1)))
        }),
        "to_regclass" => strict!(|name, _, store| class_named(&name.string()?, store)),
        "to_regtype" => strict!(|name, _, _| Ok(type_named(&name.string()?))),
        // There is one schema, and it is always searched.
        "pg_table_is_visible" | "pg_type_is_visible" | "pg_function_is_visible" | "pg_collation_is_visible" => {
            strict!(|_, _, _| Ok(true))
        }
        "has_schema_privilege" => strict!(|_, _, _| Ok(true)),
        "has_table_privilege" => has_table_privilege,
        // The catalog keeps an expression as its text.
        "pg_get_expr" => strict!(|text, _, _| Ok(text.clone())),
        "pg_get_indexdef" => strict!(index_definition),
        "pg_get_constraintdef" => strict!(|key, _, store| {
            let key = Inventory::of(store)?.index(oid(key)?).filter(|(_, index)| index.is_primary);
            let columns = |index: &Index| index.keys.iter().map(|key| key.expression()).collect::<Vec<_>>().join(", ");
            Ok(key.map(|(_, index)| format!("PRIMARY KEY ({})", columns(index))))
        }),
        "pg_get_viewdef" => strict!(|view, _, store| {
            Ok(Inventory::of(store)?.table(class(view, store)?).and_then(|listed| listed.view.clone()))
        }),
        "pg_table_size" | "pg_relation_size" => strict!(|relation, _, store| size(relation, store, |table| table.size)),
        "pg_indexes_size" => strict!(|relation, _, store| size(relation, store, indexes_size)),
        "pg_total_relation_size" => {
            strict!(|relation, _, store| size(relation, store, |table| table.size + indexes_size(table)))
        }
        "pg_size_pretty" => strict!(|bytes, _, _| Ok(pretty_size(bytes.integer()?))),
        // Skink has no comments, and none of these things.
        "obj_description"
        | "col_description"
        | "shobj_description"
        | "pg_get_statisticsobjdef_columns"
        | "pg_get_function_arguments"
        | "pg_get_function_result"
        | "pg_get_triggerdef"
        | "pg_get_ruledef"
        | "pg_get_partkeydef"
        | "pg_get_serial_sequence" => |_, _| Ok(Datum::Null),
        "pg_relation_is_publishable" => strict!(|_, _, _| Ok(false)),
        _ => return None,
    })
}

/// No value is both a name and a number, as PostgreSQL's `regclass` is. So a name becomes its number, which is how queries
/// compare it, and a number its name, which is how they show it.
pub(crate) fn cast(type_name: &str) -> Option<Inquiry> {
    Some(match type_name {
        "oid" => strict!(|number, _, _| oid(number)),
        "regclass" => strict!(|value, _, store| match value {
            Datum::Number(_) => {
                let wanted = oid(value)?;
                let found = Inventory::of(store)?.names().chain(SYSTEM_CLASSES).find(|(oid, _)| *oid == wanted);
                Ok(found.map_or_else(|| wanted.to_string(), |(_, name)| quoted(name)).datum())
            }
            _ => class(value, store).map(Cell::datum),
        }),
        "regtype" => strict!(|value, _, _| match value {
            Datum::Number(_) => Ok(self::type_name(oid(value)?, -1).datum()),
            _ => {
                let name = value.string()?;
                type_named(&name)
                    .map(Cell::datum)
                    .ok_or_else(|| error!(UNDEFINED_OBJECT, "type \"{name}\" does not exist"))
            }
        }),
        "regnamespace" => strict!(|value, _, _| match value {
            Datum::Number(_) => {
                let wanted = oid(value)?;
                Ok(SCHEMAS
                    .iter()
                    .find(|(oid, _)| *oid == wanted)
                    .map_or(wanted.to_string(), |(_, name)| name.to_string())
                    .datum())
            }
            _ => {
                let wanted = value.string()?;
                let found = SCHEMAS.iter().find(|(_, name)| *name == wanted).map(|(oid, _)| oid.datum());
                found.ok_or_else(|| error!(INVALID_SCHEMA, "schema \"{wanted}\" does not exist"))
            }
        }),
        // The catalog keeps a function as its name.
        "regproc" => strict!(|name, _, _| Ok(name.printed().trim_start_matches("pg_catalog.").to_owned())),
        _ => return None,
    })
}

fn oid(value: &Datum) -> Result<u32> {
    u32::try_from(value.cast(Type::Int8)?.integer()?).map_err(|_| error!(OUT_OF_RANGE, "oid out of range"))
}

/// A table or an index, by its number or its name.
fn class(value: &Datum, store: &Store<'_>) -> Result<u32> {
    oid(value).or_else(|_| {
        let name = value.string()?;
        class_named(&name, store)?.ok_or_else(|| error!(UNDEFINED_TABLE, "relation \"{name}\" does not exist"))
    })
}

fn class_named(name: &str, store: &Store<'_>) -> Result<Option<u32>> {
    let name =
        ["public.", "\"public\".", "pg_catalog."].iter().find_map(|schema| name.strip_prefix(schema)).unwrap_or(name);
    let exact = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')).map(|name| name.replace("\"\"", "\""));
    let (inventory, wanted) = (Inventory::of(store)?, exact.clone().unwrap_or_else(|| name.to_owned()));
    let find = |is_it: &dyn Fn(&str) -> bool| inventory.names().chain(SYSTEM_CLASSES).find(|(_, name)| is_it(name));
    let found =
        find(&|name| name == wanted).or_else(|| find(&|name| exact.is_none() && name.eq_ignore_ascii_case(&wanted)));
    Ok(found.map(|(oid, _)| oid))
}

fn type_name(oid: u32, modifier: i32) -> String {
    let of_array = || TYPES.iter().find(|known| known.array_oid == oid).map(|element| format!("{}[]", element.name));
    PgType::numbered(oid).map(|known| known.name_with(modifier)).or_else(of_array).unwrap_or_else(|| "???".into())
}

fn type_named(name: &str) -> Option<u32> {
    let name = name.trim_start_matches("pg_catalog.").to_lowercase();
    let (element, is_array) = name.strip_suffix("[]").map_or((&name[..], false), |element| (element, true));
    let found = TYPES.iter().find(|known| known.name == element || known.short_name == element);
    found.map(|known| if is_array { known.array_oid } else { known.oid })
}

/// The whole definition, or one key, counted from 1.
fn index_definition(index: &Datum, rest: &[Datum], store: &Store<'_>) -> Result<Option<String>> {
    let Some((table, index)) = Inventory::of(store)?.index(oid(index)?) else { return Ok(None) };
    Ok(Some(match rest.first().map(Datum::integer).transpose()? {
        None | Some(0) => index.definition(table.name()),
        Some(number) => (1..)
            .zip(&index.keys)
            .find(|(place, _)| *place == number)
            .map(|(_, key)| key.expression())
            .unwrap_or_default(),
    }))
}

fn has_table_privilege(arguments: &[Datum], store: &Store<'_>) -> Result<Datum> {
    let (table, wanted) = match arguments {
        [table, wanted] => (table, wanted),
        [user, table, wanted] if *user.printed() == *store.user => (table, wanted),
        _ => {
            bail!(UNSUPPORTED, "has_table_privilege takes a table and a privilege, and answers for the session's user")
        }
    };
    let Some(table) = Inventory::of(store)?.table(class(table, store)?) else { return Ok(Datum::Null) };
    let is_held = |privilege: &str| {
        let action = match &privilege.trim().to_lowercase()[..] {
            "select" => Action::Find,
            "insert" => Action::Insert,
            "update" => Action::Update,
            "delete" | "truncate" => Action::Remove,
            _ => return false,
        };
        store.permit(action, Some(table.name())).is_ok()
    };
    Ok(wanted.string()?.split(',').any(is_held).datum())
}

fn size(relation: &Datum, store: &Store<'_>, of_table: fn(&Listed) -> u64) -> Result<Option<Datum>> {
    let (inventory, oid) = (Inventory::of(store)?, class(relation, store)?);
    let bytes = inventory.table(oid).map(of_table).or(inventory.index(oid).map(|(_, index)| index.size));
    Ok(bytes.map(|bytes| Datum::bigint(bytes as i64)))
}

fn indexes_size(table: &Listed) -> u64 {
    table.indexes.iter().map(|index| index.size).sum()
}

/// In the smallest unit of which it is under 10,240.
fn pretty_size(bytes: i64) -> String {
    let in_units =
        (0..).zip(["bytes", "kB", "MB", "GB", "TB"]).map(|(power, unit)| (bytes as f64 / 1024_f64.powi(power), unit));
    let (count, unit) = in_units
        .map(|(count, unit)| (count.round(), unit))
        .find(|(count, unit)| count.abs() < 10_240.0 || *unit == "TB")
        .unwrap_or_default();
    format!("{count} {unit}")
}
