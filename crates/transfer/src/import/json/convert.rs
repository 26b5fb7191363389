//! Turns the text of one record into a document.
//!
//! Values are taken from the parser as text, because its own tree would sort fields, drop repeated ones and round
//! large numbers.

use bson::{Bson, DateTime, Document, JavaScriptCodeWithScope, Regex};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use skink_value::MAX_STORED_DEPTH;

use crate::error::{Context, Error, Result, bail, ensure};
use crate::import::LONGEST_RECORD;
use crate::import::input::as_text;
use crate::import::number::Width;

/// An object with one of these fields is Extended JSON for a single value.
const WRAPPERS: &str = "$oid $date $numberInt $numberLong $numberDouble $numberDecimal $binary $uuid $timestamp \
    $regularExpression $code $symbol $dbPointer $minKey $maxKey $undefined";

#[derive(Default)]
pub struct Converter {
    /// Whether any whole number has become a decimal.
    pub has_widened: bool,
}

/// Reads an array of documents from the command line.
pub fn parse_documents(text: &str) -> Result<Vec<Document>> {
    ensure!(text.trim_start().starts_with('['), "write a JSON array, as in '[{{\"$limit\": 10}}]'");
    let items: Vec<&RawValue> = serde_json::from_str(text).map_err(malformed)?;
    items.into_iter().map(|item| Converter::default().document(item.get().as_bytes())).collect()
}

impl Converter {
    pub fn document(&mut self, record: &[u8]) -> Result<Document> {
        ensure!(record.len() <= LONGEST_RECORD, "the record is over {} MiB", LONGEST_RECORD >> 20);
        match self.value(serde_json::from_str(as_text(record)?).map_err(malformed)?, 0)? {
            Bson::Document(document) => Ok(document),
            _ => bail!("the record is not a JSON object"),
        }
    }

    fn value(&mut self, raw: &RawValue, depth: usize) -> Result<Bson> {
        ensure!(depth <= MAX_STORED_DEPTH, "the record nests more than {MAX_STORED_DEPTH} levels deep");
        let text = raw.get();
        match text.as_bytes().first() {
            Some(b'{') => self.object(text, depth),
            Some(b'[') => {
                let items: Vec<&RawValue> = serde_json::from_str(text).map_err(malformed)?;
                items.into_iter().map(|item| self.value(item, depth + 1)).collect::<Result<_>>().map(Bson::Array)
            }
            Some(b'"') => serde_json::from_str(text).map(Bson::String).map_err(malformed),
            Some(b'n') => Ok(Bson::Null),
            Some(b't' | b'f') => Ok(Bson::Boolean(text == "true")),
            _ => self.number(text),
        }
    }

    fn number(&mut self, text: &str) -> Result<Bson> {
        let widths: &[_] =
            if text.contains(['.', 'e', 'E']) { &[Width::Double] } else { &[Width::Int, Width::Long, Width::Decimal] };
        let Some(number) = widths.iter().find_map(|width| width.convert(text)) else {
            bail!("no type holds the number {text:.60}")
        };
        self.has_widened |= matches!(number, Bson::Decimal128(_));
        Ok(number)
    }

    fn object(&mut self, text: &str, depth: usize) -> Result<Bson> {
        let fields = serde_json::Deserializer::from_str(text).deserialize_map(InOrder).map_err(malformed)?;
        let is_wrapper = |name: &str| name.starts_with('$') && WRAPPERS.split(' ').any(|wrapper| wrapper == name);
        if let Some((wrapper, _)) = fields.iter().find(|(name, _)| is_wrapper(name))
            && !fields.iter().any(|(name, _)| name == "$scope")
        {
            let object: serde_json::Value = serde_json::from_str(text).map_err(malformed)?;
            // Older tools write the zone as +0100, which ISO 8601 allows and RFC 3339 does not.
            let instant = object["$date"].as_str().and_then(|date| date.parse::<jiff::Timestamp>().ok());
            if let Some(instant) = instant.filter(|_| fields.len() == 1) {
                return Ok(DateTime::from_millis(instant.as_nanosecond().div_euclid(1_000_000) as i64).into());
            }
            return Bson::try_from(object).context(format_args!("{wrapper} is not valid"));
        }
        let mut document = Document::new();
        for (name, value) in fields {
            ensure!(!document.contains_key(&name), "the field {name:?} appears twice");
            document.insert(name, self.value(value, depth + 1)?);
        }
        let pair =
            |first, second| document.get_str(first).ok().zip(document.get(second)).filter(|_| document.len() == 2);
        if let Some((code, Bson::Document(scope))) = pair("$code", "$scope") {
            Ok(JavaScriptCodeWithScope { code: code.into(), scope: scope.clone() }.into())
        } else if let Some((pattern, Bson::String(options))) = pair("$regex", "$options") {
            Ok(Regex { pattern: pattern.try_into()?, options: options.as_str().try_into()? }.into())
        } else {
            Ok(document.into())
        }
    }
}

/// The parser counts lines from the start of the record, so those are left out.
fn malformed(error: serde_json::Error) -> Error {
    let message = error.to_string();
    let problem = message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem);
    match error.line() {
        1 => Error::new(format_args!("not valid JSON: {problem}, at character {}", error.column())),
        line => Error::new(format_args!("not valid JSON: {problem}, in line {line} of the record")),
    }
}

struct InOrder;

impl<'a> Visitor<'a> for InOrder {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| object.next_entry().transpose()).collect()
    }
}
