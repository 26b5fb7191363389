//! The functions and the rarer operators, in tables by subject. Their names and meanings are PostgreSQL's.

pub mod aggregate;
mod format;
pub mod generator;
pub mod json;
mod number;
pub mod pattern;
mod text;
mod time;

use std::ops::RangeInclusive;

use crate::datum::compare::{Comparison, order, read_like};
use crate::{Datum, Result, Type};

pub const ANY_NUMBER: usize = 100;
/// As a function's type: that of its first argument.
const SAME: Type = Type::Unknown;

/// What every kind of function has.
#[derive(PartialEq)]
pub struct Signature {
    /// Synonyms, with spaces between.
    names: &'static str,
    arity: RangeInclusive<usize>,
    returns: Type,
}

impl Signature {
    fn name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or_default()
    }

    fn is_named(&self, name: &str) -> bool {
        self.names.split(' ').any(|own| own == name)
    }

    /// The type of the result.
    pub fn check(&self, name: &str, args: &[Type]) -> Result<Type> {
        ensure!(
            self.arity.contains(&args.len()),
            UNDEFINED_FUNCTION,
            "function {name} does not take {} arguments",
            args.len()
        );
        Ok(self.returns.or(args.first().copied().unwrap_or_default()))
    }
}

type Body = fn(&[Datum]) -> Result<Datum>;

pub struct Function {
    pub signature: Signature,
    /// Gives NULL if any argument is.
    is_strict: bool,
    pub is_volatile: bool,
    body: Body,
}

const fn strict(names: &'static str, arity: RangeInclusive<usize>, returns: Type, body: Body) -> Function {
    Function { signature: Signature { names, arity, returns }, is_strict: true, is_volatile: false, body }
}

const fn lenient(names: &'static str, arity: RangeInclusive<usize>, returns: Type, body: Body) -> Function {
    Function { is_strict: false, ..strict(names, arity, returns, body) }
}

const fn volatile(names: &'static str, returns: Type, body: Body) -> Function {
    Function { is_volatile: true, ..strict(names, 0..=0, returns, body) }
}

static GENERAL: &[Function] = &[
    lenient("nullif", 2..=2, SAME, |a| {
        Ok(if Comparison::Equal.test(&a[0], &a[1]) == Some(true) { Datum::Null } else { a[0].clone() })
    }),
    lenient("greatest", 1..=ANY_NUMBER, SAME, |a| Ok(alike(a).max_by(order).unwrap_or_default())),
    lenient("least", 1..=ANY_NUMBER, SAME, |a| Ok(alike(a).min_by(order).unwrap_or_default())),
    lenient("is_distinct_from", 2..=2, Type::Bool, |a| {
        Ok(Datum::Bool(Comparison::NotEqual.test(&a[0], &a[1]).unwrap_or(a[0].is_null() != a[1].is_null())))
    }),
    lenient("pg_typeof", 1..=1, Type::Text, |a| Ok(Datum::text(a[0].kind().name()))),
    strict("bson_type", 1..=1, Type::Text, |a| Ok(Datum::text(a[0].to_bson().get().kind().alias()))),
    volatile("gen_random_uuid", Type::Uuid, |_| Ok(Datum::Uuid(bson::Uuid::new().bytes()))),
];

/// Those that are not NULL, with literals read as the type of the first that has one.
fn alike(values: &[Datum]) -> impl Iterator<Item = Datum> {
    let model = values.iter().find(|value| value.kind() != Type::Unknown);
    values.iter().filter(|value| !value.is_null()).map(move |value| match (value, model) {
        (Datum::Untyped(text), Some(model)) => read_like(text, model).unwrap_or_else(|| value.clone()),
        _ => value.clone(),
    })
}

impl Function {
    pub fn named(name: &str) -> Option<&'static Self> {
        let tables =
            [GENERAL, text::FUNCTIONS, pattern::FUNCTIONS, number::FUNCTIONS, time::FUNCTIONS, json::FUNCTIONS];
        tables.into_iter().flatten().find(|function| function.signature.is_named(name))
    }

    pub fn name(&self) -> &'static str {
        self.signature.name()
    }

    #[inline]
    pub fn call(&self, args: &[Datum]) -> Result<Datum> {
        if self.is_strict && args.iter().any(Datum::is_null) {
            Ok(Datum::Null)
        } else {
            (self.body)(args).map(Datum::settled)
        }
    }
}
