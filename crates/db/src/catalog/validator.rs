//! A collection's validator: the options that set it, and the check that it makes of each write.
//!
//! Invariant: a validator is compiled before it is stored. Documents already in the collection are never rechecked.

use skink_query::Scope;
use skink_query::filter::{Filter, Mismatch};
use skink_value::{ArrayBuf, Collation, Doc, DocBuf, DocWriter, Error, Field, Namespace, Result, doc, ensure, error};

use super::options::document;
use crate::write::check_limits;

/// The first of each is the default.
const LEVELS: [&str; 3] = ["strict", "moderate", "off"];
const ACTIONS: [&str; 2] = ["error", "warn"];

/// In characters. A reason may quote the validator, and a batch may fail with one for each of its documents.
const LONGEST_REASON: usize = 300;

/// `validator`, `validationLevel` and `validationAction`, each if it was given.
#[derive(Clone, Copy, Default)]
pub struct ValidatorOptions<'a> {
    filter: Option<&'a Doc>,
    level: Option<&'static str>,
    action: Option<&'static str>,
}

impl<'a> ValidatorOptions<'a> {
    pub const NAMES: [&'static str; 3] = ["validator", "validationLevel", "validationAction"];

    /// Picks these three out of a collection's options.
    pub fn parse(options: &'a Doc) -> Result<Self> {
        let [filter, level, action] =
            Self::NAMES.map(|name| options.field(name).filter(|field| !field.value().is_nullish()));
        Ok(Self {
            filter: filter.map(document).transpose()?,
            level: level.map(|level| one_of(level, &LEVELS)).transpose()?,
            action: action.map(|action| one_of(action, &ACTIONS)).transpose()?,
        })
    }

    pub fn is_empty(self) -> bool {
        self.filter.is_none() && self.level.is_none() && self.action.is_none()
    }

    /// Writes them as `listCollections` shows them.
    pub fn list(self, listed: &mut DocWriter<'_>) {
        let [filter, level, action] = Self::NAMES;
        if let Some(spec) = self.spec() {
            listed.push(filter, spec);
        }
        for (name, choice) in [(level, self.level), (action, self.action)] {
            if let Some(choice) = choice {
                listed.push(name, choice);
            }
        }
    }

    /// A collection's options once `collMod` has set these. As in MongoDB, the defaults are spelled out from then on.
    pub fn applied_to(self, options: &Doc) -> Result<DocBuf> {
        let old = ValidatorOptions::parse(options)?;
        let new = ValidatorOptions {
            filter: self.filter.or(old.filter),
            level: self.level.or(old.level).or(Some(LEVELS[0])),
            action: self.action.or(old.action).or(Some(ACTIONS[0])),
        };
        let mut listed: DocBuf = options.iter().filter(|field| !Self::NAMES.contains(&field.keyword())).collect();
        new.list(&mut listed.writer());
        Ok(listed)
    }

    /// Whether the collection may be given this validator.
    pub fn check(self, namespace: &Namespace) -> Result<()> {
        let Some(spec) = self.spec() else { return Ok(()) };
        let is_internal = matches!(namespace.database(), "admin" | "config" | "local")
            || namespace.collection().starts_with("system.");
        ensure!(!is_internal, InvalidOptions, "{namespace} is an internal collection, so it cannot have a validator");
        check_limits(spec, "validator")?;
        compile(spec, Collation::simple()).map(drop)
    }

    /// An empty validator is no validator.
    fn spec(self) -> Option<&'a Doc> {
        self.filter.filter(|spec| !spec.is_empty())
    }
}

fn one_of(field: Field<'_>, choices: &[&'static str]) -> Result<&'static str> {
    let (name, value) = (field.name(), field.value());
    let given = value.as_string().ok_or_else(|| error!(TypeMismatch, "'{name}' must be a string, not {value}"))?;
    let choice = choices.iter().copied().find(|choice| given == choice);
    choice.ok_or_else(|| error!(BadValue, "'{name}' must be one of {}, not {value}", choices.join(", ")))
}

fn compile(spec: &Doc, collation: &Collation) -> Result<Filter> {
    Filter::parse_validator(spec, &Scope::new(collation.clone(), None)?)
        .map_err(|error| error.context("The validator is not valid"))
}

/// A validator that is in force.
pub struct Validator {
    /// If a stored validator does not compile, writes fail with this error, and reads and `collMod` still work.
    filter: Result<Filter>,
    /// Kept if it mentions `$$NOW`, which compiling fixes, so that it can be compiled again for each write.
    timed_spec: Option<(DocBuf, Collation)>,
    spares_invalid_documents: bool,
    only_warns: bool,
}

impl Validator {
    pub fn of(options: &Doc, collation: &Collation) -> Result<Option<Self>> {
        let options = ValidatorOptions::parse(options)?;
        Ok(options.spec().filter(|_| options.level != Some("off")).map(|spec| Self {
            filter: compile(spec, collation),
            timed_spec: memchr::memmem::find(spec.as_bytes(), b"$$NOW").map(|_| (spec.to_owned(), collation.clone())),
            spares_invalid_documents: options.level == Some("moderate"),
            only_warns: options.action == Some("warn"),
        }))
    }

    /// Whatever its level and its action. One that does not compile accepts everything.
    pub fn accepts(&self, document: &Doc) -> bool {
        self.filter.as_ref().map_or(true, |filter| filter.matches(document).unwrap_or(false))
    }

    /// `old` is the document that `new` replaces. A document on which the filter fails to run is not valid.
    pub fn check(&self, namespace: &Namespace, old: Option<&Doc>, new: &Doc) -> Result<()> {
        let current = self.timed_spec.as_ref().map(|(spec, collation)| compile(spec, collation));
        let filter = current.as_ref().unwrap_or(&self.filter).as_ref().map_err(Error::clone)?;
        let is_valid = |document| filter.matches(document).unwrap_or(false);
        if is_valid(new) || (self.spares_invalid_documents && old.is_some_and(|old| !is_valid(old))) {
            return Ok(());
        }
        let Some(mismatch) = filter.mismatch(new) else { return Ok(()) };
        let error = failure(new, &mismatch);
        if !self.only_warns {
            return Err(error);
        }
        let id = new.get("_id").map(|id| shortened(id.to_string())).unwrap_or_default();
        tracing::warn!(%namespace, id, reason = error.message(), "the validator would have refused a write");
        Ok(())
    }
}

#[cold]
fn failure(document: &Doc, mismatch: &Mismatch) -> Error {
    let reason = shortened(mismatch.to_string());
    let details = doc! { "fields": mismatch.fields.iter().collect::<ArrayBuf>(), "reason": reason.as_str() };
    error!(DocumentValidationFailure, "Document failed validation: {reason}")
        .with_details(doc! { "errInfo": doc! { "failingDocumentId": document.get("_id"), "details": details } })
}

fn shortened(mut text: String) -> String {
    if let Some((end, _)) = text.char_indices().nth(LONGEST_REASON) {
        text.replace_range(end.., "...");
    }
    text
}
