//! The schema so far, with the values that wait in it: *slots* for names, and beneath each a *node* for each type.
//!
//! Invariants: the tree only gains leaves. A node keeps its levels relative to its parent, as the spans of the parent's
//! *places* (its objects, or its arrays' elements) at which it has a value. So a node catches up with its parent in one
//! step when it is next written, and a new node is already back-filled.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use skink_value::{BStr, ByteSlice, Error, Field, Result, bail, ensure, error};

use super::Digits;
use super::node::Node;
use crate::types::Type;
use crate::words::Name;

pub const MAX_COLUMNS: usize = 10_000;
/// Objects and arrays count too.
const MAX_NODES: usize = 4 * MAX_COLUMNS;
/// A file repeats each column's path in every row group.
const LONGEST_PATH: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotId(u32);

pub const ROOT: NodeId = NodeId(0);
const NO_SLOT: SlotId = SlotId(u32::MAX);
const NO_PLACE: u32 = u32::MAX;

impl Default for SlotId {
    fn default() -> Self {
        NO_SLOT
    }
}

/// A field of an object, or the elements of an array.
#[repr(align(64))]
struct Slot {
    name: Name,
    /// The one that the last value went to.
    latest: Option<(Type, NodeId)>,
    parent: NodeId,
    /// The field that came next last time. Most documents repeat an order, and then no name is hashed.
    follower: SlotId,
    last_place: u32,
}

/// What is seldom needed of a node.
pub struct About {
    pub kind: Type,
    pub slots: Vec<SlotId>,
    pub digits: Digits,
    owner: SlotId,
}

pub struct Tree {
    slots: Vec<Slot>,
    /// For each slot.
    nodes_by_type: Vec<Vec<(Type, NodeId)>>,
    nodes: Vec<Node>,
    about: Vec<About>,
    by_name: HashTable<SlotId>,
    hasher: RandomState,
    columns: usize,
}

impl Tree {
    pub fn new() -> Self {
        let (slots, nodes_by_type, nodes, about, by_name, hasher) = Default::default();
        let mut tree = Self { slots, nodes_by_type, nodes, about, by_name, hasher, columns: 1 };
        tree.push_node(Type::Object, NO_SLOT);
        tree
    }

    #[inline(always)]
    pub fn node(&self, node: NodeId) -> &Node {
        &self.nodes[node.0 as usize]
    }

    #[inline(always)]
    pub fn node_mut(&mut self, node: NodeId) -> &mut Node {
        &mut self.nodes[node.0 as usize]
    }

    pub fn node_count(&self) -> u64 {
        self.nodes.len() as u64
    }

    pub fn about(&self, node: NodeId) -> &About {
        &self.about[node.0 as usize]
    }

    pub fn name(&self, slot: SlotId) -> &str {
        self.slots[slot.0 as usize].name.as_str()
    }

    pub fn nodes_of(&self, slot: SlotId) -> &[(Type, NodeId)] {
        &self.nodes_by_type[slot.0 as usize]
    }

    #[inline(always)]
    pub fn element_slot(&self, array: NodeId) -> SlotId {
        self.node(array).first_slot
    }

    /// Lets places start again from zero, and gives each node to be emptied.
    pub fn end_segment(&mut self) -> impl Iterator<Item = (NodeId, &mut Node, &mut About)> {
        self.slots.iter_mut().for_each(|slot| slot.last_place = NO_PLACE);
        (0..).zip(self.nodes.iter_mut().zip(&mut self.about)).map(|(id, (node, about))| (NodeId(id), node, about))
    }

    /// Finds or adds the slot of a field of `object`.
    #[inline(always)]
    pub fn slot_of(&mut self, object: NodeId, previous: Option<SlotId>, field: Field<'_>) -> Result<SlotId> {
        let guess = *self.guess(object, previous);
        if self.slots.get(guess.0 as usize).is_some_and(|slot| slot.name.is(field.name())) {
            return Ok(guess);
        }
        let slot = self.look_up(object, field)?;
        *self.guess(object, previous) = slot;
        Ok(slot)
    }

    /// Whether this is the slot's first visit at this place.
    #[inline(always)]
    pub fn visit(&mut self, slot: SlotId, place: u32) -> bool {
        std::mem::replace(&mut self.slots[slot.0 as usize].last_place, place) != place
    }

    /// Finds or adds the slot's node for a type, and notes that it has a value at `place`.
    #[inline(always)]
    pub fn mark(&mut self, slot: SlotId, kind: Type, place: u32) -> Result<NodeId> {
        let id = match self.slots[slot.0 as usize].latest {
            Some((latest, id)) if latest == kind => id,
            _ => self.change_type(slot, kind)?,
        };
        self.node_mut(id).mark(place);
        Ok(id)
    }

