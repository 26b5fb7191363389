//! Projections, as `find`, `$project`, `$set` and `$unset` take them.
//!
//! `parse` builds a [`tree::Tree`] with a rule for each path, and `write` copies a document through it.

mod parse;
mod tree;
mod write;

use std::sync::Arc;

use bumpalo::Bump;
use skink_value::{Doc, DocWriter, FieldPath, Result};

use crate::expression::{Measure, Reads};
use crate::filter::Filter;
use crate::plan::operators::{Rewrite, rewrite};
use crate::text::TextQuery;
use crate::{Plan, Row, Scope};
use tree::Tree;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    /// Keeps only the fields named.
    Include,
    /// Keeps all but the fields named.
    Exclude,
    /// Keeps every field, and replaces computed ones where they stand.
    Add,
}

/// A compiled projection. `Send + Sync`.
#[derive(Debug)]
pub struct Projection {
    mode: Mode,
    tree: Tree,
    /// The command's filter, if the projection has a positional `$`.
    positional: Option<Filter>,
    /// The command's filter, if the projection reads the score of its `$text`.
    scored: Option<Filter>,
}

impl Projection {
    /// `spec` has at least one field. `filter` is the command's, for the positional `$`.
    pub fn parse_for_find(spec: &Doc, filter: &Filter, scope: &Scope) -> Result<Self> {
        let mut projection = parse::projection(spec, Some(filter), scope)?;
        if TextQuery::of(filter)?.is_some() {
            let reads_score = projection.reads(Reads::default()).measures().any(|read| read == Measure::TextScore);
            projection.scored = reads_score.then(|| filter.clone());
        }
        Ok(projection)
    }

    /// The operand of `$project`.
    pub(crate) fn parse_for_stage(spec: &Doc, scope: &Scope) -> Result<Self> {
        parse::projection(spec, None, scope)
    }

    /// The operand of `$set`.
    pub(crate) fn parse_additions(spec: &Doc, scope: &Scope) -> Result<Self> {
        parse::additions(spec, scope)
    }

    /// Appends the projected document to `output`. The row need not come from a plan.
    pub fn apply(&self, mut row: Row<'_>, output: &mut Vec<u8>) -> Result<()> {
        if let Some(query) = self.scored.as_ref().map(TextQuery::of).transpose()?.flatten() {
            row.metadata.text_score = query.score(row.document)?;
        }
        self.apply_in(row, &Bump::new(), &mut DocWriter::new(output))
    }

    pub(crate) fn apply_in(&self, row: Row<'_>, arena: &Bump, output: &mut DocWriter<'_>) -> Result<()> {
        write::project(self, row, arena, output)
    }

    /// The only paths that the projection reads, unless it needs the whole document.
    pub fn paths_read(&self) -> Option<Vec<FieldPath>> {
        self.reads(Reads::everything()).into_paths()
    }

    /// What the input must hold so that the output holds `wanted`.
    pub(crate) fn reads(&self, wanted: Reads) -> Reads {
        let mut reads = match self.mode {
            _ if self.positional.is_some() => Reads::everything(),
            Mode::Include => Reads::default().with_measures_of(&wanted),
            Mode::Exclude | Mode::Add => wanted,
        };
        self.tree.add_reads(b"", &mut reads);
        reads
    }

    /// Whether the top-level field is the same in the output as in the input.
    pub(crate) fn preserves(&self, name: &[u8]) -> bool {
        match self.tree.find(name) {
            Some((_, entry)) => matches!(entry.rule, tree::Rule::Keep),
            None => self.mode != Mode::Include,
        }
    }

    /// The operator that projects each row of `input`.
    pub fn plan(self, input: Plan) -> Plan {
        rewrite(input, Project { projection: Arc::new(self), arena: Bump::new() })
    }
}

struct Project {
    projection: Arc<Projection>,
    arena: Bump,
}

impl Rewrite for Project {
    const STAGE: &'static str = "PROJECTION_DEFAULT";

    fn write(&mut self, row: Row<'_>, output: &mut DocWriter<'_>) -> Result<()> {
        self.arena.reset();
        self.projection.apply_in(row, &self.arena, output)
    }

    fn copier(&self) -> Option<Box<dyn Fn() -> Self + Send + Sync>> {
        let projection = Arc::clone(&self.projection);
        Some(Box::new(move || Self { projection: Arc::clone(&projection), arena: Bump::new() }))
    }
}
