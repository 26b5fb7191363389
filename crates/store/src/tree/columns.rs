//! Numbers read out of a leaf's values and kept with the leaf, by which a scan passes over entries without looking at them.
//!
//! A leaf never changes, so a column is never out of date. It goes when its leaf leaves the cache.

use parking_lot::Mutex;

use super::Page;
use super::page::Slot;

const MOST_COLUMNS: usize = 4;
/// A leaf has room for one column for each so many bytes of its average entry.
const ENTRY_BYTES_PER_COLUMN: usize = 64;

#[derive(Default)]
pub struct Columns(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    /// Oldest first.
    columns: Vec<Column>,
    /// A bit for each name that has been asked for in vain. A leaf that is scanned only once is not worth a column.
    missed: u64,
}

struct Column {
    name: Box<[u8]>,
    numbers: Box<[f32]>,
}

impl Columns {
    fn room(leaf: &Page) -> usize {
        if leaf.level() > 0 { 0 } else { (leaf.body().len() / leaf.count() / ENTRY_BYTES_PER_COLUMN).min(MOST_COLUMNS) }
    }

    /// The most that a page's columns can take.
    pub fn memory(page: &Page) -> usize {
        Self::room(page) * (page.count() * size_of::<f32>() + 2 * size_of::<Column>())
    }
}

/// Marks the entries of one leaf that a scan has no use for.
pub struct Sieve<'a> {
    leaf: &'a Page,
    is_wanted: &'a mut [bool],
}

impl<'a> Sieve<'a> {
    pub(super) fn new(leaf: &'a Page, is_wanted: &'a mut [bool]) -> Self {
        Self { leaf, is_wanted }
    }

    /// May rule out the entries whose values `measure` outside the bounds. NaN is never outside. In one table, a name must
    /// always go with the same measure.
    pub fn keep_within(&mut self, name: &[u8], measure: impl Fn(&[u8]) -> f32, (low, high): (f32, f32)) {
        let room = Columns::room(self.leaf);
        let Some(mut kept) = (room > 0).then(|| self.leaf.columns.0.try_lock()).flatten() else { return };
        let place = kept.columns.iter().position(|column| *column.name == *name).or_else(|| {
            let bit = 1 << (xxhash_rust::xxh3::xxh3_64(name) % 64);
            kept.missed ^= bit;
            (kept.missed & bit == 0).then(|| {
                if kept.columns.len() == room {
                    kept.columns.remove(0);
                }
                kept.columns.push(Column { name: name.into(), numbers: read_column(self.leaf, measure) });
                kept.columns.len() - 1
            })
        });
        let Some(place) = place else { return };
        for (is_wanted, &number) in self.is_wanted.iter_mut().zip(&kept.columns[place].numbers) {
            *is_wanted &= !((number < low) | (number > high));
        }
    }
}

fn read_column(leaf: &Page, measure: impl Fn(&[u8]) -> f32) -> Box<[f32]> {
    let mut slot = Slot::default();
    slot.move_to(leaf, 0);
    let next = |_| {
        let number = slot.value.clone().map_or(f32::NAN, |span| measure(leaf.value(span)));
        slot.step(leaf);
        number
    };
    (0..leaf.count()).map(next).collect()
}
