//! The collections, views and indexes on the target, and bringing them into line with the source's.
//!
//! A collection is never altered to match. If it has been renamed, replaced or given other options, it is copied again.

use std::collections::{BTreeMap, BTreeSet};

use mongodb::sync::Client;
use skink_value::{Doc, DocBuf};

use super::catalog::{Catalog, Entry, Kind, NAMESPACE_NOT_FOUND, Source, entries};
use super::{Migration, documents, parallel};
use crate::console::{documents_bar, say};
use crate::error::{Cause, Context, Error, Result, bail, ensure};

const DUPLICATE_KEY: i32 = 11000;

pub struct Mirror<'a> {
    pub source: &'a Source,
    pub target: Client,
    migration: Migration<'a>,
    /// What this run has made, with the indexes that it should have.
    pub made: Catalog,
    /// Made, and not filled yet.
    unfilled: BTreeSet<String>,
    /// To be dropped and copied again.
    pub stale: BTreeSet<String>,
    /// By namespace and name, the indexes that have been built.
    built: BTreeMap<(String, String), DocBuf>,
    /// The names of what is being left behind.
    pub skipped: BTreeSet<String>,
}

/// Something that cannot be copied, and why.
type Obstacle = (String, String);

impl<'a> Mirror<'a> {
    /// Makes the collections, empty. Whatever cannot be copied comes to light here, before any document is.
    pub fn prepare(source: &'a Source, target: Client, migration: Migration<'a>) -> Result<Self> {
        let (made, unfilled, stale, built, skipped) = Default::default();
        let mut mirror = Self { source, target, migration, made, unfilled, stale, built, skipped };
        let catalog = source.catalog()?;
        if let Some(name) = source.database.as_ref().filter(|_| catalog.is_empty()) {
            bail!("the source has no collections in the database {name}");
        }
        let accounts = source.accounts().context("the source")?.into_iter();
        let mut obstacles: Vec<_> = accounts.map(|name| (name, "users and roles are not migrated".into())).collect();
        mirror.create(catalog, &mut obstacles)?;
        for entry in mirror.made.values().filter(|entry| !entry.indexes.is_empty()) {
            for (name, spec) in &entry.indexes {
                note_refusal(build(&mirror.target, entry, spec), index_title(entry, name), &mut obstacles)?;
            }
            // They are built faster once the documents are in.
            drop_index(&mirror.target, entry, "*")?;
        }
        mirror.overcome(obstacles).map(|()| mirror)
    }

    /// Brings everything but the changed documents up to date.
    pub fn refresh(&mut self) -> Result<()> {
        let mut catalog = self.source.catalog()?;
        for (name, made) in self.made.clone() {
            let is_sound = !self.stale.contains(&name) && !self.unfilled.contains(&name);
            if is_sound && catalog.get(&name).is_some_and(|now| now.is_same_as(&made)) {
                self.made.extend(catalog.remove_entry(&name));
            } else {
                self.remove(&made)?;
                self.made.remove(&name);
                self.unfilled.remove(&name);
                self.built.retain(|(namespace, _), _| *namespace != name);
            }
        }
        self.stale.clear();
        let mut obstacles = Vec::new();
        self.create(catalog, &mut obstacles)?;
        self.overcome(obstacles)?;
        self.fill()
    }

    pub fn is_behind(&self) -> bool {
        !self.stale.is_empty() || !self.unfilled.is_empty()
    }

    fn create(&mut self, mut wanted: Catalog, obstacles: &mut Vec<Obstacle>) -> Result<()> {
        wanted.retain(|name, _| !self.skipped.contains(name));
        let time_series = wanted.extract_if(.., |_, entry| entry.kind == Kind::TimeSeries);
        obstacles.extend(time_series.map(|(name, _)| (name, "time series are not migrated".into())));
        for empty in self.in_the_way(&wanted)? {
            self.remove(&empty)?;
        }
        for (name, entry) in wanted {
            if note_refusal(entry.run(&self.target, "create", &entry.options).map(drop), name.clone(), obstacles)? {
                self.unfilled.extend((entry.kind == Kind::Collection).then(|| name.clone()));
                self.made.insert(name, entry);
            }
        }
        Ok(())
    }

    /// What the target has under these names. It is an error if replacing any of that would lose something.
    fn in_the_way(&self, wanted: &Catalog) -> Result<Vec<Entry>> {
        let (mut found, mut occupied) = (Vec::new(), Vec::new());
        for database in wanted.values().map(|entry| entry.namespace.database()).collect::<BTreeSet<_>>() {
            for there in entries(&self.target.database(database)).context("the target")? {
                let Some(entry) = wanted.get(there.namespace.as_str()) else { continue };
                let is_vacant = match there.kind {
                    Kind::View => there.is_same_as(entry),
                    Kind::Collection | Kind::TimeSeries => {
                        let one = DocBuf::build(|fields| _ = fields.push("limit", 1).push("singleBatch", true));
                        let reply = there.run(&self.target, "find", &one).context("the target")?;
                        reply.get_document("cursor")?.get_array("firstBatch")?.is_empty()
                    }
                };
                occupied.extend((!is_vacant).then(|| there.namespace.to_string()));
                found.push(there);
            }
        }
        ensure!(
            occupied.is_empty(),
            "the target already holds data in {}: drop that, or use another",
            occupied.join(", ")
        );
        Ok(found)
    }

