//! The operands of `$push`, `$addToSet`, `$pullAll` and `$pop`, and the arrays that they make.

use std::cmp::Ordering;

use skink_value::{
    Array, ArrayWriter, BStr, Collation, Number, Result, Value, array_index, bail, compare, ensure, error,
};

use super::path;

pub struct Push<'a> {
    values: Vec<Value<'a>>,
    /// From the end if negative.
    position: Option<i64>,
    /// Empty to leave the order alone.
    sort: Vec<SortKey<'a>>,
    /// How many to keep; from the end if negative.
    slice: Option<i64>,
}

struct SortKey<'a> {
    /// `None` for the element itself.
    path: Option<&'a BStr>,
    is_descending: bool,
}

impl<'a> Push<'a> {
    pub fn parse(operand: Value<'a>) -> Result<Self> {
        let mut push = Self { values: Vec::new(), position: None, sort: Vec::new(), slice: None };
        let Some(modifiers) = operand.as_doc().filter(|spec| spec.contains("$each")) else {
            return Ok(Self { values: vec![operand], ..push });
        };
        for (count, modifier) in modifiers.iter().enumerate() {
            let (name, value) = (modifier.keyword(), modifier.value());
            let is_first = modifiers.iter().take(count).all(|earlier| earlier.name() != name);
            ensure!(is_first, BadValue, "{name} is given twice");
            let whole = || exact(value).ok_or_else(|| error!(BadValue, "{name} takes a whole number, not {value}"));
            match (name, value) {
                ("$each", Value::Array(values)) => push.values = values.iter().collect(),
                ("$each", _) => bail!(BadValue, "$each takes an array, not {value}"),
                ("$position", _) => push.position = Some(whole()?),
                ("$slice", _) => push.slice = Some(whole()?),
                ("$sort", _) => push.sort = SortKey::parse(value)?,
                _ => bail!(BadValue, "the modifiers are $each, $position, $slice and $sort, not '{name}'"),
            }
        }
        Ok(push)
    }

    pub fn adds_or_sorts(&self, old: &Array) -> bool {
        !self.values.is_empty() || !(self.sort.is_empty() || old.is_empty())
    }

    pub fn write(&self, old: &Array, collation: &Collation, new: &mut ArrayWriter<'_>) {
        let added = self.values.iter().copied();
        if self.position.is_none() && self.sort.is_empty() && self.slice.is_none() {
            return old.iter().chain(added).for_each(|element| _ = new.push(element));
        }
        let mut elements: Vec<_> = old.iter().collect();
        let at = self.position.map_or(elements.len(), |position| offset(position, elements.len()));
        elements.splice(at..at, added);
        if !self.sort.is_empty() {
            elements.sort_by(|&a, &b| {
                let mut orders = self.sort.iter().map(|key| key.compare(a, b, collation));
                orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
            });
        }
        let kept = match self.slice {
            None => &elements[..],
            Some(count @ 0..) => &elements[..offset(count, elements.len())],
            Some(count) => &elements[offset(count, elements.len())..],
        };
        kept.iter().for_each(|element| _ = new.push(element));
    }
}

fn exact(value: Value<'_>) -> Option<i64> {
    value.as_number().and_then(Number::to_exact_i64)
}

/// A position among `length` elements, counted from the end if negative.
fn offset(position: i64, length: usize) -> usize {
    let distance = usize::try_from(position.unsigned_abs()).map_or(length, |distance| distance.min(length));
    if position < 0 { length - distance } else { distance }
}

