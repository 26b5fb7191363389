//! `$merge` writes each result over the document that has the same values in a unique index, or beside the others.

use skink_query::pipeline::Reshape;
use skink_query::{Interrupt, Scope};
use skink_value::{
    ArrayBuf, Code, Collation, Doc, DocBuf, FieldPath, Namespace, ObjectId, Result, Value, ValueBuf, array, bail, doc,
    ensure, error,
};

use super::{for_each_batch, insert_all, ordinary, read_target};
use crate::{Cursor, Db, Operation, Update};

pub struct Merge {
    pub(super) target: Namespace,
    on: Vec<FieldPath>,
    matched: Matched,
    unmatched: Unmatched,
    /// The stage's `let`, whose values are expressions over each result.
    variables: Reshape,
    collation: Option<DocBuf>,
    command_variables: Option<DocBuf>,
    bypass_validation: bool,
}

enum Matched {
    Replace,
    Set,
    Keep,
    Fail,
    Run(ArrayBuf),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Unmatched {
    Insert,
    Discard,
    Fail,
}

impl Merge {
    pub(super) fn parse(
        spec: Value<'_>,
        operation: Operation<'_>,
        scope: &Scope,
        bypass_validation: bool,
    ) -> Result<Self> {
        let options = match spec {
            Value::String(_) => doc! { "into": spec },
            Value::Document(options) => options.to_owned(),
            _ => bail!(51182, "$merge needs a collection's name or an object"),
        };
        let is_known = |name: &str| matches!(name, "into" | "on" | "let" | "whenMatched" | "whenNotMatched");
        if let Some(unknown) = options.iter().find(|field| !is_known(field.keyword())) {
            bail!(IDLUnknownField, "'$merge.{}' is an unknown field", unknown.name());
        }
        let Some(into) = options.get("into") else { bail!(IDLFailedToParse, "$merge needs the field 'into'") };
        ensure!(into.as_string().is_some() || into.as_doc().is_some(), 51178, "'into' must be a name or an object");

        let choice = options.get("whenMatched").unwrap_or(Value::string("merge"));
        let matched = match (choice, choice.as_str()) {
            (Value::Array(stages), _) => Matched::Run(stages.to_owned()),
            (_, Some("merge")) => Matched::Set,
            (_, Some("replace")) => Matched::Replace,
            (_, Some("keepExisting")) => Matched::Keep,
            (_, Some("fail")) => Matched::Fail,
            (_, Some(_)) => bail!(BadValue, "whenMatched is replace, keepExisting, merge, fail or a pipeline"),
            (_, None) => bail!(51191, "whenMatched must be a string or an array"),
        };
        let unmatched = match options.get("whenNotMatched").map_or(Some("insert"), Value::as_str) {
            Some("insert") => Unmatched::Insert,
            Some("discard") => Unmatched::Discard,
            Some("fail") => Unmatched::Fail,
            Some(_) => bail!(BadValue, "whenNotMatched is insert, discard or fail"),
            None => bail!(TypeMismatch, "whenNotMatched must be a string"),
        };
        let writes = unmatched == Unmatched::Insert || !matches!(matched, Matched::Keep | Matched::Fail);
        ensure!(writes, 51181, "whenMatched: {choice} needs whenNotMatched: \"insert\"");

        let mut variables = doc! { "new": "$$ROOT" };
        if let Some(more) = options.get("let") {
            ensure!(choice.as_array().is_some(), 51199, "the 'let' of $merge needs a pipeline in whenMatched");
            let more = more.as_doc().ok_or_else(|| error!(TypeMismatch, "the 'let' of $merge must be an object"))?;
            let keeps_new = more.get("new").is_none_or(|new| new.as_str() == Some("$$ROOT"));
            ensure!(keeps_new, 51273, "the variable 'new' can only be $$ROOT");
            more.iter()
                .filter(|field| !field.is_named(b"new"))
                .for_each(|field| _ = variables.writer().push_field(field));
        }
        Ok(Self {
            target: parse_target(into, operation.namespace)?,
            on: parse_on(options.get("on").unwrap_or(Value::string("_id")))?,
            matched,
            unmatched,
            variables: Reshape::parse(&array![doc! { "$replaceWith": variables }], scope)?,
            collation: scope.collation().as_doc().map(ToOwned::to_owned),
            command_variables: operation.variables.map(ToOwned::to_owned),
            bypass_validation,
        })
    }

    pub(super) fn write(&self, results: &mut Cursor, db: &Db, interrupt: &Interrupt) -> Result<()> {
        let (collation, variables) = (self.collation.as_deref(), self.command_variables.as_deref());
        let operation = Operation { collation, variables, ..Operation::new(&self.target, interrupt) };
        self.check_unique(db, operation)?;
        for_each_batch(results, db, interrupt, |batch| match self.matched {
            Matched::Fail => insert_all(db, operation, batch, self.bypass_validation),
            _ => batch.iter().try_for_each(|result| self.write_one(result, db, operation)),
        })
    }

