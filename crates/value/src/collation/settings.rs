//! The fields of a collation document: their types, their defaults, and what they ask of ICU4X.

use icu_collator::options::{AlternateHandling, CaseLevel, CollatorOptions, MaxVariable, Strength};
use icu_collator::preferences::{CollationCaseFirst, CollationNumericOrdering};
use icu_collator::{CollatorBorrowed, CollatorPreferences};

use super::locale::Locale;
use crate::{Doc, DocBuf, Error, Kind, Result, Value, bail, doc, ensure, error};

/// The ICU release that MongoDB lists, and so the one that dumps carry in both directions.
const LISTED_VERSION: &str = "57.1";

const FIELDS: &[(&str, Kind)] = &[
    ("locale", Kind::String),
    ("caseLevel", Kind::Bool),
    ("caseFirst", Kind::String),
    ("strength", Kind::Int32),
    ("numericOrdering", Kind::Bool),
    ("alternate", Kind::String),
    ("maxVariable", Kind::String),
    ("normalization", Kind::Bool),
    ("backwards", Kind::Bool),
    ("version", Kind::String),
];

/// A word that an option takes, and what it means.
type Choice<T> = (&'static str, T);

const CASE_FIRST: [Choice<CollationCaseFirst>; 3] =
    [("off", CollationCaseFirst::False), ("upper", CollationCaseFirst::Upper), ("lower", CollationCaseFirst::Lower)];
const ALTERNATE: [Choice<AlternateHandling>; 2] =
    [("non-ignorable", AlternateHandling::NonIgnorable), ("shifted", AlternateHandling::Shifted)];
const MAX_VARIABLE: [Choice<MaxVariable>; 2] = [("punct", MaxVariable::Punctuation), ("space", MaxVariable::Space)];
const STRENGTHS: [Strength; 5] =
    [Strength::Primary, Strength::Secondary, Strength::Tertiary, Strength::Quaternary, Strength::Identical];

pub(super) struct Settings<'a> {
    name: &'a str,
    locale: Locale<'a>,
    case_level: bool,
    case_first: Choice<CollationCaseFirst>,
    /// From 1 to 5.
    strength: u8,
    numeric_ordering: bool,
    alternate: Choice<AlternateHandling>,
    max_variable: Choice<MaxVariable>,
    /// ICU4X always normalises. Turning that off only allows a shortcut, which is exact for text in the usual forms.
    normalization: bool,
    backwards: bool,
}

impl<'a> Settings<'a> {
    /// `None` is the simple collation.
    pub fn parse(spec: &'a Doc) -> Result<Option<Self>> {
        if spec.is_empty() {
            return Ok(None);
        }
        check_fields(spec)?;
        let strength = given(spec, "strength").and_then(Value::as_number).map_or(3.0, |number| number.to_f64());
        ensure!((0.0..6.0).contains(&strength.trunc()), BadValue, "a collation's strength is from 1 to 5");
        let (case_first, alternate) = (choice(spec, "caseFirst", &CASE_FIRST)?, choice(spec, "alternate", &ALTERNATE)?);
        let max_variable = choice(spec, "maxVariable", &MAX_VARIABLE)?;
        let Some(name) = given(spec, "locale") else { bail!(40414, "a collation needs a 'locale'") };
        let name = name.as_str().unwrap_or_default();
        if name == "simple" {
            return Ok(None);
        }
        let locale = Locale::parse(name)?;
        if let Some(version) = given(spec, "version").filter(|version| version.as_str() != Some(LISTED_VERSION)) {
            bail!(161, "the only collation version is \"{LISTED_VERSION}\", not {version}");
        }
        let flag = |name, default| given(spec, name).map_or(default, Value::is_truthy);
        let settings = Self {
            name,
            case_level: flag("caseLevel", false),
            case_first: case_first.unwrap_or(CASE_FIRST[usize::from(locale.puts_upper_case_first())]),
            strength: strength as u8,
            numeric_ordering: flag("numericOrdering", false),
            alternate: alternate.unwrap_or(ALTERNATE[usize::from(locale.shifts_punctuation())]),
            max_variable: max_variable.unwrap_or(MAX_VARIABLE[0]),
            normalization: flag("normalization", locale.normalises()),
            backwards: flag("backwards", locale.reads_accents_backwards()),
            locale,
        };
        settings.check_levels()?;
        Ok(Some(settings))
    }

