//! The stages that turn one document into one: `$project`, `$set`, `$unset`, `$replaceRoot` and their aliases.

use std::sync::Arc;

use bumpalo::Bump;
use skink_value::{DocBuf, DocWriter, Result, Value, bail, ensure};

use super::Stage;
use crate::expression::{Expression, Fields, Reads, parse_path};
use crate::plan::operators::{Rewrite, rewrite};
use crate::projection::Projection;
use crate::{Plan, Row, Scope};

#[derive(Debug)]
pub(in crate::pipeline) enum Transform {
    Project(Projection),
    Replace(Expression),
}

pub(super) fn parse_project(spec: Value<'_>, scope: &Scope, stages: &mut Vec<Stage>) -> Result<()> {
    let Some(spec) = spec.as_doc() else { bail!(15969, "$project needs an object, but found {}", spec.kind()) };
    ensure!(!spec.is_empty(), 51272, "$project needs at least one field");
    stages.push(Stage::Transform(Transform::Project(Projection::parse_for_stage(spec, scope)?)));
    Ok(())
}

pub(super) fn parse_set(spec: Value<'_>, scope: &Scope, stages: &mut Vec<Stage>) -> Result<()> {
    let Some(spec) = spec.as_doc() else { bail!(40272, "$set and $addFields need an object, not {}", spec.kind()) };
    stages.push(Stage::Transform(Transform::Project(Projection::parse_additions(spec, scope)?)));
    Ok(())
}

pub(super) fn parse_unset(spec: Value<'_>, scope: &Scope, stages: &mut Vec<Stage>) -> Result<()> {
    let paths = match spec {
        Value::String(_) => vec![spec],
        Value::Array(paths) => paths.iter().collect(),
        _ => bail!(31002, "$unset needs a path or an array of paths, but found {}", spec.kind()),
    };
    ensure!(!paths.is_empty(), 31119, "$unset needs at least one path");
    let mut exclusion = DocBuf::new();
    for path in paths {
        let Some(path) = path.as_string() else { bail!(31120, "$unset needs strings, but found {}", path.kind()) };
        exclusion.push(parse_path(path)?.dotted(), 0);
    }
    parse_project(Value::Document(&exclusion), scope, stages)
}

pub(super) fn parse_replace_root(spec: Value<'_>, scope: &Scope, stages: &mut Vec<Stage>) -> Result<()> {
    let [root] = Fields::new(40229, 40415, &[("newRoot", 40414)]).read("$replaceRoot", spec)?;
    parse_replace_with(root.unwrap_or(Value::Null), scope, stages)
}

pub(super) fn parse_replace_with(spec: Value<'_>, scope: &Scope, stages: &mut Vec<Stage>) -> Result<()> {
    stages.push(Stage::Transform(Transform::Replace(Expression::parse(spec, scope)?)));
    Ok(())
}

impl Transform {
    pub fn apply(&self, row: Row<'_>, arena: &Bump, output: &mut DocWriter<'_>) -> Result<()> {
        match self {
            Transform::Project(projection) => projection.apply_in(row, arena, output)?,
            Transform::Replace(root) => match root.evaluate(row, arena)? {
                Some(Value::Document(root)) => _ = output.push_all(root),
                Some(other) => bail!(40228, "the new root must be an object, but is {}", other.kind()),
                None => bail!(40228, "the new root must be an object, but is missing"),
            },
        }
        Ok(())
    }

    pub fn preserves(&self, name: &[u8]) -> bool {
        matches!(self, Transform::Project(projection) if projection.preserves(name))
    }

    pub fn reads(&self, wanted: Reads) -> Reads {
        match self {
            Transform::Project(projection) => projection.reads(wanted),
            Transform::Replace(root) => {
                let mut reads = Reads::default().with_measures_of(&wanted);
                root.add_reads(&mut reads);
                reads
            }
        }
    }

    pub fn plan(self, input: Plan) -> Plan {
        match self {
            Transform::Project(projection) => projection.plan(input),
            Transform::Replace(_) => rewrite(input, Replacing { transform: Arc::new(self), arena: Bump::new() }),
        }
    }
}

struct Replacing {
    transform: Arc<Transform>,
    arena: Bump,
}

impl Rewrite for Replacing {
    const STAGE: &'static str = "$replaceRoot";

    fn write(&mut self, row: Row<'_>, output: &mut DocWriter<'_>) -> Result<()> {
        self.arena.reset();
        self.transform.apply(row, &self.arena, output)
    }

    fn copier(&self) -> Option<Box<dyn Fn() -> Self + Send + Sync>> {
        let transform = Arc::clone(&self.transform);
        Some(Box::new(move || Self { transform: Arc::clone(&transform), arena: Bump::new() }))
    }
}
