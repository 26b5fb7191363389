//! Reads a Parquet schema as the objects, arrays and values that it stands for.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use parquet::basic::{ConvertedType, LogicalType, Repetition};
use parquet::schema::types::Type as Schema;
use skink_value::{MAX_STORED_DEPTH, Result, bail, ensure};

use super::scalar::Scalar;
use crate::metadata::{ELEMENT, Meaning, Meanings};

pub struct Shape {
    /// The definition level from which it is not null.
    pub defined: i16,
    /// Never empty.
    pub columns: Range<usize>,
    pub body: Body,
}

pub enum Body {
    /// With its path, for messages.
    Scalar(Scalar, String),
    Object(Vec<(String, Shape)>),
    /// A group with a child for each type, and its path.
    Mixed(Vec<Shape>, String),
    /// It has elements from one definition level higher.
    Array {
        repetition: i16,
        element: Box<Shape>,
    },
}

#[derive(Clone, Copy, Default)]
struct Depth {
    definition: i16,
    repetition: i16,
}

struct Walk {
    meanings: HashMap<Vec<String>, Meaning>,
    path: Vec<String>,
    columns: usize,
}

impl Shape {
    pub fn new(root: &Schema, meanings: Meanings) -> Result<Self> {
        ensure!(root.is_group() && !root.get_fields().is_empty(), FailedToParse, "it has no columns");
        let mut walk = Walk { meanings: meanings.0.into_iter().collect(), path: Vec::new(), columns: 0 };
        let body = Body::Object(walk.fields(root, Depth::default())?);
        Ok(Self { defined: 0, columns: 0..walk.columns, body })
    }
}

impl Walk {
    fn fields(&mut self, group: &Schema, depth: Depth) -> Result<Vec<(String, Shape)>> {
        let (mut fields, mut names) = (Vec::new(), HashSet::new());
        for field in group.get_fields() {
            let name = field.name();
            self.path.push(name.into());
            ensure!(!name.contains('\0'), BadValue, "the name of the column {:?} has a NUL character", self.path());
            ensure!(names.insert(name), BadValue, "it has two columns called '{}'", self.path());
            fields.push((name.to_owned(), self.field(field, depth)?));
            self.path.pop();
        }
        Ok(fields)
    }

    fn field(&mut self, field: &Schema, depth: Depth) -> Result<Shape> {
        match repetition(field) {
            Repetition::REQUIRED => self.content(field, depth),
            Repetition::OPTIONAL => self.content(field, Depth { definition: depth.definition + 1, ..depth }),
            Repetition::REPEATED => self.array(depth, |walk, depth| walk.content(field, depth)),
        }
    }

    fn array(&mut self, depth: Depth, element: impl FnOnce(&mut Self, Depth) -> Result<Shape>) -> Result<Shape> {
        let within = Depth { definition: depth.definition + 1, repetition: depth.repetition + 1 };
        self.path.push(ELEMENT.into());
        let element = Box::new(element(self, within)?);
        self.path.pop();
        let columns = element.columns.clone();
        Ok(Shape { defined: depth.definition, columns, body: Body::Array { repetition: within.repetition, element } })
    }

    /// What a field holds where it is present.
    fn content(&mut self, field: &Schema, depth: Depth) -> Result<Shape> {
        ensure!(
            self.path.len() < MAX_STORED_DEPTH,
            Overflow,
            "its columns nest more than {MAX_STORED_DEPTH} levels deep"
        );
        let (first, meaning, about) = (self.columns, self.meanings.get(&self.path).copied(), field.get_basic_info());
        let body = if field.is_primitive() {
            self.columns += 1;
            let Some(scalar) = Scalar::of(field, meaning) else {
                bail!(NotImplemented, "{}", self.unknown_type(field))
            };
            Body::Scalar(scalar, self.path())
        } else {
            let is_variant = matches!(about.logical_type_ref(), Some(LogicalType::Variant(_)));
            ensure!(!is_variant, NotImplemented, "{}", self.unknown_type(field));
            match (about.converted_type(), field.get_fields()) {
                (_, []) => bail!(FailedToParse, "the group '{}' has no columns", self.path()),
                (ConvertedType::LIST, [list]) if repetition(list) == Repetition::REPEATED => {
                    return self.array(depth, |walk, depth| match standard_element(field, list) {
                        Some(element) => walk.field(element, depth),
                        None => walk.content(list, depth),
                    });
                }
                (ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE, [pairs])
                    if repetition(pairs) == Repetition::REPEATED =>
                {
                    return self.field(pairs, depth);
                }
                _ if meaning == Some(Meaning::Mixed) => {
                    Body::Mixed(self.fields(field, depth)?.into_iter().map(|(_, shape)| shape).collect(), self.path())
                }
                _ => Body::Object(self.fields(field, depth)?),
            }
        };
        Ok(Shape { defined: depth.definition, columns: first..self.columns, body })
    }

    fn unknown_type(&self, field: &Schema) -> String {
        let about = field.get_basic_info();
        let name =
            about.logical_type_ref().map_or_else(|| about.converted_type().to_string(), |kind| format!("{kind:?}"));
        format!("the column '{}' has the type {name}, which Skink does not read: cast it to another", self.path())
    }

    fn path(&self) -> String {
        self.path.join(".")
    }
}

fn repetition(field: &Schema) -> Repetition {
    let about = field.get_basic_info();
    if about.has_repetition() { about.repetition() } else { Repetition::REQUIRED }
}

/// `None` in the older forms of a list, where what repeats is itself the element.
fn standard_element<'a>(outer: &Schema, list: &'a Schema) -> Option<&'a Schema> {
    if list.is_primitive() || list.name() == "array" || list.name().strip_suffix("_tuple") == Some(outer.name()) {
        return None;
    }
    match list.get_fields() {
        [element] if repetition(element) != Repetition::REPEATED => Some(element),
        _ => None,
    }
}