impl<'a> SortKey<'a> {
    fn parse(spec: Value<'a>) -> Result<Vec<Self>> {
        let key = |path: Option<&'a BStr>, direction| {
            let is_whole = path.is_none_or(|path| path::parts(path).all(|part| !part.is_empty()));
            ensure!(is_whole, BadValue, "a path in $sort has an empty part");
            let Some(sign @ (1 | -1)) = exact(direction) else {
                bail!(BadValue, "$sort takes 1, -1 or an object of paths to those, not {spec}");
            };
            Ok(SortKey { path, is_descending: sign < 0 })
        };
        match spec {
            Value::Document(keys) if !keys.is_empty() => {
                keys.iter().map(|field| key(Some(field.name()), field.value())).collect()
            }
            _ => Ok(vec![key(None, spec)?]),
        }
    }

    /// Unlike a query's sort, this takes an array as one value.
    fn of<'v>(&self, element: Value<'v>) -> Value<'v> {
        let Some(path) = self.path else { return element };
        let child = |value, part: &[u8]| match value {
            Value::Document(fields) => fields.get(part),
            Value::Array(array) => array.get(array_index(part)?),
            _ => None,
        };
        element.as_doc().and_then(|_| path::parts(path).try_fold(element, child)).unwrap_or(Value::Null)
    }

    fn compare(&self, a: Value<'_>, b: Value<'_>, collation: &Collation) -> Ordering {
        let order = compare(self.of(a), self.of(b), collation);
        if self.is_descending { order.reverse() } else { order }
    }
}

/// Distinct values in sorted order, each with the position at which it was first given.
pub struct Set<'a>(Vec<(Value<'a>, usize)>);

impl<'a> Set<'a> {
    pub fn to_add(operand: Value<'a>, collation: &Collation) -> Result<Self> {
        let mut fields = operand.as_doc().unwrap_or_default().iter();
        let Some(each) = fields.next().filter(|first| first.is_named(b"$each")) else {
            return Ok(Self(vec![(operand, 0)]));
        };
        let Value::Array(values) = each.value() else {
            bail!(TypeMismatch, "$each takes an array, not {}", each.value())
        };
        ensure!(fields.next().is_none(), BadValue, "$each takes no other modifiers here");
        Ok(Self::of(values, collation))
    }

    pub fn to_pull(operand: Value<'a>, collation: &Collation) -> Result<Self> {
        let Value::Array(values) = operand else { bail!(BadValue, "the operand must be an array, not {operand}") };
        Ok(Self::of(values, collation))
    }

    fn of(values: &'a Array, collation: &Collation) -> Self {
        let mut members: Vec<_> = values.iter().zip(0..).collect();
        members.sort_by(|a, b| compare(a.0, b.0, collation));
        members.dedup_by(|a, b| compare(a.0, b.0, collation).is_eq());
        Self(members)
    }

    pub fn find(&self, value: Value<'_>, collation: &Collation) -> Option<usize> {
        self.0.binary_search_by(|member| compare(member.0, value, collation)).ok()
    }

    /// Writes `old`, and then the members that it lacks in the order that they were given.
    pub fn write_union(&self, old: &Array, collation: &Collation, new: &mut ArrayWriter<'_>) {
        let mut lacking: Vec<_> = self.0.iter().map(Some).collect();
        for element in old {
            new.push(element);
            if let Some(member) = self.find(element, collation) {
                lacking[member] = None;
            }
        }
        lacking.sort_unstable_by_key(|member| member.map(|(_, position)| position));
        lacking.into_iter().flatten().for_each(|(value, _)| _ = new.push(value));
    }
}

#[derive(Clone, Copy)]
pub enum End {
    First,
    Last,
}

impl End {
    pub fn parse(operand: Value<'_>) -> Result<Self> {
        match exact(operand) {
            Some(-1) => Ok(End::First),
            Some(1) => Ok(End::Last),
            _ => bail!(FailedToParse, "the operand must be 1 or -1, not {operand}"),
        }
    }

    pub fn write_without(self, old: &Array, new: &mut ArrayWriter<'_>) {
        let kept = old.iter().skip(matches!(self, End::First).into()).take(old.len().saturating_sub(1));
        kept.for_each(|element| _ = new.push(element));
    }
}
