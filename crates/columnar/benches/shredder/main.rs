//! Times BSON in memory to a Parquet file with the default options, on one thread. Times are the least of five turns.
//!
//! With the arguments `PATH MEGABYTES` it instead saves that much of the nested documents, for `against_pymongoarrow.py`
//! and for measuring the memory of `skink convert`.

mod documents;
mod two_passes;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::Instant;

use bytes::Bytes;
use skink_columnar::{Destination, Options, Writer};
use skink_value::{Doc, DocBuf, Result};

const NESTED_DOCUMENTS: usize = 300_000;
const SPARSE_DOCUMENTS: usize = 1_000_000;
const TURNS: usize = 5;

/// Not synced, as the rivals' files are not.
struct Scratch {
    size: u64,
}

impl Destination for Scratch {
    fn create(&mut self) -> Result<File> {
        Ok(tempfile::tempfile().expect("a temporary file"))
    }

    fn complete(&mut self, file: File) -> Result<()> {
        self.size = file.metadata().expect("an open file").len();
        Ok(())
    }
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    if let [path, megabytes] = &arguments[..] {
        return save(path, megabytes.parse().expect("a number of megabytes"));
    }
    let nested = dump(documents::nested().take(NESTED_DOCUMENTS));
    println!("{NESTED_DOCUMENTS} nested documents, {} MB of BSON", nested.len() / 1_000_000);
    let [one, two, schema] =
        race([&|| one_pass(&nested), &|| two_passes::write(&nested), &|| two_passes::count_columns(&nested)]);
    println!("  one pass    {:.3} s, {} bytes", one.0, one.1);
    println!("  two passes  {:.3} s, {} bytes: {:.2} times as long", two.0, two.1, two.0 / one.0);
    println!("  of which the pass for the schema of {} columns takes {:.3} s", schema.1, schema.0);

    let [narrow, wide] = [50, 5000].map(|columns| dump(documents::sparse(columns).take(SPARSE_DOCUMENTS)));
    let values = (SPARSE_DOCUMENTS * documents::SPARSE_FIELDS) as f64;
    let times = race([&|| one_pass(&narrow), &|| one_pass(&wide), &|| two_passes::write(&narrow)]);
    let [narrow, wide, narrow_in_two] = times.map(|(seconds, _)| seconds * 1e9 / values);
    println!("{SPARSE_DOCUMENTS} documents with {} fields each", documents::SPARSE_FIELDS);
    println!("  of 50 columns     {narrow:.1} ns a value; two passes take {:.2} times as long", narrow_in_two / narrow);
    println!("  of 5,000 columns  {wide:.1} ns a value: {:.2} times as much", wide / narrow);
}

fn one_pass(dump: &[u8]) -> u64 {
    let mut writer = Writer::new(Options::default(), &std::env::temp_dir()).expect("a temporary folder");
    each(dump).for_each(|document| writer.push(document).expect("few enough columns"));
    let mut scratch = Scratch { size: 0 };
    writer.finish(&mut scratch, &mut |_| Ok(())).expect("room on the disk");
    scratch.size
}

/// They take turns, so that a change in the machine's speed falls on all.
fn race<const N: usize>(runners: [&dyn Fn() -> u64; N]) -> [(f64, u64); N] {
    let mut best = [(f64::INFINITY, 0); N];
    for _ in 0..TURNS {
        for (run, best) in runners.iter().zip(&mut best) {
            let start = Instant::now();
            let size = run();
            *best = (best.0.min(start.elapsed().as_secs_f64()), size);
        }
    }
    best
}

fn dump(documents: impl Iterator<Item = DocBuf>) -> Bytes {
    documents.map(DocBuf::into_bytes).collect::<Vec<_>>().concat().into()
}

fn each(mut dump: &[u8]) -> impl Iterator<Item = &Doc> {
    std::iter::from_fn(move || {
        let size = u32::from_le_bytes(*dump.first_chunk()?);
        dump.split_off(..size as usize).map(Doc::from_trusted)
    })
}

fn save(path: &str, megabytes: usize) {
    let (mut file, mut size) = (BufWriter::new(File::create(path).expect("a new file")), 0);
    for document in documents::nested() {
        if size >= megabytes * 1_000_000 {
            break;
        }
        file.write_all(document.as_bytes()).expect("room on the disk");
        size += document.size();
    }
    file.flush().expect("room on the disk");
}
