//! What `SET` changes and `SHOW` reports.
//!
//! Invariant: a value is honoured or refused. Most of PostgreSQL's settings have one value here, which drivers may set.

use std::time::Duration;

use crate::Result;

/// Clients choose their catalog queries by it.
pub(crate) const VERSION: &str = concat!("15.0 (Skink ", env!("CARGO_PKG_VERSION"), ")");

const LONGEST_VALUE: usize = 1024;

struct Setting {
    name: &'static str,
    default: &'static str,
    /// Whether clients of the PostgreSQL protocol are told of each change.
    is_reported: bool,
    takes: Takes,
}

enum Takes {
    Nothing,
    /// Other spellings of the default, in lower case and without spaces.
    Default(&'static [&'static str]),
    OneOf(&'static [&'static str]),
    /// What it takes, in words, and how it keeps a value.
    Checked(&'static str, fn(&str) -> Option<String>),
}

const fn quiet(name: &'static str, default: &'static str, takes: Takes) -> Setting {
    Setting { name, default, is_reported: false, takes }
}

const fn reported(name: &'static str, default: &'static str, takes: Takes) -> Setting {
    Setting { name, default, is_reported: true, takes }
}

const ON: Takes = Takes::Default(&["true", "yes", "1"]);
const OFF: Takes = Takes::Default(&["false", "no", "0"]);
const UTC: Takes = Takes::Default(&["gmt", "etc/utc", "etc/gmt", "z", "0", "+00", "+00:00"]);

/// The standard lets a transaction be isolated better than it asked to be.
const SNAPSHOT: Takes = Takes::Default(&["readcommitted", "readuncommitted"]);

#[rustfmt::skip]
static SETTINGS: [Setting; 21] = [
    reported("application_name", "", Takes::Checked("any text", |name| Some(name.to_owned()))),
    quiet("bytea_output", "hex", Takes::Default(&[])),
    // SQL_ASCII asks for no conversion.
    reported("client_encoding", "UTF8", Takes::Checked("UTF8", |name| match &squeezed(name)[..] {
        "utf8" | "utf-8" | "'utf-8'" | "unicode" => Some("UTF8".into()),
        "sql_ascii" => Some("SQL_ASCII".into()),
        _ => None,
    })),
    quiet("client_min_messages", "notice", Takes::OneOf(&["log", "notice", "warning", "error"])),
    reported("DateStyle", "ISO, MDY", Takes::Default(&["iso"])),
    quiet("default_transaction_isolation", "repeatable read", SNAPSHOT),
    reported("default_transaction_read_only", "off", OFF),
    // Each of these means the shortest text that reads back the same.
    quiet("extra_float_digits", "1", Takes::OneOf(&["1", "2", "3"])),
    reported("in_hot_standby", "off", Takes::Nothing),
    reported("integer_datetimes", "on", Takes::Nothing),
    reported("IntervalStyle", "postgres", Takes::Default(&[])),
    quiet("max_index_keys", "32", Takes::Nothing),
    // As in PostgreSQL, schemas that do not exist are passed over.
    quiet("search_path", "public", Takes::Checked("a list that has public", |path| {
        path.split(',').any(|schema| squeezed(schema).trim_matches('"') == "public").then(|| path.to_owned())
    })),
    reported("server_encoding", "UTF8", Takes::Nothing),
    reported("server_version", VERSION, Takes::Nothing),
    quiet("server_version_num", "150000", Takes::Nothing),
    reported("standard_conforming_strings", "on", ON),
    quiet("statement_timeout", "0", Takes::Checked("a time such as 500ms, 30s or 5min, or 0", |time| {
        millis_in(time).map(|millis| if millis == 0 { "0".into() } else { format!("{millis}ms") })
    })),
    reported("TimeZone", "UTC", UTC),
    quiet("transaction_isolation", "repeatable read", SNAPSHOT),
    quiet("transaction_read_only", "off", Takes::Nothing),
];

/// The values that differ from the defaults, by place in [`SETTINGS`].
#[derive(Clone, Debug, Default)]
pub struct Settings {
    current: [Option<String>; SETTINGS.len()],
    /// What the client asked for as it connected, to which `RESET` returns.
    initial: [Option<String>; SETTINGS.len()],
    is_standby: bool,
}

