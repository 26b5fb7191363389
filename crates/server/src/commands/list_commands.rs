//! `listCommands`.

use skink_value::{Array, ArrayBuf, DocWriter, Result};

use super::Trait;
use super::table::COMMANDS;
use crate::request::Call;
use crate::security::Need;

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let mut commands: Vec<_> = COMMANDS.iter().collect();
    commands.sort_by_key(|command| command.name);
    let mut listing = reply.document("commands");
    for command in commands {
        listing
            .document(command.name)
            .push("help", command.help)
            .push("requiresAuth", !matches!(command.need, Need::Nothing))
            .push("secondaryOk", !command.has(Trait::Writes))
            .push("adminOnly", command.has(Trait::Admin))
            .push("apiVersions", ArrayBuf::from_iter(command.has(Trait::Stable).then_some("1")))
            .push("deprecatedApiVersions", Array::EMPTY);
    }
    Ok(())
}
