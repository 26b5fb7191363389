//! One output field, and its value for each row of a partition.
//!
//! A state is kept for as long as its window only gains rows, and is started again when it loses one. So a window that
//! slides costs its width for each row, and no rounding error is left behind by values that have gone.

use std::ops::Range;

use bumpalo::Bump;
use skink_value::{Collation, Field, FieldPath, Result, Value, ValueBuf, bail, ensure};

use super::frame::{Bound, Frame};
use super::partition::Partition;
use crate::accumulator::{Accumulate, Accumulator, Real, Span, footprint, pair};
use crate::expression::{Reads, parse_path};
use crate::sort::SortOrder;
use crate::{Context, Scope};

pub(super) struct Column {
    pub path: FieldPath,
    accumulator: Accumulator,
    span: Span,
    frame: Frame,
    collation: Collation,
    /// The accumulator's input from each row.
    inputs: Vec<Option<ValueBuf>>,
    /// The results still to give, last row first, if they were computed ahead.
    ready: Vec<ValueBuf>,
    /// A state, and the rows that it has been given.
    state: Option<(Box<dyn Accumulate>, Range<usize>)>,
    arena: Bump,
}

impl Column {
    pub fn parse(output: Field<'_>, order: Option<&SortOrder>, scope: &Scope) -> Result<Self> {
        let (path, spec) = (parse_path(output.name())?, output.value().as_doc().unwrap_or_default());
        let mut operators = spec.iter().filter(|field| field.name() != "window");
        let (Some(operator), None) = (operators.next(), operators.next()) else {
            bail!(FailedToParse, "the output '{path}' must be an object of one operator and perhaps a 'window'")
        };
        let window = spec.get("window");
        let (accumulator, span) = Accumulator::parse_for_window(operator, window.is_some(), order, scope)?;
        let frame = match (span, window) {
            (Span::Running, _) => Frame::of_rows(Bound::Unbounded, Bound::Rows(0)),
            (Span::Offset(by), _) => Frame::of_rows(Bound::Rows(by), Bound::Rows(by)),
            (_, None) => Frame::of_rows(Bound::Unbounded, Bound::Unbounded),
            (_, Some(window)) => Frame::parse(window, order, scope)?,
        };
        let (collation, (inputs, ready, state, arena)) = (scope.collation().clone(), Default::default());
        Ok(Self { path, accumulator, span, frame, collation, inputs, ready, state, arena })
    }

    pub fn add_reads(&self, reads: &mut Reads) {
        self.accumulator.add_reads(reads);
    }

    /// Starts on a new partition.
    pub fn load(&mut self, partition: &mut Partition, context: &Context<'_>) -> Result<()> {
        self.frame.check(partition, &mut self.arena, context)?;
        self.inputs.clear();
        self.state = None;
        for position in 0..partition.len() {
            context.interrupt.tick()?;
            self.arena.reset();
            let input = self.accumulator.input(partition.get(position).into(), &self.arena)?.map(ValueBuf::new);
            // A state, or a result computed ahead, may hold as much again.
            partition.charge(2 * input.as_ref().map_or(size_of::<ValueBuf>(), footprint), context)?;
            self.inputs.push(input);
        }
        if self.span == Span::Interpolated {
            self.ready = interpolate(&self.inputs, context)?;
            self.ready.reverse();
        } else if self.span == Span::UnorderedWindow && self.frame.only_shrinks() {
            // Seen from the last row, the window only grows.
            for position in (0..partition.len()).rev() {
                let result = self.compute(position, partition, context)?;
                partition.charge(result.payload().len(), context)?;
                self.ready.push(result);
            }
        }
        Ok(())
    }

    /// To be called for each position in turn.
    pub fn next(&mut self, position: usize, partition: &Partition, context: &Context<'_>) -> Result<ValueBuf> {
        self.ready.pop().map_or_else(|| self.compute(position, partition, context), Ok)
    }

    fn compute(&mut self, position: usize, partition: &Partition, context: &Context<'_>) -> Result<ValueBuf> {
        context.interrupt.tick()?;
        self.arena.reset();
        let window = self.frame.around(position, partition, &self.arena)?;
        let can_extend = |seen: &Range<usize>| match self.span {
            Span::WindowEnds => false,
            Span::UnorderedWindow => window.start <= seen.start && seen.end <= window.end,
            _ => window.start == seen.start && seen.end <= window.end,
        };
        let (mut state, seen) = match self.state.take().filter(|(_, seen)| can_extend(seen)) {
            Some(kept) => kept,
            None => (self.accumulator.start(Value::Null, &self.arena)?, window.start..window.start),
        };
        let step = if self.span == Span::WindowEnds { window.len().max(2) - 1 } else { 1 };
        for row in (window.start..seen.start).chain(seen.end..window.end).step_by(step) {
            context.interrupt.tick()?;
            state.add(self.inputs[row].as_ref().map(ValueBuf::get), &self.collation)?;
        }
        let mut result = state.result()?;
        let inputs = self.inputs.get(window.clone()).filter(|_| self.frame.sheds_rows());
        if let Some(retyped) = inputs.and_then(|inputs| self.accumulator.retyped_for_sliding(result.get(), inputs)) {
            result.set(retyped);
        }
        self.state = Some((state, window));
        Ok(result)
    }
}

/// `$linearFill`: each null that lies between two numbers moves onto the line through them.
fn interpolate(points: &[Option<ValueBuf>], context: &Context<'_>) -> Result<Vec<ValueBuf>> {
    let mut results: Vec<ValueBuf> = Vec::with_capacity(points.len());
    let (mut previous, mut known, mut gap) = (None, None, Vec::new());
    for (place, value) in points.iter().filter_map(|point| pair(point.as_ref().map(ValueBuf::get))) {
        context.interrupt.tick()?;
        let is_fillable = value.is_nullish() || value.as_number().is_some();
        ensure!(is_fillable, TypeMismatch, "$linearFill needs numbers or nulls, not {}", value.kind());
        let Some(x) = Real::on_axis(place) else {
            bail!(TypeMismatch, "$linearFill must sort by numbers or dates, not {}", place.kind())
        };
        if let Some((kind, before)) = previous.replace((place.kind().rank(), x)) {
            ensure!(kind == place.kind().rank(), TypeMismatch, "$linearFill cannot sort by both numbers and dates");
            ensure!(before.0.compare(x.0).is_ne(), 6050106, "$linearFill found the sort value {place} twice");
        }
        match value.as_number().map(Real) {
            None if known.is_some() => gap.push((results.len(), x)),
            None => {}
            Some(y) => {
                if let Some((x0, y0)) = known.replace((x, y)) {
                    let slope = y.since(y0) / x.since(x0);
                    gap.drain(..).for_each(|(row, between)| results[row].set((y0 + slope * between.since(x0)).0));
                }
            }
        }
        results.push(ValueBuf::new(value.as_number()));
    }
    Ok(results)
}
