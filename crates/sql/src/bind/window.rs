//! Binds the `OVER` of a window function.

use sqlparser::ast::{self, NamedWindowExpr, WindowFrameBound, WindowFrameUnits, WindowSpec, WindowType};

use super::{Binder, Clause, Windowed, folded};
use crate::expr::Expr;
use crate::plan::{Bound, Frame, SortKey, Units, WindowCall, WindowFunction};
use crate::{Error, Result, Type};

pub(super) fn window_function(name: &str) -> Option<(WindowFunction, std::ops::RangeInclusive<usize>, Type)> {
    Some(match name {
        "row_number" => (WindowFunction::RowNumber, 0..=0, Type::Int8),
        "rank" => (WindowFunction::Rank, 0..=0, Type::Int8),
        "dense_rank" => (WindowFunction::DenseRank, 0..=0, Type::Int8),
        "percent_rank" => (WindowFunction::PercentRank, 0..=0, Type::Float8),
        "cume_dist" => (WindowFunction::CumeDist, 0..=0, Type::Float8),
        "ntile" => (WindowFunction::Ntile, 1..=1, Type::Int4),
        "lag" => (WindowFunction::Lag, 1..=3, Type::Unknown),
        "lead" => (WindowFunction::Lead, 1..=3, Type::Unknown),
        "first_value" => (WindowFunction::FirstValue, 1..=1, Type::Unknown),
        "last_value" => (WindowFunction::LastValue, 1..=1, Type::Unknown),
        "nth_value" => (WindowFunction::NthValue, 2..=2, Type::Unknown),
        _ => return None,
    })
}

impl Binder<'_> {
    pub(super) fn in_window<T>(&mut self, body: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        ensure!(self.block().clause == Clause::Windows, WINDOWING, "window functions are not allowed here");
        self.in_clause(Clause::Aggregates, body)
    }

    /// A window may name an earlier one, and add to it.
    fn window_spec(&mut self, over: &WindowType) -> Result<WindowSpec> {
        let named = |name: &ast::Ident| WindowSpec {
            window_name: Some(name.clone()),
            partition_by: Vec::new(),
            order_by: Vec::new(),
            window_frame: None,
        };
        let mut spec = match over {
            WindowType::WindowSpec(spec) => spec.clone(),
            WindowType::NamedWindow(name) => named(name),
        };
        for ast::NamedWindowDefinition(name, definition) in self.block().named_windows.iter().rev() {
            if spec.window_name.as_ref().is_some_and(|wanted| folded(wanted) == folded(name)) {
                let base = match definition {
                    NamedWindowExpr::WindowSpec(base) => base.clone(),
                    NamedWindowExpr::NamedWindow(name) => named(name),
                };
                let only_adds = spec.partition_by.is_empty() && (spec.order_by.is_empty() || base.order_by.is_empty());
                ensure!(only_adds, WINDOWING, "cannot override the partition or order of window \"{}\"", name.value);
                let order_by = if spec.order_by.is_empty() { base.order_by } else { spec.order_by };
                spec = WindowSpec { order_by, window_frame: spec.window_frame.or(base.window_frame), ..base };
            }
        }
        spec.window_name
            .as_ref()
            .map_or(Ok(()), |name| Err(error!(UNDEFINED_OBJECT, "window \"{}\" does not exist", name.value)))?;
        Ok(spec)
    }

    pub(super) fn window(
        &mut self,
        function: WindowFunction,
        args: Vec<Expr>,
        over: &WindowType,
        name: &str,
        kind: Type,
    ) -> Result<Expr> {
        let spec = self.window_spec(over)?;
        let partition =
            self.in_window(|binder| binder.exprs(&spec.partition_by))?.into_iter().map(SortKey::ascending).collect();
        let order = self.in_window(|binder| binder.sort_keys(&spec.order_by))?;
        let frame = match &spec.window_frame {
            None => Frame { units: Units::Range, start: Bound::Unbounded, end: Bound::Current },
            Some(frame) => Frame {
                units: match frame.units {
                    WindowFrameUnits::Rows => Units::Rows,
                    WindowFrameUnits::Range => Units::Range,
                    WindowFrameUnits::Groups => Units::Groups,
                },
                start: self.bound(&frame.start_bound, false)?,
                end: self.bound(frame.end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow), true)?,
            },
        };
        let windowed =
            Windowed { slot: self.new_slot(name), partition, order, call: WindowCall { function, args, frame } };
        let is_same = |other: &&Windowed| {
            (&other.partition, &other.order, &other.call) == (&windowed.partition, &windowed.order, &windowed.call)
        };
        let slot = self.block().windows.iter().find(is_same).unwrap_or(&windowed).slot;
        self.block().windows.extend((slot == windowed.slot).then_some(windowed));
        Ok(Expr::slot(slot, kind))
    }

    fn bound(&mut self, bound: &WindowFrameBound, is_end: bool) -> Result<Bound> {
        Ok(match (bound, is_end) {
            (WindowFrameBound::CurrentRow, _) => Bound::Current,
            (WindowFrameBound::Preceding(None), false) | (WindowFrameBound::Following(None), true) => Bound::Unbounded,
            (WindowFrameBound::Preceding(Some(distance)), _) => Bound::Preceding(self.without_columns(distance)?),
            (WindowFrameBound::Following(Some(distance)), _) => Bound::Following(self.without_columns(distance)?),
            _ => {
                return Err(Error::new(
                    crate::State::WINDOWING,
                    format!("a frame cannot {} at {bound}", if is_end { "end" } else { "start" }),
                ));
            }
        })
    }
}
