//! Compares short strings, such as field names, a word at a time. A call to `memcmp` takes longer than they do.

/// Up to this length, a name's two ends are all of it.
const LONGEST_SHORT: usize = 16;

pub struct Name {
    ends: (u64, u64),
    text: Box<str>,
}

impl Name {
    pub fn new(text: &str) -> Self {
        Self { ends: ends(text.as_bytes()), text: text.into() }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    #[inline(always)]
    pub fn is(&self, name: &[u8]) -> bool {
        self.text.len() == name.len()
            && self.ends == ends(name)
            && (name.len() <= LONGEST_SHORT || self.text.as_bytes() == name)
    }
}

#[inline(always)]
pub fn is_same(one: &[u8], other: &[u8]) -> bool {
    one.len() == other.len() && ends(one) == ends(other) && (one.len() <= LONGEST_SHORT || one == other)
}

#[inline(always)]
pub fn is_ascii(text: &[u8]) -> bool {
    let (head, tail) = ends(text);
    if text.len() <= LONGEST_SHORT { (head | tail) & 0x8080_8080_8080_8080 == 0 } else { text.is_ascii() }
}

#[inline(always)]
fn ends(name: &[u8]) -> (u64, u64) {
    if let (Some(&head), Some(&tail)) = (name.first_chunk(), name.last_chunk()) {
        (u64::from_le_bytes(head), u64::from_le_bytes(tail))
    } else if let (Some(&head), Some(&tail)) = (name.first_chunk(), name.last_chunk()) {
        (u32::from_le_bytes(head).into(), u32::from_le_bytes(tail).into())
    } else if let (Some(&first), Some(&last)) = (name.first(), name.last()) {
        (u16::from_le_bytes([first, name[name.len() / 2]]).into(), last.into())
    } else {
        (0, 0)
    }
}
