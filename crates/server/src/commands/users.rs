//! The commands that make, change and drop users.
//!
//! What a change needs beyond its row in the table is required here, before anything is looked up, so that a refusal
//! does not tell who exists.

use foldhash::HashSet;
use skink_value::{Doc, DocBuf, DocWriter, Error, Result, Value, doc, ensure, error};

use crate::reply;
use crate::request::{Call, List, Truth, Uuid, arguments};
use crate::security::scram::{MECHANISMS, Mechanism};
use crate::security::{Actions, Book, Check, Kind, Name, Resource, Restrictions, actions};
use crate::sessions::Identity;

arguments! {
    struct Request<'a> {
        b"pwd" => password: Optional<&'a str>,
        b"digestPassword" => server_digests: Optional<Truth>,
        b"mechanisms" => mechanisms: Optional<List<'a, &'a str>>,
        b"customData" => custom_data: Optional<&'a Doc>,
        b"roles" => roles: Optional<List<'a, Value<'a>>>,
        b"authenticationRestrictions" => restrictions: Optional<Restrictions<'a>>,
    }
}

arguments! {
    pub struct Roles<'a> {
        b"roles" => roles: Required<List<'a, Value<'a>>>,
    }
}

pub fn create(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    let name = new_name(call, Kind::User)?;
    let roles = request.roles.as_ref().ok_or_else(|| error!(IDLFailedToParse, "createUser needs the field 'roles'"))?;
    let roles = Name::parse_roles(roles.array(), call.database)?;
    require_for_roles(call, actions!("grantRole"), &roles)?;
    let restrictions = permitted_restrictions(call, request.restrictions.as_ref())?.filter(|list| !list.is_empty());
    if call.database == "$external" {
        return Err(Error::unsupported("users of $external (X.509, LDAP and Kerberos)"));
    }
    let password = request.password.ok_or_else(|| error!(BadValue, "createUser needs the field 'pwd'"))?;

    let mut user = doc! { "_id": name.id(), "userId": Uuid::random()?.value(), "user": name.name, "db": name.database };
    user.push("credentials", request.credentials(&name, password)?);
    restrictions.inspect(|&list| _ = user.push(Restrictions::FIELD, list));
    request.custom_data.inspect(|&data| _ = user.push("customData", data));
    user.push("roles", Name::list(&roles));
    change(call, |book| {
        // Again, so that of two clients that race to make the first user, one fails.
        Check::of(call).require(actions!("createUser"), Resource::database(call.database))?;
        book.check_roles_exist(&roles)?;
        book.insert(Kind::User, &name, &user)
    })
}

pub fn update(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    let name = Name::new(call.required_subject()?, call.database);
    let is_own = call.client.access.user.as_ref().is_some_and(|user| user.name == name);
    let require = |own: Actions, any: Actions| {
        let (mut check, database) = (Check::of(call), Resource::database(call.database));
        if is_own && check.allows(own, database) { Ok(()) } else { check.require(any, database) }
    };
    let mut fields = DocBuf::new();
    if request.password.is_some() || request.mechanisms.is_some() {
        require(actions!("changeOwnPassword"), actions!("changePassword"))?;
    }
    if let Some(data) = request.custom_data {
        require(actions!("changeOwnCustomData"), actions!("changeCustomData"))?;
        fields.push("customData", data);
    }
    let roles = replacement_roles(call, request.roles.as_ref(), &mut fields)?;
    permitted_restrictions(call, request.restrictions.as_ref())?
        .inspect(|&list| _ = fields.push(Restrictions::FIELD, list));
    if let Some(password) = request.password {
        fields.push("credentials", request.credentials(&name, password)?);
    }
    let narrows = request.password.is_none() && request.mechanisms.is_some();
    ensure!(narrows || !fields.is_empty(), BadValue, "updateUser needs something to change");
    change(call, |book| {
        let stored = book.existing(Kind::User, &name)?;
        if narrows {
            let kept = request.for_each_mechanism(|mechanism| {
                let kept = mechanism.stored_in(&stored).map(Doc::to_owned);
                kept.ok_or_else(|| error!(BadValue, "adding {} needs the password again", mechanism.name))
            })?;
            fields.push("credentials", kept);
        }
        book.check_roles_exist(&roles)?;
        book.set(Kind::User, &name, &fields)
    })
}

