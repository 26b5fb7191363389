//! `LIKE`, `SIMILAR TO` and regular expressions. Matching a value that is not text is unknown, as comparing it would be.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use skink_query::Regex;
use skink_value::Code;

use super::{Function, strict};
use crate::Type::{Bool, Jsonb, Text};
use crate::datum::check_size;
use crate::{Datum, Error, Result, State};

const PATTERNS_KEPT: usize = 8;
/// Matching `LIKE` by hand can take the product of the two lengths, and cannot be interrupted.
const MOST_LIKE_STEPS: usize = 1 << 24;

pub static FUNCTIONS: &[Function] = &[
    strict("like", 2..=2, Bool, |a| test(a, like)),
    strict("ilike", 2..=2, Bool, |a| test(a, |text, pattern| like(&text.to_lowercase(), &pattern.to_lowercase()))),
    strict("like_escape", 2..=2, Text, |a| with_backslashes(&a[0].string()?, &a[1].string()?).map(Datum::text)),
    strict("similar_to", 2..=2, Bool, |a| test(a, |text, pattern| is_match(text, &similar_to_regex(pattern), ""))),
    strict("regexp_like", 2..=3, Bool, |a| test(a, |text, pattern| is_match(text, pattern, &flags(a.get(2))?))),
    strict("regexp_match", 2..=3, Jsonb, |a| {
        let text = a[0].string()?;
        let Some(groups) = compile(&a[1].string()?, &flags(a.get(2))?)?.find_at(text.as_bytes(), 0)? else {
            return Ok(Datum::Null);
        };
        Datum::array(&Vec::from_iter(groups[usize::from(groups.len() > 1)..].iter().map(|group| part(&text, group))))
    }),
    strict("regexp_replace", 3..=4, Text, replace),
    strict("regexp_split_to_array", 2..=3, Jsonb, |a| {
        let (text, mut parts, mut start) = (a[0].string()?, Vec::new(), 0);
        for_each_match(&text, &*compile(&a[1].string()?, &flags(a.get(2))?)?, |found, _| {
            if !found.is_empty() || (found.start > start && found.start < text.len()) {
                parts.push(part(&text, &Some(std::mem::replace(&mut start, found.end)..found.start)));
            }
            Ok(true)
        })?;
        parts.push(part(&text, &Some(start..text.len())));
        Datum::array(&parts)
    }),
];

fn test(args: &[Datum], matches: impl FnOnce(&str, &str) -> Result<bool>) -> Result<Datum> {
    let pattern = args[1].string()?;
    args[0].string().ok().map(|text| matches(&text, &pattern)).transpose().map(Datum::truth)
}

fn part(text: &str, group: &Option<Range<usize>>) -> Datum {
    group.clone().and_then(|range| text.get(range)).map_or(Datum::Null, Datum::text)
}

fn flags(flags: Option<&Datum>) -> Result<String> {
    Ok(flags.map(Datum::string).transpose()?.unwrap_or_default().into_owned())
}

fn compile(pattern: &str, flags: &str) -> Result<Rc<Regex>> {
    thread_local!(static KEPT: RefCell<Vec<(String, Rc<Regex>)>> = const { RefCell::new(Vec::new()) });
    KEPT.with_borrow_mut(|kept| {
        if let Some((_, regex)) = kept.iter().find(|(own, regex)| own == flags && regex.as_str() == pattern) {
            return Ok(Rc::clone(regex));
        }
        // As in PostgreSQL, a dot matches a newline unless `n` says that the text is lines.
        let options = flags.replace('n', "m").replace('c', "") + if flags.contains(['n', 'm']) { "" } else { "s" };
        let regex = Regex::new(pattern.as_bytes(), options.as_bytes(), Code::BadValue);
        let regex = Rc::new(regex.map_err(|error| Error::new(State::INVALID_REGEX, error.message()))?);
        kept.truncate(PATTERNS_KEPT - 1);
        kept.insert(0, (flags.to_owned(), Rc::clone(&regex)));
        Ok(regex)
    })
}

fn is_match(text: &str, pattern: &str, flags: &str) -> Result<bool> {
    Ok(compile(pattern, flags)?.is_match(text.as_bytes())?)
}

pub(super) fn first_capture(text: &str, pattern: &str) -> Result<Datum> {
    let groups = compile(pattern, "")?.find_at(text.as_bytes(), 0)?.unwrap_or_default();
    Ok(groups.get(1).or(groups.first()).map_or(Datum::Null, |group| part(text, group)))
}