    fn remove(&self, entry: &Entry) -> Result<()> {
        match entry.run(&self.target, "drop", Doc::EMPTY) {
            Err(error) if error.cause() == Cause::Refused(NAMESPACE_NOT_FOUND) => Ok(()),
            outcome => outcome.map(drop).context(format_args!("cannot drop the target's {}", entry.namespace)),
        }
    }

    fn overcome(&mut self, obstacles: Vec<Obstacle>) -> Result<()> {
        let skips = self.migration.skips_unsupported;
        for (name, reason) in &obstacles {
            say(format_args!("{} {name}: {reason}", if skips { "Leaving behind" } else { "Cannot copy" }));
        }
        ensure!(
            skips || obstacles.is_empty(),
            "not everything can be copied: pass --skip-unsupported to leave that behind"
        );
        self.skipped.extend(obstacles.into_iter().map(|(name, _)| name));
        Ok(())
    }

    /// Copies the documents of the new collections, and then builds the indexes that can be.
    pub fn fill(&mut self) -> Result<()> {
        let (source, is_following) = (&self.source.client, self.migration.follow_until.is_some());
        let jobs: Vec<&Entry> = self.unfilled.iter().filter_map(|name| self.made.get(name)).collect();
        let bar = documents_bar("Copying", jobs.iter().map(|entry| entry.estimated_count(source)).sum::<Result<_>>()?);
        let filled = parallel::map(&jobs, |entry| match documents::copy(entry, source, &self.target, &bar) {
            Err(error) if is_following && documents::is_overtaken(&error) => Ok(None),
            outcome => outcome
                .map(|()| Some(entry.namespace.to_string()))
                .context(format_args!("cannot copy {}", entry.namespace)),
        })?;
        drop(bar);
        filled.into_iter().flatten().for_each(|name| _ = self.unfilled.remove(&name));
        self.update_indexes(false)
    }

    pub fn finish(&mut self) -> Result<()> {
        self.update_indexes(true)
    }

    /// Until the end, two kinds of index wait. A TTL index would delete documents that the source still has. And any
    /// may fail on documents that are out of date, such as duplicates that never existed at the same time.
    fn update_indexes(&mut self, is_final: bool) -> Result<()> {
        for (key, spec) in self.built.clone() {
            let Some(entry) = self.made.get(&key.0) else { continue };
            if entry.indexes.get(&key.1).is_none_or(|wanted| wanted.as_bytes() != spec.as_bytes()) {
                drop_index(&self.target, entry, &key.1)?;
                self.built.remove(&key);
            }
        }
        let key = |entry: &Entry, name: &String| (entry.namespace.to_string(), name.clone());
        let jobs: Vec<_> = (self.made.values())
            .flat_map(|entry| entry.indexes.iter().map(move |(name, spec)| (entry, name, spec)))
            .filter(|&(entry, name, _)| {
                !self.built.contains_key(&key(entry, name)) && !self.skipped.contains(&index_title(entry, name))
            })
            .filter(|(_, _, spec)| is_final || !spec.contains("expireAfterSeconds"))
            .collect();
        let outcomes = parallel::map(&jobs, |(entry, _, spec)| Ok(build(&self.target, entry, spec)))?;
        let mut obstacles = Vec::new();
        for ((entry, name, spec), outcome) in jobs.into_iter().zip(outcomes) {
            let title = index_title(entry, name);
            match outcome {
                Err(error) if !is_final && matches!(error.cause(), Cause::Refused(_)) => {
                    say(format_args!("Will try again later to build {title}: {error}"));
                }
                // It was not the index that the target refused, so this is not for the user to accept.
                Err(error) if error.cause() == Cause::Refused(DUPLICATE_KEY) => bail!("cannot build {title}: {error}"),
                outcome => {
                    if note_refusal(outcome, title, &mut obstacles)? {
                        self.built.insert(key(entry, name), spec.clone());
                    }
                }
            }
        }
        self.overcome(obstacles)
    }
}

fn index_title(entry: &Entry, name: &str) -> String {
    format!("the index {name} of {}", entry.namespace)
}

fn build(target: &Client, entry: &Entry, spec: &Doc) -> Result<()> {
    entry.run(target, "createIndexes", &DocBuf::build(|fields| _ = fields.array("indexes").push(spec))).map(drop)
}

fn drop_index(target: &Client, entry: &Entry, name: &str) -> Result<()> {
    let dropped = entry.run(target, "dropIndexes", &DocBuf::build(|fields| _ = fields.push("index", name)));
    dropped.map(drop).context(format_args!("cannot drop {} on the target", index_title(entry, name)))
}

/// Returns whether the target did as it was asked. Only its dislike of the thing itself is an obstacle.
fn note_refusal(outcome: Result<(), Error>, name: String, obstacles: &mut Vec<Obstacle>) -> Result<bool> {
    /// Unauthorized, data corruption, operation failed, interrupted and out of disk space.
    const OWN_TROUBLES: [i32; 5] = [13, 376, 96, 11601, 14031];
    match outcome {
        Err(error) if matches!(error.cause(), Cause::Refused(code) if !OWN_TROUBLES.contains(&code)) => {
            obstacles.push((name, error.to_string()));
            Ok(false)
        }
        outcome => outcome.map(|()| true).context(format_args!("cannot create {name} on the target")),
    }
}
