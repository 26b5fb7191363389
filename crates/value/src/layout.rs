//! Finds the top-level fields of one document after another, faster than walking each afresh.
//!
//! A walk is slow because it cannot look at a field before it has found the end of the last one's name. But a
//! collection's documents mostly have the same fields in the same order, so this remembers the tag and the name that it
//! last met at each place, and only checks them. It also keeps its place, so that no field is passed twice.
//!
//! Invariant: whatever the bytes and whatever came before, [`Layout::get`] gives what [`Doc::get`] does.

use std::cell::RefCell;

use crate::document::{length_prefix, size_rule};
use crate::{Doc, Kind, Value};

/// Later fields are found by walking.
const MOST_PLACES: usize = 64;

/// A header is a tag, a name and a NUL. From a longer one on, fields are found by walking.
const LONGEST_HEADER: usize = 24;

/// Learning a place costs several times as much as walking past it. So that documents with no common layout cost little
/// more than a walk, one place is relearned for this many documents, after a burst of [`MOST_PLACES`].
const DOCUMENTS_PER_LESSON: usize = 8;

type Words = [u64; LONGEST_HEADER / 8];

#[derive(Default)]
pub struct Layout(RefCell<Known>);

#[derive(Default)]
struct Known {
    /// The address of the current document.
    document: usize,
    places: Vec<Place>,
    /// How many of the places are known to be true of the current document, and where the field after them starts.
    checked: usize,
    frontier: usize,
    /// The documents that must still pass to pay for what has been relearned.
    debt: usize,
}

struct Place {
    header: Words,
    mask: Words,
    sketch: u32,
    kind: Kind,
    header_size: u8,
    /// As [`size_rule`] gives it.
    size_rule: (u8, bool),
    /// In the current document, if it has been checked.
    start: usize,
    end: usize,
}

/// Tells most names apart in one comparison.
#[inline]
fn sketch(name: &[u8]) -> u32 {
    let byte = |byte: Option<&u8>| byte.map_or(0, |&byte| u32::from(byte));
    (name.len() as u32) << 16 | byte(name.first()) << 8 | byte(name.last())
}

#[inline(always)]
fn words(bytes: &[u8; LONGEST_HEADER]) -> Words {
    let words = bytes.as_chunks().0;
    [u64::from_le_bytes(words[0]), u64::from_le_bytes(words[1]), u64::from_le_bytes(words[2])]
}

impl Layout {
    /// Makes this the document that lookups are fast in.
    #[inline]
    pub fn move_to(&mut self, document: &Doc) {
        let known = self.0.get_mut();
        (known.document, known.checked, known.frontier) = (document.as_bytes().as_ptr().addr(), 0, size_of::<i32>());
        known.debt = known.debt.saturating_sub(1);
    }

    /// The document must not have changed since [`Self::move_to`]. Any other may be asked about too.
    #[inline]
    pub fn get<'a>(&self, document: &'a Doc, name: &[u8]) -> Option<Value<'a>> {
        self.find(document, name).map(|(kind, payload)| Value::decode(kind, payload))
    }

    fn find<'a>(&self, document: &'a Doc, name: &[u8]) -> Option<(Kind, &'a [u8])> {
        let (known, bytes, sketch) = (&mut *self.0.borrow_mut(), document.as_bytes(), sketch(name));
        if known.document != bytes.as_ptr().addr() {
            return walk(bytes, size_of::<i32>(), name);
        }
        let is_wanted = |place: &Place| place.sketch == sketch && place.is_named(name, bytes);
        if let Some(place) = known.places[..known.checked].iter().find(|place| is_wanted(place)) {
            return place.field_in(bytes);
        }
        loop {
            let (mut checked, mut frontier) = (known.checked, known.frontier);
            for place in &mut known.places[checked..] {
                let Some(end) = place.end_if_at(frontier, bytes) else { break };
                (place.start, place.end) = (frontier, end);
                (checked, frontier) = (checked + 1, end);
                if is_wanted(place) {
                    (known.checked, known.frontier) = (checked, frontier);
                    return place.field_in(bytes);
                }
            }
            (known.checked, known.frontier) = (checked, frontier);
            if known.debt > MOST_PLACES * DOCUMENTS_PER_LESSON || !known.learn_next(bytes) {
                return walk(bytes, frontier, name);
            }
        }
    }
}

fn walk<'a>(bytes: &'a [u8], from: usize, name: &[u8]) -> Option<(Kind, &'a [u8])> {
    // Four bytes before any field, the rest reads as a document.
    let field = Doc::from_trusted(bytes.get(from - size_of::<i32>()..)?).field(name)?;
    Some((field.kind(), field.payload()))
}

impl Known {
    /// Replaces the first unchecked place with one that is true of the document, if it can.
    #[inline(never)]
    fn learn_next(&mut self, bytes: &[u8]) -> bool {
        let learned = bytes.get(self.frontier..).and_then(<[u8]>::first_chunk).and_then(Place::of);
        let Some(place) = learned.filter(|place| place.end_if_at(self.frontier, bytes).is_some()) else { return false };
        match self.places.get_mut(self.checked) {
            Some(known) => (*known, self.debt) = (place, self.debt + DOCUMENTS_PER_LESSON),
            None if self.checked < MOST_PLACES => self.places.push(place),
            None => return false,
        }
        true
    }
}

impl Place {
    #[inline]
    fn of(window: &[u8; LONGEST_HEADER]) -> Option<Self> {
        const MASKS: [u8; 2 * LONGEST_HEADER] = *const { [[0xFF; LONGEST_HEADER], [0; LONGEST_HEADER]] }
            .as_flattened()
            .first_chunk()
            .expect("the sizes agree");
        let kind = Kind::from_tag(window[0]).filter(|&kind| kind != Kind::Regex)?;
        let (name, _) = crate::document::split_c_string(&window[1..])?;
        let header_size = name.len() + 2;
        let (found, mask) = (words(window), words(MASKS[LONGEST_HEADER - header_size..].first_chunk()?));
        let header = std::array::from_fn(|word| found[word] & mask[word]);
        let (sketch, size_rule, header_size) = (sketch(name), size_rule(kind), header_size as u8);
        Some(Self { header, mask, sketch, kind, header_size, size_rule, start: 0, end: 0 })
    }

    /// Where the field at `start` ends, if it has this header.
    #[inline(always)]
    fn end_if_at(&self, start: usize, bytes: &[u8]) -> Option<usize> {
        let rest = bytes.get(start..)?;
        let found = words(rest.first_chunk()?);
        let differs = |word: usize| (found[word] & self.mask[word]) ^ self.header[word];
        if differs(0) | differs(1) | differs(2) != 0 {
            return None;
        }
        let (header_size, (fixed, has_length)) = (usize::from(self.header_size), self.size_rule);
        let more = if has_length { length_prefix(rest.get(header_size..)?)? } else { 0 };
        (start + header_size + usize::from(fixed)).checked_add(more)
    }

    #[inline]
    fn is_named(&self, name: &[u8], bytes: &[u8]) -> bool {
        let ours = bytes.get(self.start + 1..self.start + usize::from(self.header_size) - 1).unwrap_or_default();
        ours.len() == name.len() && ours.iter().zip(name).all(|(ours, theirs)| ours == theirs)
    }

    #[inline]
    fn field_in<'a>(&self, bytes: &'a [u8]) -> Option<(Kind, &'a [u8])> {
        Some((self.kind, bytes.get(self.start + usize::from(self.header_size)..self.end)?))
    }
}
