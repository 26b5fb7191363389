//! Finds one flipped bit from a CRC32C.
//!
//! A CRC is linear, so the difference between the checksum that bytes have and the one they should have, the *syndrome*,
//! depends only on where the flip is. Heavier damage can imitate one flip, so a caller confirms with a second hash.

const POLYNOMIAL: u32 = 0x82F6_3B78;

/// Flips the one bit that would explain `syndrome`, if there is one and `is_right` then accepts the bytes.
pub fn correct(bytes: &mut [u8], syndrome: u32, is_right: impl FnOnce(&[u8]) -> bool) -> bool {
    // The last bit's syndrome is the polynomial, and each earlier bit's has been through one more shift.
    let syndromes = std::iter::successors(Some(POLYNOMIAL), |later| Some((later >> 1) ^ ((later & 1) * POLYNOMIAL)));
    let Some((bit, _)) = (0..8 * bytes.len()).rev().zip(syndromes).find(|&(_, its)| its == syndrome) else {
        return false;
    };
    bytes[bit / 8] ^= 1 << (bit % 8);
    let is_corrected = is_right(bytes);
    bytes[bit / 8] ^= u8::from(!is_corrected) << (bit % 8);
    is_corrected
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codec::crc32c;

    #[test]
    fn every_bit_is_found_and_a_refused_correction_is_undone() {
        let sound: Vec<u8> = (0..300_u32).map(|place| (place * 7) as u8).collect();
        for bit in 0..8 * sound.len() {
            let mut bytes = sound.clone();
            bytes[bit / 8] ^= 1 << (bit % 8);
            let (flipped, syndrome) = (bytes.clone(), crc32c(&bytes) ^ crc32c(&sound));
            assert!(!correct(&mut bytes, syndrome, |_| false));
            assert_eq!(bytes, flipped);
            assert!(correct(&mut bytes, syndrome, |bytes| bytes == sound));
            assert_eq!(bytes, sound);
        }
    }
}
