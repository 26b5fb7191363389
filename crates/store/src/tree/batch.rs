//! Looks several keys up side by side. One lookup is a chain of misses in the CPU's cache, and those of different keys overlap.
//!
//! Invariant: it reads no disk and never fails. What it cannot find at once is left to an ordinary lookup.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Page;
use crate::memtable::KeyHash;
use crate::prefetch::prefetch;
use crate::{Bytes, Snapshot, TableId};

/// Its key's place, the page that it has come down to unless that is the root, and its restart there.
type Lookup = (usize, Option<Arc<Page>>, usize);

impl Snapshot {
    /// More at once would be more misses than a core can have outstanding.
    pub const LOOKUPS_AT_ONCE: usize = 16;

    /// Passes on the values of some or all of the keys, each with its key's place, in that order.
    pub fn get_cached(&self, table: TableId, keys: &[&[u8]], mut found: impl FnMut(usize, Bytes<'static>)) {
        let pager = &self.version.pager;
        let tree = self.tree(table).filter(|tree| tree.runs.is_empty() && self.own.is_none() && !self.is_expired());
        let Some(root) = tree.and_then(|tree| pager.cached(tree.root?.block)) else { return };
        let is_written = self.version.memtables.iter().any(|memtable| memtable.may_hold(table));
        let is_in_tree = |&place: &usize| {
            !is_written
                || self.version.recent(table, keys[place], KeyHash::new(table, keys[place]), self.position).is_none()
        };
        let mut lookups: SmallVec<[Lookup; Self::LOOKUPS_AT_ONCE]> =
            (0..keys.len()).filter(is_in_tree).map(|place| (place, None, 0)).collect();
        for _ in 0..root.level() {
            for (place, page, child) in &mut lookups {
                let page = page.as_ref().unwrap_or(&root);
                *child = page.restart_for(keys[*place]);
                page.shortcuts[*child].prefetch();
            }
            lookups
                .iter()
                .for_each(|(_, page, child)| page.as_ref().unwrap_or(&root).shortcuts[*child].prefetch_target());
            lookups.retain(|(_, page, child)| {
                let parent = page.as_ref().unwrap_or(&root);
                let shortcut = &parent.shortcuts[*child];
                *page = shortcut
                    .follow()
                    .or_else(|| pager.cached(parent.child(*child)).inspect(|next| shortcut.lead_to(next)));
                page.as_ref().inspect(|page| page.prefetch_restarts()).is_some()
            });
        }
        for (place, leaf, restart) in &mut lookups {
            *restart = leaf.as_ref().unwrap_or(&root).restart_for(keys[*place]);
        }
        // A prefetch waits for its address to be translated. Those waits overlap only with no other work between them.
        lookups.iter().for_each(|(_, leaf, restart)| leaf.as_ref().unwrap_or(&root).prefetch_from(*restart));
        let mut values = SmallVec::<[_; Self::LOOKUPS_AT_ONCE]>::new();
        for (place, leaf, restart) in lookups {
            let leaf = leaf.unwrap_or_else(|| Arc::clone(&root));
            if let Some(span) = leaf.search_from(restart, keys[place]).1.flatten() {
                values.push((place, Bytes::in_page(leaf, span)));
            }
        }
        values.iter().for_each(|(_, value)| prefetch(value.as_ptr(), value.len().min(512) + 63));
        values.into_iter().for_each(|(place, value)| found(place, value));
    }
}
