//! The plan of a `find` command.

use skink_value::{Doc, Result, Value, ensure};

use super::hint::{self, KeyLimits};
use super::operators::{ReturnKey, ShowRecordId};
use super::{Selection, operators};
use crate::filter::Filter;
use crate::projection::Projection;
use crate::sort::SortOrder;
use crate::{Context, Plan, Scope};

/// A `find` command. An empty document is the same as leaving the option out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Find<'a> {
    pub filter: &'a Doc,
    pub projection: &'a Doc,
    pub sort: &'a Doc,
    pub hint: Option<Value<'a>>,
    pub min: &'a Doc,
    pub max: &'a Doc,
    pub skip: u64,
    pub limit: Option<u64>,
    pub return_key: bool,
    pub show_record_id: bool,
    pub forbid_disk_use: bool,
}

impl Find<'_> {
    pub fn plan(&self, scope: &Scope, context: &Context<'_>) -> Result<Plan> {
        let filter = Filter::parse(self.filter, scope)?;
        let projection =
            (!self.projection.is_empty()).then(|| Projection::parse_for_find(self.projection, &filter, scope));
        let projection = projection.transpose()?.filter(|_| !self.return_key);
        let selection = Selection {
            skip: self.skip,
            limit: self.limit,
            hint: self.hint,
            paths_read: projection.as_ref().and_then(Projection::paths_read),
            allow_disk_use: !self.forbid_disk_use,
            ..Selection::new(filter)
        }
        .sorted_by(self.sort, scope)?;
        let candidate = selection.choose(KeyLimits { min: self.min, max: self.max }, context)?;
        let return_key = self.return_key.then(|| ReturnKey::new(&candidate.access));
        let mut plan = selection.build(candidate, context);
        if let Some(return_key) = return_key {
            return Ok(operators::rewrite(plan, return_key));
        }
        if let Some(projection) = projection {
            plan = projection.plan(plan);
        }
        Ok(if self.show_record_id { operators::rewrite(plan, ShowRecordId) } else { plan })
    }
}

impl<'a> Selection<'a> {
    /// Applies a command's `sort`, which may be empty or `{$natural: ±1}`. The hint must be set first.
    pub fn sorted_by(self, sort: &'a Doc, scope: &Scope) -> Result<Self> {
        if sort.is_empty() {
            return Ok(self);
        }
        let Some(direction) = hint::natural(sort)? else {
            return Ok(Self { sort: Some(SortOrder::parse(sort, scope)?), ..self });
        };
        let agrees = match self.hint {
            Some(Value::Document(hint)) => hint.is_empty() || hint::natural(hint)? == Some(direction),
            other => other.is_none(),
        };
        ensure!(agrees, BadValue, "a sort by $natural cannot go with a hint of any other order");
        Ok(Self { hint: Some(Value::Document(sort)), ..self })
    }
}
