//! Who a client is, and what it may do.
//!
//! Invariant: under `--auth` no command runs before [`admit`] has held its declared [`Need`] against the client's
//! privileges. Those are kept with the connection, and are read again only after users or roles have changed.

mod access;
mod accounts;
mod actions;
mod built_in;
mod check;
mod need;
pub mod needs;
mod pipeline;
mod privilege;
mod restriction;
pub mod scram;

pub use access::{Access, User, sign_in, sign_out};
pub use accounts::{Accounts, Book, Grants, Kind, Name};
pub use actions::Actions;
pub(crate) use actions::actions;
pub use built_in::{built_in_roles, is_built_in};
pub use check::{Check, admit, demands};
pub use need::Need;
pub use privilege::{Privileges, Resource};
pub use restriction::Restrictions;

use crate::request::Call;

/// Otherwise a client sees only the operations of its own user.
pub fn may_see_all_operations(call: &Call<'_>) -> bool {
    Check::of(call).allows(actions!("inprog"), Resource::Cluster)
}

/// Otherwise a client kills only the operations of its own user.
pub fn may_kill_any_operation(call: &Call<'_>) -> bool {
    Check::of(call).allows(actions!("killop"), Resource::Cluster)
}
