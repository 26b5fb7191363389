//! `renameCollection`.

use skink_value::{DocWriter, Namespace, Result};

use crate::request::{Call, Switch, arguments};

arguments! {
    struct Request<'a> {
        b"to" => to: Required<&'a str>,
        b"dropTarget" => drop_target: StrictOptional<bool>,
        b"stayTemp" => _stay_temporary: Optional<bool>,
    }
}

pub fn run(call: &mut Call<'_>, _reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request<'_> = call.parse()?;
    let (from, to) = (Namespace::parse(call.required_subject()?)?, Namespace::parse(request.to)?);
    call.db().rename_collection(&from, &to, request.drop_target.is_on())
}
