//! Carries out a checkpoint's plan for one table.

use std::sync::Arc;

use super::plan::is_readable;
use super::{Bloom, Filter, Fingerprint, Plan, Run};
use crate::data::Packing;
use crate::overlay::{Changes, Layers};
use crate::range::KeyRanges;
use crate::tree::{Builder, Merge, Output, Overhaul, Tree};
use crate::{KeyRange, Result, TableKind};

impl Plan {
    /// The runs whose ids are in `stale` are written anew, if they stay and can be read.
    pub fn apply(
        self,
        tree: &mut Tree,
        layers: Layers<'_>,
        (overhaul, stale): (Overhaul<'_>, &[u64]),
        merge: &mut Merge<'_>,
    ) -> Result<()> {
        let merged = self.merged.with(overhaul.erased);
        let rest = merged.complement();
        merge.run(tree, Changes::new(layers, merged)?, overhaul)?;
        let newest = write_run(
            Layers { runs: &layers.runs[..self.absorbed], ..layers },
            &rest,
            self.run_keys,
            tree.kind,
            &mut merge.output,
        )?;
        tree.stored_bytes += newest.as_ref().map_or(0, |run| run.stored_bytes);
        (tree.runs, tree.sweep) = (newest.into_iter().collect(), self.sweep);
        for (place, old) in layers.runs.iter().enumerate() {
            let live = old.live.shared_with(&rest);
            if place >= self.absorbed && !live.is_empty() {
                if !stale.contains(&old.id()) || !is_readable(old, &live, layers) {
                    tree.runs.push(Run { live, ..old.clone() });
                    continue;
                }
                let alone = Layers { memtables: &[], runs: std::slice::from_ref(old), ..layers };
                let fresh = write_run(alone, &live, old.root.block.entries, tree.kind, &mut merge.output)?;
                tree.stored_bytes += fresh.as_ref().map_or(0, |run| run.stored_bytes);
                tree.runs.extend(fresh);
            }
            tree.stored_bytes = tree.stored_bytes.saturating_sub(old.stored_bytes);
            merge.replaced.extend(old.blocks(layers.pager));
        }
        Ok(())
    }
}

/// Returns `None` if the layers have nothing within the ranges.
fn write_run(
    layers: Layers<'_>,
    ranges: &KeyRanges,
    keys: u64,
    kind: TableKind,
    output: &mut Output<'_>,
) -> Result<Option<Run>> {
    let (mut changes, mut bloom) = (Changes::new(layers, ranges.clone())?, Bloom::with_room_for(keys));
    let (mut builder, mut span) = (Builder::new(output, kind), KeyRange::default());
    span.start = changes.entry().unwrap_or_default().0.into();
    let last = span.end.insert(Vec::new());
    while let Some((key, value)) = changes.entry() {
        bloom.add(Fingerprint::of(key));
        builder.add_entry(key, value)?;
        key.clone_into(last);
        changes.advance()?;
    }
    last.push(0);
    let (Some(root), tree_bytes) = (builder.finish()?, builder.written_bytes) else { return Ok(None) };
    let block = output.writer.write(&Packing::PLAIN.pack(bloom.as_bytes(), 0), false, 0)?;
    let (filter, stored_bytes) = (Arc::new(Filter::new(block, bloom)), tree_bytes + block.stored_bytes());
    Ok(Some(Run { root, filter, live: ranges.within(&span), stored_bytes }))
}
