//! What a command must pass on a member of a replica set before it runs.

use skink_value::{Result, Value, ensure};

use super::Call;
use super::generic::Generic;
use crate::commands::{Trait, pipeline_writes};
use crate::replica_set::ReplicaSet;
use crate::sessions::Role;

impl<'a> Call<'a> {
    /// `role` is the command's part in a transaction.
    #[inline]
    pub(super) fn enter_set(&mut self, set: &'a ReplicaSet, generic: &Generic<'a>, role: Option<Role>) -> Result<()> {
        let (command, subject) = (self.command, self.body.first().and_then(|first| first.value().as_str()));
        let collection =
            if command.name == "getMore" { self.body.get("collection").and_then(Value::as_str) } else { subject };
        if role.is_none() && set.is_local(self.database, collection.unwrap_or_default()) {
            self.db = &set.local;
            return Ok(());
        }
        // What `explain` wraps has been let in with it, and writes nothing.
        if self.admission.is_some() {
            return Ok(());
        }
        let reads = command.has(Trait::Reads);
        if role.is_some() || (command.has(Trait::Writes) && (!reads || pipeline_writes(self.body))) {
            self.admission = Some(set.admit_writer(&self.client.peer)?);
            // A transaction reads nothing later than its first command does.
            (self.db, self.needs_confirmation) = (&set.writers, role != Some(Role::Continues));
            return Ok(());
        }
        // Such as `$currentOp`.
        let is_of_server = self.database == "admin"
            && (collection.is_none() || collection == Some("$cmd.aggregate"))
            && (reads || command.name == "getMore");
        if (reads || command.has(Trait::Inspects)) && !is_of_server {
            let is_linearizable = self.read_level == Some("linearizable");
            self.admission = Some(set.admit_reader(reads && self.database != "local" && !generic.allows_secondary())?);
            if is_linearizable {
                ensure!(
                    set.replica.view().state == skink_replica::State::Primary,
                    NotWritablePrimary,
                    "a linearizable read needs the primary"
                );
                set.replica.confirm_lead()?;
            }
        }
        Ok(())
    }
}
