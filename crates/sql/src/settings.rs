//! What `SET` changes and `SHOW` reports.

use crate::Result;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    application_name: String,
}

impl Settings {
    /// `None` restores the default.
    pub fn set(&mut self, name: &str, value: Option<&str>) -> Result<()> {
        self.show(name)?;
        self.application_name = value.unwrap_or_default().to_owned();
        Ok(())
    }

    pub fn show(&self, name: &str) -> Result<String> {
        let found = self.all().into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found
            .map(|(_, value)| value)
            .ok_or_else(|| error!(UNDEFINED_OBJECT, "unrecognized configuration parameter \"{name}\""))
    }

    pub fn all(&self) -> Vec<(&'static str, String)> {
        vec![("application_name", self.application_name.clone())]
    }
}
