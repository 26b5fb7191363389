//! Functions on text. Positions count characters, from 1.

use md5::{Digest, Md5};

use super::{ANY_NUMBER, Function, json, lenient, strict};
use crate::Type::{Bool, Int4, Jsonb, Text};
use crate::datum::check_size;
use crate::datum::text::print_hex;
use crate::{Datum, Result};

pub static FUNCTIONS: &[Function] = &[
    strict("length char_length character_length", 1..=1, Int4, |a| match &a[0] {
        Datum::Bytes(bytes) => count(bytes.len()),
        text => count(text.string()?.chars().count()),
    }),
    strict("octet_length", 1..=1, Int4, |a| match &a[0] {
        Datum::Bytes(bytes) => count(bytes.len()),
        text => count(text.string()?.len()),
    }),
    strict("upper", 1..=1, Text, |a| text(a[0].string()?.to_uppercase())),
    strict("lower", 1..=1, Text, |a| text(a[0].string()?.to_lowercase())),
    strict("initcap", 1..=1, Text, |a| {
        text(a[0].string()?.split_inclusive(|c: char| !c.is_alphanumeric()).map(capitalized).collect::<String>())
    }),
    strict("reverse", 1..=1, Text, |a| text(a[0].string()?.chars().rev().collect::<String>())),
    strict("substring substr", 2..=3, Text, substring),
    strict("left", 2..=2, Text, |a| {
        let (whole, length) = (a[0].string()?, a[1].integer()?);
        text(slice(&whole, 0, if length < 0 { whole.chars().count() as i64 + length } else { length }))
    }),
    strict("right", 2..=2, Text, |a| {
        let (whole, length) = (a[0].string()?, a[1].integer()?);
        text(slice(
            &whole,
            if length < 0 { length.saturating_neg() } else { whole.chars().count() as i64 - length },
            i64::MAX,
        ))
    }),
    strict("overlay", 3..=4, Text, |a| {
        let (whole, patch, start) = (a[0].string()?, a[1].string()?, a[2].integer()?.saturating_sub(1));
        let length = a.get(3).map_or(Ok(patch.chars().count() as i64), Datum::integer)?;
        join([slice(&whole, 0, start), &patch, slice(&whole, start.saturating_add(length), i64::MAX)], "")
    }),
    strict("btrim trim", 1..=2, Text, |a| trim(a, |text, cut| text.trim_matches(cut))),
    strict("ltrim", 1..=2, Text, |a| trim(a, |text, cut| text.trim_start_matches(cut))),
    strict("rtrim", 1..=2, Text, |a| trim(a, |text, cut| text.trim_end_matches(cut))),
    strict("lpad", 2..=3, Text, |a| pad(a).map(|(kept, padding)| Datum::text(padding + &kept))),
    strict("rpad", 2..=3, Text, |a| pad(a).map(|(kept, padding)| Datum::text(kept + &padding))),
    strict("repeat", 2..=2, Text, |a| {
        let (unit, times) = (a[0].string()?, a[1].integer()?.max(0) as usize);
        check_size(unit.len().saturating_mul(times)).and_then(|()| text(unit.repeat(times)))
    }),
    strict("replace", 3..=3, Text, |a| match &*a[1].string()? {
        "" => text(a[0].string()?),
        old => join(a[0].string()?.split(old), &a[2].string()?),
    }),
    strict("translate", 3..=3, Text, |a| {
        let (from, to) = (a[1].string()?, a[2].string()?);
        let mut mapping = foldhash::HashMap::default();
        from.chars()
            .zip(to.chars().map(Some).chain(std::iter::repeat(None)))
            .for_each(|(old, new)| _ = mapping.entry(old).or_insert(new));
        text(a[0].string()?.chars().filter_map(|c| mapping.get(&c).copied().unwrap_or(Some(c))).collect::<String>())
    }),
    strict("strpos", 2..=2, Int4, |a| {
        let whole = a[0].string()?;
        count(whole.find(&*a[1].string()?).map_or(0, |offset| whole[..offset].chars().count() + 1))
    }),
    strict("starts_with", 2..=2, Bool, |a| Ok(Datum::Bool(a[0].string()?.starts_with(&*a[1].string()?)))),
    strict("split_part", 3..=3, Text, |a| {
        let (whole, separator, place) = (a[0].string()?, a[1].string()?, a[2].integer()?);
        ensure!(place != 0, INVALID_ARGUMENT, "field position must not be zero");
        let (parts, skipped) = (split(&whole, &separator), place.unsigned_abs() as usize - 1);
        text(*if place > 0 { parts.get(skipped) } else { parts.iter().nth_back(skipped) }.unwrap_or(&""))
    }),
    strict("string_to_array", 2..=2, Jsonb, |a| {
        Datum::array(&Vec::from_iter(split(&a[0].string()?, &a[1].string()?).into_iter().map(Datum::text)))
    }),
    strict("array_to_string", 2..=3, Text, |a| {
        let elements = a[0].elements()?;
        let shown = elements.iter().filter_map(|element| if element.is_null() { a.get(2) } else { Some(element) });
        join(shown.map(Datum::printed), &a[1].string()?)
    }),
    lenient("concat", 1..=ANY_NUMBER, Text, |a| join(present(a), "")),
    lenient("concat_ws", 2..=ANY_NUMBER, Text, |a| {
        if a[0].is_null() { Ok(Datum::Null) } else { join(present(&a[1..]), &a[0].string()?) }
    }),
    strict("||", 2..=2, super::SAME, |a| match (&a[0], &a[1]) {
        (Datum::Bytes(first), second) => match second.cast(crate::Type::Bytea)? {
            Datum::Bytes(second) => {
                check_size(first.len() + second.len()).map(|()| Datum::Bytes([&**first, &second].concat().into()))
            }
            _ => Ok(Datum::Null),
        },
        (first, second) if json::is_container(first) || json::is_container(second) => json::concatenate(first, second),
        _ => join(a.iter().map(|part| part.plain().printed()), ""),
    }),
    lenient("format", 1..=ANY_NUMBER, Text, format),
    strict("quote_ident", 1..=1, Text, |a| text(quote_identifier(&a[0].string()?))),
    strict("quote_literal", 1..=1, Text, |a| text(quote_literal(&a[0].printed()))),
    strict("ascii", 1..=1, Int4, |a| count(a[0].string()?.chars().next().map_or(0, |first| first as usize))),
    strict("chr", 1..=1, Text, |a| {
        let character =
            u32::try_from(a[0].integer()?).ok().and_then(char::from_u32).filter(|character| *character != '\0');
        text(character.ok_or_else(|| error!(INVALID_ARGUMENT, "there is no character with that number"))?.to_string())
    }),
    strict("md5", 1..=1, Text, |a| match &a[0] {
        Datum::Bytes(bytes) => text(print_hex(&Md5::digest(bytes))),
        other => text(print_hex(&Md5::digest(other.string()?.as_bytes()))),
    }),
    strict("to_hex", 1..=1, Text, |a| text(format!("{:x}", a[0].integer()?))),
    strict("to_char", 2..=2, Text, |a| super::format::to_char(&a[0].plain(), &a[1].string()?).and_then(text)),
];

