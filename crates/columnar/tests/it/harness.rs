//! Writes documents to temporary files, and reads them back.

use std::fs::File;

use parquet::file::metadata::ParquetMetaData;
use parquet::file::reader::{FileReader, SerializedFileReader};
use skink_columnar::{Destination, Options, Reader, Writer};
use skink_value::notation::parse_values;
use skink_value::{ArrayBuf, Doc, DocBuf, Result, Value, ValueBuf};

#[derive(Default)]
pub struct Kept(pub Vec<File>);

impl Destination for Kept {
    fn create(&mut self) -> Result<File> {
        Ok(tempfile::tempfile().unwrap())
    }

    fn complete(&mut self, file: File) -> Result<()> {
        self.0.push(file);
        Ok(())
    }
}

pub fn documents(text: &str) -> Vec<DocBuf> {
    parse_values(text).unwrap().iter().map(|value| value.get().as_doc().unwrap().to_owned()).collect()
}

pub fn try_write(documents: &[DocBuf], options: Options) -> Result<Vec<File>> {
    let (mut writer, mut kept) = (Writer::new(options, &std::env::temp_dir())?, Kept::default());
    documents.iter().try_for_each(|document| writer.push(document))?;
    writer.finish(&mut kept, &mut |_| Ok(())).map(|()| kept.0)
}

pub fn write(documents: &[DocBuf], options: Options) -> File {
    let [file] = try_write(documents, options).unwrap().try_into().unwrap();
    file
}

pub fn try_read(file: &File) -> Result<Vec<Result<DocBuf>>> {
    let mut reader = Reader::open(file.try_clone().unwrap())?;
    std::iter::from_fn(|| reader.next_row().transpose()).collect()
}

pub fn read(file: &File) -> Vec<DocBuf> {
    try_read(file).unwrap().into_iter().map(Result::unwrap).collect()
}

pub fn open(file: &File) -> SerializedFileReader<File> {
    SerializedFileReader::new(file.try_clone().unwrap()).unwrap()
}

pub fn footer(file: &File) -> ParquetMetaData {
    open(file).metadata().clone()
}

/// Without what a round trip may change: the order of fields, and fields that are null.
fn settled(value: Value<'_>) -> ValueBuf {
    match value {
        Value::Array(elements) => ValueBuf::new(elements.iter().map(settled).collect::<ArrayBuf>()),
        Value::Document(fields) => {
            let mut fields: Vec<_> = fields.iter().filter(|field| !matches!(field.value(), Value::Null)).collect();
            fields.sort_by_key(|field| field.name());
            ValueBuf::new(DocBuf::build(|sorted| {
                fields.iter().for_each(|field| _ = sorted.push(field.name(), settled(field.value())))
            }))
        }
        other => ValueBuf::new(other),
    }
}

#[track_caller]
pub fn assert_same(found: &[DocBuf], expected: &[DocBuf], context: &str) {
    let settled = |document: &Doc| settled(Value::Document(document));
    for (place, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert_eq!(settled(found), settled(expected), "{context}, document {place}");
    }
    assert_eq!(found.len(), expected.len(), "{context}");
}
