//! Aggregate functions. All but those that build arrays and objects pass over NULLs.

use skink_value::Number;

use super::{SAME, Signature, json, text};
use crate::datum::arithmetic::Arithmetic;
use crate::datum::compare::order;
use crate::{Datum, Result, Type};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Count,
    Sum,
    Average,
    Least,
    Greatest,
    Every,
    Some,
    Any,
    Spread { is_sample: bool, is_root: bool },
    Covariance { is_sample: bool },
    Correlation,
    Array,
    Object,
    Text,
    Percentile { interpolates: bool },
    Mode,
}

#[derive(PartialEq)]
pub struct AggregateFunction {
    pub signature: Signature,
    kind: Kind,
}

const fn aggregate(names: &'static str, arity: usize, returns: Type, kind: Kind) -> AggregateFunction {
    AggregateFunction { signature: Signature { names, arity: arity..=arity, returns }, kind }
}

static AGGREGATES: &[AggregateFunction] = &[
    aggregate("count", 1, Type::Int8, Kind::Count),
    aggregate("sum", 1, SAME, Kind::Sum),
    aggregate("avg", 1, Type::Numeric, Kind::Average),
    aggregate("min", 1, SAME, Kind::Least),
    aggregate("max", 1, SAME, Kind::Greatest),
    aggregate("bool_and every", 1, Type::Bool, Kind::Every),
    aggregate("bool_or", 1, Type::Bool, Kind::Some),
    aggregate("any_value", 1, SAME, Kind::Any),
    aggregate("stddev_samp stddev", 1, Type::Float8, Kind::Spread { is_sample: true, is_root: true }),
    aggregate("stddev_pop", 1, Type::Float8, Kind::Spread { is_sample: false, is_root: true }),
    aggregate("var_samp variance", 1, Type::Float8, Kind::Spread { is_sample: true, is_root: false }),
    aggregate("var_pop", 1, Type::Float8, Kind::Spread { is_sample: false, is_root: false }),
    aggregate("covar_samp", 2, Type::Float8, Kind::Covariance { is_sample: true }),
    aggregate("covar_pop", 2, Type::Float8, Kind::Covariance { is_sample: false }),
    aggregate("corr", 2, Type::Float8, Kind::Correlation),
    aggregate("array_agg jsonb_agg json_agg", 1, Type::Jsonb, Kind::Array),
    aggregate("jsonb_object_agg json_object_agg", 2, Type::Jsonb, Kind::Object),
    aggregate("string_agg", 2, Type::Text, Kind::Text),
    // These take what `WITHIN GROUP` orders by as their first argument.
    aggregate("percentile_cont", 2, Type::Float8, Kind::Percentile { interpolates: true }),
    aggregate("percentile_disc", 2, SAME, Kind::Percentile { interpolates: false }),
    aggregate("mode", 1, SAME, Kind::Mode),
];

/// What an aggregate has gathered so far.
#[derive(Default)]
pub struct Tally {
    count: i64,
    value: Datum,
    more: Option<Box<More>>,
}

#[derive(Default)]
struct More {
    items: Vec<Datum>,
    /// Welford's running means, and sums of the products of deviations: xx, yy and xy.
    means: [f64; 2],
    products: [f64; 3],
}

