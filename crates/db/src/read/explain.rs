//! `explain`, in the shape that MongoDB's tools read. It shows only figures that were counted.
//!
//! Invariant: a pipeline's stages are listed side by side, so however many there are, the reply nests no deeper than
//! its sub-pipelines and filters do.

use std::time::{Duration, Instant};

use skink_query::plan::{self, PlanNotes, counter};
use skink_query::{Description, Interrupt};
use skink_value::{ArrayBuf, DocBuf, Error, Result, Value, doc};

use super::Cursor;
use super::source::Counted;
use crate::Db;

/// More than any command but `aggregate` stacks up.
const DEEPEST_PLAN: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verbosity {
    QueryPlanner,
    ExecutionStats,
    AllPlansExecution,
}

#[derive(Clone, Copy)]
pub struct Explain<'a> {
    pub verbosity: Verbosity,
    /// Those of the operation that opened the cursor.
    pub notes: &'a PlanNotes,
    pub is_pipeline: bool,
}

impl Cursor {
    /// Past the least verbosity, this runs the query. It never writes.
    pub fn explain(mut self, db: &Db, interrupt: &Interrupt, request: Explain<'_>) -> Result<DocBuf> {
        let query = self.query.as_mut().ok_or_else(|| Error::unsupported("explaining a listing"))?;
        let snapshot = query.next_snapshot(db)?;
        let view = query.target.view(db, &snapshot);
        view.counted.set(Counted::ALL);
        let began = Instant::now();
        let runs = request.verbosity != Verbosity::QueryPlanner;
        while runs && query.plan.advance(&db.context(&view, interrupt))? {}
        let time = runs.then(|| began.elapsed());
        let mut plan = query.plan.describe();
        use_familiar_names(&mut plan, view.collection.is_some());

        let report = Report { request, namespace: view.namespace.as_str(), time };
        let (read, stages) = split(&plan);
        if let Some(read) = read.filter(|_| stages.is_empty() && self.output.is_none()) {
            return Ok(report.sections(read, request.is_pipeline, time));
        }
        let mut stages = report.stages(&plan, true);
        stages.extend(self.output.as_ref().map(|output| output.describe()));
        if let Some((last, time)) = stages.last_mut().zip(time) {
            last.push("executionTimeMillisEstimate", time.as_millis() as i64);
        }
        Ok(doc! { "stages": stages.iter().collect::<ArrayBuf>() })
    }
}

/// Tools know a covered read, and a collection that is missing, by a stage's name.
fn use_familiar_names(plan: &mut Description, collection_exists: bool) {
    let mut next = Some(plan);
    while let Some(stage) = next {
        match (stage.stage, stage.inputs.first().map(|input| input.stage)) {
            ("PROJECTION_DEFAULT", Some("IXSCAN")) => stage.stage = "PROJECTION_COVERED",
            ("COLLSCAN", _) if !collection_exists => *stage = Description { stage: "EOF", ..Description::default() },
            _ => {}
        }
        next = stage.inputs.first_mut();
    }
}

/// The part of a plan that reads a collection, if any does, and the pipeline's stages that follow it, in order.
fn split(plan: &Description) -> (Option<&Description>, Vec<&Description>) {
    let mut chain: Vec<_> = std::iter::successors(Some(plan), |stage| stage.inputs.first()).collect();
    chain.reverse();
    let reading = chain.iter().take(DEEPEST_PLAN).take_while(|stage| !stage.stage.starts_with('$')).count();
    let stages = chain.split_off(reading);
    (chain.pop(), stages)
}

struct Report<'a> {
    request: Explain<'a>,
    namespace: &'a str,
    /// `None` if the query was not run.
    time: Option<Duration>,
}

impl Report<'_> {
    /// `queryPlanner` and, given the time that the whole query took, `executionStats`.
    fn sections(&self, plan: &Description, is_whole_pipeline: bool, time: Option<Duration>) -> DocBuf {
        let mut planner = doc! { "namespace": self.namespace };
        self.request.notes.write_query(&mut planner.writer());
        if is_whole_pipeline {
            planner.push("optimizedPipeline", true);
        }
        planner.push("winningPlan", plan::explain(plan, false));
        planner.push("rejectedPlans", self.request.notes.rejected_plans());
        let mut sections = doc! { "queryPlanner": planner };
        let Some(time) = time else { return sections };

        let milliseconds = counter(time.as_millis() as u64);
        let mut stages = plan::explain(plan, true);
        stages.push("executionTimeMillisEstimate", milliseconds);
        let mut stats = doc! {
            "executionSuccess": true,
            "nReturned": counter(plan.rows),
            "executionTimeMillis": milliseconds,
            "totalKeysExamined": counter(total(plan, |stage| stage.keys_examined)),
            "totalDocsExamined": counter(total(plan, |stage| stage.documents_examined)),
            "executionStages": stages,
        };
        if self.request.verbosity == Verbosity::AllPlansExecution {
            // Plans are chosen by cost, so no other was tried.
            stats.push("allPlansExecution", ArrayBuf::new());
        }
        sections.push("executionStats", stats);
        sections
    }

    /// The notes are about the outermost pipeline only.
    fn stages(&self, plan: &Description, is_outermost: bool) -> Vec<DocBuf> {
        let (read, stages) = split(plan);
        let cursor = read.map(|read| {
            let sections = if is_outermost {
                self.sections(read, false, self.time)
            } else {
                doc! { "queryPlanner": doc! { "winningPlan": plan::explain(read, self.time.is_some()) } }
            };
            self.with_rows(doc! { "$cursor": sections }, read)
        });
        cursor.into_iter().chain(stages.into_iter().map(|stage| self.stage(stage))).collect()
    }

    fn stage(&self, stage: &Description) -> DocBuf {
        let detail = |name| stage.details.get(name).unwrap_or(Value::Null);
        let mut details: DocBuf = stage.details.iter().filter(|field| !field.is_named(b"usedDisk")).collect();
        if let Some(other) = stage.inputs.get(1) {
            details.push("pipeline", self.stages(other, false).iter().collect::<ArrayBuf>());
        }
        let mut listed = match stage.stage {
            "$match" => doc! { "$match": detail("filter") },
            "$unwind" => {
                doc! { "$unwind": doc! { "path": format!("${}", detail("path").as_str().unwrap_or_default()) } }
            }
            "LIMIT" => doc! { "$limit": detail("limitAmount") },
            "SKIP" => doc! { "$skip": detail("skipAmount") },
            "SORT" => {
                let mut sort = doc! { "sortKey": detail("sortPattern") };
                stage.details.get("limitAmount").inspect(|limit| _ = sort.push("limit", limit));
                doc! { "$sort": sort }
            }
            "PROJECTION_DEFAULT" => doc! { "$project": details },
            name => doc! { name: details },
        };
        if self.time.is_some() {
            stage.details.field("usedDisk").inspect(|&field| _ = listed.writer().push_field(field));
            if stage.keys_examined + stage.documents_examined > 0 {
                listed.push("totalDocsExamined", stage.documents_examined as i64);
                listed.push("totalKeysExamined", stage.keys_examined as i64);
            }
        }
        self.with_rows(listed, stage)
    }

    fn with_rows(&self, mut listed: DocBuf, stage: &Description) -> DocBuf {
        if self.time.is_some() {
            listed.push("nReturned", stage.rows as i64);
        }
        listed
    }
}

fn total(stage: &Description, figure: fn(&Description) -> u64) -> u64 {
    figure(stage) + stage.inputs.iter().map(|input| total(input, figure)).sum::<u64>()
}
