//! `saslStart`, `saslContinue` and `logout`, and the parts of `hello` that belong to signing in.
//!
//! Invariant: a client is told only that a sign-in failed. The log says why.

use skink_value::{ArrayBuf, Doc, DocWriter, Error, Result, Value, bail, doc, error};

use crate::request::{Argument, Arguments, Call, Label, Switch, Truth, arguments};
use crate::security::scram::{Conversation, MECHANISMS, Mechanism};
use crate::security::{self, Book, Kind, Name};

/// A connection has one conversation at a time.
const CONVERSATION_ID: i32 = 1;

/// SCRAM's messages take about a hundred bytes, and the user's name.
const LARGEST_PAYLOAD: usize = 8 * 1024;

/// Bytes, or Base64 text of them.
struct Payload(Vec<u8>);

impl<'a> Argument<'a> for Payload {
    fn read(value: Value<'a>, label: Label<'_>) -> Result<Self> {
        use base64::Engine;
        let bytes = match value {
            Value::Binary { bytes, .. } => Some(bytes.to_vec()),
            Value::String(text) => base64::engine::general_purpose::STANDARD.decode(text).ok(),
            _ => return Err(label.wrong_type(value, "binary data")),
        };
        let bytes = bytes.filter(|bytes| bytes.len() <= LARGEST_PAYLOAD);
        bytes
            .map(Self)
            .ok_or_else(|| error!(BadValue, "field {label} must be bytes or Base64, up to {LARGEST_PAYLOAD}"))
    }
}

arguments! {
    struct Start<'a> {
        b"mechanism" => mechanism: Required<&'a str>,
        b"payload" => payload: Required<Payload>,
        b"options" => options: Optional<&'a Doc>,
        b"autoAuthorize" => _auto_authorize: Optional<Truth>,
    }
}

arguments! {
    struct Continue {
        b"conversationId" => id: Required<u64>,
        b"payload" => payload: Required<Payload>,
    }
}

pub fn start(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Start<'_> = call.parse()?;
    let challenge = request.begin(call, call.database)?;
    write_step(reply, false, &challenge);
    Ok(())
}

impl Start<'_> {
    fn begin(&self, call: &mut Call<'_>, database: &str) -> Result<String> {
        call.client.access.conversation = None;
        let Some(mechanism) = Mechanism::named(self.mechanism) else {
            bail!(MechanismUnavailable, "Skink has SCRAM-SHA-256 and SCRAM-SHA-1, but not {}", self.mechanism)
        };
        let started = Conversation::start(Book(call.db()), mechanism, database, &self.payload.0);
        let (mut conversation, challenge) = started.map_err(|cause| failure(call, None, &cause))?;
        let skips = self.options.and_then(|options| options.get("skipEmptyExchange"));
        conversation.skips_empty_exchange = skips.map(Value::is_truthy).is_on();
        call.client.access.conversation = Some(Box::new(conversation));
        Ok(challenge)
    }
}

pub fn proceed(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Continue = call.parse()?;
    let conversation = call.client.access.conversation.take().filter(|_| request.id == CONVERSATION_ID as u64);
    let Some(mut conversation) = conversation else { bail!(ProtocolError, "no sign-in is under way: send saslStart") };
    let mut signature = String::new();
    if !conversation.is_proved {
        let proved = conversation.prove(&request.payload.0);
        signature = proved.map_err(|cause| failure(call, Some(&conversation.name), &cause))?;
        if !conversation.skips_empty_exchange {
            write_step(reply, false, &signature);
            call.client.access.conversation = Some(conversation);
            return Ok(());
        }
    }
    let Conversation { name, user_id, mechanism, .. } = &*conversation;
    conversation
        .check_is_current(Book(call.db()))
        .and_then(|()| security::sign_in(call.server, call.client, name, user_id.as_ref()))
        .map_err(|cause| failure(call, Some(name), &cause))?;
    tracing::info!(remote = %call.client.peer.address, user = %name, mechanism = mechanism.name, "Signed in");
    write_step(reply, true, &signature);
    Ok(())
}

fn write_step(reply: &mut DocWriter<'_>, is_done: bool, payload: &str) {
    let payload = Value::Binary { subtype: 0, bytes: payload.as_bytes() };
    reply.push("conversationId", CONVERSATION_ID).push("done", is_done).push("payload", payload);
}

fn failure(call: &Call<'_>, user: Option<&Name>, cause: &Error) -> Error {
    let user = user.map(Name::to_string);
    tracing::info!(remote = %call.client.peer.address, user, cause = cause.message(), "Authentication failed");
    error!(AuthenticationFailed, "Authentication failed.")
}

/// Ends only a sign-in to the command's database.
pub fn logout(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    if call.client.access.user.as_ref().is_some_and(|user| user.name.database == call.database) {
        security::sign_out(call.client);
    }
    Ok(())
}

/// For `saslSupportedMechs`. A name that is not a user's gets what a new user would.
pub(super) fn list_mechanisms(call: &Call<'_>, user: Value<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let dotted = user.as_str().and_then(|user| user.split_once('.')).map(|(database, name)| Name::new(name, database));
    let Some(name) = dotted.or_else(|| Name::of(Kind::User, user.as_doc()?)) else {
        bail!(BadValue, "saslSupportedMechs takes a user as 'database.name'")
    };
    // The Rust driver asks about `admin`, whichever database it signs in to, so a namesake elsewhere answers too.
    let mut namesakes = Book(call.db()).all(Kind::User, &doc! { "user": name.name })?;
    let exact = namesakes.iter().position(|user| Name::of(Kind::User, user).as_ref() == Some(&name));
    let place = exact.or((name.database == "admin" && namesakes.len() == 1).then_some(0));
    let user = place.map(|place| namesakes.swap_remove(place));
    let offered =
        MECHANISMS.iter().filter(|mechanism| user.as_ref().is_none_or(|user| mechanism.stored_in(user).is_some()));
    reply.push("saslSupportedMechs", offered.map(|mechanism| mechanism.name).collect::<ArrayBuf>());
    Ok(())
}

/// For `speculativeAuthenticate`. If it comes to nothing, the reply is silent and the driver starts afresh.
pub(super) fn speculate(call: &mut Call<'_>, attempt: &Doc, reply: &mut DocWriter<'_>) {
    let database = attempt.get("db").and_then(Value::as_str).unwrap_or(call.database);
    let request = Start::from_fields("saslStart", attempt.iter(), |_| Ok(()));
    let Ok(challenge) = request.and_then(|request| request.begin(call, database)) else { return };
    if call.client.access.conversation.take_if(|conversation| conversation.is_mismatched).is_none() {
        write_step(&mut reply.document("speculativeAuthenticate"), false, &challenge);
    }
}
