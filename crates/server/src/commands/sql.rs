//! `sql`, which is Skink's own: it runs a text of statements, and replies with the outcome of the last.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use skink_db::internal::Cursor;
use skink_sql::{Column, Datum, Outcome, Rows, State, Status};
use skink_value::{Array, ArrayBuf, Code, DocBuf, DocWriter, Error, Namespace, Result, bail, doc, ensure};

use crate::reply::{DEFAULT_FIRST_BATCH, FirstBatch};
use crate::request::{Call, CursorOptions, Switch, arguments};
use crate::sql::{Runner, coded};

arguments! {
    struct Request<'a> {
        b"parameters" => parameters: Optional<&'a Array>,
        b"session" => session: Optional<&'a str>,
        b"asText" => as_text: Optional<bool>,
        b"cursor" => cursor: Optional<CursorOptions>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    let text: &str = call.required_subject()?;
    let parameters: Vec<Datum> = request.parameters.into_iter().flatten().map(Datum::from_bson).collect();
    let user = call.client.access.user.as_ref().map_or("", |user| &user.name.name);
    let (mut fresh, mut kept) = (Runner::new(call.database, user).map_err(coded)?, None);
    let runner = match (request.session, call.session) {
        (None, _) => &mut fresh,
        (Some(step @ ("start" | "continue")), Some(id)) => {
            if step == "start" {
                call.server.sql_sessions.start(id, call.database, fresh)?;
            }
            &mut **kept.insert(call.server.sql_sessions.take_turn(id, call.database)?)
        }
        (Some("start" | "continue"), None) => bail!(InvalidOptions, "the field session needs an lsid"),
        (Some(other), _) => bail!(BadValue, "session must be 'start' or 'continue', not '{other}'"),
    };

    let mut notices = ArrayBuf::new();
    let last = run_all(call, runner, text, &parameters, &mut notices).inspect_err(|_| runner.fail());
    let time_left = call.time_left();
    let ended = runner.end_implicit(call.server, call.client, time_left);
    let last = last.and_then(|last| ended.map(|()| last)).map_err(|error| match time_left {
        Some(Duration::ZERO) if error.state == State::CANCELED => Error::new(Code::MaxTimeMSExpired, error.message),
        _ => coded(error),
    })?;
    let is_in_transaction = runner.status() != Status::Idle;
    ensure!(
        !is_in_transaction || request.session.is_some(),
        InvalidOptions,
        "the transaction was rolled back: end it with COMMIT, or keep it open with session: 'start'"
    );

    let (tag, rows) = last.map(|last| (last.tag, last.rows)).unwrap_or_default();
    reply.push("tag", tag).push("inTransaction", is_in_transaction);
    if !notices.is_empty() {
        reply.push("notices", notices);
    }
    let cursor = match rows {
        Some(rows) => documents(rows, request.as_text.is_on(), reply),
        None => Cursor::fed_by(std::iter::empty()),
    };
    let size = request.cursor.and_then(|options| options.batch_size).unwrap_or(DEFAULT_FIRST_BATCH);
    FirstBatch::of(size).write(call, Namespace::new(call.database, "$cmd.sql")?, cursor, reply)
}

fn run_all(
    call: &mut Call<'_>,
    runner: &mut Runner,
    text: &str,
    parameters: &[Datum],
    notices: &mut ArrayBuf,
) -> skink_sql::Result<Option<Outcome>> {
    const MOST_NOTICES: usize = 100;
    let statements = Runner::parse(text)?;
    let (wanted, given) = (statements.iter().map(|each| each.parameter_count()).max().unwrap_or(0), parameters.len());
    if wanted != given {
        let problem = format!("the statements take {wanted} parameters, and the command gives {given}");
        return Err(skink_sql::Error::new(State::UNDEFINED_PARAMETER, problem));
    }
    if statements.len() > 1 {
        runner.begin_implicit();
    }
    let mut last = None;
    for statement in &statements {
        let (time_left, parameters) = (call.time_left(), &parameters[..statement.parameter_count()]);
        let outcome = runner.execute(call.server, call.client, statement, parameters, time_left)?;
        outcome.notice.iter().take(MOST_NOTICES - notices.len()).for_each(|notice| _ = notices.push(notice.as_str()));
        last = Some(outcome);
    }
    Ok(last)
}

/// Writes the reply's `columns` too.
fn documents(mut rows: Rows, as_text: bool, reply: &mut DocWriter<'_>) -> Cursor {
    let columns = rows.columns().to_vec();
    let fields = field_names(&columns);
    let describe = |(column, field): (&Column, &String)| {
        doc! { "name": column.name.as_str(), "type": column.kind.name(), "field": field.as_str() }
    };
    reply.push("columns", columns.iter().zip(&fields).map(describe).collect::<ArrayBuf>());
    let to_document = move |row: Vec<Datum>| {
        let mut document = DocBuf::new();
        for ((datum, column), field) in row.iter().zip(&columns).zip(&fields) {
            if as_text && !matches!(datum, Datum::Null) {
                document.push(field, datum.conform(column.kind)?.to_text(column.kind));
            } else {
                document.push(field, datum.to_bson().get());
            }
        }
        Ok(document)
    };
    let rows = std::iter::from_fn(move || rows.next_row().transpose());
    Cursor::fed_by(rows.map(move |row| row.and_then(&to_document).map_err(coded)))
}

/// Columns may share a name, and a document's fields may not: the second `id` becomes `id_2`.
fn field_names(columns: &[Column]) -> Vec<String> {
    let (mut taken, mut last_numbers) = (HashSet::new(), HashMap::new());
    let name = |column: &Column| {
        let plain = column.name.replace('\0', "");
        let (mut name, number) = (plain.clone(), last_numbers.entry(plain.clone()).or_insert(1));
        while !taken.insert(name.clone()) {
            *number += 1;
            name = format!("{plain}_{number}");
        }
        name
    };
    columns.iter().map(name).collect()
}
