//! `getParameter`.

use skink_value::{DocWriter, MAX_MESSAGE_DEPTH, Result, Value, doc, ensure};

use crate::request::Call;
use crate::sessions::TIMEOUT_MINUTES;

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let selector: Value<'_> = call.subject()?;
    let option = |name| selector.as_doc().and_then(|options| options.get(name)).is_some_and(Value::is_truthy);
    let wants_all = selector.as_str() == Some("*") || option("allParameters");
    let parameters = doc! {
        "cursorTimeoutMillis": call.server.config.cursor_timeout.as_millis() as i64,
        "featureCompatibilityVersion": doc! { "version": "8.0" },
        "localLogicalSessionTimeoutMinutes": TIMEOUT_MINUTES,
        "maxBSONDepth": MAX_MESSAGE_DEPTH as i32,
    };

    let empty = reply.size();
    for parameter in parameters.iter().filter(|parameter| wants_all || call.body.contains(parameter.name())) {
        if option("showDetails") {
            reply
                .document(parameter.name())
                .push("value", parameter.value())
                .push("settableAtRuntime", false)
                .push("settableAtStartup", parameter.is_named(b"cursorTimeoutMillis"));
        } else {
            reply.push_field(parameter);
        }
    }
    ensure!(reply.size() > empty, InvalidOptions, "getParameter names no parameter that this server has");
    Ok(())
}
