//! The sorter, against the standard library's stable sort.

use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};

use skink_query::sort::Sorter;
use skink_query::{Interrupt, Workspace};
use skink_value::{Code, Result};

use crate::memory::workspace;

type Pair = (Vec<u8>, Vec<u8>);

/// Keys tie often, and many agree beyond the prefix that an entry holds.
fn pairs(seed: u64, count: u32, largest_payload: usize) -> Vec<Pair> {
    let mut random = fastrand::Rng::with_seed(seed);
    let pair = |arrival: u32| {
        let mut key = vec![0; random.choice([0, 10, 20]).unwrap()];
        key.extend((0..random.usize(..5)).map(|_| random.u8(..3)));
        (key, [&arrival.to_le_bytes()[..], &vec![7; random.usize(..=largest_payload)]].concat())
    };
    (0..count).map(pair).collect()
}

/// The sorted pairs, and whether they spilled.
fn sort(mut sorter: Sorter, pairs: &[Pair]) -> Result<(Vec<Pair>, bool)> {
    pairs.iter().try_for_each(|(key, payload)| sorter.push(key, payload))?;
    let (mut sorted, mut output) = (sorter.finish(&Interrupt::default())?, Vec::new());
    while sorted.advance()? {
        output.push((sorted.key().to_vec(), sorted.payload().to_vec()));
    }
    Ok((output, sorted.used_disk()))
}

#[test]
fn sorts_stably_at_any_size_and_limit() {
    for (count, largest_payload, limit, spills) in [
        (0, 0, u64::MAX, false),
        (2000, 8, u64::MAX, false),
        (2000, 8, 0, false),
        (20_000, 100, 1, false),
        (20_000, 100, 500, false),
        (20_000, 100, u64::MAX, true),
        (20_000, 100, 9000, true),
        // More than one merge can hold, so it takes two passes.
        (120, 600_000, u64::MAX, true),
    ] {
        let mut expected = pairs(limit, count, largest_payload);
        let (actual, spilled) = sort(Sorter::new(&workspace(), true).with_limit(limit), &expected).unwrap();
        expected.sort_by(|a, b| a.0.cmp(&b.0));
        expected.truncate(limit as usize);
        assert!(actual == expected && spilled == spills, "{count} pairs, limit {limit}, spilled: {spilled}");
    }
}

#[test]
fn a_sort_that_may_not_spill_fails_past_its_limit() {
    let (mut sorter, megabyte) = (Sorter::new(&workspace(), false), vec![0; 1 << 20]);
    let accepted = (0..200).take_while(|_| sorter.push(b"key", &megabyte).is_ok()).count();
    assert_eq!(accepted, 99);
    assert_eq!(sorter.push(b"key", &megabyte).unwrap_err().code(), Code::QueryExceededMemoryLimitNoDiskUseAllowed);
}

/// A file that flips a bit at one offset, or has no room past it.
struct FaultyFile {
    bytes: Cursor<Vec<u8>>,
    offset: u64,
    is_full: bool,
}

impl Write for FaultyFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let start = self.bytes.position();
        self.bytes.write_all(bytes)?;
        if (start..self.bytes.position()).contains(&self.offset) {
            if self.is_full {
                return Err(io::ErrorKind::StorageFull.into());
            }
            self.bytes.get_mut()[self.offset as usize] ^= 0x10;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for FaultyFile {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(bytes)
    }
}

impl Seek for FaultyFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.bytes.seek(to)
    }
}

#[test]
fn a_faulty_spill_file_fails_the_sort() {
    let pairs = pairs(1, 1000, 1000);
    for offset in [0, 3, 5, 12, 17, 100_000, 400_000] {
        for (is_full, code) in [(false, Code::DataCorruptionDetected), (true, Code::OutOfDiskSpace)] {
            let workspace =
                Workspace::new(0, move || Ok(Box::new(FaultyFile { bytes: Cursor::default(), offset, is_full })));
            assert_eq!(sort(Sorter::new(&workspace, true), &pairs).err().map(|error| error.code()), Some(code));
        }
    }
}
