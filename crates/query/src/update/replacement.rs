//! Puts a whole new document in the place of an old one, under an equal `_id`: as in MongoDB, `1` may become `1.0`.

use skink_value::{Collation, Doc, DocWriter, Kind, Result, bail, compare, ensure};

use super::immutable_id;

/// Returns whether `new` differs from `old` as it was given, before its `_id` was supplied or moved.
pub fn write(old: &Doc, new: &Doc, output: &mut Vec<u8>) -> Result<bool> {
    let (old_id, new_id) = (old.field("_id"), new.field("_id"));
    if let Some(new_id) = new_id {
        let kind = new_id.kind();
        ensure!(
            !matches!(kind, Kind::Array | Kind::Regex | Kind::Undefined),
            InvalidIdField,
            "an _id cannot be of type {kind}"
        );
        if old_id.is_some_and(|old_id| compare(old_id.value(), new_id.value(), Collation::simple()).is_ne()) {
            return Err(immutable_id());
        }
    }
    output.reserve(new.size());
    let mut output = DocWriter::new(output);
    let others = new.iter().filter(|field| !field.is_named(b"_id"));
    new_id.or(old_id).into_iter().chain(others).for_each(|field| _ = output.push_field(field));
    Ok(!new.is_empty() && new != old)
}

/// A top-level `$` name in a replacement is most likely a misplaced operator, unless it is part of a DBRef.
pub fn check_names(new: &Doc) -> Result<()> {
    let mut previous = "";
    for field in new {
        let name = if field.name().starts_with(b"$") { field.keyword() } else { "" };
        match (previous, name) {
            ("$ref", "$id") | ("$id", "$db") => {}
            ("$ref", _) | (_, "$id" | "$db") => bail!(InvalidDBRef, "a DBRef has $ref, then $id, then perhaps $db"),
            (_, "" | "$ref") => {}
            _ => bail!(DollarPrefixedFieldName, "a replacement cannot have the top-level field '{name}'"),
        }
        previous = name;
    }
    ensure!(previous != "$ref", InvalidDBRef, "a DBRef needs an $id after its $ref");
    Ok(())
}
