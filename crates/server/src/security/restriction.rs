//! `authenticationRestrictions`: from which addresses, and to which, a user may sign in.

use std::net::IpAddr;

use ipnet::IpNet;
use skink_value::{Array, Result, Value, error};

use crate::request::{Argument, Label, List, arguments};

struct Range(IpNet);

impl<'a> Argument<'a> for Range {
    fn read(value: Value<'a>, label: Label<'_>) -> Result<Self> {
        let text = <&str>::read(value, label)?;
        let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        range.map(Self).map_err(|_| error!(BadValue, "'{text}' is not an IP address or a CIDR range"))
    }
}

arguments! {
    struct Restriction<'a> {
        b"clientSource" => client: Optional<List<'a, Range>>,
        b"serverAddress" => server: Optional<List<'a, Range>>,
    }
}

/// Those of one user or role, of which any one must be met.
pub struct Restrictions<'a>(List<'a, Restriction<'a>>);

impl<'a> Argument<'a> for Restrictions<'a> {
    fn read(value: Value<'a>, label: Label<'_>) -> Result<Self> {
        List::read(value, label).map(Self)
    }
}

impl<'a> Restrictions<'a> {
    pub const FIELD: &'static str = "authenticationRestrictions";

    pub fn array(&self) -> &'a Array {
        self.0.array()
    }

    /// What cannot be read admits nobody.
    pub fn admit(stored: Value<'a>, client: IpAddr, server: IpAddr) -> bool {
        let Ok(Self(list)) = Self::read(stored, Label { owner: "user", name: Self::FIELD.as_bytes() }) else {
            return false;
        };
        let holds = |ranges: Option<List<'_, Range>>, address: IpAddr| {
            ranges.is_none_or(|ranges| ranges.iter().any(|Range(range)| range.contains(&address.to_canonical())))
        };
        list.array().is_empty() || list.iter().any(|one| holds(one.client, client) && holds(one.server, server))
    }
}
