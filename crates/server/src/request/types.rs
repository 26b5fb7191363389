//! The types that the fields of commands have, each with MongoDB's rules for reading it.

use std::marker::PhantomData;
use std::time::Duration;

use skink_value::{Array, Doc, Number, Result, Timestamp, Value, bail, ensure, error};

use super::{Argument, Label, arguments};

macro_rules! exact_types {
    ($($type:ty, $expected:literal, $pattern:pat => $value:expr;)*) => {$(
        impl<'a> Argument<'a> for $type {
            #[inline]
            fn read(value: Value<'a>, label: Label<'_>) -> Result<Self> {
                if let $pattern = value { Ok($value) } else { Err(label.wrong_type(value, $expected)) }
            }
        }
    )*};
}

exact_types! {
    &'a Doc, "an object", Value::Document(document) => document;
    &'a Array, "an array", Value::Array(array) => array;
    bool, "a bool", Value::Bool(flag) => flag;
    i64, "a long", Value::Int64(number) => number;
    Timestamp, "a timestamp", Value::Timestamp(timestamp) => timestamp;
}

impl<'a> Argument<'a> for Value<'a> {
    #[inline]
    fn read(value: Value<'a>, _label: Label<'_>) -> Result<Self> {
        Ok(value)
    }
}

impl<'a> Argument<'a> for &'a str {
    #[inline]
    fn read(value: Value<'a>, label: Label<'_>) -> Result<Self> {
        let text = value.as_string().ok_or_else(|| label.wrong_type(value, "a string"))?;
        std::str::from_utf8(text).map_err(|_| error!(BadValue, "field {label} is not valid UTF-8"))
    }
}

impl<'a> Argument<'a> for Number {
    #[inline]
    fn read(value: Value<'a>, label: Label<'_>) -> Result<Self> {
        value.as_number().ok_or_else(|| label.wrong_type(value, "a number"))
    }
}

/// Drops the fraction and saturates. NaN becomes zero.
#[inline]
pub fn whole(number: Number) -> i64 {
    number.truncate_to_i64().unwrap_or_else(|| number.to_f64() as i64)
}

/// Any number that is not negative once it is [`whole`].
impl<'a> Argument<'a> for u64 {
    #[inline]
    fn read(value: Value<'a>, label: Label<'_>) -> Result<Self> {
        let number = whole(Number::read(value, label)?);
        u64::try_from(number).map_err(|_| error!(BadValue, "field {label} cannot be negative, but is {number}"))
    }
}

/// A bool, or a number that stands for one.
#[derive(Clone, Copy)]
pub struct Truth(pub bool);

impl<'a> Argument<'a> for Truth {
    #[inline]
    fn read(value: Value<'a>, label: Label<'_>) -> Result<Self> {
        let is_allowed = value.as_bool().is_some() || value.kind().is_number();
        is_allowed.then(|| Truth(value.is_truthy())).ok_or_else(|| label.wrong_type(value, "a bool or a number"))
    }
}

/// An option that is off unless given.
pub trait Switch {
    fn is_on(&self) -> bool;
}

impl Switch for Option<bool> {
    #[inline]
    fn is_on(&self) -> bool {
        *self == Some(true)
    }
}

impl Switch for Option<Truth> {
    #[inline]
    fn is_on(&self) -> bool {
        matches!(self, Some(Truth(true)))
    }
}

/// An array whose elements have all been found to be `T`.
pub struct List<'a, T>(&'a Array, PhantomData<T>);

impl<'a, T: Argument<'a>> List<'a, T> {
    pub fn array(&self) -> &'a Array {
        self.0
    }

    pub fn iter(&self) -> impl Iterator<Item = T> + use<'a, T> {
        self.0.iter().filter_map(|value| T::read(value, Label { owner: "", name: b"" }).ok())
    }
}

