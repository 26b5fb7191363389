//! `create`. The database checks the options, because it is what keeps them.

use skink_value::{DocBuf, DocWriter, Result};

use crate::request::{Call, is_generic};

pub fn run(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let options: DocBuf = call.body.iter().skip(1).filter(|field| !is_generic(field.name())).collect();
    call.db().create_collection(&call.namespace()?, &options)
}
