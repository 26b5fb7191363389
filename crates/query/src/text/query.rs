//! The `$text` operator.
//!
//! A document matches if it has any of the terms, all of the phrases, and none of the negated terms or phrases. What
//! those are depends on the index, so a query has a meaning only once the planner has bound it to one.

use std::collections::BTreeSet;
use std::sync::{Arc, PoisonError, RwLock};

use skink_value::{ArrayBuf, ByteSlice, Doc, DocBuf, Kind, Result, Value, bail, doc, ensure, error};

use super::TextIndex;
use super::analyzer::{Analyzer, Sensitivity};
use super::language::Language;
use crate::filter::{Filter, Node};

const OPTIONS: [(&str, Kind); 4] = [
    ("$search", Kind::String),
    ("$language", Kind::String),
    ("$caseSensitive", Kind::Bool),
    ("$diacriticSensitive", Kind::Bool),
];

/// The operand of `$text`.
#[derive(Debug)]
pub(crate) struct TextQuery {
    text: String,
    language: Option<&'static Language>,
    sensitivity: Sensitivity,
    /// From the latest plan. A write that starts over may meet another index.
    search: RwLock<Option<Arc<Search>>>,
}

impl TextQuery {
    pub fn parse(operand: Value<'_>) -> Result<Self> {
        let Some(spec) = operand.as_doc() else { bail!(BadValue, "$text takes a document, not {operand}") };
        ensure!(spec.contains("$search"), 4, "$text needs a $search");
        for (name, kind) in OPTIONS {
            ensure!(spec.get(name).is_none_or(|value| value.kind() == kind), TypeMismatch, "{name} must be {kind}");
        }
        if let Some(other) = spec.iter().find(|field| OPTIONS.iter().all(|(name, _)| field.name() != name)) {
            bail!(BadValue, "$text has no option '{}'", other.name());
        }
        let string = |name| spec.get(name).and_then(Value::as_string).unwrap_or_default();
        let is_set = |name| spec.get(name).is_some_and(Value::is_truthy);
        let language = Some(string("$language"))
            .filter(|name| !name.is_empty())
            .map(|name| Language::named(name).ok_or_else(|| error!(BadValue, "text search has no language '{name}'")));
        Ok(Self {
            text: string("$search").to_str_lossy().into_owned(),
            language: language.transpose()?,
            sensitivity: Sensitivity { case: is_set("$caseSensitive"), diacritics: is_set("$diacriticSensitive") },
            search: RwLock::default(),
        })
    }

    /// The filter's `$text`, wherever it stands. There can be only one, and it cannot be negated.
    pub fn of(filter: &Filter) -> Result<Option<&Self>> {
        Self::among(filter.clauses().map(|(_, clause)| clause))
    }

    pub fn among<'n>(nodes: impl IntoIterator<Item = &'n Node>) -> Result<Option<&'n Self>> {
        let mut only = None;
        for node in nodes {
            let found = match node {
                Node::Text(query) => Some(&**query),
                Node::And(nodes) | Node::Or(nodes) => Self::among(nodes.as_slice())?,
                Node::Not(node) if Self::among(std::slice::from_ref(&**node))?.is_some() => {
                    bail!(BadValue, "$text cannot be used in $nor")
                }
                _ => None,
            };
            ensure!(only.is_none() || found.is_none(), BadValue, "a filter can have only one $text");
            only = only.or(found);
        }
        Ok(only)
    }

    pub fn bind(&self, index: &Arc<TextIndex>) -> Arc<Search> {
        let search = Arc::new(Search::new(self, Arc::clone(index)));
        *self.search.write().unwrap_or_else(PoisonError::into_inner) = Some(Arc::clone(&search));
        search
    }

    fn bound(&self) -> Result<Arc<Search>> {
        let search = self.search.read().unwrap_or_else(PoisonError::into_inner).clone();
        search
            .ok_or_else(|| error!(17313, "$text can only select a collection's documents, ahead of every other stage"))
    }

    pub fn matches(&self, document: &Doc) -> Result<bool> {
        self.bound()?.matches(document)
    }

    /// Worked out from the document, for one that comes without its row.
    pub fn score(&self, document: &Doc) -> Result<Option<f64>> {
        let Ok(search) = self.bound() else { return Ok(None) };
        let scores = search.index.scores(document)?;
        Ok(search.index_terms.iter().filter_map(|term| scores.get(term).copied()).reduce(|sum, score| sum + score))
    }

    /// The operand in normal form.
    pub fn to_doc(&self) -> DocBuf {
        doc! {
            "$search": self.text.as_str(),
            "$language": self.language.map(Language::name),
            "$caseSensitive": self.sensitivity.case,
            "$diacriticSensitive": self.sensitivity.diacritics,
        }
    }
}