impl<'a, T: Argument<'a>> Argument<'a> for List<'a, T> {
    #[inline]
    fn read(value: Value<'a>, label: Label<'_>) -> Result<Self> {
        let array = <&Array>::read(value, label)?;
        for (index, element) in array.iter().enumerate() {
            T::read(element, label).map_err(|error| error.context(format_args!("element {index}")))?;
        }
        Ok(List(array, PhantomData))
    }
}

/// An index's name or key pattern. An empty pattern is no hint.
#[derive(Clone, Copy)]
pub struct Hint<'a>(Option<Value<'a>>);

impl<'a> Hint<'a> {
    #[inline]
    pub fn given(hint: Option<Self>) -> Option<Value<'a>> {
        hint?.0
    }
}

impl<'a> Argument<'a> for Hint<'a> {
    fn read(value: Value<'a>, label: Label<'_>) -> Result<Self> {
        match value {
            Value::Document(pattern) if pattern.is_empty() => Ok(Hint(None)),
            Value::Document(_) | Value::String(_) => Ok(Hint(Some(value))),
            _ => bail!(FailedToParse, "field {label} must be an index's name or key pattern"),
        }
    }
}

/// Update operators, a replacement or a pipeline.
#[derive(Clone, Copy)]
pub struct Change<'a>(pub Value<'a>);

impl<'a> Argument<'a> for Change<'a> {
    #[inline]
    fn read(value: Value<'a>, label: Label<'_>) -> Result<Self> {
        match value {
            Value::Document(_) => Ok(Change(value)),
            Value::Array(_) => List::<&Doc>::read(value, label).map(|_| Change(value)),
            _ => bail!(FailedToParse, "field {label} must be an object or an array of stages"),
        }
    }
}

/// `maxTimeMS`, where zero is no limit.
pub struct TimeLimit(pub Option<Duration>);

impl<'a> Argument<'a> for TimeLimit {
    #[inline]
    fn read(value: Value<'a>, label: Label<'_>) -> Result<Self> {
        let number = if value.is_nullish() { None } else { Number::read(value, label)?.to_exact_i64() };
        let Some(millis @ 0..=0x7FFF_FFFF) = number else {
            bail!(BadValue, "field {label} must be a whole number from 0 to {}", i32::MAX);
        };
        Ok(TimeLimit((millis > 0).then(|| Duration::from_millis(millis as u64))))
    }
}

/// What sizes are divided by in statistics.
#[derive(Clone, Copy)]
pub struct Scale(pub u64);

impl<'a> Argument<'a> for Scale {
    fn read(value: Value<'a>, label: Label<'_>) -> Result<Self> {
        let scale = u64::read(value, label)?;
        ensure!(scale > 0, BadValue, "field {label} must be at least 1");
        Ok(Scale(scale))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Uuid(pub [u8; 16]);

impl Uuid {
    pub fn random() -> Result<Self> {
        let mut id = [0; 16];
        getrandom::fill(&mut id).map_err(|cause| error!(InternalError, "cannot choose a UUID: {cause}"))?;
        // The version and the variant of a random UUID.
        (id[6], id[8]) = (id[6] & 0x0F | 0x40, id[8] & 0x3F | 0x80);
        Ok(Self(id))
    }

    const SUBTYPE: u8 = 4;

    pub fn value(&self) -> Value<'_> {
        Value::Binary { subtype: Self::SUBTYPE, bytes: &self.0 }
    }
}

impl<'a> Argument<'a> for Uuid {
    #[inline]
    fn read(value: Value<'a>, label: Label<'_>) -> Result<Self> {
        match value {
            Value::Binary { subtype: Self::SUBTYPE, bytes } if let Ok(bytes) = bytes.try_into() => Ok(Uuid(bytes)),
            _ => Err(label.wrong_type(value, "a UUID")),
        }
    }
}

arguments! {
    /// A logical session, as `lsid` names it.
    pub struct Session<'a> {
        b"id" => id: Required<Uuid>,
        b"uid" => _user: Optional<Value<'a>>,
    }
}

arguments! {
    /// A command's `cursor`.
    pub struct CursorOptions {
        b"batchSize" => batch_size: Optional<u64>,
    }
}
