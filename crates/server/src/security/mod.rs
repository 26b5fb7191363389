//! Who a client is, and what it may do.

mod actions;
mod need;

pub use need::Need;

use crate::request::Call;

/// Otherwise a client sees only the operations of its own user.
pub fn may_see_all_operations(_call: &Call<'_>) -> bool {
    true
}

/// Otherwise a client kills only the operations of its own user.
pub fn may_kill_any_operation(_call: &Call<'_>) -> bool {
    true
}
