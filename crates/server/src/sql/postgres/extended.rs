//! The extended protocol: prepared statements, and the portals that bind them to values.
//!
//! Documents have no schema, so the true types of a result are known only once it has been computed. Describing a portal
//! therefore runs it. Describing a statement gives an estimate, to which later results are held.
//!
//! Invariants: a portal runs at most once. One that writes runs only if the client has sent its Execute.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;

use skink_sql::{Column, Datum, Described, Error, Result, State, Statement, Type};

use super::conversation::Conversation;
use super::fields::{Fields, Formats};
use super::parameters::Declared;
use super::replies::Signal;
use super::results::Results;
use super::{Failure, LIMIT_EXCEEDED, violation};
use crate::sql::Runner;

const MOST_STATEMENTS: usize = 10_000;
const MOST_PORTALS: usize = 100;

/// Of the messages that made a connection's statements and portals, together.
const MOST_BYTES: usize = 64 << 20;

/// What a connection has prepared and bound.
#[derive(Default)]
pub struct Prepared {
    statements: HashMap<String, Rc<Parsed>>,
    portals: HashMap<String, Portal>,
    bytes: Rc<Cell<usize>>,
}

struct Parsed {
    /// `None` for an empty text.
    statement: Option<Statement>,
    declared: Vec<Declared>,
    /// The type that each parameter was announced as, once the statement has been described.
    inferred: RefCell<Option<Vec<Type>>>,
    /// The columns that the client last heard of, which it may rely on from then on.
    announced: RefCell<Option<Rc<[Column]>>>,
    _charge: Charge,
}

struct Portal {
    parsed: Rc<Parsed>,
    parameters: Vec<Datum>,
    formats: Formats,
    results: Option<Results>,
    _charge: Charge,
}

/// Part of [`MOST_BYTES`], until it is dropped.
struct Charge(Rc<Cell<usize>>, usize);

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.update(|total| total - self.1);
    }
}

impl Prepared {
    pub fn close_portals(&mut self) {
        self.portals.clear();
    }

    pub fn forget_unnamed(&mut self) {
        self.statements.remove("");
        self.portals.remove("");
    }

    /// Does the connection's part of a statement that the engine has run, by its tag.
    pub fn follow(&mut self, tag: &str, text: &str) -> Result<()> {
        match tag {
            "DEALLOCATE ALL" | "DISCARD ALL" => self.statements.retain(|name, _| name.is_empty()),
            "DEALLOCATE" => {
                let name = match text.split_once('"').and_then(|(_, quoted)| quoted.strip_suffix('"')) {
                    Some(quoted) => quoted.replace("\"\"", "\""),
                    None => text.split_whitespace().last().unwrap_or_default().to_lowercase(),
                };
                self.statement(&name)?;
                self.statements.remove(&name);
            }
            _ => {}
        }
        Ok(())
    }

    fn statement(&self, name: &str) -> Result<Rc<Parsed>> {
        let missing = || Error::new(State("26000"), format!("prepared statement \"{name}\" does not exist"));
        self.statements.get(name).cloned().ok_or_else(missing)
    }

    /// Whoever takes it puts it back, unless there is an error: that closes every portal.
    fn take_portal(&mut self, name: &str) -> Result<Portal> {
        self.portals.remove(name).ok_or_else(|| Error::new(State("34000"), format!("portal \"{name}\" does not exist")))
    }

    fn charge(&self, bytes: usize) -> Result<Charge> {
        if self.bytes.get() + bytes > MOST_BYTES {
            let problem =
                format!("a connection's statements and portals can take {} MiB: close some", MOST_BYTES >> 20);
            return Err(Error::new(LIMIT_EXCEEDED, problem));
        }
        self.bytes.update(|total| total + bytes);
        Ok(Charge(Rc::clone(&self.bytes), bytes))
    }
}

/// The unnamed one is replaced, and any other must be closed first.
fn make_room<T>(all: &mut HashMap<String, T>, name: &str, most: usize, what: &str, taken: State) -> Result<()> {
    if name.is_empty() {
        all.remove(name);
    } else if all.contains_key(name) {
        return Err(Error::new(taken, format!("{what} \"{name}\" already exists")));
    } else if all.len() >= most {
        return Err(Error::new(LIMIT_EXCEEDED, format!("a connection can have {most} {what}s: close some")));
    }
    Ok(())
}

