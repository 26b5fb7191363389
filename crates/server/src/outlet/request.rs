//! Reads `{s3: {...}}` or `{file: {...}}`, and holds it against what the operator allows.

use std::path::Path;

use rusty_s3::Bucket;
use skink_columnar::{Options, parse_size};
use skink_value::{Doc, Error, Result, Value, bail, ensure, error};

use super::Outlets;
use super::s3::Store;
use crate::request::{Arguments, arguments};

/// As in Atlas.
const DEFAULT_FILE_SIZE: u64 = 200 << 20;
/// The most that S3 takes in one request.
const LARGEST_OBJECT: u64 = 5 << 30;

/// With room for a file's number and extension, within the 1,024 bytes of a key and the 255 of a file's name.
const LONGEST_NAME: usize = 1000;
const LONGEST_PART: usize = 240;

arguments! {
    struct Stage<'a> {
        b"s3" => s3: StrictOptional<&'a Doc>,
        b"file" => file: StrictOptional<&'a Doc>,
    }
}

arguments! {
    struct Target<'a> {
        b"bucket" => bucket: Optional<&'a str>,
        b"region" => region: Optional<&'a str>,
        b"filename" => filename: Required<Value<'a>>,
        b"format" => format: Required<&'a Doc>,
        b"errorMode" => error_mode: Optional<&'a str>,
    }
}

arguments! {
    struct Format<'a> {
        b"name" => name: Required<&'a str>,
        b"maxFileSize" => max_file_size: Optional<&'a str>,
        b"maxRowGroupSize" => max_row_group_size: Optional<&'a str>,
        b"columnCompression" => compression: Optional<&'a str>,
        b"widenNumbers" => widens_numbers: Optional<bool>,
    }
}

pub enum Place<'a> {
    Folder(&'a Path),
    Bucket(&'a Store, &'a Bucket),
}

pub struct Request<'a> {
    pub place: Place<'a>,
    /// Parts with `/` between them, none of which is empty or starts with a dot. Each file adds `.N.parquet`.
    pub name: &'a str,
    pub options: Options,
}

impl<'a> Request<'a> {
    pub fn parse(stage: &'a Doc, outlets: &'a Outlets) -> Result<Self> {
        let (target, place) = match Stage::from_document("$out", stage)? {
            Stage { s3: Some(target), file: None } => {
                let target = Target::from_document("$out.s3", target)?;
                let place = in_bucket(&target, outlets)?;
                (target, place)
            }
            Stage { s3: None, file: Some(target) } => {
                let target = Target::from_document("$out.file", target)?;
                ensure!(
                    target.bucket.or(target.region).is_none(),
                    IDLUnknownField,
                    "$out.file has no bucket or region"
                );
                let Some(folder) = &outlets.folder else {
                    bail!(IllegalOperation, "$out to a file needs a server that was started with --out-folder")
                };
                (target, Place::Folder(folder))
            }
            _ => bail!(FailedToParse, "$out takes either 's3' or 'file'"),
        };
        match target.error_mode {
            None | Some("stop") => {}
            Some("continue") => return Err(Error::unsupported("the errorMode 'continue'")),
            Some(other) => bail!(BadValue, "'{other}' is not an errorMode"),
        }
        let options = options(target.format)?;
        let is_too_large = matches!(place, Place::Bucket(..)) && options.max_file_size > Some(LARGEST_OBJECT);
        ensure!(!is_too_large, BadValue, "maxFileSize may be at most 5GiB for S3");
        Ok(Self { place, name: name(target.filename)?, options })
    }
}

fn in_bucket<'a>(target: &Target<'_>, outlets: &'a Outlets) -> Result<Place<'a>> {
    let Some(name) = target.bucket else { bail!(IDLFailedToParse, "required field '$out.s3.bucket' is missing") };
    let Some((store, bucket)) = outlets.s3.as_ref().and_then(|store| Some((store, store.bucket(name)?))) else {
        bail!(IllegalOperation, "the bucket '{name}' is not one that this server was given with --out-s3-buckets")
    };
    let region = bucket.region();
    ensure!(target.region.is_none_or(|asked| asked == region), BadValue, "this server's buckets are in '{region}'");
    Ok(Place::Bucket(store, bucket))
}

fn name(filename: Value<'_>) -> Result<&str> {
    let is_expression = filename.as_doc().is_some() || filename.as_str().is_some_and(|name| name.starts_with('$'));
    if is_expression {
        return Err(Error::unsupported("an expression as the filename of $out"));
    }
    let Some(name) = filename.as_str() else { bail!(TypeMismatch, "the filename of $out must be a string") };
    ensure!(
        name.len() <= LONGEST_NAME && name.split('/').all(|part| part.len() <= LONGEST_PART),
        BadValue,
        "a filename may have {LONGEST_NAME} bytes, and {LONGEST_PART} between slashes"
    );
    let stem = name.strip_suffix(".parquet").unwrap_or(name);
    let is_plain = |part: &str| {
        !part.is_empty()
            && !part.starts_with('.')
            && !part.contains(|letter: char| letter.is_control() || letter == '\\')
    };
    ensure!(
        stem.split('/').all(is_plain),
        BadValue,
        "the filename {name:?} must be a relative path such as 'daily/orders', with no part that is empty, starts with \
         a dot, or has a backslash or a control character"
    );
    Ok(stem)
}

fn options(format: &Doc) -> Result<Options> {
    let format = Format::from_document("$out.format", format)?;
    if format.name != "parquet" {
        return Err(Error::unsupported(format_args!("$out in the format '{}', only in 'parquet'", format.name)));
    }
    let size = |text: Option<&str>| text.map(parse_size).transpose().map_err(|problem| error!(BadValue, "{problem}"));
    let compression = format.compression.map(str::parse).transpose();
    let options = Options {
        compression: compression
            .map_err(|problem| error!(BadValue, "columnCompression: {problem}"))?
            .unwrap_or_default(),
        max_file_size: size(format.max_file_size)?.or(Some(DEFAULT_FILE_SIZE)),
        max_row_group_size: size(format.max_row_group_size)?,
        widens_numbers: format.widens_numbers == Some(true),
    };
    options.check().map(|()| options)
}
