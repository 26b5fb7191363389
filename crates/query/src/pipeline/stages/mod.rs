//! The table of stages, and what the rules and the planner need to know about each.

mod bucket;
mod bucket_auto;
mod count;
mod densify;
mod documents;
mod facet;
mod fill;
mod geo_near;
mod group;
mod join;
mod matching;
mod redact;
mod replay;
mod sample;
mod sort;
mod transform;
mod unwind;
mod window;
mod window_fields;

use skink_value::{Array, Doc, Error, Field, Result, Value, bail, ensure};

pub(super) use documents::Documents;
pub(super) use transform::Transform;

use crate::expression::Reads;
use crate::filter::refuse_near;
use crate::plan::operators;
use crate::{Plan, Scope};

/// Operators call one another recursively, so this also bounds the stack that a plan needs.
const MAX_STAGES: usize = 1000;

/// Appends the stages that one written stage stands for.
type Parse = fn(Value<'_>, &Scope, &mut Vec<Stage>) -> Result<()>;

const STAGES: &[(&str, Parse)] = &[
    ("$match", parse_match),
    ("$project", transform::parse_project),
    ("$group", group::parse),
    ("$sort", sort::parse),
    ("$limit", window::parse_limit),
    ("$skip", window::parse_skip),
    ("$set", transform::parse_set),
    ("$addFields", transform::parse_set),
    ("$unset", transform::parse_unset),
    ("$replaceRoot", transform::parse_replace_root),
    ("$replaceWith", transform::parse_replace_with),
    ("$unwind", unwind::parse),
    ("$count", count::parse_count),
    ("$sortByCount", count::parse_sort_by_count),
    ("$bucket", bucket::parse),
    ("$lookup", join::lookup::parse),
    ("$graphLookup", join::graph_lookup::parse),
    ("$unionWith", join::union_with::parse),
    ("$facet", facet::parse),
    ("$sample", sample::parse),
    ("$documents", documents::parse),
    ("$setWindowFields", window_fields::parse),
    ("$fill", fill::parse),
    ("$densify", densify::parse),
    ("$bucketAuto", bucket_auto::parse),
    ("$redact", redact::parse),
    ("$geoNear", geo_near::parse),
];

const FOR_UPDATES: [&str; 6] = ["$set", "$addFields", "$unset", "$project", "$replaceRoot", "$replaceWith"];

/// MongoDB's other stages.
const UNSUPPORTED: &str = "$changeStream $changeStreamSplitLargeEvent $collStats $currentOp $indexStats \
    $listLocalSessions $listSampledQueries $listSearchIndexes $listSessions $merge $out $planCacheStats \
    $querySettings $queryStats $search $searchMeta $shardedDataDistribution $vectorSearch";

/// Every stage that Skink implements.
pub fn stage_names() -> impl Iterator<Item = &'static str> {
    STAGES.iter().map(|(name, _)| *name)
}

fn parse_match(spec: Value<'_>, scope: &Scope, stages: &mut Vec<Stage>) -> Result<()> {
    refuse_near(spec.as_doc().unwrap_or_default())?;
    matching::parse(spec, scope, stages)
}

fn is_unsupported(name: &str) -> bool {
    UNSUPPORTED.split(' ').any(|known| known == name)
}

fn written(stages: &Array) -> Result<Vec<Field<'_>>> {
    ensure!(stages.len() <= MAX_STAGES, 7749501, "a pipeline can have at most {MAX_STAGES} stages");
    let read = |stage| {
        let Value::Document(stage) = stage else { bail!(TypeMismatch, "each stage of a pipeline must be an object") };
        let Some(only) = stage.first().filter(|_| stage.iter().count() == 1) else {
            bail!(40323, "a stage must have exactly one field")
        };
        let known = stage_names().any(|name| only.name() == name) || is_unsupported(only.keyword());
        ensure!(
            known,
            40324,
            "there is no pipeline stage '{}'{}",
            only.name(),
            skink_value::did_you_mean(only.name(), stage_names())
        );
        Ok(only)
    };
    stages.iter().map(read).collect()
}

