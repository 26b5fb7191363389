//! Regular expressions, in PCRE's dialect and with MongoDB's options.

use pcre2::bytes::{Regex, RegexBuilder};
use skink_value::{BString, ByteSlice, Code, Error, Result, Value, bail, ensure, error};

const INVALID_PATTERN: Code = Code(51091);

const MAX_PATTERN_SIZE: usize = 16 * 1024;

/// Address space, which is only backed by memory as a match backtracks into it.
const MAX_MATCH_STACK: usize = 32 * 1024 * 1024;

/// A bad option is error 51108. A bad pattern gets the code `invalid`, which differs between operators.
pub(crate) fn compile(pattern: &[u8], options: &[u8], invalid: Code) -> Result<Regex> {
    compile_with_stack(pattern, options, invalid, Some(MAX_MATCH_STACK))
}

/// With no size, a match has 32 KiB of the thread's own stack.
fn compile_with_stack(pattern: &[u8], options: &[u8], invalid: Code, stack: Option<usize>) -> Result<Regex> {
    let mut builder = RegexBuilder::new();
    builder.utf(true).jit_if_available(true).max_jit_stack_size(stack);
    for option in options {
        match option {
            b'i' => builder.caseless(true),
            b'm' => builder.multi_line(true),
            b's' => builder.dotall(true),
            b'x' => builder.extended(true),
            b'u' => builder.utf(true),
            _ => bail!(51108, "'{}' is not a regular expression option: use i, m, s, u or x", option.escape_ascii()),
        };
    }
    let refuse = |reason: String| Error::new(invalid, format!("the regular expression is invalid: {reason}"));
    if pattern.len() > MAX_PATTERN_SIZE {
        return Err(refuse(format!("it is longer than {MAX_PATTERN_SIZE} bytes")));
    }
    let pattern = pattern.to_str().map_err(|error| refuse(error.to_string()))?;
    builder.build(pattern).map_err(|error| refuse(error.to_string()))
}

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
        let regex = compile_with_stack(pattern, options, INVALID_PATTERN, None)?;
        Ok(Self { prefix: Prefix::of(regex.as_str(), options), regex, options: options.into() })
    }

    /// The pattern as a stored value, which it also matches.
    pub fn as_value(&self) -> Value<'_> {
        Value::Regex { pattern: self.regex.as_str().into(), options: self.options.as_bstr() }
    }

    /// Text that is not UTF-8 matches nothing. A match that gives up is an error, because "no" might be untrue.
    fn matches_text(&self, text: &[u8]) -> Result<bool> {
        let pattern = self.regex.as_str();
        match self.regex.is_match(text) {
            Ok(found) => Ok(found),
            Err(_) if !text.is_utf8() => Ok(false),
            // A filter may have thousands of patterns, so one gets a large stack only while it needs it.
            Err(_) => compile(pattern.as_bytes(), &self.options, INVALID_PATTERN)?
                .is_match(text)
                .map_err(|cause| error!(51156, "cannot finish matching /{pattern}/: {cause}")),
        }
    }

    pub(super) fn matches(&self, value: Value<'_>) -> Result<bool> {
        match value {
            Value::String(text) | Value::Symbol(text) if self.prefix.is_sufficient => {
                Ok(text.starts_with(&self.prefix.text))
            }
            Value::String(text) | Value::Symbol(text) => self.matches_text(text),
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
