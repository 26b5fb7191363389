//! The usual way: one pass to learn the schema, and one that gives every column a level for every row, for the
//! `parquet` crate's column writer. It walks raw BSON as the shredder does, copies no string, and keeps all in memory.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{Type, TypePtr};
use skink_value::{Doc, Field, Kind, Value};

use crate::each;

const ROW_GROUP_SIZE: usize = 128 << 20;

#[derive(Default)]
struct Node {
    name: String,
    kind: Option<Kind>,
    /// An array has one.
    children: Vec<Node>,
    is_seen: bool,
    column: Column,
}

#[derive(Default)]
struct Column {
    definitions: Vec<i16>,
    repetitions: Vec<i16>,
    bools: Vec<bool>,
    ints: Vec<i32>,
    longs: Vec<i64>,
    doubles: Vec<f64>,
    strings: Vec<ByteArray>,
}

#[derive(Clone, Copy, Default)]
struct Levels {
    definition: i16,
    repetition: i16,
    lists: i16,
}

pub fn count_columns(dump: &Bytes) -> u64 {
    let mut count = 0;
    learn(dump).for_each_column(&mut |_| count += 1);
    count
}

pub fn write(dump: &Bytes) -> u64 {
    let mut root = learn(dump);
    let schema = Type::group_type_builder("document").with_fields(root.fields()).build().expect("a valid schema");
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true);
    let file = tempfile::tempfile().expect("a temporary file");
    let mut writer = SerializedFileWriter::new(file, schema.into(), properties.build().into()).expect("a header");
    let mut documents = each(dump).peekable();
    while documents.peek().is_some() {
        let mut size = 0;
        while let Some(document) = documents.next_if(|_| size < ROW_GROUP_SIZE) {
            root.shred_fields(document, Levels::default(), dump);
            size += document.size();
        }
        let mut group = writer.next_row_group().expect("a row group");
        root.for_each_column(&mut |column| {
            let mut writer = group.next_column().expect("a column").expect("a column");
            std::mem::take(column).write(writer.untyped());
            writer.close().expect("room on the disk");
        });
        group.close().expect("room on the disk");
    }
    writer.into_inner().expect("room on the disk").metadata().expect("an open file").len()
}

fn learn(dump: &[u8]) -> Node {
    let mut root = Node::default();
    each(dump).for_each(|document| root.learn(Kind::Document, document.as_bytes()));
    root
}

impl Node {
    fn learn(&mut self, kind: Kind, payload: &[u8]) {
        assert_eq!(*self.kind.get_or_insert(kind), kind, "each field has one type");
        if matches!(kind, Kind::Document | Kind::Array) {
            let mut next = 0;
            for field in Doc::from_trusted(payload) {
                let place = if kind == Kind::Array { self.element() } else { self.place_of(field, next) };
                self.children[place].learn(field.kind(), field.payload());
                next = place + 1;
            }
        }
    }

    fn element(&mut self) -> usize {
        if self.children.is_empty() {
            self.children.push(Node { name: "element".into(), ..Node::default() });
        }
        0
    }

    /// Looks first where the field would be if the order held.
    #[inline]
    fn place_of(&mut self, field: Field<'_>, next: usize) -> usize {
        let mut places = (next..self.children.len()).chain(0..next);
        places.find(|&place| field.is_named(self.children[place].name.as_bytes())).unwrap_or_else(|| {
            self.children.push(Node { name: field.name().to_string(), ..Node::default() });
            self.children.len() - 1
        })
    }

    fn fields(&self) -> Vec<TypePtr> {
        self.children.iter().map(Node::schema).collect()
    }

    fn schema(&self) -> TypePtr {
        let group = Type::group_type_builder(&self.name).with_repetition(Repetition::OPTIONAL);
        let leaf = |physical| Type::primitive_type_builder(&self.name, physical);
        let schema = match self.kind {
            Some(Kind::Document) => group.with_fields(self.fields()).build(),
            Some(Kind::Array) => {
                let list =
                    Type::group_type_builder("list").with_repetition(Repetition::REPEATED).with_fields(self.fields());
                let list = Arc::new(list.build().expect("a valid list"));
                group.with_logical_type(Some(LogicalType::List)).with_fields(vec![list]).build()
            }
            Some(Kind::Bool) => leaf(Physical::BOOLEAN).build(),
            Some(Kind::Int32) => leaf(Physical::INT32).build(),
            Some(Kind::Date) => leaf(Physical::INT64).build(),
            Some(Kind::Double) => leaf(Physical::DOUBLE).build(),
            _ => leaf(Physical::BYTE_ARRAY).with_logical_type(Some(LogicalType::String)).build(),
        };
        Arc::new(schema.expect("a valid schema"))
    }

    fn shred_fields(&mut self, fields: &Doc, levels: Levels, dump: &Bytes) {
        let mut next = 0;
        for field in fields {
            let place = self.place_of(field, next);
            self.children[place].is_seen = true;
            self.children[place].shred(field.value(), levels, dump);
            next = place + 1;
        }
        for child in &mut self.children {
            if !std::mem::take(&mut child.is_seen) {
                child.for_each_column(&mut |column| column.add(levels));
            }
        }
    }

    fn shred(&mut self, value: Value<'_>, mut levels: Levels, dump: &Bytes) {
        levels.definition += 1;
        match value {
            Value::Document(fields) => return self.shred_fields(fields, levels, dump),
            Value::Array(elements) if elements.is_empty() => {
                return self.for_each_column(&mut |column| column.add(levels));
            }
            Value::Array(elements) => {
                (levels.definition, levels.lists) = (levels.definition + 1, levels.lists + 1);
                for element in elements {
                    self.children[0].shred(element, levels, dump);
                    levels.repetition = levels.lists;
                }
                return;
            }
            Value::Bool(flag) => self.column.bools.push(flag),
            Value::Int32(number) => self.column.ints.push(number),
            Value::Date(millis) => self.column.longs.push(millis),
            Value::Double(number) => self.column.doubles.push(number),
            Value::String(text) => self.column.strings.push(dump.slice_ref(text).into()),
            Value::ObjectId(id) => {
                let digits =
                    id.0.map(|byte| [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]));
                self.column.strings.push(digits.as_flattened().to_vec().into());
            }
            other => unreachable!("the documents have no {}", other.kind()),
        }
        self.column.add(levels);
    }

    fn for_each_column(&mut self, visit: &mut impl FnMut(&mut Column)) {
        if self.children.is_empty() {
            visit(&mut self.column);
        }
        self.children.iter_mut().for_each(|child| child.for_each_column(visit));
    }
}

impl Column {
    #[inline]
    fn add(&mut self, levels: Levels) {
        self.definitions.push(levels.definition);
        self.repetitions.push(levels.repetition);
    }

    fn write(self, writer: &mut ColumnWriter<'_>) {
        let (definitions, repetitions) = (Some(&self.definitions[..]), Some(&self.repetitions[..]));
        let written = match writer {
            ColumnWriter::BoolColumnWriter(writer) => writer.write_batch(&self.bools, definitions, repetitions),
            ColumnWriter::Int32ColumnWriter(writer) => writer.write_batch(&self.ints, definitions, repetitions),
            ColumnWriter::Int64ColumnWriter(writer) => writer.write_batch(&self.longs, definitions, repetitions),
            ColumnWriter::DoubleColumnWriter(writer) => writer.write_batch(&self.doubles, definitions, repetitions),
            ColumnWriter::ByteArrayColumnWriter(writer) => writer.write_batch(&self.strings, definitions, repetitions),
            _ => unreachable!("the schema has no other type"),
        };
        written.expect("room on the disk");
    }
}
