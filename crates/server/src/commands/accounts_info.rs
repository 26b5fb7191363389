//! `usersInfo` and `rolesInfo`. Anyone may see their own user, and the roles that they hold.

use skink_db::internal::Cursor;
use skink_value::{Array, ArrayBuf, Doc, DocBuf, DocWriter, Result, Value, doc, ensure};

use crate::request::{Argument, Call, Label, Switch, Truth, arguments};
use crate::security::scram::Mechanism;
use crate::security::{Book, Check, Grants, Kind, Name, Resource, Restrictions, actions, built_in_roles, is_built_in};

arguments! {
    struct Users<'a> {
        b"showCredentials" => credentials: Optional<Truth>,
        b"showCustomData" => custom_data: Optional<Truth>,
        b"showPrivileges" => privileges: Optional<Truth>,
        b"showAuthenticationRestrictions" => restrictions: Optional<Truth>,
        b"filter" => filter: Optional<&'a Doc>,
    }
}

arguments! {
    struct Roles<'a> {
        b"showPrivileges" => privileges: Optional<Value<'a>>,
        b"showBuiltinRoles" => built_in: Optional<Truth>,
        b"showAuthenticationRestrictions" => restrictions: Optional<Truth>,
    }
}

pub fn users(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Users<'_> = call.parse()?;
    let is_everywhere =
        call.subject::<&Doc>().is_ok_and(|subject| subject.get("forAllDBs").is_some_and(Value::is_truthy));
    let names = if is_everywhere {
        Check::of(call).require(actions!("viewUser"), Resource::Cluster)?;
        None
    } else {
        permitted_names(call, Kind::User)?
    };
    let (book, is_detailed) = (Book(call.db()), request.privileges.is_on() || request.restrictions.is_on());
    let is_exact = names.is_some() && request.filter.is_none();
    ensure!(
        is_exact || !is_detailed,
        IllegalOperation,
        "privileges and restrictions are shown only for users given by name"
    );
    let mut stored = match names {
        Some(names) => names.iter().filter_map(|name| book.get(Kind::User, name).transpose()).collect::<Result<_>>()?,
        None if is_everywhere => book.all(Kind::User, Doc::EMPTY)?,
        None => book.all(Kind::User, &doc! { "db": call.database })?,
    };
    stored.sort_by_cached_key(|user| Name::of(Kind::User, user).map(|name| (name.name, name.database)));

    let describe = |user: &DocBuf| {
        let is_shown = |name: &str| match name {
            "credentials" => request.credentials.is_on(),
            "customData" => request.custom_data.is_none_or(|Truth(shows)| shows),
            name => name != Restrictions::FIELD,
        };
        let mut entry: DocBuf = user.iter().filter(|field| is_shown(field.keyword())).collect();
        entry.push("mechanisms", Mechanism::of(user).map(|mechanism| mechanism.name).collect::<ArrayBuf>());
        if request.restrictions.is_on() {
            entry.push(Restrictions::FIELD, own_restrictions(user));
        }
        if is_detailed {
            let grants = book.grants(Name::roles_of(user))?;
            push_inherited(&mut entry, &grants).push("inheritedAuthenticationRestrictions", &grants.restrictions);
        }
        Ok(entry)
    };
    let entries = stored.iter().map(describe).collect::<Result<_>>()?;
    let (mut listing, mut matching) =
        (reply.array("users"), Cursor::over(entries, request.filter.unwrap_or_default())?);
    matching.next_batch(call.db(), call.interrupt(), usize::MAX, &mut |entry| !listing.push(entry).is_empty()).map(drop)
}

pub fn roles(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Roles<'_> = call.parse()?;
    let book = Book(call.db());
    let names = match permitted_names(call, Kind::Role)? {
        Some(names) => names,
        None => {
            let stored = book.all(Kind::Role, &doc! { "db": call.database })?;
            let built_in = built_in_roles(call.database).filter(|_| request.built_in.is_on());
            built_in.chain(stored.iter().filter_map(|role| Name::of(Kind::Role, role))).collect()
        }
    };
    if request.privileges.and_then(Value::as_str) == Some("asUserFragment") {
        let mut fragment = doc! { "roles": Name::list(&names) };
        reply.push("userFragment", &*push_inherited(&mut fragment, &book.grants(names)?));
        return Ok(());
    }
    let label = Label { owner: "rolesInfo", name: b"showPrivileges" };
    let shows_privileges = request.privileges.map(|value| Truth::read(value, label)).transpose()?.is_on();

    let mut listing = reply.array("roles");
    for name in names {
        let is_built_in = is_built_in(&name);
        let stored = if is_built_in { Some(name.to_doc(Kind::Role)) } else { book.get(Kind::Role, &name)? };
        let Some(stored) = stored else { continue };
        let mut grants = book.grants(vec![name.clone()])?;
        grants.roles.remove(&name);
        let mut entry = listing.document();
        stored.field("_id").inspect(|&id| _ = entry.push_field(id));
        entry.push_all(&name.to_doc(Kind::Role));
        if shows_privileges {
            let own = if is_built_in { grants.privileges.clone() } else { Book::privileges_of(&stored) };
            entry.push("privileges", own.to_array());
        }
        entry.push("roles", Name::list(&Name::roles_of(&stored))).push("inheritedRoles", Name::list(&grants.roles));
        if shows_privileges {
            entry.push("inheritedPrivileges", grants.privileges.to_array());
        }
        if request.restrictions.is_on() {
            entry.push(Restrictions::FIELD, own_restrictions(&stored));
            entry.push("inheritedAuthenticationRestrictions", &grants.restrictions);
        }
        entry.push("isBuiltin", is_built_in);
    }
    Ok(())
}

/// Whom the command asks about, or `None` for all in its database.
fn permitted_names(call: &Call<'_>, kind: Kind) -> Result<Option<Vec<Name>>> {
    let (mut check, needed) =
        (Check::of(call), if kind == Kind::User { actions!("viewUser") } else { actions!("viewRole") });
    let mut names = match call.subject::<Value<'_>>()? {
        all if all.kind().is_number() => {
            return check.require(needed, Resource::database(call.database)).map(|()| None);
        }
        Value::Array(list) => list.iter().map(|name| Name::parse(kind, name, call.database)).collect::<Result<_>>()?,
        one => vec![Name::parse(kind, one, call.database)?],
    };
    let mut seen = std::collections::BTreeSet::new();
    names.retain(|name| seen.insert(name.clone()));
    for name in &names {
        let is_own = call.client.access.user.as_ref().is_some_and(|user| match kind {
            Kind::User => user.name == *name,
            Kind::Role => user.grants.roles.contains(name),
        });
        if !is_own {
            check.require(needed, Resource::database(&name.database))?;
        }
    }
    Ok(Some(names))
}

fn own_restrictions(stored: &Doc) -> Value<'_> {
    stored.get(Restrictions::FIELD).unwrap_or(Value::Array(Array::EMPTY))
}

fn push_inherited<'a>(entry: &'a mut DocBuf, grants: &Grants) -> &'a mut DocBuf {
    entry.push("inheritedRoles", Name::list(&grants.roles)).push("inheritedPrivileges", grants.privileges.to_array())
}
