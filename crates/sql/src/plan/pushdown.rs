//! Turns a scan's conditions into a MongoDB filter, from which the query planner chooses an index.
//!
//! Invariant: the filter matches every document that the conditions do. It may match more, for it looks inside arrays
//! and leaves out what it cannot say, so the scan tests the conditions all the same.

use skink_value::{ArrayBuf, Doc, DocBuf, Number, ObjectId, Value, ValueBuf, doc};

use super::{Field, Run, Scan, Step};
use crate::datum::compare::{Comparison, read_like};
use crate::expr::{Demand, Expr, Op};
use crate::functions::pattern::like_prefix;
use crate::{Datum, Type};

/// A subquery with more rows than this is not turned into a list.
const LONGEST_LIST: usize = 2000;

pub struct Pushdown<'a, 'r> {
    pub scan: &'a Scan,
    pub run: &'a mut Run<'r>,
    /// The statement is not running, so a value from the sample stands in for what is not yet known.
    pub is_guessing: bool,
}

/// Comparisons that put bounds on one path. Each has a bound for every type of value that could satisfy it.
struct Range {
    path: String,
    bounds: Vec<(Comparison, Vec<Datum>)>,
}

impl<'a> Pushdown<'a, '_> {
    pub fn filter(&mut self) -> DocBuf {
        self.all(&self.scan.conditions).unwrap_or_default()
    }

    fn all(&mut self, conditions: &[Expr]) -> Option<DocBuf> {
        let mut ranges = Vec::new();
        let mut clauses: Vec<_> = conditions.iter().filter_map(|part| self.clause(part, &mut ranges)).collect();
        clauses.extend(ranges.iter().map(Range::clause));
        if clauses.len() > 1 { Some(doc! { "$and": clauses.iter().collect::<ArrayBuf>() }) } else { clauses.pop() }
    }

    /// What bounds a path is added to `ranges` instead, so that both ends reach the planner as one range.
    fn clause(&mut self, condition: &Expr, ranges: &mut Vec<Range>) -> Option<DocBuf> {
        match (&condition.op, &condition.args[..]) {
            (Op::And, parts) => {
                let clauses: ArrayBuf = parts.iter().filter_map(|part| self.clause(part, ranges)).collect();
                (!clauses.is_empty()).then(|| doc! { "$and": clauses })
            }
            (Op::Or, arms) => {
                let arms = arms.iter().map(|arm| self.all(std::slice::from_ref(arm)));
                Some(doc! { "$or": arms.collect::<Option<ArrayBuf>>()? })
            }
            (Op::Slot(_), _) if condition.kind == Type::Bool => {
                Some(one_of(&self.path(condition)?.1, &[Datum::Bool(true)]))
            }
            (Op::IsNull, [subject]) => {
                let (_, path) = self.path(subject).filter(|(field, _)| field.path.len() == 1)?;
                Some(DocBuf::build(|clause| _ = clause.push(path, Value::Null)))
            }
            (Op::Compare(Comparison::Equal), [a, b]) => {
                self.equality(a, std::slice::from_ref(b)).or_else(|| self.equality(b, std::slice::from_ref(a)))
            }
            (Op::Compare(Comparison::NotEqual), _) => None,
            (Op::Compare(comparison), [a, b]) => {
                let (comparison, subject, bound) =
                    if self.path(a).is_some() { (*comparison, a, b) } else { (comparison.mirrored(), b, a) };
                let (field, path) = self.path(subject)?;
                let bound = self.operand(bound, field)?;
                self.add_bound(ranges, path, comparison, &bound)
            }
            (Op::In, [subject, list @ ..]) => self.equality(subject, list),
            (Op::Any(Comparison::Equal), [needle, array]) => match (self.path(needle), self.path(array)) {
                (Some((field, path)), None) => Some(one_of(&path, &self.operand(array, field)?.elements().ok()?)),
                // A filter does not look inside an array that it has reached by position.
                (None, Some((field, path))) if matches!(field.path.last(), Some(Step::Name(_))) => {
                    Some(one_of(&path, &[self.operand(needle, field)?]))
                }
                _ => None,
            },
            (Op::Subquery(subquery), [subject]) if subquery.demand == Demand::Any(Comparison::Equal) => {
                let (field, path) = self.path(subject).filter(|_| subquery.depends_on().is_empty())?;
                if self.is_guessing {
                    return Some(one_of(&path, &[self.guess(field)?]));
                }
                let table = subquery.table(self.run).ok().filter(|table| table.rows.len() <= LONGEST_LIST)?;
                let values = (0..table.rows.len()).map(|place| Some(table.rows.get(place).ok()?[0].clone()));
                Some(one_of(&path, &values.collect::<Option<Vec<_>>>()?))
            }
            (Op::Call(function), [subject, pattern]) if matches!(function.name(), "like" | "starts_with") => {
                let (field, path) = self.path(subject)?;
                let pattern = self.operand(pattern, field)?;
                let pattern = pattern.string().ok()?;
                let prefix = if function.name() == "like" { like_prefix(&pattern) } else { &pattern };
                // An ObjectId is matched as its hex digits, but would be outside a range of text.
                if field.declared != Type::Text && ObjectId::from_hex(format!("{prefix:0<24.24}").as_bytes()).is_some()
                {
                    return None;
                }
                let mut after = prefix.to_owned();
                let last = after.pop().and_then(|last| char::from_u32(u32::from(last) + 1))?;
                after.push(last);
                self.add_bound(ranges, path.clone(), Comparison::AtLeast, &Datum::text(prefix));
                self.add_bound(ranges, path, Comparison::Less, &Datum::text(after))
            }
            _ => None,
        }
    }

    fn equality(&mut self, subject: &Expr, list: &[Expr]) -> Option<DocBuf> {
        // `a ->> 'b' = '5'` holds for the number as well as for the text, just as `a.b = '5'` does.
        let (subject, is_unquoted) = match (&subject.op, &subject.args[..]) {
            (Op::Call(function), [inner]) if function.name() == "json_unquote" => (inner, true),
            (Op::Call(function), [inner]) if function.name() == "to_jsonb" => (inner, false),
            _ => (subject, false),
        };
        let (field, path) = self.path(subject)?;
        let mut values = list.iter().map(|item| self.operand(item, field)).collect::<Option<Vec<_>>>()?;
        for value in values.iter_mut().filter(|_| is_unquoted) {
            *value = Datum::Untyped(value.string().ok().filter(|text| !text.starts_with(['{', '[']))?.into());
        }
        Some(one_of(&path, &values))
    }

    fn add_bound(
        &self,
        ranges: &mut Vec<Range>,
        path: String,
        comparison: Comparison,
        bound: &Datum,
    ) -> Option<DocBuf> {
        let readings = readings(bound);
        let is_ordered_alike = |reading: &Datum| match reading.ordered() {
            Value::String(_) => self.scan.table.outline.compares_bytes,
            Value::Date(_) | Value::ObjectId(_) | Value::Bool(_) | Value::Binary { .. } => true,
            other => other.as_number().is_some(),
        };
        if readings.iter().all(is_ordered_alike) {
            match ranges.iter_mut().find(|range| range.path == path) {
                Some(range) => range.bounds.push((comparison, readings)),
                None => ranges.push(Range { path, bounds: vec![(comparison, readings)] }),
            }
        }
        None
    }

    fn path(&self, subject: &Expr) -> Option<(&'a Field, String)> {
        let field = self.scan.field(subject.as_slot()?)?;
        // These are stored as text, which does not compare as they do.
        Some((field, field.dotted().filter(|_| !matches!(field.declared, Type::Time | Type::Interval))?))
    }

    /// The value of an expression that is the same for every document.
    fn operand(&mut self, expr: &Expr, field: &Field) -> Option<Datum> {
        let reads = expr.reads();
        if expr.is_volatile() || reads.iter().any(|slot| self.scan.field(*slot).is_some()) {
            None
        } else if self.is_guessing && (!reads.is_empty() || expr.has_subquery()) {
            self.guess(field)
        } else {
            // If it fails, it will fail again where the condition is tested, and only if a row gets that far.
            expr.eval(self.run).ok()
        }
    }

    fn guess(&self, field: &Field) -> Option<Datum> {
        let sample = self.scan.table.small_sample(self.run.store).ok()?;
        sample.iter().find_map(|document| field.find(document)).map(Datum::from_bson)
    }
}