impl Request<'_> {
    fn credentials(&self, user: &Name, password: &str) -> Result<DocBuf> {
        let is_digested = matches!(self.server_digests, Some(Truth(false)));
        self.for_each_mechanism(|mechanism| mechanism.credentials(&user.name, password, is_digested))
    }

    fn for_each_mechanism(&self, credentials: impl Fn(&Mechanism) -> Result<DocBuf>) -> Result<DocBuf> {
        if let Some(unknown) = self.mechanisms.iter().flat_map(List::iter).find(|name| Mechanism::named(name).is_none())
        {
            return Err(error!(BadValue, "'{unknown}' is not SCRAM-SHA-1 or SCRAM-SHA-256"));
        }
        let mut all = DocBuf::new();
        for mechanism in &MECHANISMS {
            if self.mechanisms.as_ref().is_none_or(|names| names.iter().any(|name| name == mechanism.name)) {
                all.push(mechanism.name, credentials(mechanism)?);
            }
        }
        ensure!(!all.is_empty(), BadValue, "'mechanisms' cannot be empty");
        Ok(all)
    }
}

pub fn drop(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let name = Name::new(call.required_subject()?, call.database);
    change(call, |book| {
        book.existing(Kind::User, &name)?;
        remove(call, book, &name.to_doc(Kind::User)).map(|_| ())
    })
}

pub fn drop_all(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    reply.push("n", reply::count(change(call, |book| remove(call, book, &doc! { "db": call.database }))?));
    Ok(())
}

/// Their transactions and cursors go with them, so that a later user of the same name finds none.
pub(super) fn remove(call: &Call<'_>, book: Book<'_>, filter: &Doc) -> Result<u64> {
    let doomed = book.all(Kind::User, filter)?;
    let names = doomed.iter().filter_map(|user| Name::of(Kind::User, user));
    let users: HashSet<_> = names.map(|user| Identity::of(&user.name, &user.database)).collect();
    let count = book.delete(Kind::User, filter)?;
    call.server.accounts.invalidate();
    super::sessions::kill_where(call, |session| users.contains(&session.user));
    call.server.cursors.kill_where(|owner| users.contains(&owner.user));
    Ok(count)
}

pub fn grant_roles(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    super::roles::grant_to(call, Kind::User)
}

pub fn revoke_roles(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    super::roles::revoke_from(call, Kind::User)
}

pub fn invalidate_cache(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    call.server.accounts.invalidate();
    Ok(())
}

pub(super) fn change<T>(call: &Call<'_>, change: impl FnOnce(Book<'_>) -> Result<T>) -> Result<T> {
    call.server.accounts.change(call.db(), change)
}

pub(super) fn new_name(call: &Call<'_>, kind: Kind) -> Result<Name> {
    let (name, what): (&str, _) = (call.required_subject()?, kind.field());
    ensure!(!name.is_empty() && !name.contains('\0'), BadValue, "a {what}'s name cannot be empty or contain NUL");
    ensure!(call.database != "local", BadValue, "the database local cannot have a {what}");
    // Sessions and cursors know a user by `name@database`, which must have only one reading.
    let is_unambiguous = kind == Kind::Role || !call.database.contains('@');
    ensure!(is_unambiguous, BadValue, "a database with @ in its name cannot have a user");
    Ok(Name::new(name, call.database))
}

/// A role is granted and revoked by those who may do so in the role's own database.
pub(super) fn require_for_roles(call: &Call<'_>, actions: Actions, roles: &[Name]) -> Result<()> {
    let mut check = Check::of(call);
    roles.iter().try_for_each(|role| check.require(actions, Resource::database(&role.database)))
}

/// Adds to `fields` the roles that replace all others, which may be of any database.
pub(super) fn replacement_roles(
    call: &Call<'_>,
    given: Option<&List<'_, Value<'_>>>,
    fields: &mut DocBuf,
) -> Result<Vec<Name>> {
    let Some(given) = given else { return Ok(Vec::new()) };
    let roles = Name::parse_roles(given.array(), call.database)?;
    Check::of(call).require(actions!("revokeRole"), Resource::EVERY_DATABASE)?;
    require_for_roles(call, actions!("grantRole"), &roles)?;
    fields.push("roles", Name::list(&roles));
    Ok(roles)
}

pub(super) fn permitted_restrictions<'a>(
    call: &Call<'_>,
    given: Option<&Restrictions<'a>>,
) -> Result<Option<&'a skink_value::Array>> {
    let Some(given) = given else { return Ok(None) };
    Check::of(call).require(actions!("setAuthenticationRestriction"), Resource::database(call.database))?;
    Ok(Some(given.array()))
}
