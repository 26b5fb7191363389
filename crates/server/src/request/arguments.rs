//! Declares the fields of a command, or of a document within one, and reads them in one pass.
//!
//! MongoDB's commands disagree on what null means, so each field says: see [`Presence`].

use std::fmt;

use skink_value::{BStr, Doc, Error, Field, Result, Value, error};

/// A field's name in an error message, such as `find.limit`.
#[derive(Clone, Copy)]
pub struct Label<'a> {
    pub owner: &'a str,
    pub name: &'a [u8],
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "'{}.{}'", self.owner, BStr::new(self.name))
    }
}

impl Label<'_> {
    #[cold]
    pub fn wrong_type(self, value: Value<'_>, expected: &str) -> Error {
        error!(TypeMismatch, "field {self} must be {expected}, but its type is {}", value.kind())
    }

    #[cold]
    pub fn missing(self) -> Error {
        error!(IDLFailedToParse, "required field {self} is missing")
    }

    #[cold]
    pub fn unknown(self) -> Error {
        error!(IDLUnknownField, "{self} is an unknown field")
    }

    #[cold]
    pub fn duplicate(self) -> Error {
        error!(IDLDuplicateField, "field {self} appears more than once")
    }
}

/// A type that a field's value can be read as.
pub trait Argument<'a>: Sized {
    fn read(value: Value<'a>, label: Label<'_>) -> Result<Self>;
}

/// A set of fields, declared with [`arguments!`].
pub trait Arguments<'a>: Sized {
    fn has_field(name: &[u8]) -> bool;

    /// Hands the fields that are not its own to `other`.
    fn from_fields(
        owner: &str,
        fields: impl Iterator<Item = Field<'a>>,
        other: impl FnMut(Field<'a>) -> Result<()>,
    ) -> Result<Self>;

    #[inline]
    fn from_document(owner: &str, document: &'a Doc) -> Result<Self> {
        Self::from_fields(owner, document.iter(), |field| Err(Label { owner, name: field.name() }.unknown()))
    }
}

/// Whether a field may be left out, and whether null is a way to leave it out.
pub trait Presence {
    type Of<T>;
    const NULL_IS_ABSENT: bool;

    fn finish<T>(found: Option<T>, label: Label<'_>) -> Result<Self::Of<T>>;
}

pub struct May<const NULL_IS_ABSENT: bool>;
pub struct Must<const NULL_IS_ABSENT: bool>;

pub mod presence {
    //! The words that [`arguments!`](super::arguments) takes. A strict field reads null like any other value.
    pub type Optional = super::May<true>;
    pub type Required = super::Must<true>;
    pub type StrictOptional = super::May<false>;
    pub type StrictRequired = super::Must<false>;
}

impl<const NULL_IS_ABSENT: bool> Presence for May<NULL_IS_ABSENT> {
    type Of<T> = Option<T>;
    const NULL_IS_ABSENT: bool = NULL_IS_ABSENT;

    #[inline(always)]
    fn finish<T>(found: Option<T>, _label: Label<'_>) -> Result<Option<T>> {
        Ok(found)
    }
}

impl<const NULL_IS_ABSENT: bool> Presence for Must<NULL_IS_ABSENT> {
    type Of<T> = T;
    const NULL_IS_ABSENT: bool = NULL_IS_ABSENT;

    #[inline(always)]
    fn finish<T>(found: Option<T>, label: Label<'_>) -> Result<T> {
        found.ok_or_else(|| label.missing())
    }
}

/// Reads one field into its slot, whose outer `Option` says whether the field has been seen.
#[inline(always)]
pub fn fill<'a, P: Presence, T: Argument<'a>>(
    slot: &mut Option<Option<T>>,
    owner: &str,
    field: Field<'a>,
) -> Result<()> {
    let (label, value) = (Label { owner, name: field.name() }, field.value());
    if slot.is_some() {
        return Err(label.duplicate());
    }
    *slot = Some(if P::NULL_IS_ABSENT && value.is_nullish() { None } else { Some(T::read(value, label)?) });
    Ok(())
}

/// Declares a struct of [`Arguments`], a field to a line: `b"name" => field: Presence<Type>`.
///
/// A field whose name starts with `_` is checked, and has no effect on a single server.
macro_rules! arguments {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident $(<$life:lifetime>)? {
        $($(#[$field_meta:meta])* $wire:literal => $field:ident: $presence:ident<$type:ty>,)*
    }) => {
        $(#[$meta])*
        $visibility struct $name $(<$life>)? {
            $($(#[$field_meta])* pub $field: <$crate::request::presence::$presence as $crate::request::Presence>::Of<$type>,)*
        }

        impl<'a> $crate::request::Arguments<'a> for $name $(<$life>)? {
            #[inline]
            fn has_field(name: &[u8]) -> bool {
                matches!(name, $($wire)|*)
            }

            #[inline]
            fn from_fields(
                owner: &str,
                fields: impl Iterator<Item = skink_value::Field<'a>>,
                mut other: impl FnMut(skink_value::Field<'a>) -> skink_value::Result<()>,
            ) -> skink_value::Result<Self> {
                use $crate::request::{Label, Presence, fill, presence};
                $(let mut $field = None;)*
                for field in fields {
                    match &**field.name() {
                        $($wire => fill::<presence::$presence, $type>(&mut $field, owner, field)?,)*
                        _ => other(field)?,
                    }
                }
                Ok(Self { $($field: presence::$presence::finish($field.flatten(), Label { owner, name: $wire })?,)* })
            }
        }

        impl<'a> $crate::request::Argument<'a> for $name $(<$life>)? {
            #[inline]
            fn read(value: skink_value::Value<'a>, label: $crate::request::Label<'_>) -> skink_value::Result<Self> {
                let owner = std::str::from_utf8(label.name).unwrap_or_default();
                $crate::request::Arguments::from_document(owner, $crate::request::Argument::read(value, label)?)
            }
        }
    };
}
pub(crate) use arguments;

/// For a command with no fields of its own.
impl<'a> Arguments<'a> for () {
    fn has_field(_name: &[u8]) -> bool {
        false
    }

    fn from_fields(
        _owner: &str,
        mut fields: impl Iterator<Item = Field<'a>>,
        other: impl FnMut(Field<'a>) -> Result<()>,
    ) -> Result<()> {
        fields.try_for_each(other)
    }
}
