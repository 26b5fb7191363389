//! `_mergeAuthzCollections`, by which `mongorestore` brings in a dump's users and roles from two temporary collections.

use std::collections::BTreeMap;

use skink_value::{Doc, DocBuf, DocWriter, Namespace, Result, doc, error};

use super::{roles, users};
use crate::request::{Call, Switch, Truth, arguments};
use crate::security::{Book, Check, Kind, Name, Resource, actions};

arguments! {
    struct Request<'a> {
        b"tempUsersCollection" => users: Optional<&'a str>,
        b"tempRolesCollection" => roles: Optional<&'a str>,
        b"db" => database: Required<&'a str>,
        b"drop" => replaces: Optional<Truth>,
    }
}

/// Without `drop`, those that exist already stay as they are. An empty `db` stands for all.
pub fn run(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    let (mut check, replaces) = (Check::of(call), request.replaces.is_on());
    check.require(actions!("createUser createRole grantRole revokeRole"), Resource::EVERY_DATABASE)?;
    if replaces {
        check.require(actions!("dropUser dropRole"), Resource::EVERY_DATABASE)?;
    }
    let scope = if request.database.is_empty() {
        doc! {}
    } else {
        doc! { "db": request.database }
    };
    let mut sources = Vec::new();
    for (kind, source) in [(Kind::Role, request.roles), (Kind::User, request.users)] {
        let Some(source) = source.filter(|source| !source.is_empty()).map(Namespace::parse).transpose()? else {
            continue;
        };
        check.require(actions!("find"), Resource::Data(source.database(), source.collection()))?;
        let named = |document: DocBuf| match Name::of(kind, &document) {
            Some(name) => Ok((name, document)),
            None => Err(error!(BadValue, "a document of {source} lacks '{}' or 'db'", kind.field())),
        };
        let documents = Book(call.db()).read(&source, &scope, usize::MAX)?;
        sources.push((kind, documents.into_iter().map(named).collect::<Result<_>>()?));
    }
    skink_value::ensure!(!sources.is_empty(), BadValue, "tempUsersCollection or tempRolesCollection must be given");
    users::change(call, |book| {
        sources.iter().try_for_each(|(kind, new)| merge(book, *kind, new, replaces))?;
        // Last, so that a role which goes is taken from those who have just arrived too.
        if replaces {
            sources.iter().try_for_each(|(kind, new)| remove_others(call, book, *kind, new, &scope))?;
        }
        Ok(())
    })
}

fn merge(book: Book<'_>, kind: Kind, new: &BTreeMap<Name, DocBuf>, replaces: bool) -> Result<()> {
    for (name, document) in new {
        if book.get(kind, name)?.is_none() {
            book.insert(kind, name, document)?;
        } else if replaces {
            book.update(
                kind,
                &name.to_doc(kind),
                &document.iter().filter(|field| !field.name().starts_with(b"$")).collect::<DocBuf>(),
            )?;
        }
    }
    Ok(())
}

fn remove_others(call: &Call<'_>, book: Book<'_>, kind: Kind, new: &BTreeMap<Name, DocBuf>, scope: &Doc) -> Result<()> {
    for name in
        book.all(kind, scope)?.iter().filter_map(|old| Name::of(kind, old)).filter(|name| !new.contains_key(name))
    {
        match kind {
            Kind::User => _ = users::remove(call, book, &name.to_doc(kind))?,
            Kind::Role => roles::remove(book, &name)?,
        }
    }
    Ok(())
}
