//! Wildcard indexes, in which `$**` stands for two fields of the key: a path, and a value found there.
//!
//! - A document is looked into, and is a value only if it has no field that a path can name.
//! - An array gives its elements under its own path, and undefined if it is empty. An array in an array is a value.
//! - The other fields of a compound index cannot hold arrays. If there are any, every document has a key.
//!
//! Any path may hold arrays, so the index's [`Multikey`] is a Bloom filter of those that have. A false positive only
//! makes the planner more careful.

mod paths;

use skink_value::key::Direction;
use skink_value::{BString, Collation, Doc, DocWriter, FieldPath, Kind, Result, Value, bail, ensure, error};
use smallvec::SmallVec;

pub(crate) use paths::Coverage;
use paths::Paths;

use super::{IndexKeys, IndexSpec, KeyField, Multikey, options, pattern, scalar_values};

const ANY_PATH: &str = "$**";
const PATH_FIELD: &str = "$_path";

/// The size of the Bloom filter, in words of 64 bits. It is stored, so it cannot change.
const ARRAY_FILTER_WORDS: u64 = 8;

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct WildcardIndex {
    /// The position of the path among the key's fields. The value follows it.
    pub path_field: usize,
    paths: Paths,
}

pub(super) fn is_wildcard(name: &[u8]) -> bool {
    name == ANY_PATH.as_bytes() || name.ends_with(b".$**")
}

impl WildcardIndex {
    /// The options that [`Self::parse`] lists.
    pub(super) const OPTIONS: &[&str] = &["wildcardProjection"];

    pub(super) fn parse(spec: &Doc, key_pattern: &Doc, listed: &mut DocWriter<'_>) -> Result<(Self, Vec<KeyField>)> {
        let (mut fields, mut wildcard) = (Vec::new(), None);
        for field in key_pattern {
            if !is_wildcard(field.name()) {
                fields.push(pattern::field(field)?);
                continue;
            }
            let prefix = field.name().strip_suffix(b".$**");
            prefix.map(pattern::path).transpose()?;
            ensure!(wildcard.replace((fields.len(), prefix)).is_none(), 7246201, "an index can have only one wildcard");
            fields.push(KeyField { path: FieldPath::new(PATH_FIELD), direction: Direction::Ascending });
            fields.push(KeyField { path: FieldPath::new(ANY_PATH), direction: pattern::direction(field)? });
        }
        let (path_field, prefix) = wildcard.unwrap_or_default();
        for option in ["unique", "sparse"] {
            ensure!(
                !spec.get(option).is_some_and(Value::is_truthy),
                CannotCreateIndex,
                "a wildcard index cannot be {option}"
            );
        }
        ensure!(!spec.contains("expireAfterSeconds"), CannotCreateIndex, "a wildcard index cannot expire documents");
        ensure!(options::version(spec)? > 1, CannotCreateIndex, "a wildcard index needs index version 2");
        let projection = spec.field("wildcardProjection").map(|option| options::of_kind(option, Kind::Document));
        let paths = match (projection.transpose()?.and_then(Value::as_doc), prefix) {
            (Some(_), Some(_)) => bail!(FailedToParse, "a wildcardProjection needs the key '$**', with no prefix"),
            (Some(projection), None) => {
                listed.push("wildcardProjection", projection);
                Paths::of_projection(projection)?
            }
            (None, None) if fields.len() > 2 => {
                bail!(CannotCreateIndex, "a compound index on '$**' needs a wildcardProjection")
            }
            (None, _) => Paths::under(prefix),
        };
        let index = Self { path_field, paths };
        index.check_overlap(&fields, prefix.is_some())?;
        Ok((index, fields))
    }

    fn check_overlap(&self, fields: &[KeyField], has_prefix: bool) -> Result<()> {
        for KeyField { path, .. } in fields[..self.path_field].iter().chain(&fields[self.path_field + 2..]) {
            let code = match self.coverage(path.dotted()) {
                Coverage::Nothing | Coverage::Beneath => continue,
                _ if has_prefix => 7246204,
                _ if self.paths.are_included => 7246208,
                Coverage::Itself => 7246209,
                Coverage::Everything => 7246210,
            };
            return Err(skink_value::Error::new(
                skink_value::Code(code),
                format!("the wildcard must leave out '{path}', which the index has as a field"),
            ));
        }
        Ok(())
    }

