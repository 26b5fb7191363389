//! Updates one document or many, or inserts one if none matches.

use std::borrow::Cow;

use skink_query::projection::Projection;
use skink_query::{RecordId, Row, Scope};
use skink_value::{Array, Doc, DocBuf, Result, Value, ValueBuf, ensure};

use super::matches::{Criteria, Matcher, Order};
use super::storable::check_limits;
use super::writer::Writer;
use crate::{Db, Operation, Within};

/// One statement of an `update` command, or the updating form of `findAndModify`.
#[derive(Clone, Copy, Debug)]
pub struct Update<'a> {
    pub filter: &'a Doc,
    /// Operators, a replacement or a pipeline.
    pub change: Value<'a>,
    pub array_filters: Option<&'a Array>,
    /// The statement's `c`.
    pub constants: Option<&'a Doc>,
    pub hint: Option<Value<'a>>,
    /// Which match to change when `multi` is off.
    pub sort: &'a Doc,
    pub multi: bool,
    pub upsert: bool,
    pub keep_empty_timestamps: bool,
    /// Skip the collection's validator.
    pub bypass_validation: bool,
}

impl<'a> Update<'a> {
    /// Changes the first match, with every option off.
    pub fn new(filter: &'a Doc, change: Value<'a>) -> Self {
        let (array_filters, constants, hint, sort) = Default::default();
        let (multi, upsert, keep_empty_timestamps, bypass_validation) = Default::default();
        Self {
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
    }

    /// Refuses options that do not go together.
    #[inline]
    pub fn checked(self) -> Result<Self> {
        ensure!(!self.multi || self.sort.is_empty(), FailedToParse, "an update takes sort or multi, not both");
        let is_pipeline = self.change.as_array().is_some();
        ensure!(self.constants.is_none() || is_pipeline, 51198, "only a pipeline update takes constants");
        Ok(self)
    }
}

#[derive(Debug, Default)]
pub struct Updated {
    pub matched: u64,
    pub modified: u64,
    pub upserted_id: Option<ValueBuf>,
}

/// Which form of the document `findAndModify` returns.
#[derive(Clone, Copy, Debug, Default)]
pub struct Returning<'a> {
    pub new: bool,
    pub projection: &'a Doc,
}

/// A compiled [`Returning`].
pub(super) struct Image {
    new: bool,
    projection: Option<Projection>,
}

impl Image {
    pub fn parse(returning: Returning<'_>, matcher: &Matcher<'_>, scope: &Scope) -> Result<Self> {
        let parse = || Projection::parse_for_find(returning.projection, matcher.filter()?, scope);
        Ok(Self { new: returning.new, projection: (!returning.projection.is_empty()).then(parse).transpose()? })
    }

    /// Done before the commit, so that a projection that fails leaves the document as it was.
    pub fn of(&self, old: Option<&Doc>, new: Option<&Doc>) -> Result<Option<DocBuf>> {
        let Some(document) = (if self.new { new } else { old }) else { return Ok(None) };
        let Some(projection) = &self.projection else { return Ok(Some(document.to_owned())) };
        let mut projected = Vec::new();
        projection.apply(Row::from(document), &mut projected)?;
        Ok(Some(DocBuf::from_trusted(projected)))
    }
}

/// A compiled [`Update`].
struct Statement<'a> {
    db: &'a Db,
    operation: Operation<'a>,
    change: skink_query::update::Update<'a>,
    /// The change before it was compiled.
    written: Value<'a>,
    upsert: bool,
    fill_timestamps: bool,
    bypass_validation: bool,
}

impl Db {
    pub fn update(&self, operation: Operation<'_>, update: Update<'_>) -> Result<Updated> {
        ensure!(
            !update.multi || !matches!(operation.within, Within::Retry(_)),
            InvalidOptions,
            "an update of many documents cannot be a retryable write"
        );
        Ok(self.once(operation, |operation| self.run_update(operation, update, None))?.0)
    }

    pub fn find_and_update(
        &self,
        operation: Operation<'_>,
        update: Update<'_>,
        returning: Returning<'_>,
    ) -> Result<(Updated, Option<DocBuf>)> {
        self.once(operation, |operation| self.run_update(operation, update, Some(returning)))
    }

