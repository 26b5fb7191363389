//! A projection's rules, arranged by path. No rule lies beneath another.

use skink_value::{BString, FieldPath};

use crate::expression::{Expression, Reads};
use crate::filter::ElementFilter;

/// With more entries than this, a hash lookup beats comparing names in turn.
const MOST_TO_SEARCH: usize = 12;

#[derive(Debug, Default)]
pub(super) struct Tree {
    /// In the order of the specification, which is the order in which computed fields are added.
    pub entries: Vec<Entry>,
    positions: foldhash::HashMap<BString, usize>,
    /// Whether a rule here or beneath adds a field.
    pub computes: bool,
}

#[derive(Debug)]
pub(super) struct Entry {
    pub name: BString,
    pub rule: Rule,
    /// Whether this is on the path of the positional `$`, which applies to the first array there.
    pub positional: bool,
}

#[derive(Debug)]
pub(super) enum Rule {
    Keep,
    Drop,
    Compute(Expression),
    Slice { position: i32, count: Option<i32> },
    FirstMatch(ElementFilter),
    Nested(Tree),
}

impl Rule {
    pub fn computes(&self) -> bool {
        match self {
            Rule::Compute(_) | Rule::FirstMatch(_) => true,
            Rule::Nested(tree) => tree.computes,
            Rule::Keep | Rule::Drop | Rule::Slice { .. } => false,
        }
    }
}

pub(super) enum Collision {
    /// The path already has a rule, or one lies beneath it.
    Taken,
    /// A rule lies above the path.
    Beneath,
}

impl Tree {
    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<(usize, &Entry)> {
        let position = if self.entries.len() > MOST_TO_SEARCH {
            *self.positions.get(skink_value::BStr::new(name))?
        } else {
            self.entries.iter().position(|entry| entry.name == name)?
        };
        Some((position, &self.entries[position]))
    }

    fn push(&mut self, name: &BString, rule: Rule) -> usize {
        self.entries.push(Entry { name: name.clone(), rule, positional: false });
        if self.entries.len() > MOST_TO_SEARCH {
            let unlisted = self.entries.iter().enumerate().skip(self.positions.len());
            self.positions.extend(unlisted.map(|(position, entry)| (entry.name.clone(), position)));
        }
        self.entries.len() - 1
    }

    pub fn insert(&mut self, path: &[BString], rule: Rule, positional: bool) -> Result<(), Collision> {
        let Some((name, rest)) = path.split_first() else { return Err(Collision::Taken) };
        self.computes |= rule.computes();
        let existing = self.find(name).map(|(position, _)| position);
        let position = match (existing, rest) {
            (Some(_), []) => return Err(Collision::Taken),
            (None, []) => self.push(name, rule),
            _ => {
                let position = existing.unwrap_or_else(|| self.push(name, Rule::Nested(Tree::default())));
                let Rule::Nested(tree) = &mut self.entries[position].rule else { return Err(Collision::Beneath) };
                tree.insert(rest, rule, positional)?;
                position
            }
        };
        self.entries[position].positional |= positional;
        Ok(())
    }

    /// `prefix` is the path to this tree, with a final dot.
    pub fn add_reads(&self, prefix: &[u8], reads: &mut Reads) {
        for entry in &self.entries {
            let path = [prefix, &entry.name].concat();
            match &entry.rule {
                Rule::Drop => {}
                Rule::Keep | Rule::Slice { .. } | Rule::FirstMatch(_) => reads.add(FieldPath::new(path)),
                Rule::Compute(expression) => expression.add_reads(reads),
                Rule::Nested(tree) => {
                    // Where computed fields go depends on the arrays that are already there.
                    if tree.computes {
                        reads.add(FieldPath::new(&path));
                    }
                    tree.add_reads(&[&path, &b"."[..]].concat(), reads);
                }
            }
        }
    }
}
