//! `connectionStatus`. There are no users, so nobody is signed in.

use skink_value::{Array, DocWriter, Result};

use crate::request::{Call, Switch, Truth, arguments};

arguments! {
    struct Request {
        b"showPrivileges" => show_privileges: Optional<Truth>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request = call.parse()?;
    let mut info = reply.document("authInfo");
    info.push("authenticatedUsers", Array::EMPTY).push("authenticatedUserRoles", Array::EMPTY);
    if request.show_privileges.is_on() {
        info.push("authenticatedUserPrivileges", Array::EMPTY);
    }
    Ok(())
}
