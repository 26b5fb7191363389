//! `create`. The database checks the options, because it is what keeps them.

use skink_value::{DocBuf, DocWriter, Result};

use crate::request::{Call, is_generic};

pub fn run(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    let options = collection_options(call)?;
    call.db().create_collection(call.operation(&call.namespace()?, None, None), &options)
}

/// The command's own fields, after those that every command takes have been checked.
pub(super) fn collection_options(call: &mut Call<'_>) -> Result<DocBuf> {
    call.parse::<()>()?;
    Ok(call.body.iter().skip(1).filter(|field| !is_generic(field.name())).collect())
}
