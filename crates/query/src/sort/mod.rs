//! Sort orders, and sorting more than fits in memory.

use std::sync::Arc;

use skink_value::{Doc, Result};

use crate::{Interrupt, Plan, Row, Scope, Workspace};

#[derive(Clone, Debug)]
pub struct SortOrder {}

impl SortOrder {
    /// `spec` has at least one field.
    pub fn parse(_spec: &Doc, _scope: &Scope) -> Result<Self> {
        todo!()
    }

    /// Appends bytes that order as the row does.
    pub fn key(&self, _row: Row<'_>, _key: &mut Vec<u8>) -> Result<()> {
        todo!()
    }

    /// The operator that sorts `input` and keeps its first `limit` rows.
    pub fn plan(self, _input: Plan, _limit: Option<u64>, _allow_disk_use: bool) -> Plan {
        todo!()
    }
}

/// Sorts pairs of byte strings by the first, keeping ties in order of arrival. It spills when its reservation ends.
pub struct Sorter {}

impl Sorter {
    pub fn new(_workspace: &Arc<Workspace>, _allow_disk_use: bool) -> Self {
        todo!()
    }

    pub fn push(&mut self, _key: &[u8], _payload: &[u8]) -> Result<()> {
        todo!()
    }

    pub fn finish(self, _interrupt: &Interrupt) -> Result<Sorted> {
        todo!()
    }
}

/// Starts before its first pair.
pub struct Sorted {}

impl Sorted {
    pub fn advance(&mut self) -> Result<bool> {
        todo!()
    }

    pub fn key(&self) -> &[u8] {
        todo!()
    }

    pub fn payload(&self) -> &[u8] {
        todo!()
    }
}
