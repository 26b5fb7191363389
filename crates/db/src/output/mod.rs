//! `$out` and `$merge`, the last stages that write a pipeline's results instead of returning them.

mod merge;
mod out;

use merge::Merge;
use skink_query::{Interrupt, Scope};
use skink_value::{ArrayBuf, Code, Doc, DocBuf, Error, Namespace, Result, Value, bail, doc, ensure};

use crate::{Aggregate, Cursor, Db, Insert, Operation};

/// Results are read this many bytes at a time, so that no snapshot is held while they are written.
const BATCH_SIZE: usize = 1 << 20;

pub enum Output {
    Out {
        target: Namespace,
        bypass_validation: bool,
    },
    Merge(Merge),
    /// The argument of an `$out` to files, which a server takes from the cursor and carries out.
    Files(DocBuf),
}

/// The argument of `$out`, if it names files and not a collection.
pub fn out_to_files(spec: Value<'_>) -> Option<&Doc> {
    spec.as_doc().filter(|spec| spec.contains("s3") || spec.contains("file"))
}

impl Output {
    /// If the pipeline ends by writing, the stages before that and what it writes.
    pub fn split_off(
        aggregate: Aggregate<'_>,
        operation: Operation<'_>,
        scope: &Scope,
    ) -> Result<Option<(ArrayBuf, Self)>> {
        let Aggregate { pipeline: stages, bypass_validation, .. } = aggregate;
        let writing = stages.iter().enumerate().find_map(|(place, stage)| {
            let only = stage.as_doc().filter(|stage| stage.iter().count() == 1)?.first()?;
            matches!(only.keyword(), "$out" | "$merge").then_some((place, only))
        });
        let Some((place, stage)) = writing else { return Ok(None) };
        let output = match stage.keyword() {
            "$out" if let Some(spec) = out_to_files(stage.value()) => Output::Files(spec.to_owned()),
            "$out" => Output::Out { target: out::parse(stage.value(), operation.namespace)?, bypass_validation },
            _ => Output::Merge(Merge::parse(stage.value(), operation, scope, bypass_validation)?),
        };
        ensure!(place + 1 == stages.len(), 40601, "{} must be the last stage", stage.name());
        Ok(Some((stages.iter().take(place).collect(), output)))
    }

    /// As a stage of `explain`.
    pub fn describe(&self) -> DocBuf {
        let place = |target: &Namespace| doc! { "db": target.database(), "coll": target.collection() };
        match self {
            Output::Out { target, .. } => doc! { "$out": place(target) },
            Output::Merge(merge) => doc! { "$merge": doc! { "into": place(&merge.target) } },
            Output::Files(spec) => doc! { "$out": spec },
        }
    }

    pub fn write(&self, results: &mut Cursor, db: &Db, interrupt: &Interrupt) -> Result<()> {
        match self {
            Output::Out { target, bypass_validation } => out::write(target, *bypass_validation, results, db, interrupt),
            Output::Merge(merge) => merge.write(results, db, interrupt),
            Output::Files(_) => Err(Error::unsupported("$out to files without a server")),
        }
    }
}

/// Reads a collection's name or `{db, coll}` as the database and the collection, if they are given.
fn read_target(spec: Value<'_>) -> Result<(Option<&str>, Option<&str>)> {
    let (mut database, mut collection) = (None, spec.as_str());
    for field in spec.as_doc().unwrap_or_default() {
        match (field.keyword(), field.value().as_str()) {
            ("db", Some(name)) => database = Some(name),
            ("coll", Some(name)) => collection = Some(name),
            ("db" | "coll", None) if field.value().is_nullish() => {}
            ("db" | "coll", None) => bail!(TypeMismatch, "'{}' must be a string", field.name()),
            ("timeseries", _) => return Err(Error::unsupported("time series collections")),
            (other, _) => bail!(IDLUnknownField, "'{other}' is an unknown field of the target"),
        }
    }
    Ok((database, collection))
}

/// Refuses the server's own collections with the first code, and its own databases with the second.
fn ordinary(target: Namespace, [for_collection, for_database]: [i32; 2]) -> Result<Namespace> {
    let code = match target.database() {
        _ if target.collection().starts_with("system.") => for_collection,
        "admin" | "config" | "local" => for_database,
        _ => return Ok(target),
    };
    Err(Error::new(Code(code), format!("a pipeline cannot write to {target}, which is kept for the server's own use")))
}

fn for_each_batch(
    results: &mut Cursor,
    db: &Db,
    interrupt: &Interrupt,
    mut write: impl FnMut(&[&Doc]) -> Result<()>,
) -> Result<()> {
    let mut has_more = true;
    while has_more {
        let (mut batch, mut size) = (Vec::<DocBuf>::new(), 0);
        has_more = results.next_batch(db, interrupt, usize::MAX, &mut |document| {
            let fits = size < BATCH_SIZE;
            size += document.size();
            batch.extend(fits.then(|| document.to_owned()));
            fits
        })?;
        write(&batch.iter().map(|document| &**document).collect::<Vec<_>>())?;
    }
    Ok(())
}

fn insert_all(db: &Db, operation: Operation<'_>, documents: &[&Doc], bypass_validation: bool) -> Result<()> {
    let outcome = db.insert(operation, Insert { documents, bypass_validation, ..Insert::default() });
    outcome.errors.into_iter().next().map_or(Ok(()), |(_, error)| Err(error))
}
