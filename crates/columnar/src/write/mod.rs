//! Takes documents, and at their end writes the files: row group by row group, and column by column.

mod bounds;
mod chunk;
mod dictionary;
mod files;
mod hybrid;
mod levels;
mod pages;
mod values;

use std::fs::File;
use std::path::{Path, PathBuf};

use chunk::{Chunk, Tools};
use files::{Files, RowGroup, most_row_groups};
use levels::Levels;
use pages::{Compressor, PageFile};
use parquet::schema::types::SchemaDescriptor;
use skink_value::{Doc, Error, Result, ensure};
use values::Values;

use crate::Options;
use crate::error::Doing;
use crate::plan::Plan;
use crate::shred::{Segment, Shredder};

const PAGING: &str = "write a temporary file";

/// Where files go. Each is completed before the next is created.
pub trait Destination {
    /// An empty file to write.
    fn create(&mut self) -> Result<File>;
    /// Takes that file back, whole.
    fn complete(&mut self, file: File) -> Result<()>;
}

pub struct Writer {
    /// A document that fails is left half shredded, so its error is final.
    shredder: Result<Shredder, Error>,
    options: Options,
    spill_folder: PathBuf,
}

impl Writer {
    /// The values wait in `spill_folder`, in files with no name.
    pub fn new(options: Options, spill_folder: &Path) -> Result<Self> {
        options.check()?;
        let shredder = Shredder::new(spill_folder, options.row_group_size())?;
        Ok(Self { shredder: Ok(shredder), options, spill_folder: spill_folder.into() })
    }

    /// The document must be well formed.
    pub fn push(&mut self, document: &Doc) -> Result<()> {
        let shredder = self.shredder.as_mut().map_err(|error| error.clone())?;
        shredder.push(document).inspect_err(|error| self.shredder = Err(error.clone()))
    }

    /// `progress` is often told what share of the work is done, and may stop it with an error.
    pub fn finish(self, destination: &mut dyn Destination, progress: &mut dyn FnMut(f64) -> Result<()>) -> Result<()> {
        let (tree, spilled) = self.shredder?.finish()?;
        let Plan { schema, columns, meanings } =
            Plan::new(&tree, self.options.widens_numbers).doing("make the schema")?;
        drop(tree);
        let schema = SchemaDescriptor::new(schema);
        let groups = row_groups(&spilled.segments, &self.options, columns.len())?;
        let mut files = Files::new(destination, &schema, meanings.encode()?, self.options.max_file_size)?;
        let mut tools = Tools::new(Compressor::new(self.options.compression).doing("start to compress")?);
        let (mut levels, mut values) = (Levels::default(), Values::default());
        let (steps, mut done) = ((spilled.segments.len() * columns.len()) as f64, 0.0);
        for segments in groups {
            let shelves: Vec<_> = segments.iter().map(|segment| spilled.open(segment)).collect::<Result<_>>()?;
            let rows = segments.iter().map(|segment| u64::from(segment.rows)).sum();
            let (mut pages, mut chunks) = (PageFile::new(&self.spill_folder).doing(PAGING)?, Vec::new());
            for (column, descriptor) in columns.iter().zip(schema.columns()) {
                let mut chunk = Chunk::new(descriptor.clone(), &mut tools, &mut pages);
                for shelf in &shelves {
                    progress(done / steps)?;
                    levels.work_out(&column.steps, shelf)?;
                    chunk.add(&levels, values.read(column, &levels, shelf)?).doing(PAGING)?;
                    done += 1.0;
                }
                chunks.push(chunk.finish(rows).doing(PAGING)?);
            }
            files.add(RowGroup { pages: pages.finish().doing(PAGING)?, chunks })?;
        }
        files.finish()
    }
}

fn row_groups<'a>(segments: &'a [Segment], options: &Options, columns: usize) -> Result<Vec<&'a [Segment]>> {
    let (mut size, most) = (options.row_group_size(), most_row_groups(columns));
    loop {
        let mut filled = segments.first().map_or(0, |first| first.size);
        let joins = |_: &Segment, next: &Segment| {
            let fits = filled + next.size <= size;
            filled = if fits { filled + next.size } else { next.size };
            fits
        };
        let groups: Vec<_> = segments.chunk_by(joins).collect();
        if groups.len() <= most || options.max_file_size.is_some() {
            return Ok(groups);
        }
        ensure!(
            options.max_row_group_size.is_none(),
            BadValue,
            "a file of {columns} columns may have {most} row groups, and this needs {}: raise their size, or set a file size",
            groups.len()
        );
        size *= 2;
    }
}
