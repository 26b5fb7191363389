//! Reads `user:password@host:port/database?option=value`.
//!
//! Invariant: no message quotes any part of it, as a stray character could make any part the password's.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;

use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TlsMode {
    Disable,
    Prefer,
    Require,
    VerifyFull,
}

pub struct Uri {
    pub host: String,
    pub port: u16,
    pub password: Option<String>,
    /// For the startup message.
    pub settings: Vec<(String, String)>,
    pub tls: TlsMode,
    pub authority_file: Option<PathBuf>,
    pub certificate_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
}

impl Uri {
    pub fn parse(text: &str) -> Result<Self> {
        let (text, options) = text.split_once('?').unwrap_or((text, ""));
        let (authority, database) = text.split_once('/').unwrap_or((text, ""));
        let (credentials, address) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (user, password) =
            credentials.split_once(':').map_or((credentials, None), |(user, rest)| (user, Some(rest)));
        let (host, port) =
            address.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((address, "5432"));
        if database.contains('@') || options.split('=').next().is_some_and(|name| name.contains('@')) {
            return Err(invalid("write each of : / ? @ % in a user name or a password percent-encoded, as %40 for @"));
        } else if database.is_empty() {
            return Err(invalid("it must name a database, as in postgres://localhost/shop"));
        }
        let user = if user.is_empty() { std::env::var("USER").unwrap_or("skink".into()) } else { decode(user)? };
        let mut uri = Self {
            host: if host.is_empty() { "localhost" } else { host.trim_matches(['[', ']']) }.to_owned(),
            port: port.parse().map_err(|_| invalid("its port is not a number up to 65535"))?,
            password: password.map(decode).transpose()?.or_else(|| std::env::var("PGPASSWORD").ok()),
            settings: vec![("user".into(), user), ("database".into(), decode(database)?)],
            tls: TlsMode::Prefer,
            authority_file: None,
            certificate_file: None,
            key_file: None,
        };
        for option in options.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            uri.set(name, decode(value)?)?;
        }
        Ok(uri)
    }

    fn set(&mut self, name: &str, value: String) -> Result<()> {
        match (name, value.as_str()) {
            ("sslmode", "disable") => self.tls = TlsMode::Disable,
            ("sslmode", "prefer") => self.tls = TlsMode::Prefer,
            ("sslmode", "require") => self.tls = TlsMode::Require,
            ("sslmode", "verify-full") => self.tls = TlsMode::VerifyFull,
            ("sslmode", _) => return Err(invalid("sslmode must be disable, prefer, require or verify-full")),
            ("sslrootcert", _) => self.authority_file = Some(value.into()),
            ("sslcert", _) => self.certificate_file = Some(value.into()),
            ("sslkey", _) => self.key_file = Some(value.into()),
            ("application_name" | "options", _) => self.settings.push((name.to_owned(), value)),
            _ => {
                return Err(invalid(
                    "the options are sslmode, sslrootcert, sslcert, sslkey, application_name and options",
                ));
            }
        }
        Ok(())
    }
}

fn decode(text: &str) -> Result<String> {
    percent_decode_str(text).decode_utf8().map(Into::into).map_err(|_| invalid("it is not UTF-8 once it is decoded"))
}

fn invalid(problem: &str) -> Error {
    Error::new(format!("the URI is not valid: {problem}"))
}