    fn check_unique(&self, db: &Db, operation: Operation<'_>) -> Result<()> {
        let collection = db.find_collection(&db.snapshot(), &self.target)?;
        let scope = operation.scope(Collation::simple())?;
        let is_unique = collection.iter().flat_map(|collection| &collection.indexes).any(|index| {
            let (spec, fields) = (&index.spec, index.spec.fields());
            let has_fields = fields.len() == self.on.len() && fields.iter().all(|field| self.on.contains(&field.path));
            spec.is_unique() && has_fields && spec.partial_filter().is_none() && spec.collation() == scope.collation()
        });
        let is_id = self.on == [FieldPath::new("_id")];
        ensure!(is_id || is_unique, 51183, "$merge needs a unique index of {} on exactly the 'on' fields", self.target);
        Ok(())
    }

    fn write_one(&self, result: &Doc, db: &Db, operation: Operation<'_>) -> Result<()> {
        let needs_id = self.on.contains(&FieldPath::new("_id")) && !result.contains("_id");
        let with_id = needs_id.then(|| DocBuf::build(|new| _ = new.push("_id", ObjectId::generate()).push_all(result)));
        let result = with_id.as_deref().unwrap_or(result);
        let filter = self.filter_for(result)?;
        if self.write_over_match(&filter, result, db, operation)? {
            return Ok(());
        }
        match self.unmatched {
            Unmatched::Discard => Ok(()),
            Unmatched::Fail => Err(error!(13113, "no document of {} matches {filter}", self.target)),
            Unmatched::Insert => match insert_all(db, operation, &[result], self.bypass_validation) {
                // Another writer may have inserted the match just now.
                Err(error)
                    if error.code() == Code::DuplicateKey
                        && self.write_over_match(&filter, result, db, operation)? =>
                {
                    Ok(())
                }
                inserted => inserted,
            },
        }
    }

    /// Returns whether the result has been dealt with: it had a match, or an operator inserted it.
    fn write_over_match(&self, filter: &Doc, result: &Doc, db: &Db, operation: Operation<'_>) -> Result<bool> {
        let change = match &self.matched {
            Matched::Set => ValueBuf::new(doc! { "$set": result }),
            Matched::Keep | Matched::Fail => ValueBuf::new(doc! { "$setOnInsert": result }),
            // As a pipeline, so that a name that starts with `$` is not taken for an operator.
            Matched::Replace => ValueBuf::new(array![doc! { "$replaceWith": "$$new" }]),
            Matched::Run(stages) => ValueBuf::new(stages),
        };
        let is_pipeline = change.get().as_array().is_some();
        let constants = is_pipeline.then(|| self.variables.apply(result)).transpose()?;
        let upsert = !is_pipeline && self.unmatched == Unmatched::Insert;
        let update = Update {
            filter,
            change: change.get(),
            array_filters: None,
            constants: constants.as_deref(),
            hint: None,
            sort: Doc::EMPTY,
            multi: false,
            upsert,
            keep_empty_timestamps: false,
            bypass_validation: self.bypass_validation,
        };
        Ok(db.update(operation, update)?.matched > 0 || upsert)
    }

    fn filter_for(&self, result: &Doc) -> Result<DocBuf> {
        let mut filter = DocBuf::new();
        for path in &self.on {
            let value = path.parts().iter().try_fold(Value::Document(result), |value, name| value.as_doc()?.get(name));
            ensure!(!matches!(value, Some(Value::Array(_))), 51185, "the 'on' field '{path}' cannot be an array");
            let Some(value) = value.filter(|value| !value.is_nullish()) else {
                bail!(51132, "the 'on' field '{path}' cannot be missing or null")
            };
            filter.push(path.dotted(), doc! { "$eq": value });
        }
        Ok(filter)
    }
}

fn parse_target(spec: Value<'_>, source: &Namespace) -> Result<Namespace> {
    ensure!(spec.as_str() != Some(""), 5786800, "'into' cannot be empty");
    let (database, collection) = read_target(spec)?;
    let Some(collection) = collection.filter(|name| !name.is_empty()) else { bail!(5786801, "'into' needs a 'coll'") };
    let database = database.filter(|name| !name.is_empty()).unwrap_or(source.database());
    ordinary(Namespace::new(database, collection)?, [31319, 31320])
}

fn parse_on(spec: Value<'_>) -> Result<Vec<FieldPath>> {
    let paths = match spec {
        Value::String(_) => vec![spec],
        Value::Array(paths) => paths.iter().collect(),
        _ => bail!(51186, "'on' must be a path or an array of paths"),
    };
    ensure!(!paths.is_empty(), 51187, "'on' needs at least one path");
    let parse = |path: Value<'_>| match path.as_string().filter(|path| !path.contains(&0)) {
        Some(path) => Ok(FieldPath::new(path)),
        None => Err(error!(51134, "'on' needs paths, not {path}")),
    };
    paths.into_iter().map(parse).collect()
}
