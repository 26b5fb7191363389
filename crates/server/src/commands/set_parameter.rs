//! `setParameter`. It sets all the parameters that it names or none, until the server stops.

use skink_value::{DocWriter, Result, ensure, error};

use crate::parameters;
use crate::request::{Call, is_generic};

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let mut changes = Vec::new();
    for field in call.body.iter().skip(1).filter(|field| !is_generic(field.name())) {
        let name = field.keyword();
        let parameter =
            parameters::named(name).ok_or_else(|| error!(InvalidOptions, "this server has no parameter '{name}'"))?;
        let setter = parameter
            .setter
            .as_ref()
            .ok_or_else(|| error!(IllegalOperation, "{name} cannot be changed while the server runs"))?;
        changes.push((parameter, setter, setter.check(name, field.value())?));
    }
    ensure!(!changes.is_empty(), InvalidOptions, "setParameter names no parameter");
    reply.push("was", (changes[0].0.get)(call.server));
    for (parameter, setter, value) in changes {
        (setter.set)(call.server, value);
        tracing::info!(name = parameter.name, value, "Set a parameter");
    }
    Ok(())
}
