//! What a SQL statement may do: the client's privileges, and the state of a member of a replica set.

use skink_sql::Action;
use skink_value::{Error, Result, ensure};

use crate::connection::Client;
use crate::security::{Actions, Resource, actions};
use crate::server::Shared;

pub struct Gate<'a> {
    pub server: &'a Shared,
    pub client: &'a Client,
    /// Why this member has no data to show. Statements that need none, such as `ROLLBACK`, run even so.
    pub unavailable: Option<&'a Error>,
}

impl Gate<'_> {
    fn allows(&self, needed: Actions, resource: Resource<&str>) -> bool {
        let user = self.client.access.user.as_ref();
        !self.server.config.requires_auth || user.is_some_and(|user| user.grants.privileges.allow(needed, resource))
    }
}

impl skink_sql::Gate for Gate<'_> {
    fn permit(&self, action: Action, database: &str, collection: Option<&str>) -> Result<()> {
        let collection = collection.unwrap_or_default();
        let resource = Resource::Data(database, collection);
        let needed = match action {
            Action::Find => actions!("find"),
            Action::Insert => actions!("insert"),
            Action::Update => actions!("update"),
            Action::Remove => actions!("remove"),
            Action::CreateCollection if self.allows(actions!("insert"), resource) => actions!("insert"),
            Action::CreateCollection => actions!("createCollection"),
            Action::DropCollection => actions!("dropCollection"),
            Action::CreateIndex => actions!("createIndex"),
            Action::DropIndex => actions!("dropIndex"),
            Action::ListCollections => actions!("listCollections"),
            Action::ListIndexes => actions!("listIndexes"),
        };
        ensure!(
            self.allows(needed, resource),
            Unauthorized,
            "permission denied: this needs {} on {resource}",
            needed.names().join(", ")
        );
        // Users, roles and views are kept there, and only their own commands make a change to them known.
        let reads = matches!(action, Action::Find | Action::ListCollections | Action::ListIndexes);
        ensure!(reads || !collection.starts_with("system."), Unauthorized, "SQL cannot change {resource}");
        if self.server.replica_set.as_ref().is_some_and(|set| set.is_local(database, collection)) {
            return Err(Error::unsupported(format_args!("SQL on {resource}, which is not replicated,")));
        }
        self.unavailable.cloned().map_or(Ok(()), Err)
    }
}
