//! `$mergeObjects`: a field keeps the place of its first appearance and the value of its last.

use skink_value::{BStr, BString, Collation, DocBuf, Result, Value, ValueBuf, bail};

use super::Accumulate;
use crate::expression::check_size;

#[derive(Default)]
pub(crate) struct Merge {
    fields: Vec<(BString, ValueBuf)>,
    places: foldhash::HashMap<BString, usize>,
    size: usize,
}

impl Merge {
    pub fn set(&mut self, name: &BStr, value: Value<'_>) -> Result<()> {
        let value = ValueBuf::new(value);
        self.size += value.payload().len();
        if let Some(&place) = self.places.get(name) {
            self.size -= std::mem::replace(&mut self.fields[place].1, value).payload().len();
        } else {
            self.size += name.len() + 2;
            self.places.insert(name.to_owned(), self.fields.len());
            self.fields.push((name.to_owned(), value));
        }
        check_size(self.size)
    }

    pub fn fields(&self) -> impl Iterator<Item = (&BString, Value<'_>)> {
        self.fields.iter().map(|(name, value)| (name, value.get()))
    }
}

impl Accumulate for Merge {
    fn add(&mut self, value: Option<Value<'_>>, _: &Collation) -> Result<()> {
        match value {
            None | Some(Value::Null | Value::Undefined) => Ok(()),
            Some(Value::Document(fields)) => fields.iter().try_for_each(|field| self.set(field.name(), field.value())),
            Some(other) => bail!(40400, "$mergeObjects needs objects, but found {}", other.kind()),
        }
    }

    fn result(&mut self) -> Result<ValueBuf> {
        Ok(ValueBuf::new(DocBuf::build(|merged| self.fields().for_each(|(name, value)| _ = merged.push(name, value)))))
    }

    fn heap_size(&self) -> usize {
        self.size + self.fields.len() * (size_of::<(BString, ValueBuf)>() + size_of::<(BString, usize)>())
    }
}
