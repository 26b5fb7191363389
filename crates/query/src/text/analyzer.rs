//! Splits text into words, and turns a word into a term: fold its case, stem it, and drop its diacritics.

use std::borrow::Cow;

use icu_casemap::CaseMapper;
use icu_normalizer::{ComposingNormalizer, DecomposingNormalizer};
use icu_properties::CodePointSetData;
use icu_properties::props::{
    BinaryProperty, Dash, Diacritic, Hyphen, PatternSyntax, QuotationMark, TerminalPunctuation, WhiteSpace,
};

use super::language::Language;

/// Which characters have case and diacritics, and can separate words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Alphabet {
    /// Version 2 of text indexes.
    Ascii,
    Unicode,
}

/// The differences between words that a search keeps. An index keeps none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Sensitivity {
    pub case: bool,
    pub diacritics: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Analyzer {
    pub language: &'static Language,
    pub alphabet: Alphabet,
    pub sensitivity: Sensitivity,
}

impl Analyzer {
    pub fn with(self, sensitivity: Sensitivity) -> Self {
        Self { sensitivity, ..self }
    }

    pub fn words(self, text: &str) -> impl Iterator<Item = &str> {
        text.split(move |character| self.separates_words(character)).filter(|word| !word.is_empty())
    }

    /// Those of the words that are not stop words.
    pub fn terms(self, text: &str) -> impl Iterator<Item = String> {
        self.words(text)
            .filter(move |word| !self.language.is_stop_word(&self.lower(word)))
            .map(move |word| self.term(word))
    }

    pub fn term(self, word: &str) -> String {
        self.fold_diacritics(self.language.stem(&self.fold_case(word))).into_owned()
    }

    /// The form in which a phrase is looked for.
    pub fn fold(self, text: &str) -> Cow<'_, str> {
        self.fold_diacritics(self.fold_case(text))
    }

    fn separates_words(self, character: char) -> bool {
        match character {
            '\'' => !self.language.has_apostrophes_in_words(),
            '_' => false,
            '\t'..='\r' | ' ' => true,
            _ if character.is_ascii() || self.alphabet == Alphabet::Ascii => character.is_ascii_punctuation(),
            _ => [
                has::<PatternSyntax>,
                has::<WhiteSpace>,
                has::<TerminalPunctuation>,
                has::<QuotationMark>,
                has::<Dash>,
                has::<Hyphen>,
            ]
            .iter()
            .any(|has| has(character)),
        }
    }

    fn fold_case(self, text: &str) -> Cow<'_, str> {
        if self.sensitivity.case { Cow::Borrowed(text) } else { self.lower(text) }
    }

    fn lower(self, text: &str) -> Cow<'_, str> {
        let lower = |character: char| match character {
            _ if self.alphabet == Alphabet::Ascii => character.to_ascii_lowercase(),
            'I' if self.language.has_dotless_i() => 'ı',
            'İ' if self.language.has_dotless_i() => 'i',
            _ if character.is_ascii() => character.to_ascii_lowercase(),
            _ => CaseMapper::new().simple_fold(character),
        };
        if text.chars().all(|character| lower(character) == character) {
            Cow::Borrowed(text)
        } else {
            text.chars().map(lower).collect()
        }
    }

    fn fold_diacritics(self, text: Cow<'_, str>) -> Cow<'_, str> {
        let is_plain = || text.bytes().all(|byte| byte.is_ascii() && !matches!(byte, b'^' | b'`'));
        if self.sensitivity.diacritics || self.alphabet == Alphabet::Ascii || is_plain() {
            return text;
        }
        let (decomposer, composer) = (DecomposingNormalizer::new_nfd(), ComposingNormalizer::new_nfc());
        let without_marks = |character| {
            let parts = decomposer.normalize_iter(std::iter::once(character));
            composer.normalize_iter(parts.filter(|&part| !has::<Diacritic>(part)))
        };
        text.chars().flat_map(without_marks).collect()
    }
}

fn has<Property: BinaryProperty>(character: char) -> bool {
    CodePointSetData::new::<Property>().contains(character)
}