/// Each value that `datum` is taken for, by one type or another that it may meet.
fn readings(datum: &Datum) -> Vec<Datum> {
    let Datum::Untyped(text) = datum else {
        return Vec::from_iter(Some(datum.clone()).filter(|datum| !datum.is_null()));
    };
    let mut models =
        vec![Datum::int(0), Datum::Bool(true), Datum::Uuid([0; 16]), Datum::wrap(Value::ObjectId(ObjectId([0; 12])))];
    models.extend([false, true].map(|zoned| Datum::Timestamp { millis: 0, zoned }));
    models.extend(text.starts_with("\\x").then(|| Datum::Bytes([].into())));
    if text.trim_start().starts_with(['{', '[', '"']) {
        models.extend([Datum::wrap(<&Doc>::default()), Datum::wrap(ArrayBuf::new()), Datum::wrap("")]);
    }
    let mut readings = vec![Datum::Text(text.clone())];
    for reading in models.iter().filter_map(|model| read_like(text, model)) {
        if !readings.iter().any(|other| other.ordered().is_identical(reading.ordered())) {
            readings.push(reading);
        }
    }
    readings
}

/// The least and greatest numbers that may equal `datum`, if it is a fraction: a decimal meets a double as a double.
fn neighbourhood(datum: &Datum) -> Option<[Number; 2]> {
    let number = datum.ordered().as_number().filter(|number| !number.is_nan())?;
    let is_small_integer = number.to_exact_i64().is_some_and(|whole| whole.unsigned_abs() < 1 << 53);
    let is_inexact = matches!(number, Number::Double(_) | Number::Decimal(_)) && !is_small_integer;
    is_inexact.then(|| [number.to_f64().next_down(), number.to_f64().next_up()].map(Number::Double))
}

