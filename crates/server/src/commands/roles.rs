//! The commands that make, change and drop roles, and that grant and revoke them.
//!
//! Invariants: no role inherits from itself, and a role outside `admin` reaches nothing outside its own database.

use skink_value::{Doc, DocBuf, DocWriter, Error, Result, Value, doc, ensure, error};

use super::users::{Roles, change, new_name, permitted_restrictions, replacement_roles, require_for_roles};
use crate::reply;
use crate::request::{Call, List, arguments};
use crate::security::{Actions, Book, Check, Kind, Name, Privileges, Resource, Restrictions, actions, is_built_in};

arguments! {
    struct Request<'a> {
        b"privileges" => privileges: Optional<List<'a, &'a Doc>>,
        b"roles" => roles: Optional<List<'a, Value<'a>>>,
        b"authenticationRestrictions" => restrictions: Optional<Restrictions<'a>>,
    }
}

arguments! {
    struct SomePrivileges<'a> {
        b"privileges" => privileges: Required<List<'a, &'a Doc>>,
    }
}

pub fn create(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    let name = new_name(call, Kind::Role)?;
    let given = request.privileges.zip(request.roles);
    let (privileges, roles) =
        given.ok_or_else(|| error!(IDLFailedToParse, "createRole needs 'privileges' and 'roles'"))?;
    let (privileges, roles) =
        (Privileges::parse(privileges.array())?, Name::parse_roles(roles.array(), call.database)?);
    require_for_privileges(call, actions!("grantRole"), &privileges)?;
    require_for_roles(call, actions!("grantRole"), &roles)?;
    let restrictions = permitted_restrictions(call, request.restrictions.as_ref())?.filter(|list| !list.is_empty());
    ensure!(call.database != "$external", BadValue, "the database $external cannot have a role");
    check_custom(&name)?;
    check_reach(&name, &privileges)?;

    let mut role = doc! { "_id": name.id(), "role": name.name, "db": name.database };
    role.push("privileges", privileges.to_array()).push("roles", Name::list(&roles));
    restrictions.inspect(|&list| _ = role.push(Restrictions::FIELD, list));
    change(call, |book| check_inheritance(book, &name, &roles).and_then(|()| book.insert(Kind::Role, &name, &role)))
}

pub fn update(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    let name = Name::new(call.required_subject()?, call.database);
    Check::of(call).require(actions!("revokeRole"), Resource::EVERY_DATABASE)?;
    let mut fields = DocBuf::new();
    if let Some(given) = request.privileges {
        let privileges = Privileges::parse(given.array())?;
        require_for_privileges(call, actions!("grantRole"), &privileges)?;
        check_reach(&name, &privileges)?;
        fields.push("privileges", privileges.to_array());
    }
    let roles = replacement_roles(call, request.roles.as_ref(), &mut fields)?;
    permitted_restrictions(call, request.restrictions.as_ref())?
        .inspect(|&list| _ = fields.push(Restrictions::FIELD, list));
    ensure!(!fields.is_empty(), BadValue, "updateRole needs something to change");
    change(call, |book| {
        book.existing(Kind::Role, &name)?;
        check_inheritance(book, &name, &roles)?;
        book.set(Kind::Role, &name, &fields)
    })
}

pub fn drop(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let name = Name::new(call.required_subject()?, call.database);
    check_custom(&name)?;
    change(call, |book| book.existing(Kind::Role, &name).and_then(|_| remove(book, &name)))
}

pub fn drop_all(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let count = change(call, |book| {
        let doomed = book.all(Kind::Role, &doc! { "db": call.database })?;
        doomed.iter().filter_map(|role| Name::of(Kind::Role, role)).try_for_each(|name| remove(book, &name))?;
        Ok(doomed.len())
    })?;
    reply.push("n", reply::count(count));
    Ok(())
}

/// The role goes last, so that a crash cannot leave its name with someone for a later role to fill.
pub(super) fn remove(book: Book<'_>, name: &Name) -> Result<()> {
    let role = name.to_doc(Kind::Role);
    let (holds, revoke) = (doc! { "roles": doc! { "$elemMatch": role } }, doc! { "$pull": doc! { "roles": role } });
    [Kind::User, Kind::Role].into_iter().try_for_each(|kind| book.update(kind, &holds, &revoke))?;
    book.delete(Kind::Role, &role).map(|_| ())
}

pub fn grant_roles(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    grant_to(call, Kind::Role)
}

