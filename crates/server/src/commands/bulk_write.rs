//! `bulkWrite`: inserts, updates and deletes in any collections, with a cursor of their results.

use skink_db::internal::{Cursor, Delete, Insert, Inserted, Update};
use skink_value::{Doc, DocBuf, DocWriter, Error, Namespace, Result, bail, doc};

use crate::reply::{self, FirstBatch, count, is_interruption};
use crate::request::{Arguments, Call, Change, CursorOptions, Hint, List, Switch, Truth, arguments};

arguments! {
    struct Request<'a> {
        b"ops" => operations: Optional<List<'a, &'a Doc>>,
        b"nsInfo" => collections: Required<List<'a, &'a Doc>>,
        b"cursor" => cursor: Optional<CursorOptions>,
        b"ordered" => ordered: Optional<bool>,
        b"errorsOnly" => errors_only: Optional<bool>,
        b"let" => variables: Optional<&'a Doc>,
        b"bypassDocumentValidation" => bypass_validation: Optional<Truth>,
        b"bypassEmptyTsReplacement" => keep_empty_timestamps: StrictOptional<bool>,
    }
}

arguments! {
    struct Collection<'a> {
        b"ns" => name: Required<&'a str>,
    }
}

arguments! {
    struct InsertOne<'a> {
        b"insert" => collection: Required<u64>,
        b"document" => document: Required<&'a Doc>,
    }
}

arguments! {
    struct UpdateSome<'a> {
        b"update" => collection: Required<u64>,
        b"filter" => filter: Required<&'a Doc>,
        b"updateMods" => change: StrictRequired<Change<'a>>,
        b"constants" => constants: Optional<&'a Doc>,
        b"multi" => multi: Optional<bool>,
        b"upsert" => upsert: Optional<bool>,
        b"arrayFilters" => array_filters: Optional<List<'a, &'a Doc>>,
        b"hint" => hint: StrictOptional<Hint<'a>>,
        b"collation" => collation: Optional<&'a Doc>,
        b"sort" => sort: Optional<&'a Doc>,
    }
}

arguments! {
    struct DeleteSome<'a> {
        b"delete" => collection: Required<u64>,
        b"filter" => filter: Required<&'a Doc>,
        b"multi" => multi: Optional<bool>,
        b"hint" => hint: StrictOptional<Hint<'a>>,
        b"collation" => collation: Optional<&'a Doc>,
    }
}

