//! The image: the server's data file as of one checkpoint, with holes where that has free space.
//!
//! The file gets its name only after the manifest is written. So a folder without a manifest has no other files than
//! unfinished ones, which are safe to write over, and one that has lost its manifest is never written to.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use bson::doc;
use mongodb::sync::Database;
use skink_db::internal::{Interrupt, Verified, verify_image};
use xxhash_rust::xxh3::Xxh3;

use super::{Folder, Manifest, Time, check};
use crate::console::{bytes_bar, counted, say};
use crate::error::{Cause, Context, Result, bail, ensure};

const FILE: &str = "image";
pub const UNFINISHED: &str = "image.unfinished";

const COMMAND_NOT_FOUND: i32 = 59;

/// Copies the image, checks the copy, and writes the manifest.
pub fn take(admin: &Database, folder: &Folder, follows: bool, interrupt: &Interrupt) -> Result<Manifest> {
    let begun = match admin.run_command(doc! { "skinkBeginBackup": 1, "follow": follows }).run().context("the server") {
        Err(error) if error.cause() == Cause::Refused(COMMAND_NOT_FOUND) => {
            bail!("the server is not Skink: to copy a MongoDB, use skink migrate")
        }
        reply => reply?,
    };
    let (id, size) = (begun.get_i64("id")?, begun.get_i64("size")?.cast_unsigned());
    let downloaded = folder.open(UNFINISHED, 0).and_then(|file| download(admin, id, size, &file, interrupt));
    // If this is lost, the server lets go by itself.
    if !downloaded.as_ref().is_err_and(|error| error.cause() == Cause::Unavailable) {
        _ = admin.run_command(doc! { "skinkEndBackup": id }).run();
    }
    downloaded?;

    let path = folder.path.join(UNFINISHED);
    let verified = verify(&path, interrupt).context("the copy of the server's data file fails its checks")?;
    let time = Time::from_bits(verified.time.to_bits());
    let manifest = Manifest {
        timeline: begun.get_str("timeline")?.into(),
        image_time: time,
        image_size: size,
        image_hash: copy(File::open(&path)?, &mut io::sink(), "Hashing", interrupt)?,
        archive_size: 0,
        last_commit: None,
        through: time,
    };
    manifest.write(folder)?;
    say(format_args!("Backed up and verified {}, as of {time}.", describe(&verified)));
    Ok(manifest)
}

fn download(admin: &Database, id: i64, size: u64, file: &File, interrupt: &Interrupt) -> Result<()> {
    let (bar, mut offset) = (bytes_bar("Copying", Some(size)), 0);
    while offset < size {
        check(interrupt)?;
        let reply = admin.run_command(doc! { "skinkReadBackup": id, "offset": offset.cast_signed() }).run()?;
        let before = offset;
        for piece in reply.get_array("pieces")?.iter().filter_map(bson::Bson::as_document) {
            let (start, bytes) = (piece.get_i64("offset")?.cast_unsigned(), piece.get_binary_generic("bytes")?);
            file.write_all_at(bytes, start).context("cannot write the image")?;
            offset = start + bytes.len() as u64;
        }
        ensure!(offset > before, "the server sent {offset} bytes of {size}");
        bar.set_position(offset);
    }
    file.sync_all().context("cannot sync the image")
}

/// Gives the image its name, once there is a manifest.
pub fn settle(folder: &Folder) -> Result<()> {
    if folder.path.join(FILE).exists() {
        Ok(())
    } else {
        folder.rename(UNFINISHED, FILE).context("its image is missing")
    }
}

/// The image's name within a backup, which is the other if the backup was stopped just before its end.
pub fn name_in(backup: &Path) -> &'static str {
    if backup.join(FILE).exists() || !backup.join(UNFINISHED).exists() { FILE } else { UNFINISHED }
}

pub fn open(backup: &Path) -> Result<File> {
    let path = backup.join(name_in(backup));
    ensure!(path.is_file(), "cannot open its image: it is missing, or is not a file");
    File::open(path).context("cannot open its image")
}

/// Copies a backup's image, and fails unless it is the one that the manifest describes.
pub fn extract(backup: &Path, manifest: &Manifest, to: &mut impl Write, interrupt: &Interrupt) -> Result<()> {
    let image = open(backup)?;
    let (size, expected) = (image.metadata()?.len(), manifest.image_size);
    ensure!(size == expected, "its image is damaged: it has {size} bytes, and should have {expected}");
    ensure!(
        copy(image, to, "Copying", interrupt)? == manifest.image_hash,
        "its image is damaged: it fails its checksum"
    );
    Ok(())
}

/// Returns the hash of what it copied.
fn copy(mut from: File, to: &mut impl Write, label: &str, interrupt: &Interrupt) -> Result<String> {
    let (bar, mut hash, mut buffer) = (bytes_bar(label, Some(from.metadata()?.len())), Xxh3::new(), vec![0; 1 << 20]);
    while let size @ 1.. = from.read(&mut buffer).context("cannot read the image")? {
        check(interrupt)?;
        hash.update(&buffer[..size]);
        to.write_all(&buffer[..size]).context("cannot write the data file")?;
        bar.inc(size as u64);
    }
    Ok(format!("{:032x}", hash.digest128()))
}

pub fn verify(path: &Path, interrupt: &Interrupt) -> Result<Verified> {
    let verified = verify_image(File::open(path)?, interrupt);
    check(interrupt)?;
    let verified = verified?;
    verified.warnings.iter().for_each(|damage| say(format_args!("Warning: {damage}. Its twin is sound.")));
    Ok(verified)
}

pub fn describe(verified: &Verified) -> String {
    format!("{} in {}", counted(verified.documents, "document"), counted(verified.collections, "collection"))
}
