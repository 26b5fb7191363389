//! Users and roles, which are the documents of `admin.system.users` and `admin.system.roles`, in MongoDB's form.
//!
//! Invariant: the generation moves on after every change and before its reply. Whoever reads the generation first and
//! the documents second therefore never keeps what is out of date.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use skink_db::internal::{Db, Delete, Find, Insert, Interrupt, Operation, Update};
use skink_value::{Array, ArrayBuf, Code, Doc, DocBuf, Error, Namespace, Result, Value, bail, doc, error};

use super::{Privileges, Restrictions, built_in, is_built_in};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    User,
    Role,
}

impl Kind {
    /// The field that holds the name.
    pub fn field(self) -> &'static str {
        ["user", "role"][self as usize]
    }

    pub fn collection(self) -> &'static str {
        ["system.users", "system.roles"][self as usize]
    }

    pub fn namespace(self) -> Result<Namespace> {
        Namespace::new("admin", self.collection())
    }

    pub fn is_kept_in(database: &str, collection: &str) -> bool {
        database == "admin" && [Self::User, Self::Role].iter().any(|kind| kind.collection() == collection)
    }
}

/// Of a user or a role.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub database: String,
    pub name: String,
}

impl Name {
    pub fn new(name: &str, database: &str) -> Self {
        Self { name: name.to_owned(), database: database.to_owned() }
    }

    /// From `{user, db}` or `{role, db}`, whatever else the document holds.
    pub fn of(kind: Kind, document: &Doc) -> Option<Self> {
        Some(Self::new(document.get(kind.field())?.as_str()?, document.get("db")?.as_str()?))
    }

    /// As a command gives it: in full, or a bare name in the command's database.
    pub fn parse(kind: Kind, value: Value<'_>, database: &str) -> Result<Self> {
        let name = value.as_str().map(|name| Self::new(name, database)).or_else(|| Self::of(kind, value.as_doc()?));
        name.ok_or_else(|| error!(BadValue, "a {0} is named by a string or by {{{0}, db}}", kind.field()))
    }

    pub fn parse_roles(list: &Array, database: &str) -> Result<Vec<Self>> {
        let mut seen = BTreeSet::new();
        let mut roles: Vec<_> =
            list.iter().map(|role| Self::parse(Kind::Role, role, database)).collect::<Result<_>>()?;
        roles.retain(|role| seen.insert(role.clone()));
        Ok(roles)
    }

    /// The roles that a stored user or role has been given.
    pub fn roles_of(stored: &Doc) -> Vec<Self> {
        let roles = stored.get("roles").and_then(Value::as_array).unwrap_or(Array::EMPTY);
        roles.iter().filter_map(|role| Self::of(Kind::Role, role.as_doc()?)).collect()
    }

    pub fn list<'a>(roles: impl IntoIterator<Item = &'a Self>) -> ArrayBuf {
        roles.into_iter().map(|role| role.to_doc(Kind::Role)).collect()
    }

    /// Also the filter that finds its document.
    pub fn to_doc(&self, kind: Kind) -> DocBuf {
        let field = kind.field();
        doc! { field: self.name, "db": self.database }
    }

    pub fn id(&self) -> String {
        format!("{}.{}", self.database, self.name)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.name, self.database)
    }
}

/// All that comes with some roles.
#[derive(Default)]
pub struct Grants {
    /// Those roles, and every role that they inherit.
    pub roles: BTreeSet<Name>,
    pub privileges: Privileges,
    /// A list for each role that has one.
    pub restrictions: ArrayBuf,
}

#[derive(Default)]
pub struct Accounts {
    generation: AtomicU64,
    have_existed: AtomicBool,
    changing: Mutex<()>,
}

impl Accounts {
    #[inline]
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    /// Makes every connection read its user again before its next command.
    pub fn invalidate(&self) {
        self.generation.fetch_add(1, Ordering::Release);
    }

    /// Whether there has been a user or a role since the server started. Dropping the last does not reopen the door.
    pub fn have_existed(&self, db: &Db) -> Result<bool> {
        for kind in [Kind::User, Kind::Role] {
            if !self.have_existed.load(Ordering::Relaxed)
                && !Book(db).read(&kind.namespace()?, Doc::EMPTY, 1)?.is_empty()
            {
                self.have_existed.store(true, Ordering::Relaxed);
            }
        }
        Ok(self.have_existed.load(Ordering::Relaxed))
    }

    /// Changes are made one at a time, and are synced: a revocation must not come undone in a power cut.
    pub fn change<T>(&self, db: &Db, change: impl FnOnce(Book<'_>) -> Result<T>) -> Result<T> {
        let _turn = self.changing.lock();
        let outcome = change(Book(db));
        self.invalidate();
        outcome.and_then(|outcome| db.sync().map(|()| outcome))
    }
}

/// The two collections. Nothing interrupts work on them, which is short and is best not left half done.
#[derive(Clone, Copy)]
pub struct Book<'a>(pub &'a Db);

