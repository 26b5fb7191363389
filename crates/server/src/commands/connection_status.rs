//! `connectionStatus`.

use skink_value::{ArrayBuf, DocWriter, Result};

use crate::request::{Call, Switch, Truth, arguments};
use crate::security::{Access, Kind, Name};

arguments! {
    struct Request {
        b"showPrivileges" => show_privileges: Optional<Truth>,
    }
}

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    let request: Request = call.parse()?;
    Access::refresh(call.server, call.client)?;
    let (user, mut info) = (call.client.access.user.as_ref(), reply.document("authInfo"));
    info.push("authenticatedUsers", user.iter().map(|user| user.name.to_doc(Kind::User)).collect::<ArrayBuf>());
    info.push("authenticatedUserRoles", Name::list(user.iter().flat_map(|user| &user.grants.roles)));
    if request.show_privileges.is_on() {
        let privileges = user.map_or_else(ArrayBuf::new, |user| user.grants.privileges.to_array());
        info.push("authenticatedUserPrivileges", privileges);
    }
    Ok(())
}
