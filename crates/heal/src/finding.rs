//! What has been found, and what was done about it. The names of codes and methods are stable.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use skink_store::integrity::{BlockKind, Flaw, Spare, Symptom};
use skink_store::{KeyRange, KeyRanges, TableId};

macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($(#[$each:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum $name {
            $($(#[$each])* #[serde(rename = $text)] $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }
    };
}

named! {
    Code {
        BitFlip = "bit-flip",
        BadChecksum = "bad-checksum",
        ReadError = "read-error",
        MalformedBlock = "malformed-block",
        LostRange = "lost-range",
        BadSuperblock = "bad-superblock",
        BadLogRecord = "bad-log-record",
        BadCachedPage = "bad-cached-page",
        BadDocument = "bad-document",
        IndexMismatch = "index-mismatch",
        CountMismatch = "count-mismatch",
        MembersDisagree = "members-disagree",
        UnreadableFolder = "unreadable-folder",
    }
}

named! {
    /// Cheapest first.
    Method {
        /// Later writes, or a drop, had replaced it.
        Superseded = "superseded",
        Reread = "reread",
        Bit = "bit",
        Twin = "twin",
        Memory = "memory",
        /// The data file has all that the log's records said.
        Checkpoint = "checkpoint",
        Recount = "recount",
        Documents = "documents",
        Member = "member",
        Majority = "majority",
        /// This member was right, and the one that was wrong has been put right.
        Elsewhere = "elsewhere",
        Trusted = "trusted",
        Backup = "backup",
        Resync = "resync",
        Dropped = "dropped",
    }
}

named! {
    Finder {
        Read = "read",
        Scrub = "scrub",
        Start = "start",
        Validate = "validate",
        DbCheck = "dbCheck",
    }
}

impl From<Spare> for Method {
    fn from(spare: Spare) -> Self {
        match spare {
            Spare::Bit => Self::Bit,
            Spare::Twin => Self::Twin,
            Spare::Memory => Self::Memory,
            Spare::Reread => Self::Reread,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Trouble {
    Flaw(Flaw),
    /// They pass their checksums, and are not well formed.
    Documents {
        table: TableId,
        keys: Vec<KeyRange>,
    },
    /// `records` are the documents that the wrong entries are about, in the table `of`.
    Index {
        table: TableId,
        keys: Vec<KeyRange>,
        of: TableId,
        records: Vec<KeyRange>,
    },
    Count {
        table: TableId,
    },
    Disagreement {
        table: TableId,
        keys: KeyRange,
        is_narrowed: bool,
    },
    /// Its files could not be opened, and have been set aside or cut short. It is mended once the member has caught up.
    Folder {
        lost_everything: bool,
    },
}

impl Trouble {
    pub fn code(&self) -> Code {
        match self {
            Self::Flaw(Flaw { block, symptom, .. }) => match (block.kind, symptom) {
                (_, Symptom::BitFlip) => Code::BitFlip,
                (BlockKind::Superblock, _) => Code::BadSuperblock,
                (BlockKind::Log, _) => Code::BadLogRecord,
                (_, Symptom::BadChecksum) => Code::BadChecksum,
                (_, Symptom::ReadError) => Code::ReadError,
                (_, Symptom::Malformed) => Code::MalformedBlock,
                (_, Symptom::Lost) => Code::LostRange,
                (_, Symptom::BadCachedPage) => Code::BadCachedPage,
            },
            Self::Documents { .. } => Code::BadDocument,
            Self::Index { .. } => Code::IndexMismatch,
            Self::Count { .. } => Code::CountMismatch,
            Self::Disagreement { .. } => Code::MembersDisagree,
            Self::Folder { lost_everything: true } => Code::UnreadableFolder,
            Self::Folder { lost_everything: false } => Code::BadLogRecord,
        }
    }

    pub fn table(&self) -> Option<TableId> {
        match *self {
            Self::Flaw(ref flaw) => flaw.block.table,
            Self::Documents { table, .. } | Self::Index { table, .. } => Some(table),
            Self::Count { table } | Self::Disagreement { table, .. } => Some(table),
            Self::Folder { .. } => None,
        }
    }

    pub fn keys(&self) -> KeyRanges {
        match self {
            Self::Flaw(flaw) => flaw.block.keys.clone().into(),
            Self::Documents { keys, .. } | Self::Index { keys, .. } => keys.iter().cloned().collect(),
            Self::Disagreement { keys, .. } => keys.clone().into(),
            Self::Count { .. } | Self::Folder { .. } => KeyRanges::default(),
        }
    }

    /// Whether a second report is of the same thing.
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Flaw(own), Self::Flaw(other)) => is_same_block(own, other),
            (Self::Disagreement { keys, .. }, Self::Disagreement { keys: others, .. }) => {
                self.table() == other.table() && keys.overlaps(others)
            }
            _ => self.code() == other.code() && self.table() == other.table(),
        }
    }
}

/// A checkpoint that finds a block damaged records it as lost, which is no news.
pub(crate) fn is_same_block(Flaw { block: a, .. }: &Flaw, Flaw { block: b, .. }: &Flaw) -> bool {
    a.offset == b.offset && a.file == b.file && (a.table == b.table || a.table.is_none() || b.table.is_none())
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub id: u64,
    pub code: Code,
    pub found_by: Finder,
    /// In milliseconds since 1970.
    pub found_at: i64,
    pub namespace: Option<String>,
    pub index: Option<String>,
    /// Why the last attempt did not repair it.
    pub obstacle: Option<String>,
    pub(crate) trouble: Trouble,
    /// What attempts have changed without closing it.
    pub(crate) progress: Option<Cure>,
    #[serde(skip)]
    pub(crate) turn: Turn,
}

/// When a finding is next to be tried.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Turn {
    pub due: Instant,
    /// When it was found, or read back after a restart.
    pub known_since: Instant,
    pub tried: Option<Instant>,
    /// Whether what stood in the way may be gone in a moment.
    pub is_hopeful: bool,
}

impl Default for Turn {
    fn default() -> Self {
        let now = Instant::now();
        Self { due: now, known_since: now, tried: None, is_hopeful: true }
    }
}

impl Turn {
    /// Long enough for an election.
    pub const FRESH: Duration = Duration::from_secs(4);

    /// Readers are kept waiting for it.
    pub fn is_imminent(&self) -> bool {
        self.is_hopeful && self.known_since.elapsed() < Self::FRESH
    }

    /// The pause grows with the finding's age.
    pub fn put_off(&mut self, is_hopeful: bool) {
        let (now, age) = (Instant::now(), self.known_since.elapsed());
        let pause = match is_hopeful {
            true => (age / 8).clamp(Duration::from_millis(20), Duration::from_secs(30)),
            false => age.clamp(Duration::from_secs(30), Duration::from_hours(1)),
        };
        *self = Self { due: now + pause, tried: Some(now), is_hopeful, ..*self };
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repair {
    pub finding: Finding,
    pub method: Method,
    /// Fetched from elsewhere, or else written anew.
    pub bytes: u64,
    pub millis: u64,
    pub repaired_at: i64,
    /// The members that the data came from, or the file that has what it replaced.
    pub sources: Vec<String>,
    pub set_aside: Option<String>,
}

/// What an attempt has achieved.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Cure {
    pub method: Method,
    pub bytes: u64,
    pub sources: Vec<String>,
    pub set_aside: Option<String>,
}

impl Cure {
    pub fn by(method: Method, bytes: u64) -> Self {
        Self { method, bytes, sources: Vec::new(), set_aside: None }
    }

    /// An attempt that finds nothing left to do gives the credit to the one that did it.
    pub fn after(self, earlier: Option<Self>) -> Self {
        match earlier {
            Some(earlier) if matches!(self.method, Method::Superseded | Method::Elsewhere) => earlier,
            Some(earlier) => Self { set_aside: self.set_aside.or(earlier.set_aside), ..self },
            None => self,
        }
    }

    /// A repair in several parts goes by the dearest.
    pub fn add(&mut self, other: Self) {
        (self.method, self.bytes) = (self.method.max(other.method), self.bytes + other.bytes);
        self.sources.extend(other.sources);
        self.sources.sort_unstable();
        self.sources.dedup();
        self.set_aside = other.set_aside.or(self.set_aside.take());
    }
}

/// Why an attempt has failed. It quotes no data.
#[derive(Clone, Debug)]
pub(crate) struct Obstacle {
    pub reason: String,
    pub may_pass: bool,
}

pub(crate) type Attempt<T> = Result<T, Obstacle>;

impl Obstacle {
    pub fn passing(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), may_pass: true }
    }

    pub fn lasting(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), may_pass: false }
    }
}

impl From<skink_store::Error> for Obstacle {
    fn from(error: skink_store::Error) -> Self {
        Self {
            may_pass: !matches!(error, skink_store::Error::Damaged(_) | skink_store::Error::Halted(_)),
            reason: error.to_string(),
        }
    }
}

impl From<skink_value::Error> for Obstacle {
    fn from(error: skink_value::Error) -> Self {
        Self { reason: error.message().into(), may_pass: error.code() != skink_value::Code::DataCorruptionDetected }
    }
}
