//! Bounds as `explain` shows them: `{a: ["[1, 1]", "(5, Infinity]"]}`, in the order of the scan.

use skink_value::key::{self, Direction};
use skink_value::{ArrayBuf, Collation, DocBuf, Kind, Value, ValueBuf};

use super::Bounds;
use super::intervals::{Cut, Interval, Intervals};
use crate::index::IndexSpec;

impl Bounds {
    pub fn to_doc(&self, spec: &IndexSpec, scan: Direction) -> DocBuf {
        DocBuf::build(|bounds| {
            for (field, intervals) in spec.fields().iter().zip(&self.fields) {
                let mut intervals = intervals.clone().unwrap_or_else(|| Intervals::from(Interval::everything()));
                if field.direction == Direction::Descending {
                    intervals.invert();
                }
                let is_ascending = field.direction == scan;
                let mut printed: Vec<_> =
                    intervals.iter().map(|interval| print(interval, is_ascending, spec)).collect();
                if !is_ascending {
                    printed.reverse();
                }
                bounds.push(field.path.dotted(), printed.iter().collect::<ArrayBuf>());
            }
        })
    }
}

fn print(interval: &Interval, is_ascending: bool, spec: &IndexSpec) -> String {
    let (low, high) = ((&interval.start, !interval.start.after), (&interval.end, interval.end.after));
    let ((first, has_first), (last, has_last)) = if is_ascending { (low, high) } else { (high, low) };
    format!(
        "{}{}, {}{}",
        if has_first { '[' } else { '(' },
        name(first, spec),
        name(last, spec),
        if has_last { ']' } else { ')' }
    )
}

fn name(cut: &Cut, spec: &IndexSpec) -> String {
    let Some(tag) = cut.prefix.first() else { return if cut.after { "MaxKey" } else { "MinKey" }.to_owned() };
    if let Some(value) = decode(&cut.prefix) {
        return spec.printable(value).to_string();
    }
    let terminated = decode(&[&cut.prefix[..], &[0]].concat()).filter(|_| cut.prefix.len() > 1);
    let kind = Kind::ALL.iter().find(|&&kind| key::first_bytes(kind).contains(tag));
    match (terminated.as_ref().map(|value| value.get()), kind) {
        (Some(text @ Value::String(_)), _) => format!("{text}{}", if cut.after { "..." } else { "" }),
        (_, kind) => {
            let kind = kind.map_or("value", |kind| if kind.is_number() { "number" } else { kind.alias() });
            format!("{} {kind}", if cut.after { "last" } else { "first" })
        }
    }
}

/// A bound has no type bits, so its numbers are read as ints, longs or doubles: whichever can hold them all.
fn decode(bytes: &[u8]) -> Option<ValueBuf> {
    [Value::Int32(1), Value::Int64(1), Value::Double(1.0)].into_iter().find_map(|number| {
        let mut types = key::TypeBits::default();
        key::encode_with_types(number, Direction::Ascending, Collation::simple(), &mut Vec::new(), &mut types);
        key::decode(bytes, &types.as_bytes().repeat(bytes.len()))
    })
}
