//! Seeded documents whose few names meet every type at every depth.

use fastrand::Rng;
use skink_value::notation::parse_values;
use skink_value::{ArrayBuf, DocBuf, Value, ValueBuf};

const NAMES: [&str; 7] = ["a", "b", "element", "list", "a.b", "", "ü int32"];

const SCALARS: &str = r#"
    null true false 0 -1 2147483647 Long(7) -9223372036854775808 9007199254740993 1.5 -0.0 NaN -Infinity
    "" "text" "a\u0000b" "é" Decimal128("1.50") Decimal128("-2.25") Decimal128("1E+400") Decimal128("NaN") Decimal128("-0")
    ObjectId("0123456789abcdef01234567") ISODate("2024-02-29") ISODate(-1) ISODate(-9223372036854775808)
    Timestamp(4000000000, 1) BinData(0, "AAA=") BinData(0, "") BinData(128, "/w==") BinData(4, "AAA=")
    BinData(4, "AAECAwQFBgcICQoLDA0ODw==") /a/i RegExp("a/", "") Code("f") Code("f", {a: null}) BSONSymbol("s")
    DBPointer("z", ObjectId("1")) undefined MinKey() MaxKey() {} []
"#;

pub struct Generator {
    random: Rng,
    /// A few of them, so that some seeds have fields of only one type.
    scalars: Vec<ValueBuf>,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        let (mut random, mut scalars) = (Rng::with_seed(seed), parse_values(SCALARS).unwrap());
        scalars.push(ValueBuf::new(Value::string(b"not UTF-8: \xff")));
        random.shuffle(&mut scalars);
        scalars.truncate(1 << random.u8(..7));
        Self { random, scalars }
    }

    /// Some come many times running, which makes long runs of levels.
    pub fn documents(&mut self, count: usize) -> Vec<DocBuf> {
        let (mut documents, depth) = (Vec::new(), self.random.u8(..4));
        while documents.len() < count {
            let times = if self.random.u8(..10) == 0 { self.random.usize(1..40) } else { 1 };
            documents.extend(std::iter::repeat_n(self.document(depth), times));
        }
        documents
    }

    fn document(&mut self, depth: u8) -> DocBuf {
        let (mut document, mut names) = (DocBuf::new(), NAMES);
        self.random.shuffle(&mut names);
        names[..self.random.usize(..4)].iter().for_each(|name| _ = document.push(name, self.value(depth)));
        document
    }

    fn value(&mut self, depth: u8) -> ValueBuf {
        match self.random.u8(..4) {
            0 if depth > 0 => ValueBuf::new(self.document(depth - 1)),
            1 if depth > 0 => {
                ValueBuf::new((0..self.random.u8(..5)).map(|_| self.value(depth - 1)).collect::<ArrayBuf>())
            }
            _ => self.scalars[self.random.usize(..self.scalars.len())].clone(),
        }
    }
}
