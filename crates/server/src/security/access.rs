//! Whom a connection is signed in as.
//!
//! Invariant: a connection stays its user's only while a document with the same name and `userId` exists and its
//! restrictions are met. A user made again under an old name is someone else.

use std::cell::Cell;

use skink_value::{Doc, Result, Value, ValueBuf, ensure};

use super::scram::Conversation;
use super::{Book, Grants, Kind, Name, Restrictions};
use crate::connection::Client;
use crate::server::Shared;
use crate::sessions::Identity;

#[derive(Default)]
pub struct Access {
    pub user: Option<User>,
    /// A sign-in that is under way.
    pub conversation: Option<Box<Conversation>>,
    /// Set while a command may be writing straight to the collections of users and roles.
    pub(super) writes_accounts: Cell<bool>,
}

pub struct User {
    pub name: Name,
    pub grants: Grants,
    id: Option<ValueBuf>,
    generation: u64,
}

impl User {
    pub fn id_of(stored: &Doc) -> Option<ValueBuf> {
        stored.get("userId").map(ValueBuf::new)
    }

    fn load(server: &Shared, client: &Client, name: &Name, id: Option<&ValueBuf>) -> Result<Option<Self>> {
        let (generation, book) = (server.accounts.generation(), Book(&server.db));
        let Some(stored) = book.get(Kind::User, name)? else { return Ok(None) };
        let is_same = Self::id_of(&stored).as_ref() == id;
        let grants = book.grants(Name::roles_of(&stored))?;
        let is_met = |list: Value<'_>| {
            let (remote, local) = (client.peer.address, client.peer.stream.local_addr());
            local.is_ok_and(|local| Restrictions::admit(list, remote.ip(), local.ip()))
        };
        let is_admitted =
            is_same && stored.get(Restrictions::FIELD).into_iter().chain(grants.restrictions.iter()).all(is_met);
        Ok(is_admitted.then(|| Self { name: name.clone(), grants, id: id.cloned(), generation }))
    }
}

impl Access {
    /// Whether the client has yet to sign in, on a server that requires it to.
    #[inline]
    pub fn is_stranger(&self, server: &Shared) -> bool {
        server.config.requires_auth && self.user.is_none()
    }

    /// Called after every command, however it ended.
    #[inline]
    pub fn finish_command(&self, server: &Shared) {
        if self.writes_accounts.take() {
            server.accounts.invalidate();
        }
    }

    #[inline]
    pub fn refresh(server: &Shared, client: &mut Client) -> Result<()> {
        let Some(old) = client.access.user.as_ref().filter(|user| user.generation != server.accounts.generation())
        else {
            return Ok(());
        };
        match User::load(server, client, &old.name, old.id.as_ref())? {
            None => sign_out(client),
            current => client.access.user = current,
        }
        Ok(())
    }
}

/// For a client that has proved that it knows the password of the user with this name and `userId`.
pub fn sign_in(server: &Shared, client: &mut Client, name: &Name, id: Option<&ValueBuf>) -> Result<()> {
    Access::refresh(server, client)?;
    let is_free = client.access.user.as_ref().is_none_or(|user| user.name == *name);
    ensure!(is_free, AuthenticationFailed, "the connection is signed in as another user");
    let user = User::load(server, client, name, id)?;
    ensure!(user.is_some(), AuthenticationFailed, "the user is gone, or its authenticationRestrictions are not met");
    server.accounts.have_existed(&server.db)?;
    (client.access.user, client.identity) = (user, Identity::of(&name.name, &name.database));
    Ok(())
}

pub fn sign_out(client: &mut Client) {
    (client.access.user, client.identity) = (None, Identity::anonymous());
}