pub fn revoke_roles(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    revoke_from(call, Kind::Role)
}

pub(super) fn grant_to(call: &mut Call<'_>, kind: Kind) -> Result<()> {
    change_roles(call, kind, actions!("grantRole"), |book, holder, held, given| {
        if kind == Kind::Role {
            check_inheritance(book, holder, &given)?;
        }
        let new: Vec<_> = given.into_iter().filter(|role| !held.contains(role)).collect();
        Ok([held, new].concat())
    })
}

pub(super) fn revoke_from(call: &mut Call<'_>, kind: Kind) -> Result<()> {
    change_roles(call, kind, actions!("revokeRole"), |_, _, held, given| {
        Ok(held.into_iter().filter(|role| !given.contains(role)).collect())
    })
}

fn change_roles(
    call: &mut Call<'_>,
    kind: Kind,
    needed: Actions,
    combine: impl FnOnce(Book<'_>, &Name, Vec<Name>, Vec<Name>) -> Result<Vec<Name>>,
) -> Result<()> {
    let given = Name::parse_roles(call.parse::<Roles<'_>>()?.roles.array(), call.database)?;
    let holder = Name::new(call.required_subject()?, call.database);
    ensure!(!given.is_empty(), BadValue, "{} needs at least one role", call.command.name);
    require_for_roles(call, needed, &given)?;
    if kind == Kind::Role {
        check_custom(&holder)?;
    }
    change(call, |book| {
        let held = Name::roles_of(&book.existing(kind, &holder)?);
        book.check_roles_exist(&given)?;
        book.set(kind, &holder, &doc! { "roles": Name::list(&combine(book, &holder, held, given)?) })
    })
}

pub fn grant_privileges(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    change_privileges(call, actions!("grantRole"), |name, held, given| {
        check_reach(name, given).map(|()| held.add_all(given))
    })
}

pub fn revoke_privileges(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    change_privileges(call, actions!("revokeRole"), |_, held, given| {
        held.remove_all(given);
        Ok(())
    })
}

fn change_privileges(
    call: &mut Call<'_>,
    needed: Actions,
    combine: impl FnOnce(&Name, &mut Privileges, &Privileges) -> Result<()>,
) -> Result<()> {
    let given = call.parse::<SomePrivileges<'_>>()?.privileges.array();
    let name = Name::new(call.required_subject()?, call.database);
    ensure!(!given.is_empty(), BadValue, "{} needs at least one privilege", call.command.name);
    let given = Privileges::parse(given)?;
    require_for_privileges(call, needed, &given)?;
    check_custom(&name)?;
    change(call, |book| {
        let mut held = Book::privileges_of(&book.existing(Kind::Role, &name)?);
        combine(&name, &mut held, &given)?;
        book.set(Kind::Role, &name, &doc! { "privileges": held.to_array() })
    })
}

/// A privilege that is not confined to one database is `admin`'s to give.
fn require_for_privileges(call: &Call<'_>, needed: Actions, privileges: &Privileges) -> Result<()> {
    let mut check = Check::of(call);
    privileges.iter().try_for_each(|(_, resource)| match resource {
        Resource::Data(database, _) | Resource::Buckets(database, _) if !database.is_empty() => {
            check.require(needed, Resource::database(database))
        }
        _ => check.require(needed, Resource::database("admin")),
    })
}

fn check_custom(name: &Name) -> Result<()> {
    ensure!(!is_built_in(name), BadValue, "{name} is a built-in role, which cannot be made, changed or dropped");
    Ok(())
}

fn check_reach(name: &Name, privileges: &Privileges) -> Result<()> {
    let outside =
        privileges.iter().find(|(_, resource)| name.database != "admin" && !resource.is_within(&name.database));
    outside
        .map_or(Ok(()), |(_, resource)| Err(invalid(format!("only a role of admin can reach {resource}, not {name}"))))
}

fn check_inheritance(book: Book<'_>, name: &Name, roles: &[Name]) -> Result<()> {
    if let Some(outside) = roles.iter().find(|role| name.database != "admin" && role.database != name.database) {
        return Err(invalid(format!("{name} cannot inherit {outside}: only a role of admin reaches other databases")));
    }
    if book.grants(roles.to_vec())?.roles.contains(name) {
        return Err(invalid(format!("{name} would inherit from itself")));
    }
    book.check_roles_exist(roles)
}

fn invalid(message: String) -> Error {
    Error::new(skink_value::Code::InvalidRoleModification, message)
}
