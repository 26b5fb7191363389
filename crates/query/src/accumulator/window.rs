//! The table of window operators. Each compiles to an accumulator, and a rule for which rows it is given.

use skink_value::{Decimal, Field, Number, Result, Value, ValueBuf, array, bail, ensure, error};

use super::series::{Covariance, Derivative, Integral, Latest, MovingAverage, Rank, Ties};
use super::{Accumulate, Accumulator, count_from};
use crate::Scope;
use crate::expression::{Expression, Fields, OPTIONAL, Reads, unit_length};
use crate::sort::SortOrder;

/// Which rows of a partition an operator's state is given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Span {
    /// Those in the `window`, in order.
    Window,
    /// Those in the `window`, in any order.
    UnorderedWindow,
    /// The first and the last in the `window`.
    WindowEnds,
    /// All up to the current one.
    Running,
    /// The one at this distance.
    Offset(i64),
    /// None: the inputs, which are pairs of a sort value and a value, are interpolated.
    Interpolated,
}

/// An operator as it was written.
struct Call<'a> {
    name: &'static str,
    spec: Value<'a>,
    has_window: bool,
    order: Option<&'a SortOrder>,
    scope: &'a Scope,
}

type Compiled = Result<(Accumulator, Span)>;
type Compile = fn(&Call<'_>) -> Compiled;

/// The accumulators of `$group` are window operators too.
const OPERATORS: &[(&str, Compile)] = &[
    ("$rank", |call| rank(call, Ties::LeaveGaps)),
    ("$denseRank", |call| rank(call, Ties::LeaveNoGaps)),
    ("$documentNumber", |call| rank(call, Ties::Ignored)),
    ("$shift", shift),
    ("$locf", |call| call.compile(call.spec, Span::Running, last_not_null)),
    ("$linearFill", linear_fill),
    ("$expMovingAvg", moving_average),
    ("$derivative", derivative),
    ("$integral", |call| calculus(call, Span::Window, Integral::start)),
    ("$covariancePop", |call| call.compile(call.spec, Span::Window, || Box::new(Covariance::new(0)))),
    ("$covarianceSamp", |call| call.compile(call.spec, Span::Window, || Box::new(Covariance::new(1)))),
];

impl Accumulator {
    /// `order` is the stage's `sortBy`.
    pub fn parse_for_window(
        operator: Field<'_>,
        has_window: bool,
        order: Option<&SortOrder>,
        scope: &Scope,
    ) -> Compiled {
        let spec = operator.value();
        if let Some((name, compile)) = OPERATORS.iter().find(|(name, _)| operator.name() == name) {
            return compile(&Call { name, spec, has_window, order, scope });
        }
        let unknown = || error!(FailedToParse, "there is no window operator {}", operator.name());
        let span = match operator.keyword() {
            "$mergeObjects" => return Err(unknown()),
            "$count" if !spec.as_doc().is_some_and(|spec| spec.is_empty()) => {
                bail!(FailedToParse, "$count takes only {{}}")
            }
            "$sum" | "$avg" | "$count" | "$min" | "$max" => Span::UnorderedWindow,
            "$first" | "$last" => Span::WindowEnds,
            _ => Span::Window,
        };
        let accumulator = Self::named(operator, scope).ok_or_else(unknown)??;
        if let Some(count) =
            accumulator.count.as_ref().filter(|count| count.as_constant().is_some() || scope.declared().is_empty())
        {
            count_from(accumulator.name, count.as_constant().flatten(), [5787902, 5787903, 5787908])?;
        }
        Ok((accumulator, span))
    }

    /// The type that MongoDB gives a result over `inputs` in a window that sheds rows, if that is another.
    pub fn retyped_for_sliding(&self, result: Value<'_>, inputs: &[Option<ValueBuf>]) -> Option<Number> {
        let numbers = || inputs.iter().flatten().filter(|input| input.get().kind().is_number());
        match (self.name, result) {
            ("$sum", Value::Int64(sum)) => Some(Number::narrowest(sum)),
            ("$stdDevPop", Value::Double(0.0)) if numbers().nth(1).is_none() => Some(Number::Int32(0)),
            _ => None,
        }
    }
}

impl Call<'_> {
    fn compile(
        &self,
        input: Value<'_>,
        span: Span,
        start: impl Fn() -> Box<dyn Accumulate> + Send + Sync + 'static,
    ) -> Compiled {
        let takes_window = matches!(span, Span::Window | Span::WindowEnds);
        ensure!(takes_window || !self.has_window, FailedToParse, "{} takes no 'window'", self.name);
        let (input, start) = (Expression::parse(input, self.scope)?, Box::new(move |_| start()));
        Ok((Accumulator { name: self.name, input, order: None, count: None, start }, span))
    }

    fn options<const N: usize>(&self, fields: &'static [(&str, i32); N]) -> Result<[Option<Value<'_>>; N]> {
        Fields::new(REQUIRED, REQUIRED, fields).read(self.name, self.spec)
    }

    /// The expression for a pair of the sort value and `input`, if there is exactly one sort field.
    fn point(&self, input: Option<Value<'_>>) -> Option<ValueBuf> {
        let [field] = self.order?.fields() else { return None };
        Some(ValueBuf::new(array![format!("${}", field.path).as_str(), input]))
    }
}

