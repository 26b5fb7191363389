//! `$regex`, and what a pattern tells an index.

use skink_value::{BString, ByteSlice, Code, Result, Value, ensure};

use crate::regex::Regex;

const INVALID_PATTERN: Code = Code(51091);

/// The operand of `$regex`.
#[derive(Debug)]
pub(crate) struct Pattern {
    regex: Regex,
    options: BString,
    pub prefix: Prefix,
}

/// What every string that a pattern matches starts with.
#[derive(Debug)]
pub(crate) struct Prefix {
    pub text: Vec<u8>,
    /// Whether every string that starts so matches.
    pub is_sufficient: bool,
}

impl Pattern {
    pub(super) fn new(pattern: &[u8], options: &[u8]) -> Result<Self> {
        ensure!(!pattern.contains(&0), BadValue, "a regular expression cannot contain a NUL byte");
        let regex = Regex::new(pattern, options, INVALID_PATTERN)?;
        Ok(Self { prefix: Prefix::of(regex.as_str(), options), regex, options: options.into() })
    }

    /// The pattern as a stored value, which it also matches.
    pub fn as_value(&self) -> Value<'_> {
        Value::Regex { pattern: self.regex.as_str().into(), options: self.options.as_bstr() }
    }

    pub(super) fn matches(&self, value: Value<'_>) -> Result<bool> {
        match value {
            Value::String(text) | Value::Symbol(text) if self.prefix.is_sufficient => {
                Ok(text.starts_with(&self.prefix.text))
            }
            Value::String(text) | Value::Symbol(text) => self.regex.is_match(text),
            Value::Regex { pattern, options } => Ok(pattern == self.regex.as_str() && options == self.options),
            _ => Ok(false),
        }
    }
}

impl Prefix {
    /// The literal text after a leading anchor. It stops at the first thing whose meaning is in any doubt.
    fn of(pattern: &str, options: &[u8]) -> Self {
        let has = |option| options.contains(&option);
        let anchored = pattern.strip_prefix("\\A").or_else(|| pattern.strip_prefix('^').filter(|_| !has(b'm')));
        let Some(mut rest) = anchored.filter(|rest| !has(b'i') && !has(b'x') && !rest.contains('|')) else {
            return Prefix { text: Vec::new(), is_sufficient: false };
        };
        let mut text = String::new();
        loop {
            let mut characters = rest.chars();
            let literal = match characters.next() {
                Some('\\') => characters.next().filter(|next| next.is_ascii_punctuation() || *next == ' '),
                other => other.filter(|character| !"^$.[()*+?{".contains(*character)),
            };
            // A quantifier may make the character optional, even from behind a comment or an empty quotation.
            let may_be_optional =
                ["*", "?", "{", "(?#", "\\E", "\\Q"].iter().any(|s| characters.as_str().starts_with(s));
            let Some(literal) = literal.filter(|_| !may_be_optional) else { break };
            text.push(literal);
            rest = characters.as_str();
        }
        Prefix { text: text.into_bytes(), is_sufficient: matches!(rest, "" | ".*") }
    }
}
