//! What the fuzz targets share. Each writes its seeds as it starts, so no corpus is kept in the repository.

use std::path::Path;

use skink_value::DocBuf;
use skink_value::notation::parse_document;

/// Adds to the corpus that `cargo fuzz run` gives a target.
pub fn write_seeds(target: &str, seeds: impl IntoIterator<Item = Vec<u8>>) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    std::fs::create_dir_all(&folder).expect("the corpus is writable");
    for (number, seed) in seeds.into_iter().enumerate() {
        std::fs::write(folder.join(format!("seed-{number}")), seed).expect("the corpus is writable");
    }
}

pub fn document(text: &str) -> DocBuf {
    parse_document(text).expect("a sample is well formed")
}

/// A few documents with awkward values under short names.
pub fn samples() -> Vec<DocBuf> {
    include_str!("samples.txt").lines().map(document).collect()
}
