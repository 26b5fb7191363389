//! Settles the Parquet schema once every document has been seen, and says how each column is made from the tree.
//!
//! A slot with one type takes that type's place, and one with several becomes a group with a child for each.

use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::{Type as Schema, TypePtr};

use crate::metadata::{ELEMENT, Meaning, Meanings};
use crate::shred::{Digits, NodeId, ROOT, SlotId, Tree};
use crate::types::Type;

/// The widest that 16 bytes hold, and that readers know.
const DECIMAL_PRECISION: i32 = 38;

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Only nulls were seen.
    Null,
    /// An object here has no fields, and a decimal is text.
    Is(Type),
    /// A decimal with this many places.
    Scaled(u32),
}

/// A step from the root towards a column.
#[derive(Clone)]
pub enum Step {
    /// Into those nodes of a slot that are `taken`. With `others`, it goes through the slot's group.
    Choose { taken: Vec<(Type, NodeId)>, others: Vec<NodeId> },
    /// Into the elements of an array.
    Repeat(NodeId),
}

pub struct Column {
    pub form: Form,
    /// The last one chooses the nodes that hold the values.
    pub steps: Vec<Step>,
}

pub struct Plan {
    pub schema: TypePtr,
    pub columns: Vec<Column>,
    pub meanings: Meanings,
}

/// The nodes of a slot that share a place in the schema. Only widened numbers do so.
struct Choice {
    form: Form,
    nodes: Vec<(Type, NodeId)>,
}

impl Choice {
    fn kind(&self) -> Type {
        if let Form::Is(kind) = self.form { kind } else { Type::Decimal }
    }
}

struct Planner<'a> {
    tree: &'a Tree,
    widens_numbers: bool,
    path: Vec<String>,
    steps: Vec<Step>,
    columns: Vec<Column>,
    meanings: Meanings,
}

impl Plan {
    pub fn new(tree: &Tree, widens_numbers: bool) -> Result<Self> {
        let (path, steps, columns, meanings) = Default::default();
        let mut planner = Planner { tree, widens_numbers, path, steps, columns, meanings };
        let mut fields = planner.fields(ROOT)?;
        // Readers refuse a file with no columns.
        if fields.is_empty() {
            fields.push(planner.choice("_id", &Choice { form: Form::Null, nodes: Vec::new() }, Vec::new())?);
        }
        let schema = Arc::new(Schema::group_type_builder("document").with_fields(fields).build()?);
        Ok(Self { schema, columns: planner.columns, meanings: planner.meanings })
    }
}

