//! Cuts one column of one row group into pages.
//!
//! The `parquet` crate's column writer wants a level for every row, which would make each column cost as much as
//! there are documents, however few have it. This one takes runs. Invariant: a page starts with a row.

use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::{CompressedPage, Page};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::ColumnDescPtr;

use super::bounds::Bounds;
use super::dictionary::Dictionary;
use super::hybrid::LevelEncoder;
use super::levels::{Levels, PRESENT, Run};
use super::pages::{Compressor, PageFile};
use super::values::split;

const PAGE_SIZE: usize = 1 << 20;
const MOST_PAGE_ENTRIES: u32 = 1 << 22;
/// Pages of indexes wait in memory, because their dictionary comes first. Past this size it is closed.
const MOST_WAITING: usize = 8 << 20;

/// What one chunk after another uses.
pub struct Tools {
    compressor: Compressor,
    dictionary: Dictionary,
    /// The values of the open page.
    plain: Vec<u8>,
    page: Vec<u8>,
}

impl Tools {
    pub fn new(compressor: Compressor) -> Self {
        Self { compressor, dictionary: Dictionary::default(), plain: Vec::new(), page: Vec::new() }
    }
}

#[derive(Default)]
struct Totals {
    entries: u64,
    values: u64,
    compressed: u64,
    uncompressed: u64,
    dictionary_offset: Option<i64>,
    data_offset: Option<i64>,
}

pub struct Chunk<'a> {
    column: ColumnDescPtr,
    tools: &'a mut Tools,
    file: &'a mut PageFile,
    definitions: LevelEncoder,
    repetitions: LevelEncoder,
    page_entries: u32,
    page_values: u32,
    /// `None` once the dictionary is closed.
    waiting: Option<Vec<CompressedPage>>,
    bounds: Bounds,
    totals: Totals,
}

impl<'a> Chunk<'a> {
    pub fn new(column: ColumnDescPtr, tools: &'a mut Tools, file: &'a mut PageFile) -> Self {
        tools.dictionary.clear();
        Self {
            definitions: LevelEncoder::new(column.max_def_level()),
            repetitions: LevelEncoder::new(column.max_rep_level()),
            waiting: (column.physical_type() != Physical::BOOLEAN).then(Vec::new),
            bounds: Bounds::new(&column),
            totals: Totals::default(),
            page_entries: 0,
            page_values: 0,
            column,
            tools,
            file,
        }
    }

    /// Takes whole rows.
    pub fn add(&mut self, levels: &Levels, mut plain: &[u8]) -> Result<()> {
        let highest = self.column.max_def_level() as u8;
        let most_values = match plain.len() {
            0 => MOST_PAGE_ENTRIES,
            size => (PAGE_SIZE * levels.present as usize).div_ceil(size) as u32,
        };
        // Those of the open page's values that have been moved to it.
        let mut moved = self.page_values;
        for &Run { repetition, definition, mut count } in &levels.runs {
            let is_present = definition == PRESENT;
            while count > 0 {
                if (self.page_values >= most_values || self.page_entries >= MOST_PAGE_ENTRIES) && repetition == 0 {
                    let values = split(plain, self.bounds.width()).take((self.page_values - moved) as usize);
                    let (these, later) = plain.split_at(values.map(<[u8]>::len).sum());
                    self.tools.plain.extend_from_slice(these);
                    self.end_page()?;
                    (plain, moved) = (later, 0);
                }
                let room = most_values.saturating_sub(self.page_values);
                let taken = if count > room && is_present && repetition == 0 { room } else { count };
                self.page_values += u32::from(is_present) * taken;
                self.definitions.put(definition.min(highest), taken);
                self.repetitions.put(repetition, taken);
                self.page_entries += taken;
                count -= taken;
            }
        }
        self.tools.plain.extend_from_slice(plain);
        Ok(())
    }

    pub fn finish(mut self, rows: u64) -> Result<ColumnCloseResult> {
        self.end_page()?;
        self.close_dictionary()?;
        let Totals { entries, values, compressed, uncompressed, dictionary_offset, data_offset } = self.totals;
        let mut encodings = vec![Encoding::PLAIN, Encoding::RLE];
        encodings.extend(dictionary_offset.map(|_| Encoding::RLE_DICTIONARY));
        let metadata = ColumnChunkMetaData::builder(self.column)
            .set_compression(self.tools.compressor.codec())
            .set_encodings(encodings)
            .set_num_values(entries as i64)
            .set_total_compressed_size(compressed as i64)
            .set_total_uncompressed_size(uncompressed as i64)
            .set_dictionary_page_offset(dictionary_offset)
            .set_data_page_offset(data_offset.unwrap_or_default())
            .set_statistics(self.bounds.statistics(entries - values))
            .build()?;
        let (bloom_filter, column_index, offset_index) = (None, None, None);
        Ok(ColumnCloseResult {
            bytes_written: compressed,
            rows_written: rows,
            metadata,
            bloom_filter,
            column_index,
            offset_index,
        })
    }

    fn end_page(&mut self) -> Result<()> {
        let (entries, values) = (std::mem::take(&mut self.page_entries), std::mem::take(&mut self.page_values));
        self.totals.entries += u64::from(entries);
        self.totals.values += u64::from(values);
        let Tools { compressor, dictionary, plain, page } = self.tools;
        page.clear();
        self.repetitions.drain_into(page);
        self.definitions.drain_into(page);
        let is_indexed = self.waiting.is_some() && dictionary.encode(plain, values as usize, self.bounds.width(), page);
        if !is_indexed {
            self.bounds.observe(plain);
            match self.column.physical_type() {
                Physical::BOOLEAN => {
                    page.extend(plain.chunks(8).map(|bits| bits.iter().rfold(0, |byte, bit| byte << 1 | bit)))
                }
                _ => page.extend_from_slice(plain),
            }
        }
        plain.clear();
        let data = Page::DataPage {
            buf: compressor.compress(page)?,
            num_values: entries,
            encoding: if is_indexed { Encoding::RLE_DICTIONARY } else { Encoding::PLAIN },
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        let data = CompressedPage::new(data, page.len());
        match &mut self.waiting {
            Some(waiting)
                if is_indexed && waiting.iter().map(CompressedPage::compressed_size).sum::<usize>() < MOST_WAITING =>
            {
                waiting.push(data);
                Ok(())
            }
            _ => self.close_dictionary().and_then(|()| self.write(data)),
        }
    }

    fn close_dictionary(&mut self) -> Result<()> {
        let Some(waiting) = self.waiting.take().filter(|waiting| !waiting.is_empty()) else { return Ok(()) };
        let Tools { compressor, dictionary, .. } = self.tools;
        self.bounds.observe(&dictionary.plain);
        let buf = compressor.compress(&dictionary.plain)?;
        let page =
            Page::DictionaryPage { buf, num_values: dictionary.len, encoding: Encoding::PLAIN, is_sorted: false };
        let page = CompressedPage::new(page, dictionary.plain.len());
        [page].into_iter().chain(waiting).try_for_each(|page| self.write(page))
    }

    fn write(&mut self, page: CompressedPage) -> Result<()> {
        let is_data = page.compressed_page().is_data_page();
        let written = self.file.write(page)?;
        let offset = if is_data { &mut self.totals.data_offset } else { &mut self.totals.dictionary_offset };
        offset.get_or_insert(written.offset as i64);
        self.totals.compressed += written.compressed_size as u64;
        self.totals.uncompressed += written.uncompressed_size as u64;
        Ok(())
    }
}
