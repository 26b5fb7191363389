//! The values that a filter sees at a dotted path.
//!
//! - A path that stops short in a document or at a scalar gives one missing value.
//! - An array on the way stands for each document in it. Its other elements give nothing, not even a missing value.
//! - A part that spells a position in that array also selects the element there, which is not expanded if it is last.
//! - An array at the end gives its elements, and then itself.
//!
//! Recursion follows the document, whose depth is bounded.

use skink_value::{Array, BString, Doc, FieldPath, Result, Value, array_index};

/// Is given a value and its position in the outermost array that was searched for it. True stops the search.
pub(super) trait Visit<'a>: FnMut(Option<Value<'a>>, Option<usize>) -> Result<bool> {}

impl<'a, F: FnMut(Option<Value<'a>>, Option<usize>) -> Result<bool>> Visit<'a> for F {}

/// Whether `visit` accepts any value at `parts` beneath `start`.
pub(super) fn any<'a>(
    start: Option<Value<'a>>,
    parts: &[BString],
    expand_last: bool,
    visit: &mut impl Visit<'a>,
) -> Result<bool> {
    Walk { expand_last, visit }.value(start, parts, None)
}

/// Gives `visit` each value that is present at `path`. An array at the end stays whole.
pub(crate) fn for_each_value<'a>(document: &'a Doc, path: &FieldPath, mut visit: impl FnMut(Value<'a>)) {
    let mut each = |value: Option<Value<'a>>, _| {
        value.into_iter().for_each(&mut visit);
        Ok(false)
    };
    // Only a visitor can fail.
    _ = any(Some(Value::Document(document)), path.parts(), false, &mut each);
}

struct Walk<'v, V> {
    expand_last: bool,
    visit: &'v mut V,
}

impl<'a, V: Visit<'a>> Walk<'_, V> {
    fn value(&mut self, mut value: Option<Value<'a>>, mut parts: &[BString], outer: Option<usize>) -> Result<bool> {
        while let [part, rest @ ..] = parts {
            match value {
                Some(Value::Document(document)) => (value, parts) = (document.get(part), rest),
                Some(Value::Array(array)) => return self.array(array, parts, outer),
                _ => return (self.visit)(None, outer),
            }
        }
        if let (Some(Value::Array(array)), true) = (value, self.expand_last) {
            for (position, element) in array.iter().enumerate() {
                if (self.visit)(Some(element), outer.or(Some(position)))? {
                    return Ok(true);
                }
            }
        }
        (self.visit)(value, outer)
    }

    fn array(&mut self, array: &'a Array, parts: &[BString], outer: Option<usize>) -> Result<bool> {
        let (named, rest) = (array_index(&parts[0]), &parts[1..]);
        for (position, element) in array.iter().enumerate() {
            if matches!(element, Value::Document(_)) && self.value(Some(element), parts, outer.or(Some(position)))? {
                return Ok(true);
            }
            let found = named == Some(position)
                && match element {
                    _ if rest.is_empty() => (self.visit)(Some(element), outer)?,
                    Value::Document(_) | Value::Array(_) => self.value(Some(element), rest, outer)?,
                    _ => false,
                };
            if found {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
