//! Removes one document or many.

use skink_value::{Collation, Doc, DocBuf, Result, Value, ensure};

use super::matches::{Criteria, Matcher, Order};
use super::update::{Image, Returning};
use super::writer::Writer;
use crate::catalog::Collection;
use crate::{Db, Operation, Within};

/// About a tenth of a millisecond of work.
const REMOVALS_PER_YIELD: u32 = 32;

/// One statement of a `delete` command, or the removing form of `findAndModify`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Delete<'a> {
    pub filter: &'a Doc,
    pub hint: Option<Value<'a>>,
    /// Which match to remove when `multi` is off.
    pub sort: &'a Doc,
    pub multi: bool,
}

impl<'a> Delete<'a> {
    fn criteria(self) -> Criteria<'a> {
        Criteria { filter: self.filter, sort: self.sort, hint: self.hint, upsert: false }
    }
}

impl Db {
    /// Returns how many documents were removed.
    pub fn delete(&self, operation: Operation<'_>, delete: Delete<'_>) -> Result<u64> {
        ensure!(
            !delete.multi || !matches!(operation.within, Within::Retry(_)),
            InvalidOptions,
            "a delete of many documents cannot be a retryable write"
        );
        self.once(operation, |operation| self.run_delete(operation, delete))
    }

    fn run_delete(&self, operation: Operation<'_>, delete: Delete<'_>) -> Result<u64> {
        let collation = self.collation_for_writing(operation)?;
        let scope = operation.scope(&collation)?;
        let mut matcher = Matcher::new(delete.criteria(), &scope, &collation)?;
        if delete.multi && !matcher.is_by_id() {
            let remove = |writer: &mut Writer<'_>, id, old: &Doc| writer.remove(id, old).map(|()| true);
            return Ok(self.write_matches(operation, &matcher, Order::AsStored, None, remove)?.changed);
        }
        Ok(self.delete_first(operation, &mut matcher, |_| Ok(Some(())))?.is_some().into())
    }

    /// Removes up to `most` matches, each only if the collection, as its commit finds it, still `calls_for_it`.
    pub(crate) fn delete_some(
        &self,
        operation: Operation<'_>,
        delete: Delete<'_>,
        most: u64,
        calls_for_it: impl Fn(&Collection) -> bool,
    ) -> Result<u64> {
        let scope = operation.scope(Collation::simple())?;
        let matcher = Matcher::new(delete.criteria(), &scope, Collation::simple())?;
        let mut removals = 0_u32;
        let remove = |writer: &mut Writer<'_>, id, old: &Doc| {
            // This is maintenance, and a low priority alone would still let it finish its time slice.
            removals += 1;
            if removals.is_multiple_of(REMOVALS_PER_YIELD) {
                std::thread::yield_now();
            }
            if calls_for_it(&writer.collection) { writer.remove(id, old).map(|()| true) } else { Ok(false) }
        };
        Ok(self.write_matches(operation, &matcher, Order::AsStored, Some(most), remove)?.changed)
    }

    pub fn find_and_delete(
        &self,
        operation: Operation<'_>,
        delete: Delete<'_>,
        projection: &Doc,
    ) -> Result<Option<DocBuf>> {
        self.once(operation, |operation| {
            let collation = self.collation_for_writing(operation)?;
            let scope = operation.scope(&collation)?;
            let mut matcher = Matcher::new(delete.criteria(), &scope, &collation)?;
            let image = Image::parse(Returning { new: false, projection }, &matcher, &scope)?;
            self.delete_first(operation, &mut matcher, |old| image.of(Some(old), None))
        })
    }

    /// Returns what `report` makes of the document, if there was one.
    fn delete_first<T>(
        &self,
        operation: Operation<'_>,
        matcher: &mut Matcher<'_>,
        report: impl Fn(&Doc) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let mut old = Vec::new();
        self.in_step(operation, |mut transaction| {
            let Some(collection) = self.catalog.get(transaction.snapshot(), operation.namespace)? else {
                return Ok(None);
            };
            let mut writer = Writer::new(transaction, collection)?;
            let Some(id) = matcher.first(&self.context(&writer.view(self), operation.interrupt), &mut old)? else {
                return Ok(None);
            };
            let reported = report(Doc::from_trusted(&old))?;
            writer.remove(id, Doc::from_trusted(&old))?;
            writer.commit().map(|()| reported)
        })
    }
}
