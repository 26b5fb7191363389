//! Output appears whole, or not at all.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use skink_columnar::{Destination, Staging};

fn staged(folder: &Path, contents: &[&str]) -> Staging {
    let mut staging = Staging::new(File::open(folder).unwrap().into(), "a.b.parquet".as_ref(), true).unwrap();
    for text in contents {
        let mut file = staging.create().unwrap();
        file.write_all(text.as_bytes()).unwrap();
        staging.complete(file).unwrap();
    }
    staging
}

fn listing(folder: &Path) -> Vec<String> {
    let describe =
        |entry: fs::DirEntry| format!("{} {}", entry.file_name().display(), fs::read_to_string(entry.path()).unwrap());
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().map(Result::unwrap).map(describe).collect();
    files.sort();
    files
}

#[test]
fn an_output_replaces_all_of_the_last_one_or_none_of_it() {
    let folder = tempfile::tempdir().unwrap();
    staged(folder.path(), &["one", "two", "three"]).publish().unwrap();
    drop(staged(folder.path(), &["abandoned"]));
    assert_eq!(listing(folder.path()), ["a.b.1.parquet one", "a.b.2.parquet two", "a.b.3.parquet three"]);
    staged(folder.path(), &["new"]).publish().unwrap();
    assert_eq!(listing(folder.path()), ["a.b.1.parquet new"]);
}

#[test]
fn a_link_is_neither_followed_nor_replaced() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("precious"), "kept").unwrap();
    std::os::unix::fs::symlink("precious", folder.path().join("a.b.2.parquet")).unwrap();
    assert!(staged(folder.path(), &["one", "two"]).publish().unwrap_err().message().contains("a link"));
    assert_eq!(listing(folder.path()), ["a.b.2.parquet kept", "precious kept"]);
}
