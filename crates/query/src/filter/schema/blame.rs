//! Records which keyword refused which field, as a failed check unwinds.

use std::fmt::Display;

/// Its methods return false, so that they can end a chain of conditions: `passes || blame.field(name)`.
#[derive(Clone)]
pub(in crate::filter) enum Blame {
    /// A query asks only for yes or no, and allocates nothing.
    Unwanted,
    Wanted {
        keyword: Option<&'static str>,
        innermost_first: Vec<String>,
    },
}

impl Blame {
    pub fn wanted() -> Self {
        Blame::Wanted { keyword: None, innermost_first: Vec::new() }
    }

    /// The first keyword to be blamed is the most exact.
    pub(super) fn keyword(&mut self, name: &'static str) -> bool {
        if let Blame::Wanted { keyword, .. } = self {
            keyword.get_or_insert(name);
        }
        false
    }

    pub(super) fn field(&mut self, name: impl Display) -> bool {
        if let Blame::Wanted { innermost_first, .. } = self {
            innermost_first.push(name.to_string());
        }
        false
    }

    /// The keyword, and the dotted path of the field, which is empty for the whole document.
    pub fn into_verdict(self) -> Option<(&'static str, String)> {
        let Blame::Wanted { keyword, innermost_first: mut path } = self else { return None };
        path.reverse();
        Some((keyword?, path.join(".")))
    }
}
