//! String operators. Case is changed and compared only in ASCII, as in MongoDB.

use skink_value::{ByteSlice, Value, ensure};

use super::call::{Call, integer, or_null};
use super::check_size;
use super::node::{NULL, Outcome};
use super::table::{Fields, OPTIONAL, Operator};
use super::text::{code_points, coerce, is_continuation};

pub(super) const OPERATORS: &[Operator] = &[
    Operator::variadic("$concat", concatenate),
    Operator::exactly("$toLower", 1, |call| map_bytes(call, u8::to_ascii_lowercase)),
    Operator::exactly("$toUpper", 1, |call| map_bytes(call, u8::to_ascii_uppercase)),
    Operator::exactly("$strLenBytes", 1, |call| integer(call.string(call.get(0)?, 34473)?.len() as i64)),
    Operator::exactly("$strLenCP", 1, |call| integer(code_points(call.string(call.get(0)?, 34471)?).count() as i64)),
    Operator::exactly("$strcasecmp", 2, compare_ignoring_case),
    Operator::exactly("$split", 2, split),
    Operator::exactly("$substr", 3, substring_by_bytes),
    Operator::exactly("$substrBytes", 3, substring_by_bytes),
    Operator::exactly("$substrCP", 3, substring_by_code_points),
    Operator::between("$indexOfBytes", 2, 4, index_of_bytes),
    Operator::between("$indexOfCP", 2, 4, index_of_code_points),
    Operator::named("$trim", TRIM, |call| trim(call, true, true)),
    Operator::named("$ltrim", TRIM, |call| trim(call, true, false)),
    Operator::named("$rtrim", TRIM, |call| trim(call, false, true)),
    Operator::named("$replaceOne", REPLACE, |call| replace(call, 1)),
    Operator::named("$replaceAll", REPLACE, |call| replace(call, usize::MAX)),
];

const TRIM: Fields = Fields::new(50696, 50694, &[("input", 50695), ("chars", OPTIONAL)]);
const REPLACE: Fields = Fields::new(51751, 51750, &[("input", 51749), ("find", 51748), ("replacement", 51747)]);

const WHITE_SPACE: &str = "\0 \t\n\u{B}\u{C}\r\u{A0}\u{1680}\u{2000}\u{2001}\u{2002}\u{2003}\u{2004}\u{2005}\u{2006}\
    \u{2007}\u{2008}\u{2009}\u{200A}";

fn concatenate<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let mut parts = smallvec::SmallVec::<[_; 8]>::new();
    for value in call.values() {
        parts.push(call.string(or_null!(value?), 16702)?);
    }
    check_size(parts.iter().map(|part| part.len()).sum())?;
    call.build_string(|output| {
        parts.iter().for_each(|part| output.extend_from_slice(part));
        Ok(())
    })
}

fn map_bytes<'a>(call: &Call<'a, '_>, map: fn(&u8) -> u8) -> Outcome<'a> {
    let text = coerce(call, 0)?;
    call.build_string(|output| {
        output.extend(text.iter().map(map));
        Ok(())
    })
}

fn compare_ignoring_case<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let upper = |position| coerce(call, position).map(|text| text.iter().map(u8::to_ascii_uppercase));
    integer(upper(0)?.cmp(upper(1)?) as i64)
}

fn split<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let (text, separator) = call.pair()?;
    let (text, separator) = (or_null!(text), or_null!(separator));
    let (text, separator) = (call.string(text, 40085)?, call.string(separator, 40086)?);
    ensure!(!separator.is_empty(), 40087, "$split needs a separator that is not empty");
    call.array_of(text.split_str(separator).map(Value::string))
}

fn substring_by_bytes<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let text = coerce(call, 0)?;
    let whole = |position, code| {
        let number = call.number(call.get(position)?, code)?;
        number.truncate_to_i64().ok_or_else(|| call.needs(31109, "a number that fits in a long", number.to_value()))
    };
    let (start, length) = (whole(1, 16034)?, whole(2, 16035)?);
    ensure!(start >= 0, 50752, "{} needs a start that is not negative", call.name());
    let rest = text.get(start as usize..).unwrap_or_default();
    let (kept, after) = rest.split_at(usize::try_from(length).map_or(rest.len(), |length| length.min(rest.len())));
    let splits_character = |tail: &[u8]| tail.first().is_some_and(|&byte| is_continuation(byte));
    ensure!(!splits_character(rest), 28656, "{} would start in the middle of a character", call.name());
    ensure!(!splits_character(after), 28657, "{} would end in the middle of a character", call.name());
    Ok(Some(Value::string(kept)))
}

/// Splits after `count` code points, or at the end.
fn split_after(text: &[u8], count: usize) -> (&[u8], &[u8]) {
    text.split_at(code_points(text).take(count).map(<[u8]>::len).sum())
}

fn substring_by_code_points<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let (text, start) = (coerce(call, 0)?, call.get(1)?);
    call.int(start, [34450, 34451])?;
    let length = call.index(call.get(2)?, [34452, 34453, 34454])?;
    let (_, rest) = split_after(text, call.index(start, [34450, 34451, 34455])?);
    Ok(Some(Value::string(split_after(rest, length).0)))
}

fn index_of_bytes<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let (text, wanted) = (call.string(or_null!(call.get(0)?), 40091)?, call.string(call.get(1)?, 40092)?);
    let range = call.search_range()?;
    let found = text.as_bytes().get(range.start..range.end.min(text.len())).and_then(|within| within.find(wanted));
    integer(found.map_or(-1, |offset| (range.start + offset) as i64))
}

fn index_of_code_points<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let (text, wanted) = (call.string(or_null!(call.get(0)?), 40093)?, call.string(call.get(1)?, 40094)?);
    let range = call.search_range()?;
    if range.start == 0 && text.is_empty() && wanted.is_empty() {
        return integer(0);
    }
    let (_, rest) = split_after(text, range.start);
    let found = rest.find(wanted).filter(|_| !rest.is_empty());
    let found = found.map(|offset| range.start + code_points(&rest[..offset]).count());
    integer(found.filter(|&index| index < range.end).map_or(-1, |index| index as i64))
}

fn trim<'a>(call: &Call<'a, '_>, front: bool, back: bool) -> Outcome<'a> {
    let mut text = call.string(or_null!(call.get(0)?), 50699)?.as_bytes();
    let unwanted = call.string(or_null!(call.get_or(1, Value::string(WHITE_SPACE))?), 50700)?;
    let is_unwanted = |character: &&[u8]| unwanted.contains_str(character);
    if front {
        text = &text[code_points(text).take_while(is_unwanted).map(<[u8]>::len).sum()..];
    }
    if back {
        text = &text[..text.len() - code_points(text).rev().take_while(is_unwanted).map(<[u8]>::len).sum::<usize>()];
    }
    Ok(Some(Value::string(text)))
}

fn replace<'a>(call: &Call<'a, '_>, most: usize) -> Outcome<'a> {
    let argument = |position, code| call.nullable_string(call.get(position)?, code);
    let (Some(text), Some(old), Some(new)) = (argument(0, 51746)?, argument(1, 51745)?, argument(2, 51744)?) else {
        return NULL;
    };
    call.build_string(|output| {
        let mut copied = 0;
        for found in text.find_iter(old).take(most) {
            output.extend_from_slice(&text[copied..found]);
            output.extend_from_slice(new);
            copied = found + old.len();
            check_size(output.len())?;
        }
        output.extend_from_slice(&text[copied..]);
        Ok(())
    })
}
