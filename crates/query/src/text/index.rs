//! A text index: its specification, the strings that it covers, and the score of each term in them.
//!
//! A key is the leading fields, a term, the document's score for that term, and the trailing fields.

use std::collections::BTreeMap;

use foldhash::HashMap;
use skink_value::key::Direction;
use skink_value::{
    BString, ByteSlice, Doc, DocBuf, DocWriter, Field, FieldPath, Kind, Number, Result, Value, bail, doc, ensure, error,
};

use super::analyzer::{Alphabet, Analyzer, Sensitivity};
use super::language::Language;
use crate::index::{IndexKeys, IndexSpec, KeyField, options, pattern, scalar_values};

const TERM: &str = "_fts";
const SCORE: &str = "_ftsx";
const ALL_FIELDS: &str = "$**";
const MAX_WEIGHT: i32 = 99_999;

#[derive(Debug)]
pub(crate) struct TextIndex {
    /// The position of the term among the key's fields.
    pub term_field: usize,
    /// By dotted path.
    weights: BTreeMap<BString, i32>,
    covers_all_fields: bool,
    pub(super) analyzer: Analyzer,
    language_field: BString,
}

/// Takes a string with its analyzer and weight, and returns true to stop.
type Visit<'v> = dyn FnMut(&str, Analyzer, i32) -> bool + 'v;

impl TextIndex {
    /// The options that [`Self::parse`] lists.
    pub const OPTIONS: &[&str] = &["weights", "default_language", "language_override"];

    /// The key pattern as it is listed, in which `_fts` and `_ftsx` stand for the text fields.
    pub fn listed_pattern(given: &Doc) -> Result<DocBuf> {
        let (mut listed, mut fields) = (DocBuf::new(), given.iter().peekable());
        while let Some(field) = fields.next() {
            if is_text(field) {
                ensure!(!listed.contains(TERM), CannotCreateIndex, "an index's text fields must be side by side");
                if field.name() == TERM {
                    let is_one = |next: Field<'_>| next.name() == SCORE && whole_number(next) == Some(1);
                    ensure!(
                        fields.next().is_some_and(is_one),
                        CannotCreateIndex,
                        "{TERM} must be followed by {SCORE}: 1"
                    );
                } else {
                    while fields.next_if(|&next| is_text(next)).is_some() {}
                }
                listed.push(TERM, "text").push(SCORE, 1);
            } else {
                ensure!(field.name() != SCORE, CannotCreateIndex, "the field '{SCORE}' is reserved in a text index");
                let is_unit = matches!(whole_number(field), Some(1 | -1));
                ensure!(is_unit, CannotCreateIndex, "'{}' must be 1 or -1 in a text index", field.name());
                listed.push(field.name(), field.value());
            }
        }
        Ok(listed)
    }

