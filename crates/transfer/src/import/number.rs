//! Numbers as people write them, and the smallest BSON type that holds each without loss.

use std::str::FromStr;

use bson::{Bson, Decimal128};

/// Besides the mark that is not the decimal one.
const GROUP_SEPARATORS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalMark {
    Point,
    Comma,
}

impl FromStr for DecimalMark {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "point" | "." => Ok(Self::Point),
            "comma" | "," => Ok(Self::Comma),
            _ => Err("write point or comma"),
        }
    }
}

/// A number that has been read under one decimal mark.
pub struct Number {
    /// With no grouping, and a point for the mark.
    pub plain: String,
    pub has_mark: bool,
    pub has_groups: bool,
}

/// Which types would hold all of some numbers exactly.
#[derive(Clone, Copy)]
pub struct Fit([bool; 4]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Int,
    Long,
    Double,
    Decimal,
}

impl DecimalMark {
    pub const BOTH: [Self; 2] = [Self::Point, Self::Comma];

    pub fn name(self) -> &'static str {
        match self {
            Self::Point => "point",
            Self::Comma => "comma",
        }
    }

    /// Codes such as `007`, `+4420` and `12E3` are not numbers.
    pub fn read(self, text: &str) -> Option<Number> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        let (sign, unsigned) = text.strip_prefix(['-', '−']).map_or(("", text), |rest| ("-", rest));
        let (mantissa, exponent) =
            unsigned.split_once(['e', 'E']).map_or((unsigned, None), |(left, right)| (left, Some(right)));
        let (whole, fraction) = mantissa.split_once(mark).map_or((mantissa, None), |(left, right)| (left, Some(right)));

        let mut groups = whole.split(|character| character == other || GROUP_SEPARATORS.contains(&character));
        let first = groups.next()?;
        let has_groups = first.len() < whole.len();
        let is_whole_sound = match first.as_bytes() {
            [] | [b'0'] => !has_groups && (first == "0" || fraction.is_some()),
            [b'0', ..] => false,
            _ => {
                is_digits(first)
                    && (!has_groups || first.len() <= 3)
                    && groups.all(|group| group.len() == 3 && is_digits(group))
            }
        };
        let is_exponent_sound = exponent.is_none_or(|exponent| match exponent.strip_prefix(['+', '-']) {
            Some(digits) => is_digits(digits),
            None => fraction.is_some() && is_digits(exponent),
        });
        (is_whole_sound && is_exponent_sound && fraction.is_none_or(is_digits)).then(|| {
            let mut plain = String::from(sign);
            plain.extend(whole.chars().filter(char::is_ascii_digit));
            plain.extend(
                [fraction.map(|digits| [".", digits]), exponent.map(|digits| ["e", digits])]
                    .into_iter()
                    .flatten()
                    .flatten(),
            );
            Number { plain, has_mark: fraction.is_some(), has_groups }
        })
    }
}

impl Fit {
    pub const ANY: Self = Self([true; 4]);

    /// Keeps the types that hold this number too.
    pub fn narrow(&mut self, plain: &str) {
        for (fits, width) in self.0.iter_mut().zip(Width::ALL) {
            *fits = *fits && width.holds(plain);
        }
    }

    pub fn smallest(self) -> Option<Width> {
        self.0.into_iter().zip(Width::ALL).find_map(|(fits, width)| fits.then_some(width))
    }
}

impl Width {
    const ALL: [Self; 4] = [Self::Int, Self::Long, Self::Double, Self::Decimal];

    /// As `$type` has it.
    pub fn name(self) -> &'static str {
        ["int", "long", "double", "decimal"][self as usize]
    }

    pub fn convert(self, plain: &str) -> Option<Bson> {
        match self {
            Self::Int => plain.parse().ok().map(Bson::Int32),
            Self::Long => plain.parse().ok().map(Bson::Int64),
            Self::Double => plain.parse().ok().filter(|number: &f64| number.is_finite()).map(Bson::Double),
            Self::Decimal => Decimal128::from_str(plain).ok().map(Bson::Decimal128),
        }
    }

    fn holds(self, plain: &str) -> bool {
        // Up to 15 digits, and no exponent: well within a double and a decimal.
        let is_short = plain.len() <= 15 && !plain.contains('e');
        match self {
            Self::Double | Self::Decimal if is_short => true,
            Self::Double if !plain.contains(['.', 'e']) => {
                plain.parse().is_ok_and(|whole: i64| whole.unsigned_abs() <= 1 << 53)
            }
            Self::Double => plain.parse().is_ok_and(|double| prints_as(double, plain)),
            _ => self.convert(plain).is_some(),
        }
    }
}

/// Whether the text is a double as a program prints one: in up to 17 digits, which come back out.
fn prints_as(double: f64, plain: &str) -> bool {
    let significant = |text: &str| {
        let digits: String =
            text.chars().take_while(|&character| character != 'e').filter(char::is_ascii_digit).collect();
        digits.trim_matches('0').to_owned()
    };
    let digits = significant(plain);
    let places = digits.len().saturating_sub(1);
    double.is_finite()
        && places < 17
        && [format!("{double:e}"), format!("{double:.places$e}")].iter().any(|printed| significant(printed) == digits)
}
