//! `skink inspect`: lists the live blocks of a folder's last checkpoint. It takes no lock, and changes nothing.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde_json::json;
use skink_db::internal::{BlockVisitor, FileSystem, Scratch, visit_layout};
use skink_store::DATA_FILE;
use skink_store::integrity::{Block, BlockKind};
use skink_transfer::Shelved;

use crate::Result;
use crate::folder::data_folders;

/// Visits each block, with its file's name within `path`.
pub fn visit_blocks(path: &Path, visit: BlockVisitor<'_>) -> Result<()> {
    let mut list = |files: Scratch, rename: &dyn Fn(Block) -> Option<Block>| -> Result<()> {
        let failed = |cause: &str| format!("cannot inspect {}: {cause}", path.display());
        let file = files.open(DATA_FILE).map_err(|cause| failed(&format!("{DATA_FILE}: {cause}")))?;
        let listed = visit_layout(file, &mut |block, namespace, index| {
            rename(block).into_iter().for_each(|block| visit(block, namespace, index))
        });
        Ok(listed.map_err(|error| failed(error.message()))?)
    };
    if let Some(backup) = Shelved::find(path) {
        let in_image = |block: Block| (block.kind != BlockKind::Log).then(|| block.in_file(backup.image_name().into()));
        return list(backup.as_data_folder()?, &in_image);
    }
    data_folders(path)?.into_iter().try_for_each(|(folder, prefix)| {
        list(Scratch::over(&folder), &|block| {
            let file = format!("{prefix}{}", block.file);
            Some(block.in_file(file))
        })
    })
}

pub fn inspect(path: &Path, as_json: bool) -> Result<bool> {
    let (mut out, mut written) = (BufWriter::new(io::stdout().lock()), Ok(()));
    visit_blocks(path, &mut |Block { kind, file, offset, length, twins, .. }, namespace, index| {
        let kind = kind.name();
        let line = if as_json {
            json!({ "file": file, "offset": offset, "length": length, "ns": namespace, "index": index, "kind": kind, "twins": twins }).to_string()
        } else {
            let owner = [namespace, index]
                .into_iter()
                .flatten()
                .map(|name| format!(" {}", name.escape_debug()))
                .collect::<String>();
            format!("{file} {offset:>12} {length:>9} {kind:<10}{owner}").trim_end().into()
        };
        if written.is_ok() {
            written = writeln!(out, "{line}");
        }
    })?;
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(true),
    }
}