    /// Reads a specification whose key pattern has text fields, and lists the options particular to it.
    pub fn parse(spec: &Doc, key_pattern: &Doc, listed: &mut DocWriter<'_>) -> Result<(Self, Vec<KeyField>)> {
        let weights = weights(spec, key_pattern)?;
        let string = |name, default| match spec.field(name) {
            Some(option) => options::of_kind(option, Kind::String).map(|value| value.as_string().unwrap_or_default()),
            None => Ok(skink_value::BStr::new(default)),
        };
        let (name, language_field) = (string("default_language", "english")?, string("language_override", "language")?);
        let language =
            Language::named(name).ok_or_else(|| error!(CannotCreateIndex, "text search has no language '{name}'"))?;
        let is_name = language_field.first().is_some_and(|&first| first != b'$') && !language_field.contains(&b'.');
        ensure!(is_name, CannotCreateIndex, "language_override must be a field's name, not '{language_field}'");
        let (version, alphabet) = version(spec)?;
        listed
            .push("weights", DocBuf::build(|all| weights.iter().for_each(|(path, &weight)| _ = all.push(path, weight))))
            .push("default_language", name)
            .push("language_override", language_field)
            .push("textIndexVersion", version);

        let listed_pattern = Self::listed_pattern(key_pattern)?;
        let key_field = |field: Field<'_>| match field.keyword() {
            TERM => Ok(KeyField { path: FieldPath::new(TERM), direction: Direction::Ascending }),
            _ => pattern::field(field),
        };
        let index = Self {
            term_field: listed_pattern.iter().take_while(|&field| !is_text(field)).count(),
            covers_all_fields: weights.contains_key(ALL_FIELDS.as_bytes()),
            weights,
            analyzer: Analyzer { language, alphabet, sensitivity: Sensitivity::default() },
            language_field: language_field.to_owned(),
        };
        Ok((index, listed_pattern.iter().map(key_field).collect::<Result<_>>()?))
    }

    /// Whether the two differ at most in their versions.
    pub fn has_same_options_as(&self, other: &Self) -> bool {
        (&self.weights, &self.language_field) == (&other.weights, &other.language_field)
            && self.analyzer.language.name() == other.analyzer.language.name()
    }

    pub fn keys(&self, spec: &IndexSpec, document: &Doc, keys: &mut IndexKeys) -> Result<()> {
        let (leading, trailing) = (&spec.fields()[..self.term_field], &spec.fields()[self.term_field + 2..]);
        let values = |fields| {
            scalar_values(fields, document)
                .map_err(|path| error!(201, "the text index {} cannot hold an array at '{path}'", spec.name()))
        };
        let (leading, trailing, scores) = (values(leading)?, values(trailing)?, self.scores(document)?);
        for (term, &score) in &scores {
            let values = leading.iter().copied().chain([Some(Value::string(term)), Some(Value::Double(score))]);
            keys.push(spec, values.chain(trailing.iter().copied()).map(|value| value.unwrap_or(Value::Null)))?;
        }
        if scores.len() > 1 {
            keys.multikey_mut().mark(self.term_field, 0);
        }
        Ok(())
    }

    /// In one string each repeat of a term is worth half the last, and a term is worth more the more of the string it is.
    pub(super) fn scores(&self, document: &Doc) -> Result<HashMap<String, f64>> {
        let mut scores = HashMap::default();
        self.any_string(document, &mut |text, analyzer, weight| {
            let mut counts = HashMap::<String, i32>::default();
            analyzer.terms(text).for_each(|term| *counts.entry(term).or_default() += 1);
            let total = f64::from(counts.values().sum::<i32>());
            for (term, count) in counts {
                let frequency = 2.0 - 0.5_f64.powi(count - 1);
                let share = 0.5 * f64::from(count) / total + 0.5;
                let exactness = if text.eq_ignore_ascii_case(&term) { 1.1 } else { 1.0 };
                *scores.entry(term).or_default() += f64::from(weight) * frequency * share * exactness;
            }
            false
        })?;
        Ok(scores)
    }

    /// Visits the strings that the index covers, and returns whether `visit` stopped at one.
    pub(super) fn any_string(&self, document: &Doc, visit: &mut Visit<'_>) -> Result<bool> {
        self.any_in_document(document, &mut Vec::new(), self.analyzer, visit)
    }

    /// `path` leads to the document, and ends with a dot unless it is empty.
    fn any_in_document(
        &self,
        document: &Doc,
        path: &mut Vec<u8>,
        outer: Analyzer,
        visit: &mut Visit<'_>,
    ) -> Result<bool> {
        let analyzer = Analyzer { language: self.language_of(document)?.unwrap_or(outer.language), ..outer };
        let length = path.len();
        for field in document.iter().filter(|field| !self.covers_all_fields || field.name() != self.language_field) {
            path.extend_from_slice(field.name());
            if self.any_in_value(field.value(), path, analyzer, visit)? {
                return Ok(true);
            }
            path.truncate(length);
        }
        Ok(false)
    }

    fn any_in_value(
        &self,
        value: Value<'_>,
        path: &mut Vec<u8>,
        analyzer: Analyzer,
        visit: &mut Visit<'_>,
    ) -> Result<bool> {
        match value {
            Value::String(text) => {
                // MongoDB lists a weight for `$**`, and scores with 1 whatever it is.
                let weight = self.weights.get(path.as_bstr()).copied().or(self.covers_all_fields.then_some(1));
                Ok(weight.is_some_and(|weight| visit(&text.to_str_lossy(), analyzer, weight)))
            }
            Value::Document(document) => {
                path.push(b'.');
                let is_covered = self.covers_all_fields || self.weights.keys().any(|covered| covered.starts_with(path));
                let found = is_covered && self.any_in_document(document, path, analyzer, visit)?;
                path.pop();
                Ok(found)
            }
            Value::Array(elements) => {
                for element in elements.iter().filter(|element| self.covers_all_fields || element.as_array().is_none())
                {
                    if self.any_in_value(element, path, analyzer, visit)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            _ => Ok(false),
        }
    }

    fn language_of(&self, document: &Doc) -> Result<Option<&'static Language>> {
        let field = &self.language_field;
        match document.get(field) {
            None => Ok(None),
            Some(Value::String(name)) => match Language::named(name) {
                None => bail!(17262, "language override unsupported: {name} (the text index reads it from '{field}')"),
                language => Ok(language),
            },
            Some(other) => bail!(17261, "the text index reads a language from '{field}', which is {}", other.kind()),
        }
    }
}

