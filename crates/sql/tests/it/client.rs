//! A database in a temporary folder, and sessions on it.

use std::sync::Arc;

use skink_db::internal::{Db, Insert, Interrupt, Operation, Options};
use skink_sql::{Action, Call, Datum, Gate, Outcome, Result, Session};
use skink_value::{Doc, DocBuf, Namespace};

pub struct Site {
    pub db: Db,
    _folder: tempfile::TempDir,
}

impl Site {
    pub fn new(cache_size: u64) -> Arc<Self> {
        let folder = tempfile::tempdir().unwrap();
        let db = Db::open(folder.path(), Options { cache_size, ..Options::default() }).unwrap();
        Arc::new(Self { db, _folder: folder })
    }

    /// As a MongoDB client would.
    pub fn insert(&self, collection: &str, documents: impl IntoIterator<Item = DocBuf>) -> skink_value::Result<()> {
        let (namespace, mut documents) =
            (Namespace::new("test", collection).unwrap(), documents.into_iter().peekable());
        while documents.peek().is_some() {
            let batch: Vec<_> = documents.by_ref().take(1000).collect();
            let documents: Vec<&Doc> = batch.iter().map(|document| &**document).collect();
            let insert = Insert {
                documents: &documents,
                unordered: false,
                keep_empty_timestamps: false,
                bypass_validation: false,
            };
            let inserted = self.db.insert(Operation::new(&namespace, &Interrupt::default()), insert);
            inserted.errors.into_iter().try_for_each(|(_, error)| Err(error))?;
        }
        Ok(())
    }
}

/// What a user may not do, on one collection.
#[derive(Default)]
pub struct Forbidden(pub Vec<(Action, &'static str)>);

impl Gate for Forbidden {
    fn permit(&self, action: Action, _database: &str, collection: Option<&str>) -> skink_value::Result<()> {
        let is_forbidden = self.0.iter().any(|(own, name)| *own == action && Some(*name) == collection);
        skink_value::ensure!(!is_forbidden, Unauthorized, "not authorized");
        Ok(())
    }
}

pub struct Client {
    pub site: Arc<Site>,
    pub session: Session,
    pub forbidden: Forbidden,
}

impl Client {
    pub fn new() -> Self {
        Self::of(&Site::new(1 << 30))
    }

    pub fn of(site: &Arc<Site>) -> Self {
        Self {
            site: Arc::clone(site),
            session: Session::new("test", "tester").unwrap(),
            forbidden: Forbidden::default(),
        }
    }

    pub fn with_call<T>(&mut self, body: impl FnOnce(&mut Session, Call<'_>) -> T) -> T {
        body(&mut self.session, Call { db: &self.site.db, interrupt: &Interrupt::default(), gate: &self.forbidden })
    }

    /// Returns the outcome of the last statement.
    pub fn execute(&mut self, text: &str, parameters: &[Datum]) -> Result<Outcome> {
        let mut last = None;
        for statement in skink_sql::parse(text)? {
            last = Some(self.with_call(|session, call| session.execute(call, &statement, parameters))?);
        }
        Ok(last.expect("a statement"))
    }

    /// Each with its values between bars.
    pub fn rows(&mut self, text: &str) -> Vec<String> {
        let outcome = self.execute(text, &[]).unwrap_or_else(|error| panic!("{text}: {error}"));
        cells(outcome).into_iter().map(|row| row.join("|")).collect()
    }
}

pub fn cells(outcome: Outcome) -> Vec<Vec<String>> {
    let Some(mut rows) = outcome.rows else { return Vec::new() };
    let columns = rows.columns().to_vec();
    let print = |(value, column): (&Datum, &skink_sql::Column)| match value.conform(column.kind).unwrap() {
        Datum::Null => "NULL".to_owned(),
        value => value.to_text(column.kind),
    };
    std::iter::from_fn(|| rows.next_row().unwrap()).map(|row| row.iter().zip(&columns).map(print).collect()).collect()
}
