//! The options of `collMod`.

use skink_value::{Array, Doc, DocBuf, Error, Field, Result, Value, bail, ensure};

use super::options::{self, IMAGES, document, flag, given, integer};
use super::{Cap, CollectionOptions, ValidatorOptions};

#[derive(Default)]
pub struct Modification<'a> {
    pub validator: ValidatorOptions<'a>,
    pub index: Option<IndexChange<'a>>,
    pub view_on: Option<&'a str>,
    pub pipeline: Option<&'a Array>,
    /// Only report whether an index could be made unique.
    pub is_dry_run: bool,
    capped_size: Option<i64>,
    capped_max: Option<i64>,
    keeps_images: Option<bool>,
}

#[derive(Clone, Copy)]
pub struct IndexChange<'a> {
    /// A name or a key pattern.
    pub which: Value<'a>,
    pub expire_after_seconds: Option<i64>,
    pub hidden: Option<bool>,
    pub prepare_unique: Option<bool>,
    pub make_unique: bool,
}

impl<'a> Modification<'a> {
    pub fn parse(options: &'a Doc) -> Result<Self> {
        let mut parsed = Self { validator: ValidatorOptions::parse(options)?, ..Self::default() };
        for field in options.iter().filter(|field| !field.value().is_nullish()) {
            match field.keyword() {
                name if ValidatorOptions::NAMES.contains(&name) => {}
                "index" => parsed.index = Some(IndexChange::parse(document(field)?)?),
                "viewOn" => parsed.view_on = Some(options::view_on(field)?),
                "pipeline" => parsed.pipeline = Some(options::pipeline(field)?),
                "cappedSize" => parsed.capped_size = Some(Cap::size(field)?),
                "cappedMax" => parsed.capped_max = Some(Cap::max(field)?),
                IMAGES => parsed.keeps_images = Some(options::images(field)?),
                "dryRun" => parsed.is_dry_run = flag(field)?,
                "expireAfterSeconds" => bail!(InvalidOptions, "expireAfterSeconds belongs under 'index'"),
                "timeseries" => return Err(Error::unsupported("time series collections")),
                name => bail!(IDLUnknownField, "BSON field 'collMod.{name}' is an unknown field."),
            }
        }
        let makes_unique = parsed.index.is_some_and(|index| index.make_unique);
        ensure!(!parsed.is_dry_run || makes_unique, InvalidOptions, "dryRun needs an index to make unique");
        Ok(parsed)
    }

    pub fn changes_options(&self) -> bool {
        !self.validator.is_empty() || self.capped_size.or(self.capped_max).is_some() || self.keeps_images.is_some()
    }

    /// What a collection's options become.
    pub fn applied_to(&self, old: &Doc) -> Result<DocBuf> {
        let mut cap = CollectionOptions::parse(old)?.cap;
        if self.capped_size.or(self.capped_max).is_some() {
            let Some(cap) = &mut cap else {
                bail!(InvalidOptions, "cappedSize and cappedMax need a capped collection")
            };
            *cap = Cap { bytes: self.capped_size.unwrap_or(cap.bytes), documents: self.capped_max.or(cap.documents) };
        }
        let is_replaced = |name| Cap::NAMES.contains(&name) || (name == IMAGES && self.keeps_images.is_some());
        let mut new: DocBuf = old.iter().filter(|field| !is_replaced(field.keyword())).collect();
        cap.inspect(|cap| cap.list(&mut new.writer()));
        if self.keeps_images == Some(true) {
            options::list_images(&mut new);
        }
        if self.validator.is_empty() { Ok(new) } else { self.validator.applied_to(&new) }
    }
}

impl<'a> IndexChange<'a> {
    const NAMES: [&'static str; 6] = ["name", "keyPattern", "expireAfterSeconds", "hidden", "prepareUnique", "unique"];

    fn parse(spec: &'a Doc) -> Result<Self> {
        if let Some(unknown) = spec.iter().map(Field::keyword).find(|name| !Self::NAMES.contains(name)) {
            bail!(IDLUnknownField, "BSON field 'collMod.index.{unknown}' is an unknown field.");
        }
        let [name, pattern, seconds, flags @ ..] = Self::NAMES.map(|name| given(spec, name));
        let [hidden, prepare_unique, unique] = flags.map(|field| field.map(flag).transpose());
        let (hidden, prepare_unique, unique) = (hidden?, prepare_unique?, unique?);
        let expire_after_seconds = seconds.map(integer).transpose()?;
        let which = match (name, pattern) {
            (Some(name), None) => Value::string(options::text(name)?),
            (None, Some(pattern)) => Value::Document(document(pattern)?),
            _ => bail!(InvalidOptions, "'index' needs a name or a keyPattern, and not both"),
        };
        let changes = flags.iter().chain([&seconds]).flatten().count();
        ensure!(changes > 0, InvalidOptions, "'index' needs expireAfterSeconds, hidden, prepareUnique or unique");
        ensure!(unique != Some(false), BadValue, "a unique index cannot stop being one: drop it and create another");
        let stands_alone = changes == 1 || unique.or(prepare_unique).is_none();
        ensure!(stands_alone, InvalidOptions, "unique and prepareUnique cannot go with another change to the index");
        let is_in_range = expire_after_seconds.is_none_or(|seconds| (0..=i32::MAX.into()).contains(&seconds));
        ensure!(is_in_range, InvalidOptions, "expireAfterSeconds must be from 0 to {}", i32::MAX);
        Ok(Self { which, expire_after_seconds, hidden, prepare_unique, make_unique: unique.is_some() })
    }
}
