//! Aggregation pipelines: `stages` parses them, `rules` rewrites them, and each [`Stage`] becomes an operator.

mod rules;
mod stages;

use bumpalo::Bump;
use skink_value::{Array, Doc, DocBuf, DocWriter, Result, Value, bail};

pub use stages::stage_names;
use stages::{Documents, Stage, Transform};

use crate::{Context, Plan, Scope};

pub struct Pipeline {
    stages: Vec<Stage>,
    scope: Scope,
}

impl Pipeline {
    pub fn parse(stages: &Array, scope: &Scope) -> Result<Self> {
        Ok(Self { stages: rules::rewrite(stages::parse(stages, scope)?), scope: scope.clone() })
    }

    pub fn plan(self, hint: Option<Value<'_>>, allow_disk_use: bool, context: &Context<'_>) -> Result<Plan> {
        if matches!(self.stages.first(), Some(Stage::Documents(_))) {
            Documents::check_namespace(context)?;
        }
        let (mut selection, rest) = rules::push_down(self.stages, &self.scope, context)?;
        (selection.hint, selection.allow_disk_use) = (hint, allow_disk_use);
        Ok(stages::plan_over(selection.plan(context)?, rest, allow_disk_use))
    }

    /// For stages that follow one which the caller runs itself.
    pub fn plan_over(self, input: Plan, allow_disk_use: bool) -> Result<Plan> {
        match self.stages.first() {
            Some(Stage::Documents(_)) => bail!(40602, "$documents must be the first stage"),
            Some(Stage::GeoNear(_)) => bail!(40603, "$geoNear must be the first stage"),
            _ => Ok(stages::plan_over(input, self.stages, allow_disk_use)),
        }
    }
}

/// The stages that an update may use, each of which turns one document into one. `Send + Sync`.
#[derive(Debug)]
pub struct Reshape {
    transforms: Vec<Transform>,
}

impl Reshape {
    pub fn parse(stages: &Array, scope: &Scope) -> Result<Self> {
        let only_transform = |stage| match stage {
            Stage::Transform(transform) => Ok(transform),
            _ => bail!(InvalidOptions, "an update can use only $set, $addFields, $unset, $project and $replaceWith"),
        };
        let transforms = stages::parse_for_update(stages, scope)?.into_iter().map(only_transform);
        Ok(Self { transforms: transforms.collect::<Result<_>>()? })
    }

    pub fn apply(&self, document: &Doc) -> Result<DocBuf> {
        let (mut current, mut next, mut arena) = (document.as_bytes().to_vec(), Vec::new(), Bump::new());
        for transform in &self.transforms {
            next.clear();
            arena.reset();
            transform.apply(Doc::from_trusted(&current).into(), &arena, &mut DocWriter::new(&mut next))?;
            std::mem::swap(&mut current, &mut next);
        }
        Ok(DocBuf::from_trusted(current))
    }
}
