//! Statements through the `sql` command, in one session of one server so that a transaction can span them.

use mongodb::bson::{Document, doc};
use mongodb::error::ErrorKind;
use mongodb::options::{ReadPreference, SelectionCriteria};
use mongodb::sync::{ClientSession, Database};

use crate::error::{Error, Result};
use crate::print::Printer;
use crate::{Column, Connection, Kind};

pub struct Mongo {
    database: Database,
    session: ClientSession,
    is_in_transaction: bool,
}

impl Mongo {
    pub fn connect(uri: &str) -> Result<Self> {
        let client = skink_transfer::connect(uri).map_err(Error::new)?;
        let database = client.default_database();
        let database =
            database.ok_or_else(|| Error::new("the URI must name a database, as in mongodb://localhost/shop"))?;
        let mut this =
            Self { database, session: client.start_session().run().map_err(explain)?, is_in_transaction: false };
        this.command(doc! { "sql": "", "session": "start" }).map(|_| this)
    }

    fn command(&mut self, command: Document) -> Result<Document> {
        let primary = SelectionCriteria::ReadPreference(ReadPreference::Primary);
        self.database.run_command(command).selection_criteria(primary).session(&mut self.session).run().map_err(explain)
    }
}

impl Connection for Mongo {
    fn run(&mut self, statement: &str, printer: &mut Printer<'_>) -> Result<String> {
        let mut reply = self.command(doc! { "sql": statement, "session": "continue", "asText": true })?;
        self.is_in_transaction = reply.get_bool("inTransaction").unwrap_or_default();
        let tag = reply.get_str("tag").map_err(Error::new)?.to_owned();
        reply
            .get_array("notices")
            .into_iter()
            .flatten()
            .filter_map(|notice| notice.as_str())
            .for_each(|notice| printer.notice(notice));
        let Ok(columns) = reply.get_array("columns") else { return Ok(tag) };
        printer.columns(columns.iter().filter_map(|column| column.as_document()).map(column).collect())?;
        loop {
            let cursor = reply.get_document("cursor").map_err(Error::new)?;
            let batch = cursor.get_array("firstBatch").or(cursor.get_array("nextBatch")).map_err(Error::new)?;
            for row in batch.iter().filter_map(|row| row.as_document()) {
                printer.row(&row.values().map(|value| value.as_str()).collect::<Vec<_>>())?;
            }
            match cursor.get_i64("id").map_err(Error::new)? {
                0 => return Ok(tag),
                id => reply = self.command(doc! { "getMore": id, "collection": "$cmd.sql" })?,
            }
        }
    }

    fn is_in_transaction(&self) -> bool {
        self.is_in_transaction
    }
}

impl Drop for Mongo {
    /// Otherwise an open transaction would keep others from its documents until its time was up.
    fn drop(&mut self) {
        let id = self.session.id().clone();
        _ = self.command(doc! { "endSessions": [id] });
    }
}

fn column(described: &Document) -> Column {
    let kind = match described.get_str("type").unwrap_or_default() {
        "integer" | "bigint" | "double precision" | "numeric" => Kind::Number,
        "boolean" => Kind::Bool,
        "jsonb" => Kind::Json,
        _ => Kind::Text,
    };
    Column { name: described.get_str("name").unwrap_or_default().to_owned(), kind }
}

fn explain(error: mongodb::error::Error) -> Error {
    let ErrorKind::Command(refusal) = &*error.kind else { return Error::new(&error.kind) };
    let Some((reply, state)) = error.server_response().and_then(|reply| Some((reply, reply.get_str("sqlState").ok()?)))
    else {
        return Error::new(&refusal.message);
    };
    Error::refusal(
        state,
        &refusal.message,
        reply.get_i32("position").ok().and_then(|position| position.try_into().ok()),
    )
}