impl Conversation<'_> {
    pub(super) fn parse(&mut self, mut fields: Fields<'_>) -> Result<()> {
        let size = fields.0.len();
        let (name, text) = (fields.text()?, fields.text()?);
        make_room(&mut self.prepared.statements, name, MOST_STATEMENTS, "prepared statement", State("42P05"))?;
        let mut declared = fields.list(|fields| Declared::of(fields.oid()?))?;
        fields.end()?;
        let charge = self.prepared.charge(size)?;
        let mut statements = Runner::parse(text)?;
        if statements.len() > 1 {
            return Err(Error::new(State::SYNTAX, "a prepared statement cannot hold several statements"));
        }
        let statement = statements.pop();
        declared.resize(declared.len().max(statement.as_ref().map_or(0, Statement::parameter_count)), Declared::OPEN);
        let (inferred, announced) = Default::default();
        let parsed = Parsed { statement, declared, inferred, announced, _charge: charge };
        self.prepared.statements.insert(name.to_owned(), Rc::new(parsed));
        self.link.replies.signal(Signal::Parsed);
        Ok(())
    }

    pub(super) fn bind(&mut self, mut fields: Fields<'_>) -> Result<()> {
        let size = fields.0.len();
        let (name, parsed) = (fields.text()?, self.prepared.statement(fields.text()?)?);
        let (given_as, values) = (Formats::read(&mut fields)?, fields.list(Fields::value)?);
        let formats = Formats::read(&mut fields)?;
        fields.end()?;
        let (given, wanted) = (values.len(), parsed.declared.len());
        if given != wanted {
            return Err(violation(format!("Bind gives {given} parameters, and the statement takes {wanted}")));
        }
        given_as.check(given, "parameters")?;
        make_room(&mut self.prepared.portals, name, MOST_PORTALS, "portal", State("42P03"))?;
        let charge = self.prepared.charge(size)?;

        let mut parameters = Vec::with_capacity(given);
        for (place, (value, &declared)) in values.into_iter().zip(&parsed.declared).enumerate() {
            let is_binary = given_as.is_binary(place);
            let datum = match value {
                None => Ok(Datum::Null),
                Some(bytes) if is_binary && declared.oid().is_none() => {
                    self.inferred(&parsed, place)?.read(bytes, true)
                }
                Some(bytes) => declared.read(bytes, is_binary),
            };
            let named = |error: Error| Error::new(error.state, format!("parameter ${}: {}", place + 1, error.message));
            parameters.push(datum.map_err(named)?);
        }
        let portal = Portal { parsed, parameters, formats, results: None, _charge: charge };
        self.prepared.portals.insert(name.to_owned(), portal);
        self.link.replies.signal(Signal::Bound);
        Ok(())
    }

    /// The type of a parameter that the client left open. It is settled once, as the client may have been told.
    fn inferred(&mut self, parsed: &Parsed, place: usize) -> Result<Declared> {
        if parsed.inferred.borrow().is_none() {
            self.estimate(parsed)?;
        }
        match parsed.inferred.borrow().as_ref().and_then(|types| types.get(place)) {
            None | Some(Type::Unknown | Type::Text) => Ok(Declared::OPEN),
            Some(kind) => Declared::of(kind.oid()),
        }
    }

    /// Says what a statement takes and gives, without running it.
    fn estimate(&mut self, parsed: &Parsed) -> Result<Option<Vec<Column>>> {
        let Described { parameters, columns } = match &parsed.statement {
            Some(statement) => {
                let declared = parsed.declared.iter().take(statement.parameter_count());
                let types: Vec<Type> = declared.map(|declared| declared.kind()).collect();
                self.client.peer.watch.reset();
                self.runner.describe(self.server, &mut self.client, statement, &types)?
            }
            None => Described { parameters: Vec::new(), columns: None },
        };
        parsed.inferred.borrow_mut().get_or_insert(parameters);
        Ok(columns)
    }

    pub(super) fn describe(&mut self, mut fields: Fields<'_>) -> Result<()> {
        let (kind, name) = (fields.array()?, fields.text()?);
        fields.end()?;
        match &kind {
            b"S" => {
                let parsed = self.prepared.statement(name)?;
                let (columns, mut oids) = (self.estimate(&parsed)?, Vec::new());
                for (place, declared) in parsed.declared.iter().enumerate() {
                    oids.push(declared.oid().or(self.inferred(&parsed, place)?.oid()).unwrap_or(Type::Text.oid()));
                }
                self.link.replies.parameters(&oids);
                self.announce(&parsed, columns.as_deref(), &Formats::default())
            }
            b"P" => {
                let mut portal = self.prepared.take_portal(name)?;
                let is_wanted = self.link.ahead().next().is_some_and(|(kind, body)| {
                    kind == b'E' && Fields(body).text().is_ok_and(|executed| executed == name)
                });
                let parsed = Rc::clone(&portal.parsed);
                if let (Some(statement), None) = (&parsed.statement, &portal.results)
                    && (is_wanted || statement.is_query())
                {
                    let may_be_alone = is_wanted && (!statement.writes() || portal.formats.is_plain_text());
                    portal.results = Some(self.run_portal(statement, &portal.parameters, may_be_alone.then_some(1))?);
                }
                let columns = match &portal.results {
                    Some(results) => results.columns().map(<[Column]>::to_vec),
                    None => self.estimate(&parsed)?,
                };
                self.announce(&parsed, columns.as_deref(), &portal.formats)?;
                self.prepared.portals.insert(name.to_owned(), portal);
                Ok(())
            }
            _ => Err(violation("Describe names neither a statement nor a portal")),
        }
    }

    fn announce(&mut self, parsed: &Parsed, columns: Option<&[Column]>, formats: &Formats) -> Result<()> {
        parsed.announced.replace(columns.map(Rc::from));
        match columns {
            Some(columns) => {
                formats.check(columns.len(), "columns").and_then(|()| self.link.replies.columns(columns, formats))?
            }
            None => self.link.replies.signal(Signal::NoData),
        }
        Ok(())
    }

    /// If the message at the place `sync_at` of those ahead is a Sync, the statement may be a whole batch. It then needs no
    /// transaction around it, and so tries again by itself after a conflict. A write whose rows might fail to be sent is given no such
    /// place, so that it can be undone.
    fn run_portal(&mut self, statement: &Statement, parameters: &[Datum], sync_at: Option<usize>) -> Result<Results> {
        let is_first = !self.runner.is_implicit();
        if sync_at.and_then(|place| self.link.ahead().nth(place)).is_none_or(|(kind, _)| kind != b'S') {
            self.runner.begin_implicit();
        }
        self.execute(statement, &parameters[..statement.parameter_count()], is_first)
            .map(|outcome| Results::new(outcome, statement))
    }

    pub(super) fn execute_portal(&mut self, mut fields: Fields<'_>) -> std::result::Result<(), Failure> {
        let (name, limit) = (fields.text()?, fields.i32()?);
        fields.end()?;
        let mut portal = self.prepared.take_portal(name)?;
        match &portal.parsed.statement {
            None => self.link.replies.signal(Signal::EmptyQuery),
            Some(statement) => {
                let results = match &mut portal.results {
                    Some(results) => {
                        self.client.interrupt.set_time_limit(self.runner.settings().statement_timeout());
                        results
                    }
                    None => {
                        let announced = portal.parsed.announced.borrow().clone();
                        let may_be_alone = announced.is_none() || !statement.writes();
                        let mut results = self.run_portal(statement, &portal.parameters, may_be_alone.then_some(0))?;
                        announced.map(|announced| results.keep_to(announced)).transpose()?;
                        portal.results.insert(results)
                    }
                };
                let limit = u64::try_from(limit).ok().filter(|&limit| limit > 0).unwrap_or(u64::MAX);
                results.send(self.link, &self.client.interrupt, &portal.formats, limit)?;
                self.runner.note_activity();
            }
        }
        self.prepared.portals.insert(name.to_owned(), portal);
        Ok(())
    }

    pub(super) fn close(&mut self, mut fields: Fields<'_>) -> Result<()> {
        let (kind, name) = (fields.array()?, fields.text()?);
        fields.end()?;
        match &kind {
            b"S" => _ = self.prepared.statements.remove(name),
            b"P" => _ = self.prepared.portals.remove(name),
            _ => return Err(violation("Close names neither a statement nor a portal")),
        }
        self.link.replies.signal(Signal::Closed);
        Ok(())
    }
}