pub(super) fn parse(stages: &Array, scope: &Scope) -> Result<Vec<Stage>> {
    let (mut parsed, written) = (Vec::new(), written(stages)?);
    let scope = &scope.within_pipeline(written.len())?;
    // Query builders start with an empty `$match`, which MongoDB does not count against `$geoNear`.
    let is_idle = |stage: &&Field<'_>| stage.is_named(b"$match") && stage.value().as_doc().is_some_and(Doc::is_empty);
    let idle = written.iter().take_while(is_idle).count();
    let first = if written.get(idle).is_some_and(|stage| stage.is_named(b"$geoNear")) { idle } else { 0 };
    for stage in &written[first..] {
        let Some((_, parse)) = STAGES.iter().find(|(name, _)| stage.name() == name) else {
            return Err(Error::unsupported(format_args!("the {} stage", stage.name())));
        };
        parse(stage.value(), scope, &mut parsed)?;
    }
    ensure!(parsed.len() <= MAX_STAGES, 5054701, "a pipeline can expand to at most {MAX_STAGES} stages");
    Ok(parsed)
}

/// A stage that an update cannot use gets that error, whatever else is wrong with it.
pub(super) fn parse_for_update(stages: &Array, scope: &Scope) -> Result<Vec<Stage>> {
    match written(stages)?.into_iter().find(|stage| !FOR_UPDATES.contains(&stage.keyword())) {
        Some(stage) => bail!(InvalidOptions, "an update cannot use {}", stage.name()),
        None => parse(stages, scope),
    }
}

pub(super) enum Stage {
    Match(matching::Conditions),
    Sort(sort::Sort),
    Skip(u64),
    Limit(u64),
    Transform(Transform),
    Unwind(unwind::Unwind),
    Group(group::Group),
    Documents(Documents),
    GeoNear(Box<geo_near::GeoNear>),
    Opaque(Box<dyn Opaque>),
}

/// A stage that no rule looks inside.
pub(super) trait Opaque: Send {
    /// As [`Stage::reads`].
    fn reads(&self, wanted: Reads) -> Reads;

    /// Whether it turns each document into ones that have the same top-level field of this name.
    fn preserves(&self, _name: &[u8]) -> bool {
        false
    }

    /// Offers the `$unwind` that comes next. Returns whether this stage now does its work too.
    fn absorb(&mut self, _unwind: &unwind::Unwind) -> bool {
        false
    }

    fn plan(self: Box<Self>, input: Plan, allow_disk_use: bool) -> Plan;
}

/// What the input of `stages` must hold.
pub(super) fn reads_of(stages: &[Stage]) -> Reads {
    stages.iter().rfold(Reads::everything(), |wanted, stage| stage.reads(wanted))
}

pub(super) fn plan_over(input: Plan, stages: Vec<Stage>, allow_disk_use: bool) -> Plan {
    stages.into_iter().fold(input, |input, stage| stage.plan(input, allow_disk_use))
}

impl Stage {
    /// What the stage's input must hold so that its output holds `wanted`.
    pub fn reads(&self, mut wanted: Reads) -> Reads {
        match self {
            Stage::Match(conditions) => conditions.add_reads(&mut wanted),
            Stage::Sort(sort) => wanted.add_all(&sort.reads),
            Stage::Skip(_) | Stage::Limit(_) => {}
            Stage::Transform(transform) => return transform.reads(wanted),
            Stage::Unwind(unwind) => unwind.add_reads(&mut wanted),
            Stage::Group(group) => return group.reads().with_measures_of(&wanted),
            Stage::Documents(_) => return Reads::default(),
            Stage::GeoNear(_) => wanted.add_everything(),
            Stage::Opaque(stage) => return stage.reads(wanted),
        }
        wanted
    }

    pub fn plan(self, input: Plan, allow_disk_use: bool) -> Plan {
        match self {
            Stage::Match(conditions) => conditions.plan(input),
            Stage::Sort(sort) => sort.order.plan(input, sort.limit, allow_disk_use),
            Stage::Skip(count) => operators::skip(input, count),
            Stage::Limit(count) => operators::limit(input, count),
            Stage::Transform(transform) => transform.plan(input),
            Stage::Unwind(unwind) => unwind.plan(input),
            Stage::Group(group) => group.plan(input, allow_disk_use),
            Stage::Documents(documents) => documents.plan(allow_disk_use),
            Stage::GeoNear(stage) => stage.plan(input),
            Stage::Opaque(stage) => stage.plan(input, allow_disk_use),
        }
    }
}
