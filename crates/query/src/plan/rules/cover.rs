//! Answers from an index's keys, without reading documents.

use skink_value::FieldPath;

use crate::index::Index;
use crate::plan::bounds::Bounds;

/// The part of each key that stands in for its document.
pub(in crate::plan) struct Cover {
    /// Ascending positions in the index. Their paths start with different names.
    pub fields: Vec<usize>,
    /// Whether the reader wants only one of the rows that are alike in those fields.
    pub skips_repeats: bool,
}

/// The fields of the index whose values hold everything at `paths`.
pub(in crate::plan) fn find<'a>(
    index: &Index,
    bounds: &Bounds,
    paths: impl Iterator<Item = &'a FieldPath>,
) -> Option<Cover> {
    let fields = index.spec.fields();
    let mut needed = Vec::new();
    for path in paths {
        let field = (0..fields.len())
            .find(|&field| fields[field].path.is_prefix_of(path) && index.spec.holds_values_of(field))?;
        // A string cannot be recovered from its sort key.
        let has_sort_keys = !index.spec.collation().is_simple() && bounds.may_hold_strings(&index.spec, field);
        if index.multikey.in_field(field) || has_sort_keys {
            return None;
        }
        if !needed.contains(&field) {
            // The keys do not say in which order a nested document had two fields.
            let top = |field: usize| &fields[field].path.parts()[0];
            if needed.iter().any(|&other| top(other) == top(field)) {
                return None;
            }
            needed.push(field);
        }
    }
    needed.sort_unstable();
    Some(Cover { fields: needed, skips_repeats: false })
}
