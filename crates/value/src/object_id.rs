//! ObjectIds: four bytes of seconds, five chosen at random per process and a three-byte counter.

use std::fmt;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(pub [u8; 12]);

impl ObjectId {
    pub fn generate() -> Self {
        static RANDOM: LazyLock<u64> = LazyLock::new(|| getrandom::u64().unwrap_or_else(|_| fastrand::u64(..)));
        static COUNTER: AtomicU32 = AtomicU32::new(0);
        let count = COUNTER.fetch_add(1, Ordering::Relaxed).wrapping_add(*RANDOM as u32);
        let mut bytes = [0; 12];
        bytes[..4].copy_from_slice(&(jiff::Timestamp::now().as_second() as u32).to_be_bytes());
        bytes[4..9].copy_from_slice(&RANDOM.to_be_bytes()[..5]);
        bytes[9..].copy_from_slice(&count.to_be_bytes()[1..]);
        Self(bytes)
    }

    /// Reads exactly 24 hexadecimal digits.
    pub fn from_hex(digits: &[u8]) -> Option<Self> {
        let digits: &[u8; 24] = digits.try_into().ok()?;
        let number = digits
            .iter()
            .try_fold(0, |number, &digit| Some(number << 4 | u128::from(char::from(digit).to_digit(16)?)))?;
        number.to_be_bytes().last_chunk().copied().map(Self)
    }

    /// When the id was made, in seconds since 1970.
    pub fn seconds(self) -> u32 {
        u32::from_be_bytes([self.0[0], self.0[1], self.0[2], self.0[3]])
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