fn for_each_match(
    text: &str,
    regex: &Regex,
    mut visit: impl FnMut(Range<usize>, &[Option<Range<usize>>]) -> Result<bool>,
) -> Result<()> {
    let mut start = 0;
    while let Some(groups) = regex.find_at(text.as_bytes(), start)? {
        let Some(Some(found)) = groups.first().cloned() else { break };
        let next = text.get(found.end..).and_then(|rest| rest.chars().next());
        let step = if found.is_empty() { next.map(char::len_utf8) } else { Some(0) };
        match step.filter(|_| found.start <= found.end) {
            _ if !visit(found.clone(), &groups)? => break,
            Some(step) => start = found.end + step,
            None => break,
        }
    }
    Ok(())
}

fn replace(args: &[Datum]) -> Result<Datum> {
    let (text, replacement, flags) = (args[0].string()?, args[2].string()?, flags(args.get(3))?);
    let (mut result, mut copied) = (String::new(), 0);
    for_each_match(&text, &*compile(&args[1].string()?, &flags.replace('g', ""))?, |found, groups| {
        result += text.get(std::mem::replace(&mut copied, found.end)..found.start).unwrap_or_default();
        let mut rest = replacement.chars().peekable();
        while let Some(character) = rest.next() {
            match rest.next_if(|next| character == '\\' && matches!(next, '1'..='9' | '&' | '\\')) {
                None | Some('\\') => result.push(character),
                Some(mark) => {
                    let group = groups.get(mark.to_digit(10).unwrap_or(0) as usize).cloned().flatten();
                    result += group.and_then(|range| text.get(range)).unwrap_or_default();
                }
            }
            check_size(result.len())?;
        }
        Ok(flags.contains('g'))
    })?;
    Ok(Datum::text(result + text.get(copied..).unwrap_or_default()))
}

fn like(text: &str, pattern: &str) -> Result<bool> {
    let (mut text, mut pattern, mut retry) = (text.chars(), pattern.chars(), None);
    for _ in 0..MOST_LIKE_STEPS + 4 * text.as_str().len() {
        let is_matching = match pattern.next() {
            Some('%') if pattern.as_str().is_empty() => return Ok(true),
            Some('%') => {
                retry = Some((text.clone(), pattern.clone()));
                continue;
            }
            Some('_') => text.next().is_some(),
            Some('\\') => {
                let escaped = pattern
                    .next()
                    .ok_or_else(|| error!(INVALID_ARGUMENT, "a LIKE pattern must not end with its escape character"))?;
                text.next() == Some(escaped)
            }
            None if text.as_str().is_empty() => return Ok(true),
            literal => text.next() == literal,
        };
        if !is_matching {
            // Only the last `%` need take more: what an earlier one could take, this one can.
            let Some((from, after)) = &mut retry else { return Ok(false) };
            if from.next().is_none() {
                return Ok(false);
            }
            (text, pattern) = (from.clone(), after.clone());
        }
    }
    bail!(LIMIT_EXCEEDED, "matching a LIKE pattern takes more than {MOST_LIKE_STEPS} steps")
}

/// What every match begins with.
pub fn like_prefix(pattern: &str) -> &str {
    &pattern[..pattern.find(['%', '_', '\\']).unwrap_or(pattern.len())]
}

fn with_backslashes(pattern: &str, escape: &str) -> Result<String> {
    ensure!(escape.chars().count() <= 1, INVALID_ARGUMENT, "an escape must be empty or one character");
    let (mut result, mut rest) = (String::new(), pattern.chars());
    while let Some(character) = rest.next() {
        match character {
            _ if escape.starts_with(character) => result.extend(['\\'].into_iter().chain(rest.next())),
            '\\' => result += "\\\\",
            _ => result.push(character),
        }
    }
    Ok(result)
}

fn similar_to_regex(pattern: &str) -> String {
    let (mut regex, mut rest, mut is_in_class) = (String::from("\\A(?:"), pattern.chars(), false);
    while let Some(character) = rest.next() {
        is_in_class = character == '[' || (is_in_class && character != ']');
        match character {
            '\\' => regex.extend(['\\'].into_iter().chain(rest.next())),
            '%' if !is_in_class => regex += ".*",
            '_' if !is_in_class => regex.push('.'),
            '.' | '^' | '$' if !is_in_class => regex.extend(['\\', character]),
            _ => regex.push(character),
        }
    }
    regex + ")\\z"
}
