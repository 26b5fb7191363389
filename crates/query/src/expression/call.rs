//! An operator with its arguments, and the argument checks that operators share.
//!
//! MongoDB gives nearly every check an error code of its own, so each helper takes the code to fail with.

use std::any::Any;
use std::cmp::Ordering;
use std::sync::OnceLock;

use skink_value::{Array, BStr, Code, Doc, Error, Number, Result, Value, compare};

use super::node::{Environment, Node, Outcome};
use super::table::Operator;

#[derive(Debug)]
pub(super) struct Application {
    pub operator: &'static Operator,
    pub arguments: Vec<Node>,
    /// See [`Call::prepared`].
    prepared: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Application {
    pub fn new(operator: &'static Operator, arguments: Vec<Node>) -> Box<Self> {
        Box::new(Self { operator, arguments, prepared: OnceLock::new() })
    }
}

/// One evaluation of an operator. It evaluates arguments on request, so an operator can skip those it does not need.
pub(super) struct Call<'a, 'e> {
    pub application: &'a Application,
    pub environment: &'e Environment<'a, 'e>,
}

impl<'a, 'e> std::ops::Deref for Call<'a, 'e> {
    type Target = Environment<'a, 'e>;

    fn deref(&self) -> &Self::Target {
        self.environment
    }
}

/// Unwraps a value, or makes the operator return null if it is null, undefined or missing.
macro_rules! or_null {
    ($value:expr) => {
        match $value {
            Some(value) if !value.is_nullish() => value,
            _ => return $crate::expression::node::NULL,
        }
    };
}
pub(super) use or_null;

pub(super) fn present(value: Option<Value<'_>>) -> Option<Value<'_>> {
    value.filter(|value| !value.is_nullish())
}

pub(super) fn is_true(value: Option<Value<'_>>) -> bool {
    value.is_some_and(Value::is_truthy)
}

pub(super) fn type_name(value: Option<Value<'_>>) -> &'static str {
    value.map_or("missing", |value| value.kind().alias())
}

pub(super) fn boolean(flag: bool) -> Outcome<'static> {
    Ok(Some(Value::Bool(flag)))
}

pub(super) fn number(number: Number) -> Outcome<'static> {
    Ok(Some(number.to_value()))
}

/// An int if it fits in one.
pub(super) fn integer(integer: i64) -> Outcome<'static> {
    number(Number::narrowest(integer))
}

impl<'a> Call<'a, '_> {
    pub fn name(&self) -> &'static str {
        self.application.operator.name
    }

    pub fn arguments(&self) -> &'a [Node] {
        &self.application.arguments
    }

    /// Whether an optional argument was given.
    pub fn has(&self, position: usize) -> bool {
        !matches!(self.arguments().get(position), None | Some(Node::Absent))
    }

    #[inline]
    pub fn get(&self, position: usize) -> Outcome<'a> {
        self.arguments().get(position).map_or(Ok(None), |node| node.evaluate(self.environment))
    }

    /// An optional argument, or `default` if it was left out.
    pub fn get_or(&self, position: usize, default: Value<'static>) -> Outcome<'a> {
        if self.has(position) { self.get(position) } else { Ok(Some(default)) }
    }

    #[inline]
    pub fn pair(&self) -> Result<(Option<Value<'a>>, Option<Value<'a>>)> {
        Ok((self.get(0)?, self.get(1)?))
    }

    pub fn values(&self) -> impl Iterator<Item = Outcome<'a>> {
        self.arguments().iter().map(|node| node.evaluate(self.environment))
    }

    /// Something costly to derive from the arguments at `positions`, such as a compiled pattern. It is derived only
    /// once if they are constant. An operator may prepare one thing.
    pub fn prepared<T: Clone + Send + Sync + 'static>(
        &self,
        positions: &[usize],
        derive: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if let Some(kept) = self.application.prepared.get().and_then(|kept| kept.downcast_ref::<T>()) {
            return Ok(kept.clone());
        }
        let derived = derive()?;
        if positions.iter().all(|&position| self.arguments().get(position).is_none_or(Node::is_constant)) {
            self.application.prepared.get_or_init(|| Box::new(derived.clone()));
        }
        Ok(derived)
    }

    /// Missing orders as undefined does.
    #[inline]
    pub fn compare(&self, a: Option<Value<'_>>, b: Option<Value<'_>>) -> Ordering {
        compare(a.unwrap_or(Value::Undefined), b.unwrap_or(Value::Undefined), self.collation)
    }

    /// The error for an argument that is not what the operator needs.
    #[cold]
    pub fn needs<'v>(&self, code: i32, wanted: &str, found: impl Into<Option<Value<'v>>>) -> Error {
        let found = match found.into() {
            Some(value) if value.kind().is_number() => value.to_string(),
            other => type_name(other).to_owned(),
        };
        Error::new(Code(code), format!("{} needs {wanted}, but found {found}", self.name()))
    }

    #[inline]
    fn expect<'v, T>(
        &self,
        value: Option<Value<'v>>,
        code: i32,
        wanted: &str,
        read: impl FnOnce(Value<'v>) -> Option<T>,
    ) -> Result<T> {
        value.and_then(read).ok_or_else(|| self.needs(code, wanted, value))
    }

    #[inline]
    pub fn number(&self, value: impl Into<Option<Value<'a>>>, code: i32) -> Result<Number> {
        self.expect(value.into(), code, "a number", Value::as_number)
    }

    pub fn long(&self, value: impl Into<Option<Value<'a>>>, code: i32) -> Result<i64> {
        self.expect(value.into(), code, "a whole number", |value| value.as_number()?.to_exact_i64())
    }

    /// Fails with `codes[0]` for what is no number, and with `codes[1]` for a number that no int equals.
    pub fn int(&self, value: impl Into<Option<Value<'a>>>, codes: [i32; 2]) -> Result<i32> {
        let value = value.into();
        let whole = self.number(value, codes[0])?.to_exact_i64();
        self.expect(value, codes[1], "a whole number that fits in 32 bits", |_| whole?.try_into().ok())
    }

    /// As [`Self::int`], and fails with `codes[2]` below zero.
    pub fn index(&self, value: impl Into<Option<Value<'a>>>, codes: [i32; 3]) -> Result<usize> {
        let value = value.into();
        let int = self.int(value, [codes[0], codes[1]])?;
        self.expect(value, codes[2], "a number that is not negative", |_| int.try_into().ok())
    }

    /// The optional third and fourth arguments of the `$indexOf` operators.
    pub fn search_range(&self) -> Result<std::ops::Range<usize>> {
        let bound =
            |position, default| self.index(self.get_or(position, Value::Int32(default))?, [40096, 40096, 40097]);
        Ok(bound(2, 0)?..bound(3, i32::MAX)?)
    }

    pub fn string(&self, value: impl Into<Option<Value<'a>>>, code: i32) -> Result<&'a BStr> {
        self.expect(value.into(), code, "a string", Value::as_string)
    }

    /// `None` for null, undefined and missing.
    pub fn nullable_string(&self, value: Option<Value<'a>>, code: i32) -> Result<Option<&'a BStr>> {
        present(value).map(|value| self.string(value, code)).transpose()
    }

    pub fn array(&self, value: impl Into<Option<Value<'a>>>, code: i32) -> Result<&'a Array> {
        self.expect(value.into(), code, "an array", Value::as_array)
    }

    pub fn document(&self, value: impl Into<Option<Value<'a>>>, code: i32) -> Result<&'a Doc> {
        self.expect(value.into(), code, "an object", Value::as_doc)
    }
}