impl Planner<'_> {
    fn fields(&mut self, object: NodeId) -> Result<Vec<TypePtr>> {
        let tree = self.tree;
        tree.about(object).slots.iter().map(|&slot| self.slot(tree.name(slot), slot)).collect()
    }

    fn slot(&mut self, name: &str, slot: SlotId) -> Result<TypePtr> {
        let choices = self.choices(slot);
        if let [only] = &choices[..] {
            return self.choice(name, only, Vec::new());
        }
        self.path.push(name.into());
        self.mean(Meaning::Mixed);
        let mut children = Vec::new();
        for choice in &choices {
            let others = self.tree.nodes_of(slot).iter().filter(|node| !choice.nodes.contains(node));
            children.push(self.choice(&choice.kind().name(), choice, others.map(|&(_, node)| node).collect())?);
        }
        self.path.pop();
        group(name, Repetition::OPTIONAL, None, children)
    }

    fn choice(&mut self, name: &str, choice: &Choice, others: Vec<NodeId>) -> Result<TypePtr> {
        self.path.push(name.into());
        self.steps.push(Step::Choose { taken: choice.nodes.clone(), others });
        let schema = match choice.nodes[..] {
            [(Type::Object, object)] if !self.tree.about(object).slots.is_empty() => {
                group(name, Repetition::OPTIONAL, None, self.fields(object)?)
            }
            [(Type::Array, array)] => {
                self.steps.push(Step::Repeat(array));
                let element = self.slot(ELEMENT, self.tree.element_slot(array))?;
                self.steps.pop();
                let list = group("list", Repetition::REPEATED, None, vec![element])?;
                group(name, Repetition::OPTIONAL, Some(LogicalType::List), vec![list])
            }
            _ => self.leaf(name, choice.form),
        };
        self.steps.pop();
        self.path.pop();
        schema
    }

    fn leaf(&mut self, name: &str, form: Form) -> Result<TypePtr> {
        use Type::*;
        self.columns.push(Column { form, steps: self.steps.clone() });
        if let Form::Is(kind) = form
            && !matches!(kind, Bool | Int32 | Int64 | Double | String | Date | Uuid | Binary(0))
        {
            self.mean(Meaning::Is(kind));
        }
        let of = |physical, logical| Schema::primitive_type_builder(name, physical).with_logical_type(logical);
        let leaf = match form {
            Form::Null => of(Physical::INT32, Some(LogicalType::Unknown)),
            Form::Is(Bool | Undefined | MinKey | MaxKey) => of(Physical::BOOLEAN, None),
            Form::Is(Int32) => of(Physical::INT32, None),
            Form::Is(Int64) => of(Physical::INT64, None),
            Form::Is(Double) => of(Physical::DOUBLE, None),
            Form::Is(Date) => of(Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::MILLIS))),
            Form::Is(Timestamp) => of(Physical::INT64, Some(LogicalType::integer(64, false))),
            Form::Is(Uuid) => of(Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid)).with_length(16),
            Form::Is(Binary(_) | Bson) => of(Physical::BYTE_ARRAY, None),
            Form::Is(String | ObjectId | Decimal | Regex | JavaScript | Symbol | Object | Array) => {
                of(Physical::BYTE_ARRAY, Some(LogicalType::String))
            }
            Form::Scaled(scale) => {
                of(Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::decimal(scale as i32, DECIMAL_PRECISION)))
                    .with_length(16)
                    .with_precision(DECIMAL_PRECISION)
                    .with_scale(scale as i32)
            }
        };
        leaf.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
    }

    fn mean(&mut self, meaning: Meaning) {
        self.meanings.0.push((self.path.clone(), meaning));
    }

    /// At least one, in order of name.
    fn choices(&self, slot: SlotId) -> Vec<Choice> {
        let mut nodes = self.tree.nodes_of(slot).to_vec();
        let mut choices = Vec::new();
        if self.widens_numbers {
            // The integers join the first of these that can take them.
            for widest in [Type::Double, Type::Decimal, Type::Int64] {
                choices.extend(self.widen(&mut nodes, widest));
            }
        }
        choices.extend(nodes.into_iter().map(|(kind, node)| {
            let scale = self.tree.about(node).digits.only_scale().filter(|_| kind == Type::Decimal);
            Choice { form: scale.map_or(Form::Is(kind), Form::Scaled), nodes: vec![(kind, node)] }
        }));
        if choices.is_empty() {
            choices.push(Choice { form: Form::Null, nodes: Vec::new() });
        }
        choices.sort_by_key(|choice| choice.kind().name());
        choices
    }

    /// Takes the node of type `widest` out of `nodes` together with the integers, if one column holds them all.
    fn widen(&self, nodes: &mut Vec<(Type, NodeId)>, widest: Type) -> Option<Choice> {
        nodes.iter().find(|(kind, _)| *kind == widest)?;
        let joins = |(kind, _): &(Type, NodeId)| [widest, Type::Int32, Type::Int64].contains(kind);
        let digits = nodes.iter().filter(|node| joins(node)).map(|&(_, node)| self.tree.about(node).digits);
        let digits = digits.reduce(Digits::with)?;
        let form = match widest {
            Type::Decimal => Form::Scaled(digits.common_scale()?),
            Type::Double if !digits.fit_doubles() => return None,
            _ => Form::Is(widest),
        };
        Some(Choice { form, nodes: nodes.extract_if(.., |node| joins(node)).collect() })
    }
}

fn group(name: &str, repetition: Repetition, logical: Option<LogicalType>, fields: Vec<TypePtr>) -> Result<TypePtr> {
    let builder = Schema::group_type_builder(name).with_repetition(repetition).with_logical_type(logical);
    builder.with_fields(fields).build().map(Arc::new)
}
