//! Real folders.

use std::path::Path;
use std::sync::Arc;

use skink_store::fs::OsFolder;
use skink_store::{Error, FORMAT_VERSION, Options, Result, Store};

use crate::support::*;

fn open(folder: &Path) -> Result<Store> {
    Store::open(Arc::new(OsFolder::new(folder)?), Options::default())
}

#[test]
fn after_a_clean_shutdown_the_data_file_alone_holds_everything() {
    let (folder, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let store = open(folder.path()).unwrap();
    let table = create(&store, RECORDS);
    fill(&store, table, 0..10_000).unwrap();
    store.close().unwrap();

    let size = std::fs::copy(folder.path().join(DATA), elsewhere.path().join(DATA)).unwrap();
    let snapshot = open(elsewhere.path()).unwrap().snapshot();
    assert_eq!(contents(&snapshot, table).unwrap(), numbered(0..10_000));
    assert!(size < snapshot.stored_bytes(table) + (400 << 10), "{size} bytes");
}

#[test]
fn after_a_crash_neither_the_journal_nor_the_data_file_may_be_missing() {
    let folder = tempfile::tempdir().unwrap();
    let table = create(&open(folder.path()).unwrap(), RECORDS);
    let aside = folder.path().join("aside");
    for name in ["journal", DATA] {
        std::fs::rename(folder.path().join(name), &aside).unwrap();
        assert!(matches!(open(folder.path()), Err(Error::JournalMissing(_) | Error::DataFileMissing)));
        std::fs::rename(&aside, folder.path().join(name)).unwrap();
    }
    assert_eq!(open(folder.path()).unwrap().snapshot().kind(table), Some(RECORDS));
}

#[test]
fn a_folder_has_one_user_at_a_time_even_if_the_lock_file_is_deleted() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path()).unwrap();
    assert!(matches!(open(folder.path()), Err(Error::Locked { process }) if process == Some(std::process::id())));
    std::fs::remove_file(folder.path().join("skink.lock")).unwrap();
    assert!(matches!(open(folder.path()), Err(Error::Locked { .. })));
    store.close().unwrap();
    assert!(open(folder.path()).is_ok());
}

#[test]
fn a_newer_format_or_a_foreign_file_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    open(folder.path()).unwrap().close().unwrap();
    let path = folder.path().join(DATA);
    let mut bytes = std::fs::read(&path).unwrap();
    bytes[8..12].copy_from_slice(&(FORMAT_VERSION + 1).to_le_bytes());
    let checksum = crc_fast::crc32_iscsi(&bytes[..4092]);
    bytes[4092..4096].copy_from_slice(&checksum.to_le_bytes());
    std::fs::write(&path, &bytes).unwrap();
    assert!(matches!(open(folder.path()), Err(Error::NewerFormat(version)) if version == FORMAT_VERSION + 1));
    assert_eq!(std::fs::read(&path).unwrap(), bytes);

    for foreign in ["", "notes"] {
        std::fs::write(&path, foreign).unwrap();
        assert!(matches!(open(folder.path()), Err(Error::Unreadable(_))));
        assert_eq!(std::fs::read_to_string(&path).unwrap(), foreign);
    }
}
