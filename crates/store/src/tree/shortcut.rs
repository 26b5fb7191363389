//! From an inner page straight to a child that is in memory. A lookup in the cache costs several misses in the CPU's.
//!
//! It keeps nothing alive. Its first uses, and every so many after, go through the cache all the same, which must know
//! what is in use.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Page;
use crate::prefetch::prefetch;

const FIRST_USES: u8 = 2;
const USES_PER_VISIT: u8 = 16;

#[derive(Default)]
pub struct Shortcut(Mutex<(Weak<Page>, u8)>);

impl Shortcut {
    /// `None` if the cache is to be asked. It never waits.
    #[inline]
    pub fn follow(&self) -> Option<Arc<Page>> {
        let (child, uses) = &mut *self.0.try_lock()?;
        *uses = if *uses < FIRST_USES + USES_PER_VISIT { *uses + 1 } else { FIRST_USES + 1 };
        (*uses > FIRST_USES + 1).then(|| child.upgrade())?
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch(self, 1);
    }

    /// Asks for the child's counts, which lie just before it, and for the child.
    #[inline]
    pub fn prefetch_target(&self) {
        self.0.try_lock().inspect(|state| prefetch(state.0.as_ptr().wrapping_byte_sub(16), 16 + size_of::<Page>()));
    }

    pub fn lead_to(&self, page: &Arc<Page>) {
        if let Some(mut state) = self.0.try_lock().filter(|state| !std::ptr::eq(state.0.as_ptr(), &**page)) {
            *state = (Arc::downgrade(page), 0);
        }
    }
}
