//! The limits of a capped collection, and the options that set them.

use skink_value::{Doc, DocWriter, Field, Number, Result, ensure, error};

const LARGEST_SIZE: i64 = 1 << 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cap {
    /// The documents' total size as BSON. The newest document is kept whatever its size.
    pub bytes: i64,
    pub documents: Option<i64>,
}

impl Cap {
    pub(super) const NAMES: [&str; 3] = ["capped", "size", "max"];

    /// Picks [`Self::NAMES`] out of a collection's options.
    pub(super) fn parse(options: &Doc) -> Result<Option<Self>> {
        let [capped, size, max] = Self::NAMES.map(|name| super::options::given(options, name));
        let (bytes, documents) = (size.map(Self::size).transpose()?, max.map(Self::max).transpose()?);
        if !capped.map(super::options::flag).transpose()?.unwrap_or(false) {
            ensure!(bytes.is_none() && documents.is_none(), InvalidOptions, "'size' and 'max' need capped: true");
            return Ok(None);
        }
        let bytes = bytes.ok_or_else(|| error!(InvalidOptions, "a capped collection needs a 'size'"))?;
        Ok(Some(Self { bytes, documents }))
    }

    pub(super) fn size(field: Field<'_>) -> Result<i64> {
        let size = super::options::integer(field)?;
        ensure!((1..=LARGEST_SIZE).contains(&size), BadValue, "'{}' must be from 1 to {LARGEST_SIZE}", field.name());
        Ok(size)
    }

    /// Zero or less asks for no limit, which MongoDB lists as the largest one.
    pub(super) fn max(field: Field<'_>) -> Result<i64> {
        let (max, largest) = (super::options::integer(field)?, i64::from(i32::MAX));
        ensure!(max <= largest, BadValue, "'{}' must be at most {largest}", field.name());
        Ok(if max > 0 { max } else { largest })
    }

    pub(super) fn list(self, listed: &mut DocWriter<'_>) {
        listed.push("capped", true).push("size", Number::narrowest(self.bytes));
        if let Some(documents) = self.documents {
            listed.push("max", Number::narrowest(documents));
        }
    }

    pub(crate) fn is_exceeded_by(self, documents: i64, bytes: i64) -> bool {
        documents > 1 && (bytes > self.bytes || self.documents.is_some_and(|most| documents > most))
    }
}
