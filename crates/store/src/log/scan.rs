//! Checks the retained log against the device, a segment at a time.

use std::ops::Range;

use super::history::Span;
use super::record::{ALIGNMENT, Kind, Record};
use super::{History, Log, Position};
use crate::Stamp;
use crate::data::PAGE;
use crate::fs::File;
use crate::integrity::{Block, BlockKind, Flaw, Spare, Symptom};

/// A record, or bytes in which there is none.
pub(super) struct Piece {
    pub bytes: Range<usize>,
    pub contents: Contents,
}

pub(super) enum Contents {
    Record(Outline),
    Gap(Symptom),
}

#[derive(Clone, Copy)]
pub(super) struct Outline {
    pub kind: Kind,
    pub index: Position,
    pub stamp: Option<Stamp>,
    pub payload_size: usize,
    pub is_corrected: bool,
}

/// A span's bytes, with single bits corrected, and what they hold.
pub(super) struct Scanned {
    pub bytes: Vec<u8>,
    pub pieces: Vec<Piece>,
}

impl Scanned {
    pub fn read(file: Option<&dyn File>, span: Span) -> Self {
        let mut bytes = vec![0; span.end.min(super::recovery::LARGEST_SEGMENT) as usize];
        let mut unreadable = Vec::new();
        if file.is_none_or(|file| file.read_at(&mut bytes, 0).is_err()) {
            for (page, offset) in bytes.chunks_mut(PAGE as usize).zip((0..).step_by(PAGE as usize)) {
                if file.is_none_or(|file| file.read_at(page, offset as u64).is_err()) {
                    page.fill(0);
                    unreadable.push(offset..offset + page.len());
                }
            }
        }
        let (salt, mut pieces, mut at) = (span.name.record_salt(), Vec::<Piece>::new(), 0);
        let mut plausible = 0..u64::MAX;
        while at < bytes.len() {
            let outline = |bytes: &[u8], is_corrected| match Record::decode(bytes, salt, &plausible)? {
                (record @ Record { kind, index, payload, .. }, true) => Some((
                    Outline { kind, index, stamp: record.stamp(), payload_size: payload.len(), is_corrected },
                    record.size(),
                )),
                (_, false) => None,
            };
            let gap = pieces.last_mut().filter(|last| matches!(last.contents, Contents::Gap(_)));
            let found = outline(&bytes[at..], false).or_else(|| {
                (gap.is_none() && Record::correct(&mut bytes[at..], salt)).then(|| outline(&bytes[at..], true))?
            });
            let end = bytes.len().min(at + found.map_or(ALIGNMENT, |(_, size)| size));
            match (found, gap) {
                (Some((record, _)), _) => {
                    plausible = record.index.0..record.index.0.saturating_add(super::recovery::PLAUSIBLE_RECORDS);
                    pieces.push(Piece { bytes: at..end, contents: Contents::Record(record) });
                }
                (None, Some(gap)) => gap.bytes.end = end,
                (None, None) => pieces.push(Piece { bytes: at..end, contents: Contents::Gap(Symptom::BadChecksum) }),
            }
            at = end;
        }
        for Piece { bytes, contents } in &mut pieces {
            if let Contents::Gap(symptom) = contents
                && unreadable.iter().any(|page| page.start < bytes.end && bytes.start < page.end)
            {
                *symptom = Symptom::ReadError;
            }
        }
        Self { bytes, pieces }
    }

    /// Whether sound records cover these bytes.
    pub fn covers(&self, bytes: &Range<usize>) -> bool {
        let mut within =
            self.pieces.iter().filter(|piece| piece.bytes.start < bytes.end && bytes.start < piece.bytes.end);
        within.all(|piece| matches!(piece.contents, Contents::Record(_)))
    }
}

impl History {
    /// One for each segment.
    pub fn blocks(&self) -> Vec<Block> {
        self.spans().map(|span| Block::new(BlockKind::Log, span.name.path(), 0, span.end)).collect()
    }
}

impl Log {
    pub fn blocks(&self) -> Vec<Block> {
        self.history(History::blocks)
    }

    pub(super) fn span_in(&self, file: &str) -> Option<Span> {
        self.history(|history| history.spans().find(|span| span.name.path() == file))
    }

    pub(super) fn scan_device(&self, span: Span) -> Scanned {
        Scanned::read(self.fs.open_uncached(&span.name.path()).ok().as_deref(), span)
    }

    /// As readers would find it.
    pub(super) fn scan_cached(&self, span: Span) -> Scanned {
        Scanned::read(self.fs.open(&span.name.path()).ok().as_deref(), span)
    }

    pub fn examine(&self, file: &str) -> Vec<Flaw> {
        let Some(span) = self.span_in(file) else { return Vec::new() };
        let cached = std::cell::LazyCell::new(|| self.scan_cached(span));
        let flaw = |Piece { bytes, contents }| {
            let (symptom, spare) = match contents {
                Contents::Record(record) => record.is_corrected.then_some((Symptom::BitFlip, Some(Spare::Bit)))?,
                Contents::Gap(symptom) => (symptom, cached.covers(&bytes).then_some(Spare::Memory)),
            };
            Some(Flaw {
                block: Block::new(BlockKind::Log, file.into(), bytes.start as u64, bytes.len() as u64),
                symptom,
                spare,
            })
        };
        let flaws = self.scan_device(span).pieces.into_iter().filter_map(flaw).collect();
        // A segment that was given up during the read may have been deleted or written over.
        if self.span_in(file).is_some() { flaws } else { Vec::new() }
    }
}
