//! The series of preferred numbers that `$bucketAuto` rounds its boundaries to.
//!
//! A boundary is a member of a series times a power of ten. The scale at which each series is written, and the order of
//! the operations, decide the last digit of a double, and give the one that MongoDB does.

use std::cmp::Ordering;

use skink_value::{Decimal, Number, Result, Value, ValueBuf, bail, ensure};

use crate::accumulator::Real;

/// One decade of each. MongoDB's R80 holds only the members that R40 lacks.
const SERIES: &[(&str, &[u16])] = &[
    ("R5", &[10, 16, 25, 40, 63]),
    ("R10", &[100, 125, 160, 200, 250, 315, 400, 500, 630, 800]),
    ("R20", &[100, 112, 125, 140, 160, 180, 200, 224, 250, 280, 315, 355, 400, 450, 500, 560, 630, 710, 800, 900]),
    (
        "R40",
        &[
            100, 106, 112, 118, 125, 132, 140, 150, 160, 170, 180, 190, 200, 212, 224, 236, 250, 265, 280, 300, 315,
            355, 375, 400, 425, 450, 475, 500, 530, 560, 600, 630, 670, 710, 750, 800, 850, 900, 950,
        ],
    ),
    (
        "R80",
        &[
            103, 109, 115, 122, 128, 136, 145, 155, 165, 175, 185, 195, 206, 218, 230, 243, 258, 272, 290, 307, 325,
            345, 365, 387, 412, 437, 462, 487, 515, 545, 575, 615, 650, 690, 730, 775, 825, 875, 925, 975,
        ],
    ),
    ("E6", &[10, 15, 22, 33, 47, 68]),
    ("E12", &[10, 12, 15, 18, 22, 27, 33, 39, 47, 56, 68, 82]),
    ("E24", &[10, 11, 12, 13, 15, 16, 18, 20, 22, 24, 27, 30, 33, 36, 39, 43, 47, 51, 56, 62, 68, 75, 82, 91]),
    (
        "E48",
        &[
            100, 105, 110, 115, 121, 127, 133, 140, 147, 154, 162, 169, 178, 187, 196, 205, 215, 226, 237, 249, 261,
            274, 287, 301, 316, 332, 348, 365, 383, 402, 422, 442, 464, 487, 511, 536, 562, 590, 619, 649, 681, 715,
            750, 787, 825, 866, 909, 953,
        ],
    ),
    (
        "E96",
        &[
            100, 102, 105, 107, 110, 113, 115, 118, 121, 124, 127, 130, 133, 137, 140, 143, 147, 150, 154, 158, 162,
            165, 169, 174, 178, 182, 187, 191, 196, 200, 205, 210, 215, 221, 226, 232, 237, 243, 249, 255, 261, 267,
            274, 280, 287, 294, 301, 309, 316, 324, 332, 340, 348, 357, 365, 374, 383, 392, 402, 412, 422, 432, 442,
            453, 464, 475, 487, 499, 511, 523, 536, 549, 562, 576, 590, 604, 619, 634, 649, 665, 681, 698, 715, 732,
            750, 768, 787, 806, 825, 845, 866, 887, 909, 931, 953, 976,
        ],
    ),
    (
        "E192",
        &[
            100, 101, 102, 104, 105, 106, 107, 109, 110, 111, 113, 114, 115, 117, 118, 120, 121, 123, 124, 126, 127,
            129, 130, 132, 133, 135, 137, 138, 140, 142, 143, 145, 147, 149, 150, 152, 154, 156, 158, 160, 162, 164,
            165, 167, 169, 172, 174, 176, 178, 180, 182, 184, 187, 189, 191, 193, 196, 198, 200, 203, 205, 208, 210,
            213, 215, 218, 221, 223, 226, 229, 232, 234, 237, 240, 243, 246, 249, 252, 255, 258, 261, 264, 267, 271,
            274, 277, 280, 284, 287, 291, 294, 298, 301, 305, 309, 312, 316, 320, 324, 328, 332, 336, 340, 344, 348,
            352, 357, 361, 365, 370, 374, 379, 383, 388, 392, 397, 402, 407, 412, 417, 422, 427, 432, 437, 442, 448,
            453, 459, 464, 470, 475, 481, 487, 493, 499, 505, 511, 517, 523, 530, 536, 542, 549, 556, 562, 569, 576,
            583, 590, 597, 604, 612, 619, 626, 634, 642, 649, 657, 665, 673, 681, 690, 698, 706, 715, 723, 732, 741,
            750, 759, 768, 777, 787, 796, 806, 816, 825, 835, 845, 856, 866, 876, 887, 898, 909, 920, 931, 942, 953,
            965, 976, 988,
        ],
    ),
    ("1-2-5", &[10, 20, 50]),
];

