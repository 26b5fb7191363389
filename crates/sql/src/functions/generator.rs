//! Functions that give rows.

use std::ops::RangeInclusive;

use skink_value::{ByteSlice, Value, doc};

use super::{Signature, json, time};
use crate::datum::arithmetic::Arithmetic;
use crate::datum::compare::Comparison;
use crate::{Datum, Result, Type};

/// A row has one column or two.
type Rows = Box<dyn Iterator<Item = Result<[Datum; 2]>>>;

pub struct Generator {
    pub signature: Signature,
    /// Empty for one column that is named as the function or its alias is.
    pub columns: &'static [&'static str],
    body: fn(&[Datum]) -> Result<Rows>,
}

const fn generator(
    (names, arity): (&'static str, RangeInclusive<usize>),
    (returns, columns): (Type, &'static [&'static str]),
    body: fn(&[Datum]) -> Result<Rows>,
) -> Generator {
    Generator { signature: Signature { names, arity, returns }, columns, body }
}

static GENERATORS: &[Generator] = &[
    generator(("unnest", 1..=1), (Type::Jsonb, &[]), |a| match &a[0] {
        // A field is often an array in some documents and a lone value in others.
        lone if !matches!(lone, Datum::Untyped(_)) && lone.ordered().as_array().is_none() => column(vec![lone.clone()]),
        array => column(array.elements()?),
    }),
    // JDBC reads an index's keys with it.
    generator(("information_schema._pg_expandarray", 1..=1), (Type::Jsonb, &[]), |a| {
        let numbered = |(n, x): (i32, &Datum)| Datum::built(Value::Document(&doc! { "x": x.to_bson(), "n": n }));
        column((1..).zip(&a[0].elements()?).map(numbered).collect::<Result<_>>()?)
    }),
    generator(("generate_series", 2..=3), (super::SAME, &[]), series),
    generator(("jsonb_array_elements json_array_elements", 1..=1), (Type::Jsonb, &["value"]), |a| {
        column(a[0].elements()?.iter().map(Datum::as_json).collect())
    }),
    generator(("jsonb_array_elements_text json_array_elements_text", 1..=1), (Type::Text, &["value"]), |a| {
        column(a[0].elements()?.iter().map(Datum::to_unquoted).collect())
    }),
    generator(("jsonb_object_keys json_object_keys", 1..=1), (Type::Text, &[]), |a| fields(&a[0], Datum::clone)),
    generator(("jsonb_each json_each", 1..=1), (Type::Jsonb, &["key", "value"]), |a| fields(&a[0], Datum::as_json)),
    generator(("jsonb_each_text json_each_text", 1..=1), (Type::Text, &["key", "value"]), |a| {
        fields(&a[0], Datum::to_unquoted)
    }),
];

impl Generator {
    pub fn named(name: &str) -> Option<&'static Self> {
        GENERATORS.iter().find(|generator| generator.signature.is_named(name))
    }

    pub fn name(&self) -> &'static str {
        self.signature.name()
    }

    pub fn start(&self, args: &[Datum]) -> Result<Rows> {
        if args.iter().any(Datum::is_null) { column(Vec::new()) } else { (self.body)(args) }
    }
}

fn column(values: Vec<Datum>) -> Result<Rows> {
    Ok(Box::new(values.into_iter().map(|value| Ok([value, Datum::Null]))))
}

fn fields(object: &Datum, convert: fn(&Datum) -> Datum) -> Result<Rows> {
    let object = json::read(object)?;
    let Value::Document(document) = object.ordered() else { bail!(TYPE_MISMATCH, "expected an object") };
    let rows = document
        .iter()
        .map(|field| Ok([Datum::text(field.name().to_str_lossy()), convert(&Datum::from_bson(field.value()))]));
    Ok(Box::new(Vec::from_iter(rows).into_iter()))
}

fn series(args: &[Datum]) -> Result<Rows> {
    let (start, stop, step, direction) = match (args[0].number(), args.get(2)) {
        (Err(_), Some(step)) => {
            let (step, kind) = (
                time::interval(step)?,
                if args[0].kind() == Type::Timestamp { Type::Timestamp } else { Type::TimestampTz },
            );
            (args[0].cast(kind)?, args[1].cast(kind)?, Datum::Interval(step), step.length().signum() as f64)
        }
        (start, step) => {
            let step = step.map_or(Ok(skink_value::Number::Int32(1)), Datum::number)?;
            (Datum::Number(start?), Datum::Number(args[1].number()?), Datum::Number(step), step.to_f64())
        }
    };
    ensure!(direction != 0.0, INVALID_ARGUMENT, "step size cannot equal zero");
    let continues = if direction > 0.0 { Comparison::AtMost } else { Comparison::AtLeast };
    let values = std::iter::successors(Some(start), move |last| Arithmetic::Add.apply(last, &step).ok());
    Ok(Box::new(
        values
            .take_while(move |value| continues.test(value, &stop) == Some(true))
            .map(|value| Ok([value, Datum::Null])),
    ))
}