impl Book<'_> {
    pub fn read(self, namespace: &Namespace, filter: &Doc, most: usize) -> Result<Vec<DocBuf>> {
        let (interrupt, mut found) = (Interrupt::default(), Vec::new());
        let mut cursor = self.0.find(Operation::new(namespace, &interrupt), Find { filter, ..Find::default() })?;
        cursor.next_batch(self.0, &interrupt, most, &mut |document| {
            found.push(document.to_owned());
            true
        })?;
        Ok(found)
    }

    pub fn all(self, kind: Kind, filter: &Doc) -> Result<Vec<DocBuf>> {
        self.read(&kind.namespace()?, filter, usize::MAX)
    }

    pub fn get(self, kind: Kind, name: &Name) -> Result<Option<DocBuf>> {
        let mut found = self.all(kind, &name.to_doc(kind))?.into_iter();
        Ok(found.find(|stored| Name::of(kind, stored).as_ref() == Some(name)))
    }

    pub fn existing(self, kind: Kind, name: &Name) -> Result<DocBuf> {
        let code = [Code::UserNotFound, Code::RoleNotFound][kind as usize];
        self.get(kind, name)?.ok_or_else(|| Error::new(code, format!("there is no {} {name}", kind.field())))
    }

    pub fn check_roles_exist(self, roles: &[Name]) -> Result<()> {
        roles.iter().filter(|role| !is_built_in(role)).try_for_each(|role| self.existing(Kind::Role, role).map(drop))
    }

    /// A role that does not exist grants nothing, and a cycle that was written directly does no harm.
    pub fn grants(self, mut roles: Vec<Name>) -> Result<Grants> {
        let mut grants = Grants::default();
        while let Some(role) = roles.pop() {
            if !grants.roles.insert(role.clone()) {
                continue;
            }
            if is_built_in(&role) {
                built_in::add_privileges(&role.name, &role.database, &mut grants.privileges);
            } else if let Some(stored) = self.get(Kind::Role, &role)? {
                grants.privileges.add_all(&Self::privileges_of(&stored));
                let restrictions = stored.get(Restrictions::FIELD);
                restrictions
                    .filter(|list| !list.as_array().is_some_and(Array::is_empty))
                    .inspect(|list| _ = grants.restrictions.push(list));
                roles.extend(Name::roles_of(&stored));
            }
        }
        Ok(grants)
    }

    pub fn privileges_of(role: &Doc) -> Privileges {
        Privileges::stored(role.get("privileges").and_then(Value::as_array).unwrap_or(Array::EMPTY))
    }

    pub fn insert(self, kind: Kind, name: &Name, document: &Doc) -> Result<()> {
        if self.get(kind, name)?.is_some() {
            match kind {
                Kind::User => bail!(51003, "User \"{name}\" already exists"),
                Kind::Role => bail!(51002, "Role \"{name}\" already exists"),
            }
        }
        let (namespace, interrupt) = (kind.namespace()?, Interrupt::default());
        let operation = Operation::new(&namespace, &interrupt);
        if self.read(&namespace, Doc::EMPTY, 1)?.is_empty() {
            let field = kind.field();
            let key = doc! { field: 1, "db": 1 };
            let index = doc! { "key": key, "name": format!("{field}_1_db_1"), "unique": true };
            self.0.create_indexes(operation, &[&index], false)?;
            self.note_schema()?;
        }
        let inserted = self.0.insert(operation, Insert { documents: &[document], ..Insert::default() });
        inserted.errors.into_iter().next().map_or(Ok(()), |(_, error)| Err(error))
    }

    /// `mongorestore` reads this in a dump to tell whether it can restore its users.
    fn note_schema(self) -> Result<()> {
        let (filter, change) =
            (doc! { "_id": "authSchema" }, doc! { "$set": doc! { "currentVersion": Self::SCHEMA_VERSION } });
        let update = Update { upsert: true, ..Update::new(&filter, Value::Document(&change)) };
        self.0
            .update(Operation::new(&Namespace::new("admin", "system.version")?, &Interrupt::default()), update)
            .map(drop)
    }

    pub const SCHEMA_VERSION: i32 = 5;

    /// `change` is update operators, or a replacement for the one document that `filter` finds.
    pub fn update(self, kind: Kind, filter: &Doc, change: &Doc) -> Result<()> {
        let multi = change.first().is_some_and(|first| first.name().starts_with(b"$"));
        let update = Update { multi, ..Update::new(filter, Value::Document(change)) };
        self.0.update(Operation::new(&kind.namespace()?, &Interrupt::default()), update).map(drop)
    }

    /// Sets fields of one document, and removes those given as an empty list of restrictions.
    pub fn set(self, kind: Kind, name: &Name, fields: &Doc) -> Result<()> {
        let is_lifted = |field: &skink_value::Field<'_>| {
            field.name() == Restrictions::FIELD && field.value().as_array().is_some_and(Array::is_empty)
        };
        let kept: DocBuf = fields.iter().filter(|field| !is_lifted(field)).collect();
        let lifted: DocBuf = fields.iter().filter(is_lifted).collect();
        self.update(kind, &name.to_doc(kind), &doc! { "$set": kept, "$unset": lifted })
    }

    pub fn delete(self, kind: Kind, filter: &Doc) -> Result<u64> {
        let delete = Delete { filter, hint: None, sort: Doc::EMPTY, multi: true };
        self.0.delete(Operation::new(&kind.namespace()?, &Interrupt::default()), delete)
    }
}