fn count(number: usize) -> Result<Datum> {
    Ok(Datum::int(number as i64))
}

fn text(text: impl AsRef<str>) -> Result<Datum> {
    check_size(text.as_ref().len()).map(|()| Datum::text(text.as_ref()))
}

pub(super) fn join(parts: impl IntoIterator<Item = impl AsRef<str>>, separator: &str) -> Result<Datum> {
    let mut joined = String::new();
    for (place, part) in parts.into_iter().enumerate() {
        joined.extend([if place == 0 { "" } else { separator }, part.as_ref()]);
        check_size(joined.len())?;
    }
    Ok(Datum::text(joined))
}

fn present(values: &[Datum]) -> impl Iterator<Item = String> {
    values.iter().filter(|value| !value.is_null()).map(|value| value.to_text(Text))
}

fn split<'a>(whole: &'a str, separator: &str) -> Vec<&'a str> {
    match (whole, separator) {
        ("", _) => Vec::new(),
        (_, "") => vec![whole],
        _ => whole.split(separator).collect(),
    }
}

pub(super) fn capitalized(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters.flat_map(char::to_lowercase)).collect()
}

/// The characters from `start` and before `end`, counted from 0.
fn slice(whole: &str, start: i64, end: i64) -> &str {
    let offset = |place: i64| whole.char_indices().nth(place.max(0) as usize).map_or(whole.len(), |(offset, _)| offset);
    &whole[offset(start)..offset(end.max(start))]
}

fn substring(args: &[Datum]) -> Result<Datum> {
    let whole = args[0].string()?;
    if let ([_, pattern], Err(_)) = (args, args[1].number()) {
        return super::pattern::first_capture(&whole, &pattern.string()?);
    }
    let (start, length) = (args[1].integer()?.saturating_sub(1), args.get(2).map(Datum::integer).transpose()?);
    ensure!(length.is_none_or(|length| length >= 0), INVALID_ARGUMENT, "negative substring length not allowed");
    text(slice(&whole, start, length.map_or(i64::MAX, |length| start.saturating_add(length))))
}

fn trim(args: &[Datum], cut: for<'a> fn(&'a str, &dyn Fn(char) -> bool) -> &'a str) -> Result<Datum> {
    let unwanted = args.get(1).map_or(Ok(" ".into()), Datum::string)?;
    text(cut(&args[0].string()?, &|character| unwanted.contains(character)))
}

fn pad(args: &[Datum]) -> Result<(String, String)> {
    let (length, filler) = (args[1].integer()?.max(0), args.get(2).map_or(Ok(" ".into()), Datum::string)?);
    check_size(length as usize)?;
    let kept = slice(&args[0].string()?, 0, length).to_owned();
    let padding: String = filler.chars().cycle().take(length as usize - kept.chars().count()).collect();
    check_size(kept.len() + padding.len()).map(|()| (kept, padding))
}

fn quote_identifier(name: &str) -> String {
    let is_bare = name.starts_with(|c: char| c.is_ascii_lowercase() || c == '_')
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
    if is_bare { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

fn quote_literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn format(args: &[Datum]) -> Result<Datum> {
    let Some(template) = Some(&args[0]).filter(|template| !template.is_null()) else { return Ok(Datum::Null) };
    let (template, mut values, mut result) = (template.string()?, args[1..].iter(), String::new());
    let mut rest = template.chars();
    while let Some(character) = rest.next() {
        let mut value = || values.next().ok_or_else(|| error!(INVALID_ARGUMENT, "too few arguments for format()"));
        match (character == '%').then(|| rest.next()) {
            None | Some(Some('%')) => result.push(character),
            Some(Some('s')) => result += &value()?.to_text(Text),
            Some(Some('I')) => result += &quote_identifier(&value()?.string()?),
            Some(Some('L')) => {
                result +=
                    &Some(value()?).filter(|v| !v.is_null()).map_or("NULL".to_owned(), |v| quote_literal(&v.printed()))
            }
            Some(_) => bail!(UNSUPPORTED, "format() knows only %s, %I, %L and %%"),
        }
        check_size(result.len())?;
    }
    text(result)
}