    pub fn coverage(&self, path: &[u8]) -> Coverage {
        self.paths.coverage(path)
    }

    /// Where `spec` may have had arrays, given the index's stored filter. See [`IndexSpec::at_path`].
    pub fn arrays(&self, spec: &IndexSpec, stored: &Multikey) -> Multikey {
        let (mut arrays, value_field) = (Multikey::default(), self.path_field + 1);
        let path = &spec.fields()[value_field].path;
        if path.dotted() == ANY_PATH {
            arrays.mark(self.path_field, 0);
            return arrays;
        }
        let mut length = 0;
        for (depth, part) in path.parts().iter().enumerate() {
            length += part.len() + usize::from(depth > 0);
            let (word, bit) = filter_position(&path.dotted()[..length]);
            if stored.at(word, bit) {
                arrays.mark(value_field, depth);
            }
        }
        arrays
    }

    pub(super) fn keys(&self, spec: &IndexSpec, document: &Doc, keys: &mut IndexKeys) -> Result<()> {
        let values = |fields| {
            let values = scalar_values(fields, document).map_err(|path| {
                error!(7246301, "the wildcard index {} cannot hold an array at '{path}'", spec.name())
            })?;
            Result::Ok(values.iter().map(|value| value.unwrap_or(Value::Null)).collect())
        };
        let (leading, trailing) =
            (values(&spec.fields()[..self.path_field])?, values(&spec.fields()[self.path_field + 2..])?);
        let mut walk = Walk { paths: &self.paths, spec, leading, trailing, path: BString::default(), keys };
        walk.fields(document, Coverage::Beneath)?;
        if spec.fields().len() > 2 && walk.keys.iter().next().is_none() {
            walk.push(None)?;
        }
        Ok(())
    }
}

fn filter_position(path: &[u8]) -> (usize, usize) {
    let hash = xxhash_rust::xxh3::xxh3_64(path);
    ((hash / 64 % ARRAY_FILTER_WORDS) as usize, (hash % 64) as usize)
}

struct Walk<'a> {
    paths: &'a Paths,
    spec: &'a IndexSpec,
    leading: SmallVec<[Value<'a>; 4]>,
    trailing: SmallVec<[Value<'a>; 4]>,
    path: BString,
    keys: &'a mut IndexKeys,
}

impl Walk<'_> {
    /// `path` is empty or ends with a dot. Returns whether any field has a name that a path can hold.
    fn fields(&mut self, document: &Doc, outer: Coverage) -> Result<bool> {
        let (length, mut has_fields) = (self.path.len(), false);
        // Of fields that share a name, a filter reads only the first.
        let mut names = foldhash::HashSet::default();
        for field in document.iter().filter(|field| !field.name().contains(&b'.') && names.insert(field.name())) {
            has_fields = true;
            self.path.extend_from_slice(field.name());
            match (field.value(), if outer == Coverage::Everything { outer } else { self.paths.coverage(&self.path) }) {
                (_, Coverage::Nothing) => {}
                (Value::Array(elements), coverage) => {
                    let (word, bit) = filter_position(&self.path);
                    self.keys.multikey_mut().mark(word, bit);
                    let mut elements = elements.iter().chain(elements.is_empty().then_some(Value::Undefined));
                    elements.try_for_each(|element| self.value(element, coverage))?;
                }
                (value, coverage) => self.value(value, coverage)?,
            }
            self.path.truncate(length);
        }
        Ok(has_fields)
    }

    fn value(&mut self, value: Value<'_>, coverage: Coverage) -> Result<()> {
        let mut has_fields = false;
        if let Value::Document(document) = value {
            self.path.push(b'.');
            has_fields = self.fields(document, coverage)?;
            self.path.pop();
        }
        if has_fields || coverage == Coverage::Beneath { Ok(()) } else { self.push(Some(value)) }
    }

    /// Adds the key for a value at the path, or else the key of a document that has no paths.
    fn push(&mut self, value: Option<Value<'_>>) -> Result<()> {
        let (path, value) =
            value.map_or((Value::MinKey, Value::MinKey), |value| (Value::String(self.path.as_ref()), value));
        let collation = self.spec.collation();
        let values = self.leading.iter().map(|&value| (value, collation));
        let values = values.chain([(path, Collation::simple()), (value, collation)]);
        self.keys.push_collated(self.spec, values.chain(self.trailing.iter().map(|&value| (value, collation))))
    }
}
