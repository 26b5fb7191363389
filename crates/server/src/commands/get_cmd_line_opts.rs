//! `getCmdLineOpts`.

use skink_value::{ArrayBuf, DocWriter, Number, Result, Value};

use crate::request::Call;

const MASK: &str = "<password>";

pub fn run(call: &mut Call<'_>, reply: &mut DocWriter<'_>) -> Result<()> {
    call.parse::<()>()?;
    let words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    reply.push("argv", masked(words).collect::<ArrayBuf>());
    let settings: Vec<_> = call.server.config.given.iter().map(|(key, value)| (&key[..], &value[..])).collect();
    write_section(&settings, &mut reply.document("parsed"));
    Ok(())
}

fn is_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["password", "secret", "token"].iter().any(|word| name.contains(word))
}

/// A secret follows its name, after `=` or as the next word.
fn masked(words: impl Iterator<Item = String>) -> impl Iterator<Item = String> {
    let mut is_next = false;
    words.map(move |word| {
        if std::mem::replace(&mut is_next, word.starts_with("--") && !word.contains('=') && is_secret(&word)) {
            return MASK.to_owned();
        }
        let name = word.match_indices('=').map(|(end, _)| &word[..end]).find(|name| is_secret(name));
        name.map(|name| format!("{name}={MASK}")).unwrap_or(word)
    })
}

/// Nests settings that are in order of their dotted keys.
fn write_section<'a>(settings: &[(&'a str, &'a str)], output: &mut DocWriter<'_>) {
    let head = |key: &'a str| key.split('.').next().unwrap_or_default();
    for group in settings.chunk_by(|a, b| head(a.0) == head(b.0)) {
        let within: Vec<_> = group.iter().filter_map(|&(key, text)| Some((key.split_once('.')?.1, text))).collect();
        match group[0] {
            (key, _) if !within.is_empty() => write_section(&within, &mut output.document(head(key))),
            (key, _) if is_secret(key) => _ = output.push(key, MASK),
            (key, text) => _ = output.push(key, typed(text)),
        }
    }
}

fn typed(text: &str) -> Value<'_> {
    let number = text.parse().map(Number::narrowest).or_else(|_| text.parse().map(Number::Double));
    number.map(Number::to_value).or_else(|_| text.parse().map(Value::Bool)).unwrap_or(Value::string(text))
}
