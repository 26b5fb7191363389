//! The values that a client binds to a statement, in text or binary, by the type that it names.

use std::iter::Peekable;
use std::str::Chars;

use skink_sql::{Datum, Error, Result, State, Type};
use skink_value::{ArrayBuf, MAX_DOCUMENT_SIZE, Number};

use super::fields::{Fields, utf8};
use super::{LIMIT_EXCEEDED, UNSUPPORTED, binary};

/// As in PostgreSQL.
const MOST_DIMENSIONS: usize = 6;

struct Known {
    oid: u32,
    array_oid: u32,
    kind: Type,
    read_binary: fn(&mut Fields<'_>) -> Result<Datum>,
}

const fn known(oid: u32, array_oid: u32, kind: Type, read_binary: fn(&mut Fields<'_>) -> Result<Datum>) -> Known {
    Known { oid, array_oid, kind, read_binary }
}

static KNOWN: [Known; 22] = [
    known(16, 1000, Type::Bool, |fields| Ok(Datum::Bool(fields.array()? != [0]))),
    known(21, 1005, Type::Int4, |fields| Ok(Datum::Number(Number::Int32(fields.u16()?.cast_signed().into())))),
    known(23, 1007, Type::Int4, |fields| Ok(Datum::Number(Number::Int32(fields.i32()?)))),
    known(20, 1016, Type::Int8, |fields| Ok(Datum::Number(Number::Int64(fields.i64()?)))),
    known(26, 1028, Type::Int8, |fields| Ok(Datum::Number(Number::Int64(fields.oid()?.into())))),
    known(700, 1021, Type::Float8, |fields| {
        Ok(Datum::Number(Number::Double(f32::from_be_bytes(fields.array()?).into())))
    }),
    known(701, 1022, Type::Float8, |fields| Ok(Datum::Number(Number::Double(f64::from_be_bytes(fields.array()?))))),
    known(1700, 1231, Type::Numeric, binary::read_numeric),
    // text, varchar, bpchar, name and "char".
    known(25, 1009, Type::Text, read_text),
    known(1043, 1015, Type::Text, read_text),
    known(1042, 1014, Type::Text, read_text),
    known(19, 1003, Type::Text, read_text),
    known(18, 1002, Type::Text, read_text),
    known(17, 1001, Type::Bytea, |fields| Ok(Datum::Bytes(std::mem::take(&mut fields.0).into()))),
    known(2950, 2951, Type::Uuid, |fields| fields.array().map(Datum::Uuid)),
    known(1082, 1182, Type::Date, binary::read_date),
    known(1083, 1183, Type::Time, binary::read_time),
    known(1114, 1115, Type::Timestamp, |fields| binary::read_timestamp(fields, false)),
    known(1184, 1185, Type::TimestampTz, |fields| binary::read_timestamp(fields, true)),
    known(1186, 1187, Type::Interval, binary::read_interval),
    known(114, 199, Type::Jsonb, read_json),
    known(3802, 3807, Type::Jsonb, |fields| match fields.array()? {
        [binary::JSONB_VERSION] => read_json(fields),
        [version] => Err(malformed(format!("jsonb has no version {version}"))),
    }),
];

fn read_text(fields: &mut Fields<'_>) -> Result<Datum> {
    utf8(std::mem::take(&mut fields.0)).map(Datum::text)
}

fn read_json(fields: &mut Fields<'_>) -> Result<Datum> {
    Datum::parse(utf8(std::mem::take(&mut fields.0))?, Type::Jsonb)
}

/// The type of a parameter.
#[derive(Clone, Copy)]
pub struct Declared {
    /// `None` if the client left it open.
    known: Option<&'static Known>,
    is_array: bool,
}

impl Declared {
    pub const OPEN: Self = Self { known: None, is_array: false };

    pub fn of(oid: u32) -> Result<Self> {
        const UNKNOWN: u32 = 705;
        match KNOWN.iter().find(|known| oid == known.oid || oid == known.array_oid) {
            Some(known) => Ok(Self { known: Some(known), is_array: oid == known.array_oid }),
            None if oid == 0 || oid == UNKNOWN => Ok(Self::OPEN),
            None => Err(Error::new(UNSUPPORTED, format!("Skink has no type with the OID {oid} for a parameter"))),
        }
    }

    pub fn oid(self) -> Option<u32> {
        self.known.map(|known| if self.is_array { known.array_oid } else { known.oid })
    }

    pub fn kind(self) -> Type {
        self.known.map_or(Type::Unknown, |known| if self.is_array { Type::Jsonb } else { known.kind })
    }

    /// With the type left open, the binary form is that of text.
    pub fn read(self, bytes: &[u8], is_binary: bool) -> Result<Datum> {
        let Some(known) = self.known else { return Datum::parse(utf8(bytes)?, Type::Unknown) };
        match (self.is_array, is_binary) {
            (false, false) => Datum::parse(utf8(bytes)?, known.kind),
            (false, true) => known.read_whole(bytes),
            (true, false) => text_array(utf8(bytes)?, known.kind),
            (true, true) => binary_array(bytes, known),
        }
    }
}

impl Known {
    fn read_whole(&self, bytes: &[u8]) -> Result<Datum> {
        let mut fields = Fields(bytes);
        let read = (self.read_binary)(&mut fields).and_then(|datum| fields.end().map(|()| datum));
        read.map_err(|error| match error.state.0 {
            "08P01" => malformed(format!("{} bytes are not the binary form of {}", bytes.len(), self.kind.name())),
            _ => error,
        })
    }
}

fn binary_array(bytes: &[u8], element: &Known) -> Result<Datum> {
    let mut fields = Fields(bytes);
    let (dimensions, _has_nulls, oid) = (fields.i32()?, fields.i32()?, fields.oid()?);
    if !(0..=MOST_DIMENSIONS as i32).contains(&dimensions) || oid != element.oid {
        return Err(malformed(format!("an array claims {dimensions} dimensions of the type with the OID {oid}")));
    }
    let mut lengths = Vec::new();
    for _ in 0..dimensions {
        let (length, _lower_bound) = (fields.i32()?, fields.i32()?);
        lengths.push(length);
    }
    // Otherwise a few bytes could ask for billions of empty arrays.
    if lengths.iter().any(|&length| length <= 0) {
        lengths = vec![0];
    }
    let array = binary_level(&mut fields, &lengths, element)?;
    fields.end().map(|()| to_datum(&array))
}

fn binary_level(fields: &mut Fields<'_>, lengths: &[i32], element: &Known) -> Result<ArrayBuf> {
    let mut array = ArrayBuf::new();
    let Some((&length, inner)) = lengths.split_first() else { return Ok(array) };
    for _ in 0..length {
        let datum = match inner {
            [] => fields.value()?.map_or(Ok(Datum::Null), |bytes| element.read_whole(bytes))?,
            _ => to_datum(&binary_level(fields, inner, element)?),
        };
        append(&mut array, &datum)?;
    }
    Ok(array)
}

/// Such as `{1,NULL,"a \"b\""}`.
fn text_array(text: &str, element: Type) -> Result<Datum> {
    let mut rest = text.trim().chars().peekable();
    let array = text_level(&mut rest, element, MOST_DIMENSIONS)?;
    rest.next().map_or(Ok(to_datum(&array)), |_| Err(not_an_array()))
}

fn text_level(rest: &mut Peekable<Chars<'_>>, element: Type, depth: usize) -> Result<ArrayBuf> {
    let skip_spaces = |rest: &mut Peekable<Chars<'_>>| while rest.next_if(char::is_ascii_whitespace).is_some() {};
    rest.next().filter(|&first| first == '{' && depth > 0).ok_or_else(not_an_array)?;
    let mut array = ArrayBuf::new();
    loop {
        skip_spaces(rest);
        let datum = match rest.peek() {
            Some('}') if array.is_empty() => None,
            Some('{') => Some(to_datum(&text_level(rest, element, depth - 1)?)),
            _ => Some(text_element(rest)?.map_or(Ok(Datum::Null), |text| Datum::parse(&text, element))?),
        };
        datum.map(|datum| append(&mut array, &datum)).transpose()?;
        skip_spaces(rest);
        match rest.next() {
            Some(',') => {}
            Some('}') => return Ok(array),
            _ => return Err(not_an_array()),
        }
    }
}

fn text_element(rest: &mut Peekable<Chars<'_>>) -> Result<Option<String>> {
    let (is_quoted, mut text) = (rest.next_if_eq(&'"').is_some(), String::new());
    while let Some(character) = rest.next_if(|&next| next != '"' && (is_quoted || !matches!(next, ',' | '{' | '}'))) {
        text.push(if character == '\\' { rest.next().ok_or_else(not_an_array)? } else { character });
    }
    match text.trim_end() {
        _ if is_quoted => rest.next().map(|_| Some(text)).ok_or_else(not_an_array),
        "" => Err(not_an_array()),
        bare => Ok((!bare.eq_ignore_ascii_case("null")).then(|| bare.to_owned())),
    }
}

fn append(array: &mut ArrayBuf, datum: &Datum) -> Result<()> {
    if array.push(datum.to_bson().get()).as_doc().size() > MAX_DOCUMENT_SIZE {
        return Err(Error::new(LIMIT_EXCEEDED, "an array can take at most 16 MiB"));
    }
    Ok(())
}

fn to_datum(array: &ArrayBuf) -> Datum {
    Datum::from_bson(skink_value::Value::Array(array))
}

fn not_an_array() -> Error {
    Error::new(
        State::INVALID_TEXT,
        format!("an array is written as {{1,2}}, with at most {MOST_DIMENSIONS} dimensions"),
    )
}

fn malformed(message: String) -> Error {
    Error::new(State("22P03"), message)
}
