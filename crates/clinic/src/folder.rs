//! A data folder that no server is using, opened with a healer of its own.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use skink_db::internal::{Db, FileSystem, Options};
use skink_heal::Healer;
use skink_store::DATA_FILE;

use crate::Result;

const LOCAL_FOLDER: &str = "local";
const CACHE_SIZE: u64 = 256 << 20;

pub struct Folder {
    pub db: Db,
    pub healer: Arc<Healer>,
}

impl Folder {
    pub fn open(files: Arc<dyn FileSystem>, accept_journal_loss: bool) -> skink_value::Result<Self> {
        // How much of the log to keep is for the server to say.
        let options =
            Options { cache_size: CACHE_SIZE, history_size: Some(u64::MAX), accept_journal_loss, ..Options::default() };
        let db = Db::open_untouched(Arc::clone(&files), options)?;
        Ok(Self { healer: Healer::new(&db, None, files, Arc::default()), db })
    }

    /// Reads every block and the log, and validates every collection. Returns how many bytes that was.
    pub fn examine(&self) -> skink_value::Result<u64> {
        let pass = self.healer.survey(&mut |_| Ok(()))?;
        match self.healer.audit_all(&mut |_| Ok(())) {
            // The catalog cannot be read, which the survey has found.
            Err(_) if !self.healer.findings().is_empty() => Ok(pass.bytes),
            outcome => outcome.map(|()| pass.bytes),
        }
    }
}

/// The folder, and a member's own within it, each with what goes before the names of its files.
pub fn data_folders(folder: &Path) -> Result<Vec<(PathBuf, String)>> {
    let is_data_folder = |folder: &Path| folder.join(DATA_FILE).exists() || folder.join("journal").is_dir();
    std::fs::read_dir(folder).map_err(|cause| format!("cannot read {}: {cause}", folder.display()))?;
    if !is_data_folder(folder) {
        return Err(format!(
            "{} is neither a data folder nor a backup: it has no {DATA_FILE} and no backup.json",
            folder.display()
        )
        .into());
    }
    let local = Some(folder.join(LOCAL_FOLDER))
        .filter(|local| is_data_folder(local))
        .map(|local| (local, format!("{LOCAL_FOLDER}/")));
    Ok(std::iter::once((folder.into(), String::new())).chain(local).collect())
}
