//! Privileges: actions on resources, and which resources include which.
//!
//! Invariant: a `system.*` collection is reached only by its own name or by `anyResource`, never through its database.

use std::fmt;

use skink_value::{Array, ArrayBuf, Doc, DocBuf, Result, Value, bail, doc, ensure, error};

use super::{Actions, actions};
use crate::request::{Arguments, List, arguments};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Resource<S> {
    /// The server as a whole, apart from its data.
    Cluster,
    Any,
    /// A database and a collection. An empty name stands for every ordinary one.
    Data(S, S),
    /// The storage of time series. Skink has none, and only keeps what a role says of it.
    Buckets(S, S),
}

impl<'a> Resource<&'a str> {
    pub const EVERY_DATABASE: Self = Self::Data("", "");

    pub const fn database(name: &'a str) -> Self {
        Self::Data(name, "")
    }

    #[inline]
    fn includes(self, wanted: Resource<&str>) -> bool {
        match (self, wanted) {
            (Self::Any, _) | (Self::Cluster, Resource::Cluster) => true,
            (Self::Data(database, ""), Resource::Data(within, collection)) => {
                let is_special =
                    collection.starts_with("system.") || (within == "local" && collection.starts_with("replset."));
                !is_special && (database == within || (database.is_empty() && !matches!(within, "local" | "config")))
            }
            (Self::Data(database, collection), Resource::Data(within, named)) => {
                collection == named && (database.is_empty() || database == within)
            }
            _ => false,
        }
    }

    /// Whether this is the whole of one database, or a part of it.
    pub fn is_within(self, name: &str) -> bool {
        matches!(self, Self::Data(database, _) | Self::Buckets(database, _) if database == name)
    }

    fn parse(resource: &'a Doc) -> Result<Self> {
        let Pattern { cluster, any, database, collection, buckets } = Pattern::from_document("resource", resource)?;
        Ok(match (cluster, any, database, collection, buckets) {
            (Some(true), None, None, None, None) => Self::Cluster,
            (None, Some(true), None, None, None) => Self::Any,
            (None, None, Some(database), Some(collection), None) => Self::Data(database, collection),
            (None, None, database, None, Some(buckets)) => Self::Buckets(database.unwrap_or_default(), buckets),
            _ => bail!(BadValue, "a resource is {{db, collection}}, {{cluster: true}} or {{anyResource: true}}"),
        })
    }

    fn to_doc(self) -> DocBuf {
        match self {
            Self::Cluster => doc! { "cluster": true },
            Self::Any => doc! { "anyResource": true },
            Self::Data(database, collection) => doc! { "db": database, "collection": collection },
            Self::Buckets("", collection) => doc! { "system_buckets": collection },
            Self::Buckets(database, collection) => doc! { "db": database, "system_buckets": collection },
        }
    }
}

impl<S> Resource<S> {
    #[inline]
    fn map<'a, T>(&'a self, convert: impl Fn(&'a S) -> T) -> Resource<T> {
        match self {
            Self::Cluster => Resource::Cluster,
            Self::Any => Resource::Any,
            Self::Data(database, collection) => Resource::Data(convert(database), convert(collection)),
            Self::Buckets(database, collection) => Resource::Buckets(convert(database), convert(collection)),
        }
    }
}

impl fmt::Display for Resource<&str> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Cluster => f.write_str("the cluster"),
            Self::Data("", "") => f.write_str("every database"),
            Self::Data(database, "") => write!(f, "the database {database}"),
            Self::Data(database, collection) if !database.is_empty() => write!(f, "{database}.{collection}"),
            other => other.to_doc().fmt(f),
        }
    }
}

arguments! {
    struct Pattern<'a> {
        b"cluster" => cluster: Optional<bool>,
        b"anyResource" => any: Optional<bool>,
        b"db" => database: Optional<&'a str>,
        b"collection" => collection: Optional<&'a str>,
        b"system_buckets" => buckets: Optional<&'a str>,
    }
}

arguments! {
    struct Written<'a> {
        b"resource" => resource: Required<&'a Doc>,
        b"actions" => actions: Required<List<'a, &'a str>>,
    }
}

/// Each resource appears once, with at least one action.
#[derive(Clone, Default)]
pub struct Privileges(Vec<(Resource<Box<str>>, Actions)>);

impl Privileges {
    pub const NONE: Self = Self(Vec::new());

    /// Reads `[{resource, actions}, ...]` as a command gives it.
    pub fn parse(list: &Array) -> Result<Self> {
        let mut privileges = Self::NONE;
        for entry in list {
            privileges.add_written(entry, |name| Err(error!(BadValue, "'{name}' is not the name of an action")))?;
        }
        Ok(privileges)
    }

    /// A stored role may come from another version of MongoDB. What cannot be read of it grants nothing.
    pub fn stored(list: &Array) -> Self {
        let mut privileges = Self::NONE;
        list.iter().for_each(|entry| _ = privileges.add_written(entry, |_| Ok(Actions::NONE)));
        privileges
    }

    fn add_written(&mut self, entry: Value<'_>, unknown: impl Fn(&str) -> Result<Actions>) -> Result<()> {
        let Value::Document(entry) = entry else { bail!(TypeMismatch, "a privilege must be an object") };
        let written = Written::from_document("privileges", entry)?;
        let resource = Resource::parse(written.resource)?;
        ensure!(!written.actions.array().is_empty(), BadValue, "a privilege needs at least one action");
        for name in written.actions.iter() {
            self.add(Actions::named(name.as_bytes()).map_or_else(|| unknown(name), Ok)?, resource);
        }
        Ok(())
    }

    pub fn to_array(&self) -> ArrayBuf {
        let write = |(actions, resource): (Actions, Resource<&str>)| {
            doc! { "resource": resource.to_doc(), "actions": actions.names().into_iter().collect::<ArrayBuf>() }
        };
        self.iter().map(write).collect()
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (Actions, Resource<&str>)> {
        self.0.iter().map(|(resource, actions)| (*actions, resource.map(|name| &**name)))
    }

    pub fn add(&mut self, actions: Actions, resource: Resource<&str>) {
        let place = self.iter().position(|(_, known)| known == resource);
        match place {
            Some(place) => self.0[place].1 = self.0[place].1.with(actions),
            None if actions == Actions::NONE => {}
            None => self.0.push((resource.map(|&name| name.into()), actions)),
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        other.iter().for_each(|(actions, resource)| self.add(actions, resource));
    }

    pub fn remove_all(&mut self, other: &Self) {
        self.0.retain_mut(|(resource, actions)| {
            let removed = other.0.iter().find(|(named, _)| named == resource);
            *actions = actions.without(removed.map_or(Actions::NONE, |&(_, removed)| removed));
            *actions != Actions::NONE
        });
    }

    #[inline]
    pub fn allow(&self, mut wanted: Actions, target: Resource<&str>) -> bool {
        const EVERY: Actions = actions!("anyAction");
        self.iter().any(|(held, resource)| {
            if !held.overlaps(wanted.with(EVERY)) || !resource.includes(target) {
                return false;
            }
            wanted = wanted.without(held);
            wanted == Actions::NONE || held.overlaps(EVERY)
        })
    }

    /// Whether there is any action at all on a collection, or on any part of a database.
    pub fn touch(&self, target: Resource<&str>) -> bool {
        self.iter().any(|(_, resource)| match (resource, target) {
            (Resource::Data(database, _), Resource::Data(within, "")) => database.is_empty() || database == within,
            _ => resource.includes(target),
        })
    }
}
