//! The templates of `to_char`, `to_date` and `to_timestamp`, by way of `strftime`'s.

use jiff::fmt::strtime;
use skink_value::Rounding;

use super::time::calendar_part;
use crate::datum::time::{from_civil, to_civil};
use crate::{Datum, Error, Result, Type};

const LONGEST_TEMPLATE: usize = 1000;

/// A longer pattern stands before any that it begins with.
const PATTERNS: &[(&str, &str)] = &[
    ("YYYY", "%Y"),
    ("IYYY", "%G"),
    ("YYY", ""),
    ("YY", "%y"),
    ("MONTH", "%B"),
    ("MON", "%b"),
    ("MM", "%m"),
    ("MI", "%M"),
    ("MS", "%3f"),
    ("US", "%6f"),
    ("DDD", "%j"),
    ("DD", "%d"),
    ("DAY", "%A"),
    ("DY", "%a"),
    ("IDDD", ""),
    ("ID", "%u"),
    ("IW", "%V"),
    ("HH24", "%H"),
    ("HH12", "%I"),
    ("HH", "%I"),
    ("SSSS", ""),
    ("SS", "%S"),
    ("AM", "%p"),
    ("PM", "%p"),
    ("Q", "q"),
    ("D", "d"),
];

enum Piece<'a> {
    Literal(&'a str),
    /// As it was spelled, its `strftime` form, and whether `FM` came before it.
    Pattern(&'a str, &'static str, bool),
}

/// A letter that is no pattern here may be one in PostgreSQL, and so is refused. `T` and `Z` are not.
fn pieces(mut template: &str) -> Result<Vec<Piece<'_>>> {
    ensure!(template.len() <= LONGEST_TEMPLATE, LIMIT_EXCEEDED, "a template can have at most {LONGEST_TEMPLATE} bytes");
    let begins = |text: &str, word: &str| text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    let mut pieces = Vec::new();
    while let Some(first) = template.chars().next() {
        let is_unpadded = begins(template, "FM");
        let rest = &template[if is_unpadded { 2 } else { 0 }..];
        let (piece, after) = match PATTERNS.iter().find(|(word, _)| begins(rest, word)) {
            Some((word, form)) if !form.is_empty() => {
                (Piece::Pattern(&rest[..word.len()], form, is_unpadded), &rest[word.len()..])
            }
            _ if first == '"' => {
                let (literal, after) = template[1..].split_once('"').unwrap_or((&template[1..], ""));
                (Piece::Literal(literal), after)
            }
            _ if begins(template, "TZ")
                || begins(template, "TH")
                || (first.is_ascii_alphabetic() && !"TZ".contains(first)) =>
            {
                return Err(Error::unsupported(format_args!("the pattern that begins \"{template}\"")));
            }
            _ => (Piece::Literal(&template[..first.len_utf8()]), &template[first.len_utf8()..]),
        };
        pieces.push(piece);
        template = after;
    }
    Ok(pieces)
}

pub fn to_char(value: &Datum, template: &str) -> Result<String> {
    let time = to_civil(match value {
        Datum::Number(_) => return print_number(value, template),
        Datum::Time(millis) => *millis,
        other => other.instant()?,
    })?;
    let print = |piece: Piece<'_>| match piece {
        Piece::Literal(text) => text.to_owned(),
        Piece::Pattern(_, "q", _) => calendar_part("quarter", time.date()).unwrap_or_default().to_string(),
        Piece::Pattern(_, "d", _) => time.weekday().to_sunday_one_offset().to_string(),
        Piece::Pattern(spelled, form, is_unpadded) => {
            let text = time.strftime(form).to_string();
            let text = match text.parse::<u32>() {
                Ok(number) if is_unpadded => number.to_string(),
                _ if !is_unpadded && matches!(form, "%A" | "%B") => format!("{text:9}"),
                _ => text,
            };
            match spelled.chars().take(2).filter(char::is_ascii_uppercase).count() {
                0 => text.to_lowercase(),
                1 => text,
                _ => text.to_uppercase(),
            }
        }
    };
    Ok(pieces(template)?.into_iter().map(print).collect())
}

pub fn to_timestamp(text: &str, template: &str) -> Result<Datum> {
    let form = |piece: Piece<'_>| match piece {
        Piece::Literal(text) => Ok(text.replace('%', "%%")),
        Piece::Pattern(spelled, "q" | "d", _) => Err(Error::unsupported(format_args!("reading the pattern {spelled}"))),
        Piece::Pattern(_, form, _) => Ok(form.to_owned()),
    };
    let form = pieces(template)?.into_iter().map(form).collect::<Result<String>>()?;
    let read = || {
        let mut parts = strtime::parse(&form, text.trim())?;
        if parts.day_of_year().is_none() && parts.iso_week().is_none() {
            parts.set_month(parts.month().or(Some(1)))?;
            parts.set_day(parts.day().or(Some(1)))?;
        }
        parts.to_datetime()
    };
    let time =
        read().map_err(|cause| error!(INVALID_TIME, "a text does not fit the template \"{template}\": {cause}"))?;
    Ok(Datum::Timestamp { millis: from_civil(time), zoned: true })
}

/// Knows `9`, `0`, `,`, `.` and a leading `FM`.
fn print_number(value: &Datum, template: &str) -> Result<String> {
    let (is_trimmed, template) = template.strip_prefix("FM").map_or((false, template), |rest| (true, rest));
    let (whole, fraction) = template.split_once('.').unwrap_or((template, ""));
    let is_known = whole.chars().all(|c| "90,".contains(c)) && fraction.chars().all(|c| "90".contains(c));
    ensure!(
        is_known && template.len() <= LONGEST_TEMPLATE,
        UNSUPPORTED,
        "a number's template can have only FM, 9, 0, a comma and a point"
    );
    let rounded =
        super::number::round(&[value.cast(Type::Numeric)?, Datum::int(fraction.len() as i64)], Rounding::HalfUp)?
            .printed();
    let (sign, digits) = rounded.strip_prefix('-').map_or((" ", &*rounded), |digits| ("-", digits));
    let (before, after) = digits.split_once('.').unwrap_or((digits, ""));
    let before = if fraction.is_empty() { before } else { before.trim_start_matches('0') };
    let (mut unplaced, first_zero, mut placed) =
        (before.chars().rev().peekable(), whole.find('0').unwrap_or(usize::MAX), Vec::new());
    for (place, mark) in whole.char_indices().rev() {
        let is_forced = place >= first_zero;
        placed.extend(if mark == ',' {
            (is_forced || unplaced.peek().is_some()).then_some(',')
        } else {
            unplaced.next().or(is_forced.then_some('0'))
        });
    }
    if unplaced.next().is_some() {
        return Ok(format!("{sign}{}", template.replace(['9', '0'], "#")));
    }
    let kept = if is_trimmed {
        after.trim_end_matches('0').len().max(fraction.trim_end_matches('9').len())
    } else {
        after.len()
    };
    let point = if template.contains('.') { "." } else { "" };
    let text = format!("{sign}{}{point}{}", String::from_iter(placed.iter().rev()), after.get(..kept).unwrap_or(after));
    Ok(if is_trimmed { text.trim_start().to_owned() } else { format!("{text:>width$}", width = template.len() + 1) })
}