enum Write<'a> {
    Insert(&'a Doc),
    Update(UpdateSome<'a>),
    Delete(DeleteSome<'a>),
}

/// The results so far, and their totals.
#[derive(Default)]
struct Report {
    results: Vec<DocBuf>,
    errors_only: bool,
    /// The position of the next write.
    next: usize,
    errors: u64,
    inserted: u64,
    matched: u64,
    modified: u64,
    upserted: u64,
    deleted: u64,
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    let name_of = |entry| Namespace::parse(Collection::from_document("nsInfo", entry)?.name);
    let namespaces: Vec<Namespace> = request.collections.iter().map(name_of).collect::<Result<_>>()?;
    let writes = call.batch(request.operations)?.into_iter().map(|write| parse(write, &namespaces));
    let writes: Vec<(&Namespace, Write<'_>)> = writes.collect::<Result<_>>()?;

    let unordered = call.is_unordered(request.ordered);
    let keep_empty_timestamps = request.keep_empty_timestamps.is_on();
    let bypass_validation = request.bypass_validation.is_on();
    let mut report = Report { errors_only: request.errors_only.is_on(), ..Report::default() };
    while let Some((namespace, write)) = writes.get(report.next).filter(|_| unordered || report.errors == 0) {
        call.interrupt().tick()?;
        let place = report.next;
        let operation = |collation| call.statement(place, namespace, collation, request.variables);
        match write {
            Write::Insert(_) => {
                let documents = writes[report.next..].iter().map_while(|next| match next {
                    (other, Write::Insert(document)) if other == namespace => Some(*document),
                    _ => None,
                });
                let insert = Insert {
                    documents: &documents.collect::<Vec<_>>(),
                    unordered,
                    keep_empty_timestamps,
                    bypass_validation,
                };
                report.inserts(call.db().insert(operation(None), insert))?;
            }
            Write::Update(write) => {
                let updated = write
                    .lower(keep_empty_timestamps, bypass_validation)
                    .and_then(|update| call.db().update(operation(write.collation), update));
                report.update(updated)?;
            }
            Write::Delete(write) => {
                let (hint, multi) = (Hint::given(write.hint), write.multi.is_on());
                let delete = Delete { filter: write.filter, hint, multi, sort: Doc::EMPTY };
                let deleted = call.db().delete(operation(write.collation), delete);
                report.deleted += deleted.as_ref().map_or(0, |deleted| *deleted);
                report.add(deleted.map(|deleted| doc! { "n": count(deleted) }), Doc::EMPTY)?;
            }
        }
    }

    if report.errors > 0 {
        call.note_write_error();
    }
    let (namespace, results) = (Namespace::new("admin", "$cmd.bulkWrite")?, Cursor::over(report.results, Doc::EMPTY)?);
    FirstBatch::of_listing(request.cursor).write(call, namespace, results, reply)?;
    reply.push("nErrors", count(report.errors)).push("nInserted", count(report.inserted));
    reply.push("nMatched", count(report.matched)).push("nModified", count(report.modified));
    reply.push("nUpserted", count(report.upserted)).push("nDeleted", count(report.deleted));
    Ok(())
}

fn parse<'a, 'n>(write: &'a Doc, namespaces: &'n [Namespace]) -> Result<(&'n Namespace, Write<'a>)> {
    let (place, write) = match write.first().map_or("", |field| field.keyword()) {
        "insert" => InsertOne::from_document("ops", write).map(|one| (one.collection, Write::Insert(one.document)))?,
        "update" => UpdateSome::from_document("ops", write).map(|some| (some.collection, Write::Update(some)))?,
        "delete" => DeleteSome::from_document("ops", write).map(|some| (some.collection, Write::Delete(some)))?,
        other => bail!(IDLUnknownField, "each of 'ops' starts with insert, update or delete, not '{other}'"),
    };
    match usize::try_from(place).ok().and_then(|place| namespaces.get(place)) {
        Some(namespace) => Ok((namespace, write)),
        None => bail!(BadValue, "a write names collection {place}, but 'nsInfo' has {}", namespaces.len()),
    }
}

impl<'a> UpdateSome<'a> {
    fn lower(&self, keep_empty_timestamps: bool, bypass_validation: bool) -> Result<Update<'a>> {
        let Self { filter, change: Change(change), constants, .. } = *self;
        let (array_filters, hint) = (self.array_filters.as_ref().map(List::array), Hint::given(self.hint));
        let (multi, upsert, sort) = (self.multi.is_on(), self.upsert.is_on(), self.sort.unwrap_or_default());
        Update {
            filter,
            change,
            array_filters,
            constants,
            hint,
            sort,
            multi,
            upsert,
            keep_empty_timestamps,
            bypass_validation,
        }
        .checked()
    }
}

impl Report {
    fn inserts(&mut self, outcome: Inserted) -> Result<()> {
        self.inserted += outcome.count as u64;
        let handled = outcome.count + outcome.errors.len();
        let mut errors = outcome.errors.into_iter().peekable();
        (0..handled).try_for_each(|place| {
            let error = errors.next_if(|(failed, _)| *failed == place);
            self.add(error.map_or_else(|| Ok(doc! { "n": 1 }), |(_, error)| Err(error)), Doc::EMPTY)
        })
    }

    fn update(&mut self, outcome: Result<skink_db::internal::Updated>) -> Result<()> {
        let counts = outcome.map(|updated| {
            let upserted = u64::from(updated.upserted_id.is_some());
            self.matched += updated.matched;
            self.modified += updated.modified;
            self.upserted += upserted;
            let mut counts = doc! { "n": count(updated.matched + upserted), "nModified": count(updated.modified) };
            updated.upserted_id.iter().for_each(|id| _ = counts.push("upserted", doc! { "_id": id }));
            counts
        });
        self.add(counts, &doc! { "nModified": 0 })
    }

    /// `if_failed` has the fields that a write of this kind reports beside its error.
    fn add(&mut self, outcome: Result<DocBuf, Error>, if_failed: &Doc) -> Result<()> {
        let mut result = doc! { "ok": f64::from(outcome.is_ok()), "idx": count(self.next) };
        self.next += 1;
        match outcome {
            Ok(_) if self.errors_only => return Ok(()),
            Ok(counts) => _ = result.writer().push_all(&counts),
            Err(error) if is_interruption(&error) => return Err(error),
            Err(error) => {
                self.errors += 1;
                reply::describe(&mut result.writer(), &error);
                result.writer().push("n", 0).push_all(if_failed);
            }
        }
        self.results.push(result);
        Ok(())
    }
}
