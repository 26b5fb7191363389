//! BSON's types, by where their values go.

pub const DOUBLE: u8 = 0x01;
pub const OBJECT_ID: u8 = 0x07;
pub const BOOL: u8 = 0x08;
pub const TIMESTAMP: u8 = 0x11;
const REGEX: u8 = 0x0B;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Document,
    Array,
    /// With its terminator and without its length. All fields share one stream, as their strings often go together.
    Text,
    // These go to their field's column.
    OneByte,
    FourBytes,
    EightBytes,
    TwelveBytes,
    /// As it is, to a stream that all fields share.
    Odd,
}

impl Class {
    pub fn of(tag: u8) -> Self {
        match tag {
            0x02 => Class::Text,
            0x03 => Class::Document,
            0x04 => Class::Array,
            BOOL => Class::OneByte,
            0x10 => Class::FourBytes,
            DOUBLE | 0x09 | TIMESTAMP | 0x12 => Class::EightBytes,
            OBJECT_ID => Class::TwelveBytes,
            _ => Class::Odd,
        }
    }

    /// Of a value in a column.
    pub fn width(self) -> Option<usize> {
        match self {
            Class::OneByte => Some(1),
            Class::FourBytes => Some(4),
            Class::EightBytes => Some(8),
            Class::TwelveBytes => Some(12),
            Class::Document | Class::Array | Class::Text | Class::Odd => None,
        }
    }
}

#[inline(always)]
pub fn length_prefix(bytes: &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.first_chunk()?) as usize)
}

/// Takes a value of the class `Odd` off the front of `bytes`.
pub fn take_odd<'a>(tag: u8, bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let size = match tag {
        0x06 | 0x0A | 0x7F | 0xFF => 0,
        0x13 => 16,
        0x0F => length_prefix(bytes)?,
        0x0D | 0x0E => length_prefix(bytes)?.checked_add(4)?,
        0x05 => length_prefix(bytes)?.checked_add(5)?,
        0x0C => length_prefix(bytes)?.checked_add(16)?,
        REGEX => memchr::memchr_iter(0, bytes).nth(1)? + 1,
        _ => return None,
    };
    bytes.split_off(..size)
}

/// The name of an array's element, with its terminator. Such names are checked and made anew, and never stored.
#[derive(Clone, Copy)]
pub struct ElementName {
    pub bytes: [u8; 16],
    pub size: usize,
}

impl ElementName {
    pub const FIRST: Self = Self { bytes: *b"0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", size: 2 };

    /// No slice holds so many elements that their names outgrow `bytes`.
    #[inline]
    pub fn count_up(&mut self) {
        for digit in self.bytes[..self.size - 1].iter_mut().rev() {
            if *digit < b'9' {
                return *digit += 1;
            }
            *digit = b'0';
        }
        (self.bytes[self.size - 1], self.bytes[0]) = (b'0', b'1');
        self.size += 1;
    }
}