const REQUIRED: i32 = skink_value::Code::FailedToParse.0;

fn last_not_null() -> Box<dyn Accumulate> {
    Box::new(Latest { value: ValueBuf::new(Value::Null), skips_nulls: true })
}

fn rank(call: &Call<'_>, ties: Ties) -> Compiled {
    ensure!(!call.has_window, 5371601, "{} takes no 'window'", call.name);
    ensure!(call.spec.as_doc().is_some_and(|spec| spec.is_empty()), 5371603, "{} takes only {{}}", call.name);
    let Some(order) = call.order.filter(|order| order.fields().len() == 1) else {
        bail!(5371602, "{} needs a sortBy of exactly one field", call.name)
    };
    let (accumulator, span) = call.compile(Value::Null, Span::Running, move || Box::new(Rank::new(ties)))?;
    Ok((Accumulator { order: Some((order.clone(), Reads::default())), ..accumulator }, span))
}

fn shift(call: &Call<'_>) -> Compiled {
    let [output, by, default] = call.options(&[("output", REQUIRED), ("by", REQUIRED), ("default", OPTIONAL)])?;
    ensure!(call.order.is_some(), FailedToParse, "$shift needs a sortBy");
    let by = by.and_then(Value::as_number).and_then(Number::to_exact_i64).filter(|by| i32::try_from(*by).is_ok());
    let Some(by) = by else { bail!(FailedToParse, "the 'by' of $shift must be a 32-bit integer") };
    let default = Expression::parse(default.unwrap_or(Value::Null), call.scope)?;
    let Some(default) = default.as_constant().map(ValueBuf::new) else {
        bail!(FailedToParse, "the 'default' of $shift must be a constant")
    };
    let start = move || Box::new(Latest { value: default.clone(), skips_nulls: false }) as _;
    call.compile(output.unwrap_or(Value::Null), Span::Offset(by), start)
}

fn linear_fill(call: &Call<'_>) -> Compiled {
    let Some(point) = call.point(Some(call.spec)) else {
        bail!(605001, "$linearFill needs a sortBy of exactly one field")
    };
    call.compile(point.get(), Span::Interpolated, last_not_null)
}

fn moving_average(call: &Call<'_>) -> Compiled {
    let [input, count, alpha] = call.options(&[("input", REQUIRED), ("N", OPTIONAL), ("alpha", OPTIONAL)])?;
    ensure!(call.order.is_some(), FailedToParse, "$expMovingAvg needs a sortBy");
    let weight = match (count, alpha) {
        (Some(count), None) => {
            let count = count.as_number().and_then(Number::to_exact_i64).filter(|count| *count > 0);
            count.map(|count| Decimal::from(2) / (Decimal::from(count) + Decimal::from(1)))
        }
        (None, Some(alpha)) => {
            alpha.as_number().filter(|alpha| alpha.to_f64() > 0.0 && alpha.to_f64() < 1.0).map(Number::to_decimal)
        }
        _ => None,
    };
    let Some(weight) = weight else {
        bail!(FailedToParse, "$expMovingAvg needs either a whole 'N' above zero or an 'alpha' between 0 and 1")
    };
    call.compile(input.unwrap_or(Value::Null), Span::Running, move || Box::new(MovingAverage::new(weight)))
}

fn derivative(call: &Call<'_>) -> Compiled {
    let compiled = calculus(call, Span::WindowEnds, Derivative::start)?;
    ensure!(call.has_window, FailedToParse, "$derivative needs a 'window'");
    Ok(compiled)
}

fn calculus(call: &Call<'_>, span: Span, start: fn(Option<i64>) -> Box<dyn Accumulate>) -> Compiled {
    let [input, unit] = call.options(&[("input", REQUIRED), ("unit", OPTIONAL)])?;
    let too_long = || error!(5490710, "the 'unit' of {} can be at most a week", call.name);
    let unit = unit.map(|unit| unit_length(unit)?.ok_or_else(too_long)).transpose()?;
    let Some(point) = call.point(input) else {
        bail!(FailedToParse, "{} needs a sortBy of exactly one field", call.name)
    };
    call.compile(point.get(), span, move || start(unit))
}
