//! What MongoDB requires of a stored document, and what it fills in.

use std::borrow::Cow;

use skink_value::{
    Doc, DocBuf, Field, Kind, MAX_DOCUMENT_SIZE, MAX_STORED_DEPTH, ObjectId, Result, Timestamp, Value, bail, ensure,
};

use crate::Db;

fn is_empty_timestamp(field: Field<'_>) -> bool {
    field.kind() == Kind::Timestamp && field.payload() == [0; 8] && !field.is_named(b"_id")
}

impl Db {
    /// The document as it will be stored: with an `_id`, which comes first, and with top-level `Timestamp(0, 0)`s
    /// set to now if `fill_timestamps`.
    #[inline]
    pub(crate) fn storable<'a>(&self, document: &'a Doc, fill_timestamps: bool) -> Result<Cow<'a, Doc>> {
        // One vector search usually shows that the rest can hold neither a second `_id` nor a timestamp.
        let mut fields = document.iter();
        if let Some(id) = fields.next().filter(|first| first.is_named(b"_id"))
            && memchr::memchr2(b'_', Kind::Timestamp as u8, fields.remainder()).is_none()
        {
            return check_id(id.value()).map(|()| Cow::Borrowed(document));
        }
        let (mut id, mut is_ready) = (None, true);
        for (place, field) in document.iter().enumerate() {
            if field.is_named(b"_id") {
                ensure!(id.replace(field).is_none(), BadValue, "a document cannot have more than one _id field");
                check_id(field.value())?;
                is_ready &= place == 0;
            }
            is_ready &= !(fill_timestamps && is_empty_timestamp(field));
        }
        if is_ready && id.is_some() {
            return Ok(Cow::Borrowed(document));
        }
        Ok(Cow::Owned(DocBuf::build(|stored| {
            stored.push("_id", id.map_or_else(|| Value::ObjectId(ObjectId::generate()), Field::value));
            for field in document.iter().filter(|field| !field.is_named(b"_id")) {
                if fill_timestamps && is_empty_timestamp(field) {
                    stored.push(field.name(), Timestamp::from_bits(self.store.next_timestamp()));
                } else {
                    stored.push_field(field);
                }
            }
        })))
    }
}

#[inline]
pub fn check_limits(document: &Doc, role: &str) -> Result<()> {
    let size = document.size();
    ensure!(
        size <= MAX_DOCUMENT_SIZE,
        BSONObjectTooLarge,
        "the {role} is too large: it has {size} bytes, and the limit is {MAX_DOCUMENT_SIZE} (16 MiB)"
    );
    ensure!(
        !document.nests_deeper_than(MAX_STORED_DEPTH),
        Overflow,
        "the {role} is nested deeper than the limit of {MAX_STORED_DEPTH} levels"
    );
    Ok(())
}

#[inline]
fn check_id(id: Value<'_>) -> Result<()> {
    match id {
        Value::Array(_) | Value::Regex { .. } | Value::Undefined => {
            bail!(InvalidIdField, "an _id cannot be of type {}", id.kind())
        }
        Value::Document(fields) => check_id_names(fields),
        _ => Ok(()),
    }
}

/// A name that starts with `$` would make the `_id` read as an operator in a filter. Only a DBRef may have such.
fn check_id_names(document: &Doc) -> Result<()> {
    let mut previous = "";
    let mut fields = document.iter().peekable();
    while let Some(field) = fields.next() {
        let name = field.keyword();
        let is_reference = match name {
            "$ref" => field.kind() == Kind::String && fields.peek().is_some_and(|next| next.is_named(b"$id")),
            "$id" => previous == "$ref",
            "$db" => previous == "$id" && field.kind() == Kind::String,
            _ => false,
        };
        if field.name().starts_with(b"$") && !is_reference {
            ensure!(
                !matches!(name, "$ref" | "$id" | "$db"),
                InvalidDBRef,
                "the _id holds a malformed DBRef at '{name}'"
            );
            bail!(DollarPrefixedFieldName, "an _id cannot hold a field whose name starts with '$': {}", field.name());
        }
        if matches!(field.kind(), Kind::Document | Kind::Array) {
            check_id_names(Doc::from_trusted(field.payload()))?;
        }
        previous = name;
    }
    Ok(())
}
