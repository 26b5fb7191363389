//! Usage by collection. A connection counts for the few that it has used lately, and hands the rest to the server.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::{Finished, Usage};

const RECENT: usize = 16;

/// A client may read any name at all, so names beyond this many go uncounted.
const MOST_NAMESPACES: usize = 20_000;
const LONGEST_NAME: usize = 255;

/// By `database.collection`.
#[derive(Default)]
pub struct Namespaces(pub BTreeMap<Vec<u8>, Usage>);

impl Namespaces {
    fn add(&mut self, Entry { name, usage }: &Entry) {
        if let Some(sum) = self.0.get_mut(name) {
            sum.add(usage);
        } else if self.0.len() < MOST_NAMESPACES {
            self.0.insert(name.clone(), usage.clone());
        }
    }

    /// One collection, or a whole database.
    pub fn forget(&mut self, database: &[u8], collection: Option<&[u8]>) {
        self.0.retain(|name, _| {
            collection_in(database, name).is_none_or(|found| collection.is_some_and(|dropped| dropped != found))
        });
    }
}

#[derive(Default)]
pub struct RecentNamespaces {
    entries: Vec<Entry>,
    next_to_go: usize,
}

#[derive(Default)]
struct Entry {
    name: Vec<u8>,
    usage: Usage,
}

#[inline]
fn collection_in<'a>(database: &[u8], name: &'a [u8]) -> Option<&'a [u8]> {
    name.strip_prefix(database)?.strip_prefix(b".")
}

impl RecentNamespaces {
    #[inline]
    pub fn count(&mut self, finished: &Finished<'_>, all: &Mutex<Namespaces>) {
        let (database, Some(collection)) = finished.target() else { return };
        let is_it = |entry: &&mut Entry| {
            entry.name.len() == database.len() + 1 + collection.len()
                && collection_in(database, &entry.name) == Some(collection)
        };
        if let Some(entry) = self.entries.iter_mut().find(is_it) {
            entry.usage.count(finished);
        } else if database.len() + collection.len() < LONGEST_NAME && !finished.has_failed() {
            let Entry { name, usage } = self.make_room(all);
            [database, b".", collection].into_iter().for_each(|part| name.extend_from_slice(part));
            usage.count(finished);
        }
    }

    fn make_room(&mut self, all: &Mutex<Namespaces>) -> &mut Entry {
        let mut place = self.entries.len();
        if place < RECENT {
            self.entries.push(Entry::default());
        } else {
            (place, self.next_to_go) = (self.next_to_go, (self.next_to_go + 1) % RECENT);
            all.lock().add(&self.entries[place]);
        }
        let entry = &mut self.entries[place];
        entry.name.clear();
        entry.usage = Usage::default();
        entry
    }

    pub fn hand_over(&mut self, all: &Mutex<Namespaces>) {
        self.entries.drain(..).for_each(|entry| all.lock().add(&entry));
    }
}