#[derive(Clone, Copy)]
pub(super) struct Granularity {
    /// Ascending, and never empty.
    members: &'static [u16],
    /// The factor by which the members repeat.
    period: i32,
}

/// The number, if it can be rounded.
pub(super) fn check(value: Value<'_>) -> Result<Number> {
    let Some(number) = value.as_number() else { bail!(40258, "a granularity needs numbers, not {}", value.kind()) };
    ensure!(!number.is_nan(), 40259, "a granularity cannot round NaN");
    ensure!(!number.is_negative(), 40260, "a granularity cannot round the negative number {value}");
    Ok(number)
}

impl Granularity {
    pub fn parse(name: Value<'_>) -> Result<Self> {
        let Some(name) = name.as_string() else { bail!(40261, "'granularity' must be a string") };
        match SERIES.iter().find(|(known, _)| name == known) {
            Some((_, members)) => Ok(Self { members, period: 10 }),
            None if name == "POWERSOF2" => Ok(Self { members: &[1], period: 2 }),
            None => bail!(40257, "there is no granularity '{name}'"),
        }
    }

    /// The least boundary above `value`. Zero and infinity round to themselves.
    pub fn above(self, value: Value<'_>) -> Result<ValueBuf> {
        Ok(ValueBuf::new(self.neighbours(check(value)?, Ordering::is_le).1))
    }

    /// The greatest boundary below `value`.
    pub fn below(self, value: Value<'_>) -> Result<ValueBuf> {
        Ok(ValueBuf::new(self.neighbours(check(value)?, Ordering::is_lt).0))
    }

    /// The last boundary whose order against `number` passes the test, and the first whose order fails it.
    fn neighbours(self, number: Number, test: fn(Ordering) -> bool) -> (Number, Number) {
        let is_decimal = matches!(number, Number::Decimal(_));
        let infinity = Number::Double(f64::INFINITY);
        if number.is_zero() || number.compare(infinity).is_eq() {
            return (number, number);
        }
        let at = |member: u16, scale: Real| (Real(Number::Double(member.into())) * scale).0;
        let is_before = |boundary: Number| test(boundary.compare(number));
        let (first, period) = (self.members[0], Real(Number::Int32(self.period)));
        let one = Real(if is_decimal { Number::Decimal(1.into()) } else { Number::Double(1.0) });
        let (mut scale, mut next) = (one, one * period);
        while is_before(at(first, next)) {
            (scale, next) = (next, next * period);
        }
        while !is_before(at(first, scale)) {
            (scale, next) = (scale / period, scale);
        }
        let passed = self.members.partition_point(|member| is_before(at(*member, scale)));
        let after = self.members.get(passed).map_or(at(first, next), |member| at(*member, scale));
        (self.typed(at(self.members[passed - 1], scale)), self.typed(after))
    }

    /// A power of two has the type that `$pow` would give it.
    fn typed(self, boundary: Number) -> Number {
        match boundary {
            _ if self.period != 2 => boundary,
            Number::Decimal(power) => {
                Number::Decimal(Decimal::parse(&format!("1.{:033}", 0)).map_or(power, |padding| power * padding))
            }
            _ => boundary.to_exact_i64().map_or(boundary, Number::narrowest),
        }
    }
}
