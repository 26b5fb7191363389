//! Accumulators that gather values into an array. Both skip missing values.

use skink_value::key::{self, Direction};
use skink_value::{ArrayBuf, Collation, Result, Value, ValueBuf};

use super::Accumulate;
use crate::expression::check_size;

#[derive(Default)]
pub(super) struct Push(ArrayBuf);

impl Accumulate for Push {
    fn add(&mut self, value: Option<Value<'_>>, _: &Collation) -> Result<()> {
        value.map_or(Ok(()), |value| check_size(self.0.push(value).as_doc().size()))
    }

    fn result(&mut self) -> Result<ValueBuf> {
        Ok(ValueBuf::new(&self.0))
    }

    fn heap_size(&self) -> usize {
        self.0.as_doc().size()
    }
}

/// Keeps the first of equal values, in order of arrival.
#[derive(Default)]
pub(super) struct AddToSet {
    members: Push,
    keys: foldhash::HashSet<Box<[u8]>>,
    key: Vec<u8>,
}

impl Accumulate for AddToSet {
    fn add(&mut self, value: Option<Value<'_>>, collation: &Collation) -> Result<()> {
        let Some(member) = value else { return Ok(()) };
        self.key.clear();
        key::encode(member, Direction::Ascending, collation, &mut self.key);
        if self.keys.contains(self.key.as_slice()) {
            return Ok(());
        }
        self.keys.insert(self.key.as_slice().into());
        self.members.add(value, collation)
    }

    fn result(&mut self) -> Result<ValueBuf> {
        self.members.result()
    }

    fn heap_size(&self) -> usize {
        // A key is about as large as its value.
        2 * self.members.heap_size() + self.keys.capacity() * size_of::<Box<[u8]>>()
    }
}
