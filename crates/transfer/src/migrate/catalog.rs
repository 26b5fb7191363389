//! What a server holds: its collections and views, with their options and indexes as raw BSON.

use std::collections::BTreeMap;

use bson::{Document, RawDocumentBuf, doc};
use mongodb::sync::{Client, Database};
use skink_value::{Doc, DocBuf, Namespace, Value};

use crate::error::{Cause, Context, Error, Result};

const INTERNAL_DATABASES: [&str; 3] = ["admin", "config", "local"];

const UNAUTHORIZED: i32 = 13;
pub const NAMESPACE_NOT_FOUND: i32 = 26;

pub struct Source {
    pub client: Client,
    /// The one to copy, if not all.
    pub database: Option<String>,
}

/// By namespace.
pub type Catalog = BTreeMap<String, Entry>;

#[derive(Clone)]
pub struct Entry {
    pub namespace: Namespace,
    pub kind: Kind,
    uuid: Vec<u8>,
    pub options: DocBuf,
    /// By name, as `createIndexes` takes them. The index on `_id` is not among them.
    pub indexes: BTreeMap<String, DocBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Collection,
    View,
    TimeSeries,
}

/// `admin` in a URI's path says only where the user is kept.
pub fn named_database(client: &Client) -> Option<String> {
    client.default_database().map(|database| database.name().to_owned()).filter(|name| name != "admin")
}

impl Source {
    fn databases(&self) -> Result<Vec<String>> {
        let Some(name) = &self.database else {
            let all = self.client.list_database_names().run()?;
            return Ok(all.into_iter().filter(|name| !INTERNAL_DATABASES.contains(&name.as_str())).collect());
        };
        Ok(vec![name.clone()])
    }

    pub fn catalog(&self) -> Result<Catalog> {
        let mut catalog = Catalog::new();
        for name in self.databases().context("the source")? {
            let database = self.client.database(&name);
            for mut entry in entries(&database).context("the source")? {
                entry.read_indexes(&database).context(format_args!("the source's {}", entry.namespace))?;
                catalog.insert(entry.namespace.to_string(), entry);
            }
        }
        Ok(catalog)
    }

    /// The users and roles that belong to what is being copied.
    pub fn accounts(&self) -> Result<Vec<String>> {
        let users = match &self.database {
            Some(name) => (name.clone(), doc! { "usersInfo": 1 }, "user"),
            None => ("admin".into(), doc! { "usersInfo": { "forAllDBs": true } }, "user"),
        };
        let databases = self.databases()?.into_iter().chain(self.database.is_none().then(|| "admin".into()));
        let mut accounts = Vec::new();
        for (database, command, noun) in databases.map(|name| (name, doc! { "rolesInfo": 1 }, "role")).chain([users]) {
            match self.client.database(&database).run_command(command).run().map_err(Error::from) {
                Ok(reply) => {
                    for account in reply.get_array(format!("{noun}s"))?.iter().filter_map(bson::Bson::as_document) {
                        accounts.push(format!("the {noun} {} of {}", account.get_str(noun)?, account.get_str("db")?));
                    }
                }
                Err(error) if error.cause() == Cause::Refused(UNAUTHORIZED) => {
                    return Ok(vec!["any users and roles, which this user may not list".into()]);
                }
                // A server without the command has none.
                Err(error) if matches!(error.cause(), Cause::Refused(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(accounts)
    }
}

/// A database's collections and views, without their indexes. What the server keeps for itself is left out.
pub fn entries(database: &Database) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for listed in list(database, doc! { "listCollections": 1 })? {
        let (name, options) =
            (text(&listed, "name"), listed.get("options").and_then(Value::as_doc).unwrap_or(Doc::EMPTY));
        if ["system.views", "system.profile"].contains(&&*name)
            || name.starts_with("system.buckets.")
            || options.contains("temp")
        {
            continue;
        }
        let uuid = listed.get("info").and_then(Value::as_doc).and_then(|info| info.field("uuid"));
        entries.push(Entry {
            namespace: Namespace::new(database.name(), &name)?,
            kind: match &*text(&listed, "type") {
                "view" => Kind::View,
                "timeseries" => Kind::TimeSeries,
                _ => Kind::Collection,
            },
            uuid: uuid.map(|uuid| uuid.payload().to_vec()).unwrap_or_default(),
            options: options.iter().collect(),
            indexes: BTreeMap::new(),
        });
    }
    Ok(entries)
}

impl Entry {
    fn read_indexes(&mut self, database: &Database) -> Result<()> {
        if self.kind != Kind::Collection {
            return Ok(());
        }
        let listed = match list(database, doc! { "listIndexes": self.namespace.collection() }) {
            Err(error) if error.cause() == Cause::Refused(NAMESPACE_NOT_FOUND) => return Ok(()),
            listed => listed?,
        };
        for index in listed.iter().filter(|index| text(index, "name") != "_id_" && !index.contains("clustered")) {
            let mut spec: DocBuf = index.iter().filter(|field| !field.is_named(b"ns")).collect();
            // Listed without one, it has none. Created without one, it would take the collection's.
            if self.options.contains("collation") && !spec.contains("collation") {
                spec.push("collation", DocBuf::build(|collation| _ = collation.push("locale", "simple")));
            }
            self.indexes.insert(text(index, "name"), spec);
        }
        Ok(())
    }

    /// Indexes aside.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.uuid == other.uuid && self.options.as_bytes() == other.options.as_bytes()
    }

    /// Runs a command on this collection, with these fields besides.
    pub fn run(&self, client: &Client, command: &str, fields: &Doc) -> Result<Document> {
        let command = DocBuf::build(|body| _ = body.push(command, self.namespace.collection()).push_all(fields));
        let command = RawDocumentBuf::from_bytes(command.into_bytes())?;
        Ok(client.database(self.namespace.database()).run_raw_command(command).run()?)
    }

    /// Visits the documents that match, in the order in which they are stored, until `visit` fails.
    pub fn scan(&self, client: &Client, filter: &Doc, visit: impl FnMut(&Doc) -> Result<()>) -> Result<()> {
        let command = DocBuf::build(|body| _ = body.push("find", self.namespace.collection()).push("filter", filter));
        read(&client.database(self.namespace.database()), RawDocumentBuf::from_bytes(command.into_bytes())?, visit)
    }

    /// As the server has it recorded, which after a crash may be off.
    pub fn estimated_count(&self, client: &Client) -> Result<u64> {
        let collection = client.database(self.namespace.database()).collection::<Document>(self.namespace.collection());
        Ok(collection.estimated_document_count().run()?)
    }
}

fn read(database: &Database, command: RawDocumentBuf, mut visit: impl FnMut(&Doc) -> Result<()>) -> Result<()> {
    let mut cursor = database.run_raw_cursor_command(command).run()?;
    while cursor.advance()? {
        visit(Doc::validate(cursor.current().as_bytes())?)?;
    }
    Ok(())
}

fn list(database: &Database, command: Document) -> Result<Vec<DocBuf>> {
    let mut listed = Vec::new();
    read(database, RawDocumentBuf::try_from(&command)?, |document| {
        listed.push(document.to_owned());
        Ok(())
    })?;
    Ok(listed)
}

/// Empty unless the field is a string.
pub fn text(document: &Doc, field: &str) -> String {
    match document.get(field) {
        Some(Value::String(text)) => text.to_string(),
        _ => String::new(),
    }
}
