//! Reads a `mongod.conf`.

use std::path::Path;

use yaml_rust2::{Yaml, YamlLoader};

use super::{Choice, ConfigError, SETTINGS};

pub fn read(path: &Path) -> Result<Vec<Choice>, ConfigError> {
    let fail = |problem: String| ConfigError(format!("{}: {problem}", path.display()));
    let text = std::fs::read_to_string(path).map_err(|cause| fail(format!("cannot read the settings: {cause}")))?;
    let mut choices = Vec::new();
    for document in YamlLoader::load_from_str(&text).map_err(|cause| fail(format!("not valid YAML: {cause}")))? {
        if !matches!(document, Yaml::Hash(_) | Yaml::Null | Yaml::BadValue) {
            return Err(fail("the settings must be YAML, such as `storage: {dbPath: /var/lib/skink}`".into()));
        }
        collect("", &document, &mut choices).map_err(fail)?;
    }
    Ok(choices)
}

fn collect(key: &str, node: &Yaml, choices: &mut Vec<Choice>) -> Result<(), String> {
    if let Yaml::Hash(section) = node {
        return section.iter().try_for_each(|(name, node)| {
            let name = text(name).ok_or_else(|| format!("the section '{key}' has a key that is not a name"))?;
            collect(&if key.is_empty() { name } else { format!("{key}.{name}") }, node, choices)
        });
    }
    let value = text(node);
    let is_section = key.is_empty() || SETTINGS.iter().any(|setting| is_beneath(setting.key, key));
    if is_section && value.is_none() {
        return Ok(());
    }
    let setting =
        SETTINGS.iter().find(|setting| setting.covers(key)).ok_or_else(|| format!("unknown setting '{key}'"))?;
    let value = value.ok_or_else(|| format!("the setting '{key}' has no value"))?;
    // The flag takes a parameter's name in its value.
    let value = key.strip_prefix("setParameter.").map_or(value.clone(), |name| format!("{name}={value}"));
    choices.push(Choice { setting, spelling: key.to_owned(), value });
    Ok(())
}

fn is_beneath(key: &str, section: &str) -> bool {
    key.strip_prefix(section).is_some_and(|rest| rest.starts_with('.'))
}

/// A value as a flag would give it.
fn text(node: &Yaml) -> Option<String> {
    match node {
        Yaml::String(text) | Yaml::Real(text) => Some(text.clone()),
        Yaml::Integer(number) => Some(number.to_string()),
        Yaml::Boolean(flag) => Some(flag.to_string()),
        Yaml::Array(items) => Some(items.iter().map(text).collect::<Option<Vec<_>>>()?.join(",")),
        _ => None,
    }
}
