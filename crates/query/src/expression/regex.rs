//! `$regexMatch`, `$regexFind` and `$regexFindAll`.

use std::ops::Range;
use std::sync::Arc;

use skink_value::{ByteSlice, Code, DocBuf, DocWriter, Result, Value, ValueBuf, ensure};

use super::call::{Call, boolean, present};
use super::check_size;
use super::node::{NULL, Outcome};
use super::table::{Fields, OPTIONAL, Operator};
use super::text::code_points;
use crate::regex::Regex;

pub(super) const OPERATORS: &[Operator] = &[
    Operator::named("$regexMatch", FIELDS, |call| {
        boolean(Search::new(call)?.map_or(Ok(false), |search| search.regex.is_match(search.text))?)
    }),
    Operator::named("$regexFind", FIELDS, find),
    Operator::named("$regexFindAll", FIELDS, find_all),
];

const FIELDS: Fields = Fields::new(51103, 31024, &[("input", 31022), ("regex", 31023), ("options", OPTIONAL)]);

fn pattern(call: &Call<'_, '_>) -> Result<Option<Arc<Regex>>> {
    let (pattern, own_options) = match present(call.get(1)?) {
        Some(Value::Regex { pattern, options }) => (Some(pattern), Some(options).filter(|options| !options.is_empty())),
        other => (call.nullable_string(other, 51105)?, None),
    };
    let options = call.nullable_string(call.get(2)?, 51106)?;
    ensure!(options.is_none() || own_options.is_none(), 51107, "{} has options in two places", call.name());
    let (Some(pattern), options) = (pattern, options.or(own_options).unwrap_or_default()) else { return Ok(None) };
    ensure!(!pattern.contains(&0), 51109, "a regular expression cannot contain NUL");
    ensure!(!options.contains(&0), 51110, "the options of a regular expression cannot contain NUL");
    Ok(Some(Arc::new(Regex::new(pattern, options, Code(51111))?)))
}

struct Search<'a> {
    regex: Arc<Regex>,
    text: &'a [u8],
    /// Where the next match may start.
    offset: usize,
    /// A byte offset and the number of code points before it, so that counting never starts over.
    counted: (usize, usize),
}

impl<'a> Search<'a> {
    /// `None` if the text or the pattern is null.
    fn new(call: &Call<'a, '_>) -> Result<Option<Self>> {
        let regex = call.prepared(&[1, 2], || pattern(call))?;
        let text = call.nullable_string(call.get(0)?, 51104)?;
        Ok(regex.zip(text).map(|(regex, text)| Self { regex, text: text.as_bytes(), offset: 0, counted: (0, 0) }))
    }

    /// Describes the next match in `output`, or returns false.
    fn next(&mut self, output: &mut DocWriter<'_>) -> Result<bool> {
        let groups = self.regex.find_at(self.text, self.offset)?.unwrap_or_default();
        let [Some(found), groups @ ..] = &groups[..] else { return Ok(false) };
        let text = self.text;
        let part = |range: Range<usize>| text.get(range).unwrap_or_default();
        self.counted = (found.start, self.counted.1 + code_points(part(self.counted.0..found.start)).count());
        output.push("match", part(found.clone()).as_bstr()).push("idx", self.counted.1 as i32);
        let mut captures = output.array("captures");
        for group in groups {
            check_size(captures.push(group.clone().map(|group| part(group).as_bstr())).size())?;
        }
        self.offset = self.offset.max(found.end);
        if found.end <= found.start {
            self.offset += code_points(part(self.offset..text.len())).next().map_or(1, <[u8]>::len);
        }
        Ok(true)
    }

    fn next_document(&mut self) -> Result<Option<DocBuf>> {
        let mut described = DocBuf::new();
        let found = self.next(&mut described.writer())?;
        Ok(found.then_some(described))
    }
}

fn find<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let Some(mut search) = Search::new(call)? else { return NULL };
    call.keep(&ValueBuf::new(search.next_document()?))
}

fn find_all<'a>(call: &Call<'a, '_>) -> Outcome<'a> {
    let search = Search::new(call)?;
    call.build_array(|output| {
        let Some(mut search) = search else { return Ok(()) };
        while let Some(found) = search.next_document()? {
            check_size(output.push(found).size())?;
            if search.offset >= search.text.len() {
                break;
            }
        }
        Ok(())
    })
}
