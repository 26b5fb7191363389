//! The languages of text search, with their stemmers and stop words.

use std::borrow::Cow;
use std::sync::OnceLock;

use foldhash::HashSet;
use rust_stemmers::{Algorithm, Stemmer};

/// No language has longer words, and a stemmer's work can grow with the square of the length.
const MAX_STEMMED_BYTES: usize = 512;

const STOP_WORD_CHANGES: &str = include_str!("stop_word_changes.txt");

#[derive(Debug)]
pub(super) struct Language {
    name: &'static str,
    code: &'static str,
    algorithm: Option<Algorithm>,
    stop_words: OnceLock<HashSet<&'static str>>,
}

static LANGUAGES: [Language; 16] = [
    Language::new("english", "en", Some(Algorithm::English)),
    Language::new("none", "none", None),
    Language::new("danish", "da", Some(Algorithm::Danish)),
    Language::new("dutch", "nl", Some(Algorithm::Dutch)),
    Language::new("finnish", "fi", Some(Algorithm::Finnish)),
    Language::new("french", "fr", Some(Algorithm::French)),
    Language::new("german", "de", Some(Algorithm::German)),
    Language::new("hungarian", "hu", Some(Algorithm::Hungarian)),
    Language::new("italian", "it", Some(Algorithm::Italian)),
    Language::new("norwegian", "nb", Some(Algorithm::Norwegian)),
    Language::new("portuguese", "pt", Some(Algorithm::Portuguese)),
    Language::new("romanian", "ro", Some(Algorithm::Romanian)),
    Language::new("russian", "ru", Some(Algorithm::Russian)),
    Language::new("spanish", "es", Some(Algorithm::Spanish)),
    Language::new("swedish", "sv", Some(Algorithm::Swedish)),
    Language::new("turkish", "tr", Some(Algorithm::Turkish)),
];

impl Language {
    const fn new(name: &'static str, code: &'static str, algorithm: Option<Algorithm>) -> Self {
        Self { name, code, algorithm, stop_words: OnceLock::new() }
    }

    /// By name or two-letter code, in any case.
    pub fn named(name: &[u8]) -> Option<&'static Self> {
        let is_named = |known: &str| name.eq_ignore_ascii_case(known.as_bytes());
        LANGUAGES.iter().find(|language| is_named(language.name) || is_named(language.code))
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn has_apostrophes_in_words(&self) -> bool {
        self.algorithm == Some(Algorithm::English)
    }

    pub fn has_dotless_i(&self) -> bool {
        self.algorithm == Some(Algorithm::Turkish)
    }

    pub fn stem<'w>(&self, word: &'w str) -> Cow<'w, str> {
        match self.algorithm {
            _ if word.len() > MAX_STEMMED_BYTES => Cow::Borrowed(word),
            None => Cow::Borrowed(word),
            Some(algorithm @ Algorithm::Hungarian) => {
                Cow::Owned(swap_long_vowels(&Stemmer::create(algorithm).stem(&swap_long_vowels(word))))
            }
            Some(algorithm) => Stemmer::create(algorithm).stem(word),
        }
    }

    /// `word` is in lower case, with its diacritics.
    pub fn is_stop_word(&self, word: &str) -> bool {
        self.stop_words.get_or_init(|| self.load_stop_words()).contains(word)
    }

    fn load_stop_words(&self) -> HashSet<&'static str> {
        let listed = stop_words::lookup(if self.code == "nb" { "no" } else { self.code });
        let mut words: HashSet<_> = listed.unwrap_or_default().iter().copied().collect();
        for changes in STOP_WORD_CHANGES.lines().filter_map(|line| line.strip_prefix(self.name)) {
            match changes.trim_start().split_once(' ') {
                Some(("+", added)) => words.extend(added.split(' ')),
                Some(("-", removed)) => removed.split(' ').for_each(|word| _ = words.remove(word)),
                _ => {}
            }
        }
        words
    }
}

/// MongoDB's Hungarian stemmer knows ő and ű only by the letters that stand in for them in Latin-1.
fn swap_long_vowels(word: &str) -> String {
    let swap = |letter| match letter {
        'ő' => 'õ',
        'õ' => 'ő',
        'ű' => 'û',
        'û' => 'ű',
        other => other,
    };
    word.chars().map(swap).collect()
}
