//! `getParameter`.

use skink_value::{DocWriter, Result, Value, ensure};

use crate::parameters::PARAMETERS;
use crate::request::Call;

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let selector: Value<'_> = call.subject()?;
    let option = |name| selector.as_doc().and_then(|options| options.get(name)).is_some_and(Value::is_truthy);
    let wants_all = selector.as_str() == Some("*") || option("allParameters");
    let empty = reply.size();
    for parameter in PARAMETERS.iter().filter(|parameter| wants_all || call.body.contains(parameter.name)) {
        let (value, is_settable) = ((parameter.get)(call.server), parameter.setter.is_some());
        if option("showDetails") {
            let mut details = reply.document(parameter.name);
            details
                .push("value", value)
                .push("settableAtRuntime", is_settable)
                .push("settableAtStartup", parameter.is_settable_at_startup);
        } else {
            reply.push(parameter.name, value);
        }
    }
    ensure!(reply.size() > empty, InvalidOptions, "getParameter names no parameter that this server has");
    Ok(())
}
