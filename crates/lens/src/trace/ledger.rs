//! Accounts by name, of which there are only so many.

use foldhash::HashMap;

/// An account's place in the order of opening.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AccountId(pub u16);

impl AccountId {
    /// Shared by every name after the first thousand.
    pub const OVERFLOW: Self = Self(1000);
}

pub struct Ledger<T> {
    ids: HashMap<String, AccountId>,
    accounts: Vec<T>,
}

impl<T> Ledger<T> {
    /// Allocates only for a name that is new.
    pub fn find(&mut self, name: &str, open: impl FnOnce(AccountId) -> T) -> AccountId {
        let id = self.ids.get(name).copied().unwrap_or_else(|| {
            let id = AccountId(self.ids.len() as u16);
            if id != AccountId::OVERFLOW {
                self.ids.insert(name.into(), id);
            }
            id
        });
        if usize::from(id.0) == self.accounts.len() {
            self.accounts.push(open(id));
        }
        id
    }

    pub fn account(&mut self, id: AccountId) -> &mut T {
        &mut self.accounts[usize::from(id.0)]
    }

    pub fn into_accounts(self) -> Vec<T> {
        self.accounts
    }
}

impl<T> Default for Ledger<T> {
    fn default() -> Self {
        Self { ids: HashMap::default(), accounts: Vec::new() }
    }
}
