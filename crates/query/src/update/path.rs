//! The dotted paths of an update, read in place.

use std::cmp::Ordering;

use skink_value::{BStr, ByteSlice, MAX_MESSAGE_DEPTH, Result, ensure};

/// The part that stands for the array position that the filter matched.
pub const POSITIONAL: &[u8] = b"$";

/// The first part, and the rest if there is more.
#[inline]
pub fn split(path: &[u8]) -> (&[u8], Option<&[u8]>) {
    match path.iter().position(|&byte| byte == b'.') {
        Some(dot) => (&path[..dot], Some(&path[dot + 1..])),
        None => (path, None),
    }
}

#[inline]
pub fn parts(path: &[u8]) -> impl Iterator<Item = &[u8]> + Clone {
    path.split(|&byte| byte == b'.')
}

/// The `id` of `$[id]`, which is empty for `$[]`.
#[inline]
pub fn array_filter_name(part: &[u8]) -> Option<&[u8]> {
    part.strip_prefix(b"$[")?.strip_suffix(b"]")
}

/// Whether the part is `$[]` or `$[id]`, and so stands for several elements.
#[inline]
pub fn is_wildcard(part: &[u8]) -> bool {
    array_filter_name(part).is_some()
}

pub fn is_dynamic(part: &[u8]) -> bool {
    part == POSITIONAL || is_wildcard(part)
}

/// The array position that a part names. Unlike a filter, an update allows leading zeros.
pub fn index(part: &[u8]) -> Option<usize> {
    part.iter().all(u8::is_ascii_digit).then(|| part.to_str().ok()?.parse().ok())?
}

/// Bounds the recursion that a path can cause.
#[inline]
pub fn check_depth(path: &BStr) -> Result<()> {
    let is_shallow = path.len() <= MAX_MESSAGE_DEPTH || parts(path).count() <= MAX_MESSAGE_DEPTH;
    ensure!(is_shallow, Overflow, "a path in an update may have at most {MAX_MESSAGE_DEPTH} parts");
    Ok(())
}

/// The order in which new fields are added: by bytes, except that numbers go by value.
#[inline]
pub fn compare_names(a: &[u8], b: &[u8]) -> Ordering {
    // Numbers stay together, which keeps the order total when a name such as "1a" falls between "10" and "9".
    fn key(name: &[u8]) -> (usize, &[u8]) {
        let place = match name {
            [] | [..b'1', ..] => 0,
            _ if name.iter().all(u8::is_ascii_digit) => name.len(),
            _ => usize::MAX,
        };
        (place, name)
    }
    key(a).cmp(&key(b))
}

pub fn compare(a: &[u8], b: &[u8]) -> Ordering {
    match fork(a, b) {
        Some((a, b)) => compare_names(a, b),
        None => a.len().cmp(&b.len()),
    }
}

/// The first parts in which two paths differ. There are none if one path contains the other.
pub fn fork<'a>(a: &'a [u8], b: &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    parts(a).zip(parts(b)).find(|(a, b)| a != b)
}