    /// As in `orders[].sku`.
    pub fn path(&self, slot: SlotId) -> String {
        let parent = self.about(self.slots[slot.0 as usize].parent);
        match (parent.owner, parent.kind) {
            (NO_SLOT, _) => self.name(slot).into(),
            (owner, Type::Array) => self.path(owner) + "[]",
            (owner, _) => self.path(owner) + "." + self.name(slot),
        }
    }

    #[inline(always)]
    fn guess(&mut self, object: NodeId, previous: Option<SlotId>) -> &mut SlotId {
        match previous {
            Some(previous) => &mut self.slots[previous.0 as usize].follower,
            None => &mut self.node_mut(object).first_slot,
        }
    }

    #[inline]
    fn look_up(&mut self, object: NodeId, field: Field<'_>) -> Result<SlotId> {
        let hash = hash_field(&self.hasher, object, field.name());
        let is_it = |id: &SlotId| {
            let slot = &self.slots[id.0 as usize];
            slot.parent == object && slot.name.is(field.name())
        };
        match self.by_name.find(hash, is_it) {
            Some(&slot) => Ok(slot),
            None => self.add_field(object, field.name(), hash),
        }
    }

    #[inline(never)]
    fn change_type(&mut self, slot: SlotId, kind: Type) -> Result<NodeId> {
        let id = match self.nodes_of(slot).iter().find(|(known, _)| *known == kind) {
            Some(&(_, id)) => id,
            None => self.add_node(slot, kind)?,
        };
        self.slots[slot.0 as usize].latest = Some((kind, id));
        Ok(id)
    }

    #[cold]
    fn add_field(&mut self, object: NodeId, name: &BStr, hash: u64) -> Result<SlotId> {
        let above = if object == ROOT { String::new() } else { self.path(self.about(object).owner) + "." };
        let is_short = above.len() + name.len() <= LONGEST_PATH;
        let start = BStr::new(&name[..name.len().min(60)]);
        ensure!(is_short, BadValue, "the path '{above}{start}...' is longer than {LONGEST_PATH} bytes");
        let Ok(name) = name.to_str() else { bail!(BadValue, "the name of the field '{above}{name}' is not UTF-8") };
        // An object with no fields is already a column.
        self.add_columns(!self.about(object).slots.is_empty())?;
        let slot = self.push_slot(object, name);
        let rehash = |id: &SlotId| {
            let slot = &self.slots[id.0 as usize];
            hash_field(&self.hasher, slot.parent, slot.name.as_str().as_bytes())
        };
        self.by_name.insert_unique(hash, slot, rehash);
        Ok(slot)
    }

    #[cold]
    fn add_node(&mut self, slot: SlotId, kind: Type) -> Result<NodeId> {
        // So is a slot that has held only nulls.
        self.add_columns(!self.nodes_of(slot).is_empty())?;
        let node = self.push_node(kind, slot);
        self.nodes_by_type[slot.0 as usize].push((kind, node));
        if kind == Type::Array {
            self.node_mut(node).first_slot = self.push_slot(node, "");
        }
        Ok(node)
    }

    fn add_columns(&mut self, is_one_more: bool) -> Result<()> {
        self.columns += usize::from(is_one_more);
        match (self.columns > MAX_COLUMNS, self.nodes.len() > MAX_NODES) {
            (true, _) => Err(self.too_wide(format!("{MAX_COLUMNS} columns"))),
            (_, true) => Err(self.too_wide(format!("{MAX_NODES} columns and groups"))),
            _ => Ok(()),
        }
    }

    /// Blames the object with the most names, which need not be where the last column fell.
    fn too_wide(&self, limit: String) -> Error {
        let widest = self.about.iter().max_by_key(|about| about.slots.len()).unwrap_or(self.about(ROOT));
        let place =
            if widest.owner == NO_SLOT { "the top level".into() } else { format!("'{}'", self.path(widest.owner)) };
        error!(
            BadValue,
            "the documents need more than {limit}: {place} has {} different field names, such as '{}'. If those \
             are data, turn them into values with $objectToArray, or leave them out with $unset",
            widest.slots.len(),
            widest.slots.last().map_or("", |&slot| self.name(slot))
        )
    }

    fn push_slot(&mut self, parent: NodeId, name: &str) -> SlotId {
        let slot = SlotId(self.slots.len() as u32);
        self.slots.push(Slot { name: Name::new(name), latest: None, parent, follower: NO_SLOT, last_place: NO_PLACE });
        self.nodes_by_type.push(Vec::new());
        self.about[parent.0 as usize].slots.push(slot);
        slot
    }

    fn push_node(&mut self, kind: Type, owner: SlotId) -> NodeId {
        self.nodes.push(Node::default());
        self.about.push(About { kind, slots: Vec::new(), digits: Digits::default(), owner });
        NodeId(self.nodes.len() as u32 - 1)
    }
}

#[inline(always)]
fn hash_field(state: &RandomState, object: NodeId, name: &[u8]) -> u64 {
    let mut hasher = state.build_hasher();
    hasher.write_u32(object.0);
    hasher.write(name);
    hasher.finish()
}
