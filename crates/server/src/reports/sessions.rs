//! `$listLocalSessions`.

use foldhash::HashSet;
use skink_value::{Doc, DocBuf, Namespace, Result, Value, bail, doc, ensure};

use super::current_op::session_id;
use super::date;
use crate::request::{Arguments, Call, List, Switch, arguments};
use crate::sessions::Identity;

arguments! {
    struct Options<'a> {
        b"allUsers" => all_users: Optional<bool>,
        b"users" => users: Optional<List<'a, &'a Doc>>,
    }
}

arguments! {
    struct User<'a> {
        b"user" => name: Required<&'a str>,
        b"db" => database: Required<&'a str>,
    }
}

/// Reads `[{user, db}, ...]`.
pub fn identities(users: List<'_, &Doc>) -> Result<HashSet<Identity>> {
    users
        .iter()
        .map(|user| User::from_document("users", user).map(|user| Identity::of(user.name, user.database)))
        .collect()
}

pub fn make(call: &Call<'_>, namespace: &Namespace, argument: Value<'_>) -> Result<Vec<DocBuf>> {
    let Value::Document(options) = argument else { bail!(TypeMismatch, "$listLocalSessions takes an object") };
    let Options { all_users, users } = Options::from_document("$listLocalSessions", options)?;
    ensure!(namespace.collection() == "$cmd.aggregate", InvalidNamespace, "$listLocalSessions needs {{aggregate: 1}}");
    ensure!(!all_users.is_on() || users.is_none(), 31106, "$listLocalSessions takes allUsers or users, not both");
    let users = users.map_or_else(|| Ok([call.client.identity].into_iter().collect()), identities)?;
    let describe = |(session, last_used)| doc! { "_id": session_id(&session), "lastUse": date(last_used) };
    let sessions = call.server.sessions.list(|session| all_users.is_on() || users.contains(&session.user));
    Ok(sessions.into_iter().map(describe).collect())
}