impl Settings {
    /// `None` restores the value that the session began with.
    pub fn set(&mut self, name: &str, value: Option<&str>) -> Result<()> {
        let place = place_of(name)?;
        let Setting { name, default, takes, .. } = &SETTINGS[place];
        ensure!(
            value.is_none_or(|value| value.len() <= LONGEST_VALUE),
            LIMIT_EXCEEDED,
            "a setting can have at most {LONGEST_VALUE} bytes"
        );
        let (kept, allowed) = match (takes, value) {
            (Takes::Nothing, _) => {
                return Err(crate::Error::new(crate::State("55P02"), format!("{name} cannot be set")));
            }
            (_, None) => {
                self.current[place] = self.initial[place].clone();
                return Ok(());
            }
            (Takes::Default(others), Some(value)) => {
                let is_same = squeezed(value) == squeezed(default) || others.contains(&&squeezed(value)[..]);
                (is_same.then(|| default.to_string()), default.to_string())
            }
            (Takes::OneOf(all), Some(value)) => {
                (Some(squeezed(value)).filter(|value| all.contains(&value.as_str())), all.join(" or "))
            }
            (Takes::Checked(allowed, keep), Some(value)) => (keep(value), allowed.to_string()),
        };
        let value = value.unwrap_or_default();
        self.current[place] =
            Some(kept.ok_or_else(|| error!(INVALID_ARGUMENT, "{name} can only be {allowed}, not \"{value}\""))?);
        Ok(())
    }

    /// For a setting that comes with the connection. Drivers send their machine's time zone unasked, and then go by the one
    /// that the server reports.
    pub fn start_with(&mut self, name: &str, value: &str) -> Result<()> {
        if !name.eq_ignore_ascii_case("TimeZone") {
            self.set(name, Some(value))?;
            self.initial.clone_from(&self.current);
        }
        Ok(())
    }

    pub fn reset_all(&mut self) {
        self.current.clone_from(&self.initial);
    }

    /// Says whether the server is a member of a replica set that takes no writes.
    pub fn set_standby(&mut self, is_standby: bool) {
        self.is_standby = is_standby;
    }

    pub fn show(&self, name: &str) -> Result<String> {
        place_of(name).map(|place| self.value(place).to_owned())
    }

    pub fn all(&self) -> Vec<(&'static str, String)> {
        SETTINGS.iter().enumerate().map(|(place, setting)| (setting.name, self.value(place).to_owned())).collect()
    }

    /// Those of which a client of the PostgreSQL protocol is kept informed.
    pub fn reported(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let reported = SETTINGS.iter().enumerate().filter(|(_, setting)| setting.is_reported);
        reported.map(|(place, setting)| (setting.name, self.value(place)))
    }

    pub fn statement_timeout(&self) -> Option<Duration> {
        millis_in(self.changed("statement_timeout")?).filter(|&millis| millis > 0).map(Duration::from_millis)
    }

    pub fn wants_notices(&self) -> bool {
        !matches!(self.changed("client_min_messages"), Some("warning" | "error"))
    }

    fn changed(&self, name: &str) -> Option<&str> {
        self.current[place_of(name).ok()?].as_deref()
    }

    fn value(&self, place: usize) -> &str {
        match SETTINGS[place].name {
            "in_hot_standby" | "transaction_read_only" if self.is_standby => "on",
            _ => self.current[place].as_deref().unwrap_or(SETTINGS[place].default),
        }
    }
}

fn place_of(name: &str) -> Result<usize> {
    let place = SETTINGS.iter().position(|setting| setting.name.eq_ignore_ascii_case(name));
    place.ok_or_else(|| error!(UNDEFINED_OBJECT, "unrecognized configuration parameter \"{name}\""))
}

fn squeezed(text: &str) -> String {
    text.replace(' ', "").to_lowercase()
}

fn millis_in(time: &str) -> Option<u64> {
    let time = squeezed(time);
    let (number, unit) = time.split_at(time.find(char::is_alphabetic).unwrap_or(time.len()));
    let units = [("", 1.0), ("ms", 1.0), ("s", 1e3), ("min", 6e4), ("h", 3.6e6), ("d", 8.64e7)];
    let millis = number.parse::<f64>().ok()? * units.iter().find(|(name, _)| *name == unit)?.1;
    (0.0..=f64::from(i32::MAX)).contains(&millis).then(|| millis.ceil() as u64)
}