    fn run_update(
        &self,
        operation: Operation<'_>,
        update: Update<'_>,
        returning: Option<Returning<'_>>,
    ) -> Result<(Updated, Option<DocBuf>)> {
        let Update { filter, sort, hint, upsert, bypass_validation, .. } = update;
        let collation = self.collation_for_writing(operation)?;
        let mut scope = operation.scope(&collation)?;
        if let Some(constants) = update.constants {
            scope = scope.with_constants(constants)?;
        }
        let change = skink_query::update::Update::parse(update.change, update.array_filters, &scope)?;
        ensure!(!(update.multi && change.is_replacement()), FailedToParse, "a replacement cannot have multi: true");
        let mut matcher = Matcher::new(Criteria { filter, sort, hint, upsert }, &scope, &collation)?;
        let image = returning.map(|returning| Image::parse(returning, &matcher, &scope)).transpose()?;
        let fill_timestamps =
            !update.keep_empty_timestamps && (change.is_replacement() || update.change.as_array().is_some());
        let statement = Statement {
            db: self,
            operation,
            change,
            written: update.change,
            upsert,
            fill_timestamps,
            bypass_validation,
        };

        if update.multi && !matcher.is_by_id() {
            let mut new = Vec::new();
            let change_one =
                |writer: &mut Writer<'_>, id, old: &Doc| statement.change(writer, &matcher, id, old, &mut new);
            let tally = self.write_matches(operation, &matcher, Order::AsFound, None, change_one)?;
            if tally.matched > 0 || !upsert {
                return Ok((Updated { matched: tally.matched, modified: tally.changed, upserted_id: None }, None));
            }
        }
        statement.run_once(&mut matcher, image.as_ref())
    }
}

impl Statement<'_> {
    /// Looking and inserting share a transaction. So of two upserts that race for one unique key, the second meets a
    /// conflict, tries again and finds the first one's document.
    fn run_once(&self, matcher: &mut Matcher<'_>, image: Option<&Image>) -> Result<(Updated, Option<DocBuf>)> {
        let Self { db, operation: Operation { namespace, interrupt, .. }, .. } = *self;
        let (mut old, mut new) = (Vec::new(), Vec::new());
        db.in_step(self.operation, |mut transaction| {
            let mut writer = if self.upsert {
                db.writer_creating(transaction, self.operation)?
            } else if let Some(collection) = db.catalog.get(transaction.snapshot(), namespace)? {
                Writer::new(transaction, collection)?
            } else {
                return Ok(Default::default());
            };
            let returned = |old: Option<&Doc>, new: &Doc| image.map_or(Ok(None), |image| image.of(old, Some(new)));
            let outcome = match matcher.first(&db.context(&writer.view(db), interrupt), &mut old)? {
                Some(id) => {
                    let old = Doc::from_trusted(&old);
                    let modified = self.change(&mut writer, matcher, id, old, &mut new)?.into();
                    (Updated { matched: 1, modified, upserted_id: None }, returned(Some(old), Doc::from_trusted(&new))?)
                }
                None if self.upsert => {
                    let seeded = self.change.upsert(matcher.filter()?)?;
                    let new = db.storable(&seeded, self.fill_timestamps)?;
                    check_limits(&new, "document to upsert")?;
                    if !self.bypass_validation {
                        writer.validate(None, &new)?;
                    }
                    writer.insert(&new, 1)?;
                    let upserted_id = new.first().map(|id| ValueBuf::new(id.value()));
                    (Updated { matched: 0, modified: 0, upserted_id }, returned(None, &new)?)
                }
                None => Default::default(),
            };
            writer.commit().map(|()| outcome)
        })
    }

    /// Leaves the updated document in `new`, and returns whether it counts as modified.
    fn change(
        &self,
        writer: &mut Writer<'_>,
        matcher: &Matcher<'_>,
        id: RecordId,
        old: &Doc,
        new: &mut Vec<u8>,
    ) -> Result<bool> {
        let is_modified = self.change.apply(old, matcher.filter_beyond_id(), new)?;
        if self.fill_timestamps
            && let Cow::Owned(filled) = self.db.storable(Doc::from_trusted(new), true)?
        {
            *new = filled.into_bytes();
        }
        let new = Doc::from_trusted(new);
        let differs = new != old;
        if !is_modified && !differs {
            return Ok(false);
        }
        check_limits(new, "document after the update")?;
        if !self.bypass_validation {
            writer.validate(Some(old), new)?;
        }
        if differs {
            writer.update(id, old, new, self.written)?;
        }
        Ok(true)
    }
}