    /// An option must bear on a level that is compared.
    fn check_levels(&self) -> Result<()> {
        ensure!(self.strength > 0, BadValue, "a collation's strength is from 1 to 5");
        ensure!(!self.backwards || self.strength > 1, BadValue, "'backwards' needs a strength of 2 or more");
        ensure!(
            self.case_first.1 == CollationCaseFirst::False || self.case_level || self.strength > 2,
            BadValue,
            "caseFirst: \"{}\" needs 'caseLevel' or a strength of 3 or more",
            self.case_first.0
        );
        Ok(())
    }

    pub fn to_doc(&self) -> DocBuf {
        doc! {
            "locale": self.name,
            "caseLevel": self.case_level,
            "caseFirst": self.case_first.0,
            "strength": i32::from(self.strength),
            "numericOrdering": self.numeric_ordering,
            "alternate": self.alternate.0,
            "maxVariable": self.max_variable.0,
            "normalization": self.normalization,
            "backwards": self.backwards,
            "version": LISTED_VERSION,
        }
    }

    pub fn collator(&self) -> Result<CollatorBorrowed<'static>> {
        let unsupported = || Error::unsupported(format_args!("the collation locale {:?}", self.name));
        let locale: icu_locale_core::Locale = self.locale.tag(self.backwards)?.parse().map_err(|_| unsupported())?;
        let mut preferences = CollatorPreferences::from(&locale);
        preferences.case_first = Some(self.case_first.1);
        preferences.numeric_ordering = self.numeric_ordering.then_some(CollationNumericOrdering::True);
        let mut options = CollatorOptions::default();
        options.strength = Some(STRENGTHS[usize::from(self.strength - 1)]);
        options.alternate_handling = Some(self.alternate.1);
        options.max_variable = Some(self.max_variable.1);
        options.case_level = self.case_level.then_some(CaseLevel::On);
        CollatorBorrowed::try_new(preferences, options).map_err(|_| unsupported())
    }
}

fn check_fields(spec: &Doc) -> Result<()> {
    let mut seen = [false; FIELDS.len()];
    for field in spec {
        let (name, kind) = (field.keyword(), field.kind());
        let Some(place) = FIELDS.iter().position(|(known, _)| *known == name) else {
            bail!(40415, "'{}' is not a collation option", field.name())
        };
        ensure!(!std::mem::replace(&mut seen[place], true), 40413, "the collation option '{name}' is given twice");
        let wanted = FIELDS[place].1;
        let is_absent = matches!(kind, Kind::Null | Kind::Undefined) && name != "backwards";
        let fits = kind == wanted || (kind.is_number() && wanted.is_number());
        ensure!(fits || is_absent, TypeMismatch, "the collation option '{name}' must be {wanted}, not {kind}");
    }
    Ok(())
}

fn given<'a>(spec: &'a Doc, name: &str) -> Option<Value<'a>> {
    spec.get(name).filter(|value| !matches!(value, Value::Null | Value::Undefined))
}

fn choice<T: Copy>(spec: &Doc, name: &str, choices: &[Choice<T>]) -> Result<Option<Choice<T>>> {
    let Some(word) = given(spec, name) else { return Ok(None) };
    choices.iter().find(|choice| word.as_str() == Some(choice.0)).copied().map(Some).ok_or_else(|| {
        let words: Vec<_> = choices.iter().map(|choice| choice.0).collect();
        error!(BadValue, "the collation option '{name}' is one of {words:?}, not {word}")
    })
}
