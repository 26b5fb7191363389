//! Reads both sides in full, and compares each collection's count and a hash that does not depend on order.

use indicatif::ProgressBar;
use mongodb::sync::Client;
use skink_value::Doc;
use xxhash_rust::xxh3::xxh3_128;

use super::catalog::{Entry, Kind};
use super::mirror::Mirror;
use super::parallel;
use crate::console::{counted, documents_bar, say};
use crate::error::{Context, Result, ensure};

pub fn verify(mirror: &Mirror<'_>) -> Result<()> {
    let mut differences = Vec::new();
    let catalog = mirror.source.catalog()?;
    for (name, entry) in catalog.iter().filter(|(name, _)| !mirror.skipped.contains(*name)) {
        let is_made = |made: &Entry| made.is_same_as(entry) && made.indexes.keys().eq(entry.indexes.keys());
        if !mirror.made.get(name).is_some_and(is_made) {
            differences.push(format!("{name} was created or altered on the source meanwhile"));
        }
    }
    let dropped = mirror.made.keys().filter(|name| !catalog.contains_key(*name));
    differences.extend(dropped.map(|name| format!("{name} was dropped on the source meanwhile")));

    let collections: Vec<_> = mirror.made.values().filter(|entry| entry.kind == Kind::Collection).collect();
    let sides = [(&mirror.source.client, "source"), (&mirror.target, "target")];
    let jobs: Vec<_> =
        collections.iter().flat_map(|&entry| sides.map(|(client, side)| (entry, client, side))).collect();
    let bar = documents_bar(
        "Verifying",
        jobs.iter().map(|(entry, client, _)| entry.estimated_count(client)).sum::<Result<_>>()?,
    );
    let digests = parallel::map(&jobs, |(entry, client, side)| {
        digest(entry, client, &bar).context(format_args!("cannot verify the {side}'s {}", entry.namespace))
    })?;
    drop(bar);
    let mut documents = 0;
    for (Entry { namespace, .. }, &[(expected, source_hash), (count, hash)]) in
        collections.iter().zip(digests.as_chunks().0)
    {
        documents += count;
        if count != expected {
            differences.push(format!(
                "{namespace} has {} on the source and {count} on the target",
                counted(expected, "document")
            ));
        } else if hash != source_hash {
            differences.push(format!("{namespace} has documents that differ"));
        }
    }
    differences.iter().for_each(say);
    ensure!(
        differences.is_empty(),
        "the copy does not match the source. If that is being written to, use --follow, and stop its writers before Ctrl-C"
    );
    let (documents, collections) = (counted(documents, "document"), counted(collections.len() as u64, "collection"));
    say(format_args!("Verified {documents} in {collections}."));
    Ok(())
}

/// How many documents there are, and the sum of their hashes.
fn digest(entry: &Entry, client: &Client, bar: &ProgressBar) -> Result<(u64, u128)> {
    let (mut count, mut sum) = (0, 0_u128);
    entry.scan(client, Doc::EMPTY, |document| {
        (count, sum) = (count + 1, sum.wrapping_add(xxh3_128(document.as_bytes())));
        bar.inc(1);
        Ok(())
    })?;
    Ok((count, sum))
}
