//! Ranges of keys, and the two ways through them.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

impl Direction {
    /// `Less` if a walk in this direction meets `a` before `b`.
    #[inline]
    pub(crate) fn order(self, a: &[u8], b: &[u8]) -> std::cmp::Ordering {
        match self {
            Direction::Forward => a.cmp(b),
            Direction::Backward => b.cmp(a),
        }
    }
}

/// The keys from `start` up to, and not including, `end`. The default is every key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeyRange {
    pub start: Vec<u8>,
    pub end: Option<Vec<u8>>,
}

impl KeyRange {
    pub fn new(start: impl Into<Vec<u8>>, end: impl Into<Vec<u8>>) -> Self {
        Self { start: start.into(), end: Some(end.into()) }
    }

    #[inline]
    pub fn contains(&self, key: &[u8]) -> bool {
        *self.start <= *key && self.ends_after(key)
    }

    #[inline]
    pub(crate) fn ends_after(&self, key: &[u8]) -> bool {
        self.end.as_deref().is_none_or(|end| key < end)
    }

    pub(crate) fn overlaps(&self, other: &KeyRange) -> bool {
        let start = std::cmp::max(&self.start, &other.start);
        self.ends_after(start) && other.ends_after(start)
    }
}