fn one_of(path: &str, values: &[Datum]) -> DocBuf {
    let (mut exact, mut arms) = (Vec::<ValueBuf>::new(), Vec::new());
    let on_path = |test: DocBuf| DocBuf::build(|clause| _ = clause.push(path, test));
    for reading in values.iter().flat_map(readings) {
        match (neighbourhood(&reading), reading.ordered()) {
            (Some([low, high]), _) => arms.push(on_path(doc! { "$gte": low, "$lte": high })),
            // In a list these would be taken for a pattern and for an operator.
            (_, value @ (Value::Regex { .. } | Value::Document(_))) => arms.push(on_path(doc! { "$eq": value })),
            (_, Value::Undefined) => arms.push(on_path(doc! { "$type": "undefined" })),
            (_, value) => exact.push(ValueBuf::new(value)),
        }
    }
    match &exact[..] {
        [] if !arms.is_empty() => {}
        [only] => arms.push(DocBuf::build(|clause| _ = clause.push(path, only))),
        several => arms.push(on_path(doc! { "$in": several.iter().collect::<ArrayBuf>() })),
    }
    any_of(arms, path)
}

fn any_of(mut arms: Vec<DocBuf>, path: &str) -> DocBuf {
    match arms.len() {
        0 => one_of(path, &[]),
        1 => arms.remove(0),
        _ => doc! { "$or": arms.iter().collect::<ArrayBuf>() },
    }
}

impl Range {
    /// One range for each type that every bound can be read as.
    fn clause(&self) -> DocBuf {
        let rank = |datum: &Datum| datum.ordered().kind().rank();
        let mut ranks: Vec<_> = self.bounds.iter().flat_map(|(_, readings)| readings).map(rank).collect();
        ranks.sort_unstable();
        ranks.dedup();
        let arm = |wanted: u8| {
            let mut tests = ArrayBuf::new();
            for (comparison, readings) in &self.bounds {
                let alike = readings.iter().filter(|reading| rank(reading) == wanted);
                let is_lower = matches!(comparison, Comparison::Greater | Comparison::AtLeast);
                let by_order = |a: &&Datum, b: &&Datum| crate::datum::compare::order(a, b);
                let loosest = if is_lower { alike.min_by(by_order) } else { alike.max_by(by_order) }?;
                let (operator, bound) = match (neighbourhood(loosest), comparison) {
                    (Some([low, _]), _) if is_lower => ("$gte", low.to_value()),
                    (Some([_, high]), _) => ("$lte", high.to_value()),
                    (None, Comparison::Greater) => ("$gt", loosest.ordered()),
                    (None, Comparison::AtLeast) => ("$gte", loosest.ordered()),
                    (None, Comparison::Less) => ("$lt", loosest.ordered()),
                    (None, _) => ("$lte", loosest.ordered()),
                };
                tests.push(DocBuf::build(|test| _ = test.document(&self.path).push(operator, bound)));
            }
            Some(doc! { "$and": tests })
        };
        any_of(ranks.into_iter().filter_map(arm).collect(), &self.path)
    }
}