impl AggregateFunction {
    pub fn named(name: &str) -> Option<&'static Self> {
        AGGREGATES.iter().find(|function| function.signature.is_named(name))
    }

    /// Whether the order of its input shows in its result.
    pub fn collects(&self) -> bool {
        matches!(self.kind, Kind::Array | Kind::Object | Kind::Text) || self.is_within_group()
    }

    pub fn is_within_group(&self) -> bool {
        matches!(self.kind, Kind::Percentile { .. } | Kind::Mode)
    }

    /// Returns how much memory it has taken.
    #[inline]
    pub fn add(&self, tally: &mut Tally, args: &[Datum]) -> Result<usize> {
        let is_left_out = match self.kind {
            Kind::Array | Kind::Object => false,
            Kind::Covariance { .. } | Kind::Correlation => args.iter().any(Datum::is_null),
            _ => args[0].is_null(),
        };
        if is_left_out {
            return Ok(0);
        }
        tally.count += 1;
        let (new, is_first) = (&args[0], tally.count == 1);
        match self.kind {
            Kind::Count => {}
            Kind::Sum | Kind::Average => tally.value = sum(&tally.value, new)?,
            Kind::Least if is_first || order(new, &tally.value).is_lt() => tally.value = new.clone(),
            Kind::Greatest if is_first || order(new, &tally.value).is_gt() => tally.value = new.clone(),
            Kind::Any if is_first => tally.value = new.clone(),
            Kind::Least | Kind::Greatest | Kind::Any => {}
            Kind::Every | Kind::Some => {
                let truth = new.condition()?;
                if is_first || truth == Some(self.kind == Kind::Some) {
                    tally.value = Datum::truth(truth);
                }
            }
            Kind::Spread { .. } | Kind::Covariance { .. } | Kind::Correlation => {
                let (x, y) = (new.number()?.to_f64(), args[args.len() - 1].number()?.to_f64());
                let More { means, products, .. } = &mut **tally.more.get_or_insert_default();
                let (dx, dy, count) = (x - means[0], y - means[1], tally.count as f64);
                *means = [means[0] + dx / count, means[1] + dy / count];
                *products = [
                    products[0] + dx * (x - means[0]),
                    products[1] + dy * (y - means[1]),
                    products[2] + dx * (y - means[1]),
                ];
            }
            Kind::Array | Kind::Object | Kind::Text | Kind::Percentile { .. } | Kind::Mode => {
                let kept = if self.is_within_group() { &args[..1] } else { args };
                tally.value = args[args.len() - 1].clone();
                tally.more.get_or_insert_default().items.extend_from_slice(kept);
                return Ok(kept.iter().map(Datum::footprint).sum());
            }
        }
        Ok(0)
    }

    pub fn result(&self, tally: &Tally) -> Result<Datum> {
        let (items, [xx, yy, xy]) =
            tally.more.as_ref().map_or((&[][..], [0.0; 3]), |more| (&more.items[..], more.products));
        let mean = |total: f64, is_sample: bool| {
            Some(tally.count - i64::from(is_sample)).filter(|n| *n > 0).map(|n| total / n as f64)
        };
        let real = |number: Option<f64>| number.map_or(Datum::Null, Datum::float);
        Ok(match self.kind {
            Kind::Count => Datum::bigint(tally.count),
            _ if tally.count == 0 => Datum::Null,
            Kind::Sum | Kind::Least | Kind::Greatest | Kind::Every | Kind::Some | Kind::Any => {
                tally.value.clone().settled()
            }
            Kind::Average => {
                Arithmetic::Divide.apply(&tally.value, &Datum::Number(Number::Decimal(tally.count.into())))?
            }
            Kind::Spread { is_sample, is_root } => {
                real(mean(xx, is_sample).map(|variance| if is_root { variance.sqrt() } else { variance }))
            }
            Kind::Covariance { is_sample } => real(mean(xy, is_sample)),
            Kind::Correlation => real((xx * yy != 0.0).then(|| xy / (xx * yy).sqrt())),
            Kind::Array => Datum::array(items)?,
            Kind::Object => json::build_object(items)?,
            Kind::Text => {
                let pieces = items.chunks(2).flat_map(|pair| [&pair[1], &pair[0]]).skip(1);
                text::join(pieces.map(|piece| piece.plain().printed()), "")?
            }
            Kind::Percentile { interpolates } => percentile(items, &tally.value, interpolates)?,
            Kind::Mode => {
                let runs = items.chunk_by(|a, b| order(a, b).is_eq());
                runs.rev().max_by_key(|run| run.len()).map_or(Datum::Null, |run| run[0].clone())
            }
        })
    }
}

/// A sum of integers that outgrows 64 bits goes on as a decimal.
#[inline]
fn sum(total: &Datum, new: &Datum) -> Result<Datum> {
    match (total, new) {
        (Datum::Null, Datum::Interval(_)) => Ok(new.clone()),
        (Datum::Interval(_), _) => Arithmetic::Add.apply(total, new),
        _ => {
            let (total, new) = (if total.is_null() { Number::Int64(0) } else { total.number()? }, new.number()?);
            let widened = |_| Arithmetic::Add.on_numbers(Number::Decimal(total.to_decimal()), new);
            Arithmetic::Add.on_numbers(total, new).or_else(widened).map(Datum::Number)
        }
    }
}

fn percentile(sorted: &[Datum], fraction: &Datum, interpolates: bool) -> Result<Datum> {
    let Some(fraction) = Some(fraction).filter(|fraction| !fraction.is_null()) else { return Ok(Datum::Null) };
    let fraction = fraction.number()?.to_f64();
    ensure!((0.0..=1.0).contains(&fraction), OUT_OF_RANGE, "percentile value {fraction} is not between 0 and 1");
    if !interpolates {
        return Ok(sorted[((fraction * sorted.len() as f64).ceil() as usize).saturating_sub(1)].clone());
    }
    let place = fraction * (sorted.len() - 1) as f64;
    let (low, high) = (sorted[place as usize].number()?.to_f64(), sorted[place.ceil() as usize].number()?.to_f64());
    Ok(Datum::float(low + (high - low) * place.fract()))
}