fn is_text(field: Field<'_>) -> bool {
    field.value().as_str() == Some("text")
}

fn whole_number(field: Field<'_>) -> Option<i64> {
    field.value().as_number().and_then(Number::truncate_to_i64)
}

fn weights(spec: &Doc, key_pattern: &Doc) -> Result<BTreeMap<BString, i32>> {
    let all_fields = doc! { ALL_FIELDS: 1 };
    let given = match spec.get("weights") {
        None => Doc::EMPTY,
        Some(Value::Document(given)) => given,
        Some(Value::String(given)) if given == ALL_FIELDS => &all_fields,
        Some(other @ (Value::String(_) | Value::Array(_))) => {
            bail!(CannotCreateIndex, "weights must be a document, not {other}")
        }
        Some(other) => bail!(TypeMismatch, "weights must be a document, not {other}"),
    };
    let named = key_pattern.iter().filter(|&field| is_text(field) && field.name() != TERM);
    let mut weights: BTreeMap<_, _> = named.map(|field| (field.name().to_owned(), 1)).collect();
    for field in given {
        let Some(weight) = whole_number(field).filter(|weight| (1..=MAX_WEIGHT.into()).contains(weight)) else {
            bail!(
                CannotCreateIndex,
                "the weight of '{}' must be from 1 to {MAX_WEIGHT}, not {}",
                field.name(),
                field.value()
            )
        };
        weights.insert(field.name().to_owned(), weight as i32);
    }
    ensure!(!weights.is_empty(), CannotCreateIndex, "a text index needs a field, in its key or in its weights");
    for path in weights.keys().filter(|path| *path != ALL_FIELDS) {
        let is_valid = path.split_str(".").all(|part| part.first().is_some_and(|&first| first != b'$'));
        ensure!(is_valid, CannotCreateIndex, "cannot index the text of '{path}': a name is empty or starts with $");
    }
    Ok(weights)
}

fn version(spec: &Doc) -> Result<(i32, Alphabet)> {
    let Some(given) = spec.field("textIndexVersion") else { return Ok((3, Alphabet::Unicode)) };
    ensure!(given.kind().is_number(), TypeMismatch, "textIndexVersion must be a number, not {}", given.value());
    match whole_number(given) {
        Some(3) => Ok((3, Alphabet::Unicode)),
        Some(2) => Ok((2, Alphabet::Ascii)),
        Some(1) => Err(skink_value::Error::unsupported("textIndexVersion 1")),
        _ => bail!(CannotCreateIndex, "textIndexVersion {} does not exist: use 2 or 3", given.value()),
    }
}