/// A query as one index understands it.
#[derive(Debug)]
pub(crate) struct Search {
    index: Arc<TextIndex>,
    sensitivity: Sensitivity,
    /// The wanted terms as the index spells them.
    pub index_terms: BTreeSet<String>,
    wanted: Clauses,
    negated: Clauses,
}

#[derive(Debug, Default)]
struct Clauses {
    terms: BTreeSet<String>,
    phrases: Vec<String>,
}

impl Search {
    /// A hyphen that starts a word negates all up to the next space outside quotes.
    fn new(query: &TextQuery, index: Arc<TextIndex>) -> Self {
        let (text, sensitivity) = (query.text.as_str(), query.sensitivity);
        let analyzer = Analyzer { language: query.language.unwrap_or(index.analyzer.language), ..index.analyzer };
        let (mut index_terms, mut wanted, mut negated) = (BTreeSet::new(), Clauses::default(), Clauses::default());
        let (mut offset, mut follows_space, mut is_negated, mut phrase_start) = (0, true, false, None);
        let is_space = |character| matches!(character, ' ' | '\n'..='\r');
        for piece in text.split_inclusive(|character| is_space(character) || matches!(character, '-' | '"')) {
            let clauses = if is_negated { &mut negated } else { &mut wanted };
            if !is_negated || phrase_start.is_none() {
                clauses.terms.extend(analyzer.with(sensitivity).terms(piece));
            }
            if !is_negated {
                index_terms.extend(analyzer.terms(piece));
            }
            offset += piece.len();
            let ends_with_space = piece.ends_with(is_space);
            match phrase_start {
                Some(start) if piece.ends_with('"') => {
                    clauses.phrases.push(text[start..offset - 1].to_owned());
                    phrase_start = None;
                }
                Some(_) => {}
                None if piece.ends_with('"') => phrase_start = Some(offset),
                None => is_negated = !ends_with_space && (is_negated || (follows_space && piece == "-")),
            }
            follows_space = ends_with_space;
        }
        Self { index, sensitivity, index_terms, wanted, negated }
    }

    pub fn matches(&self, document: &Doc) -> Result<bool> {
        let has_term =
            &mut |text: &str, analyzer: Analyzer, _| analyzer.terms(text).any(|term| self.index_terms.contains(&term));
        Ok(self.index.any_string(document, has_term)? && self.accepts(document)?)
    }

    /// Tests what the index cannot, on a document that it has under one of the terms.
    pub fn accepts(&self, document: &Doc) -> Result<bool> {
        let lacks_term = self.sensitivity != Sensitivity::default() && !self.has_any(&self.wanted.terms, document)?;
        if lacks_term || self.has_any(&self.negated.terms, document)? {
            return Ok(false);
        }
        for (clauses, is_wanted) in [(&self.wanted, true), (&self.negated, false)] {
            for phrase in &clauses.phrases {
                if self.has_phrase(phrase, document)? != is_wanted {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn has_any(&self, terms: &BTreeSet<String>, document: &Doc) -> Result<bool> {
        let has_term = &mut |text: &str, analyzer: Analyzer, _| {
            analyzer.words(text).any(|word| terms.contains(&analyzer.with(self.sensitivity).term(word)))
        };
        Ok(!terms.is_empty() && self.index.any_string(document, has_term)?)
    }

    /// A phrase may start and end within words.
    fn has_phrase(&self, phrase: &str, document: &Doc) -> Result<bool> {
        self.index.any_string(document, &mut |text, analyzer, _| {
            let analyzer = analyzer.with(self.sensitivity);
            analyzer.fold(text).contains(&*analyzer.fold(phrase))
        })
    }

    /// The `parsedTextQuery` of `explain`.
    pub fn to_doc(&self) -> DocBuf {
        doc! {
            "terms": self.wanted.terms.iter().collect::<ArrayBuf>(),
            "negatedTerms": self.negated.terms.iter().collect::<ArrayBuf>(),
            "phrases": self.wanted.phrases.iter().collect::<ArrayBuf>(),
            "negatedPhrases": self.negated.phrases.iter().collect::<ArrayBuf>(),
        }
    }
}
