//! A backup that is read where it lies, without being restored or changed.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skink_db::internal::{Db, Interrupt, Restoration, Scratch};

use super::archive::Reader;
use super::{Manifest, Time, image, restore};
use crate::error::{Result, bail};

pub struct Shelved {
    folder: PathBuf,
    manifest: Result<Manifest>,
}

impl Shelved {
    /// `None` if the folder is not a backup. One whose manifest is damaged still is.
    pub fn find(folder: &Path) -> Option<Self> {
        Manifest::read(folder).transpose().map(|manifest| Self { folder: folder.into(), manifest })
    }

    fn manifest(&self) -> Result<&Manifest> {
        match &self.manifest {
            Ok(manifest) => Ok(manifest),
            Err(error) => bail!("{error}"),
        }
    }

    /// Within the folder.
    pub fn image_name(&self) -> &'static str {
        image::name_in(&self.folder)
    }

    /// A data folder that holds the image, and keeps any changes to itself.
    pub fn as_data_folder(&self) -> Result<Scratch> {
        let scratch = Scratch::over(&self.folder).without_locking();
        scratch.link(Restoration::DATA_FILE, image::open(&self.folder)?)?;
        Ok(scratch)
    }

    /// What is wrong with the manifest, with the image as a whole, and with the archive.
    pub fn faults(&self) -> Vec<String> {
        let outcomes = self.manifest().map(|manifest| {
            let read_archive = || {
                let mut archive = Reader::open(&self.folder, manifest)?;
                while archive.next()?.is_some() {}
                Ok(())
            };
            vec![image::extract(&self.folder, manifest, &mut io::sink(), &Interrupt::default()), read_archive()]
        });
        let outcomes = outcomes.unwrap_or_else(|error| vec![Err(error)]);
        outcomes.into_iter().filter_map(|outcome| Some(outcome.err()?.to_string())).collect()
    }

    /// The latest state that it has, and the time of that.
    pub fn open_latest(&self) -> Result<(Db, Time)> {
        let (manifest, restoration) = (self.manifest()?, Restoration::open(Arc::new(self.as_data_folder()?))?);
        restore::replay(&self.folder, manifest, manifest.through, &restoration, &Interrupt::default())?;
        Ok((restoration.into_db(), manifest.through))
    }
}
