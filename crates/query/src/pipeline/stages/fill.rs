//! `$fill`, which is short for a `$setWindowFields` of its methods and a `$set` of its values.

use skink_value::{DocBuf, Encode, Result, Value, array, bail, doc, ensure};

use super::{Stage, transform, window_fields};
use crate::Scope;
use crate::expression::{Fields, OPTIONAL, parse_path};

const FIELDS: Fields = Fields::new(
    9,
    40415,
    &[("output", 40414), ("sortBy", OPTIONAL), ("partitionBy", OPTIONAL), ("partitionByFields", OPTIONAL)],
);
const OUTPUT: Fields = Fields::new(6050200, 40415, &[("method", OPTIONAL), ("value", OPTIONAL)]);

pub(super) fn parse(spec: Value<'_>, scope: &Scope, stages: &mut Vec<Stage>) -> Result<()> {
    let [output, order, partition, partition_fields] = FIELDS.read("$fill", spec)?;
    let Some(output) = output.and_then(Value::as_doc) else { bail!(TypeMismatch, "'output' must be an object") };
    ensure!(!output.is_empty(), 6050203, "$fill needs at least one output");
    ensure!(order.is_none_or(|order| order.as_doc().is_some()), TypeMismatch, "'sortBy' must be an object");
    let (mut methods, mut values) = (DocBuf::new(), DocBuf::new());
    for field in output {
        let (name, path) = (field.name(), format!("${}", field.name()));
        let path = Value::string(&path);
        match OUTPUT.read("an output of $fill", field.value())? {
            [Some(_), Some(_)] => bail!(6050201, "the output '{name}' cannot have both a 'method' and a 'value'"),
            [Some(method), None] => {
                let operator = match method.as_str() {
                    Some("locf") => "$locf",
                    Some("linear") => "$linearFill",
                    Some(_) => bail!(6050202, "the method of $fill must be 'locf' or 'linear', not {method}"),
                    None => bail!(TypeMismatch, "the method of $fill must be a string"),
                };
                methods.push(name, DocBuf::build(|call| _ = call.push(operator, path)));
            }
            [None, Some(value)] => _ = values.push(name, doc! { "$ifNull": array![path, value] }),
            [None, None] => {}
        }
    }

    let mut windows = doc! { "sortBy": order, "output": &methods };
    match (partition, partition_fields) {
        (Some(_), Some(_)) => bail!(6050204, "$fill cannot have both 'partitionBy' and 'partitionByFields'"),
        (None, Some(fields)) => _ = windows.push("partitionBy", key_of(fields)?),
        _ => _ = windows.push("partitionBy", partition),
    }
    if !methods.is_empty() {
        window_fields::parse(windows.as_value(), scope, stages)?;
    }
    if values.is_empty() { Ok(()) } else { transform::parse_set(values.as_value(), scope, stages) }
}

/// An expression whose value differs where any of the fields does.
fn key_of(fields: Value<'_>) -> Result<DocBuf> {
    let Some(fields) = fields.as_array() else { bail!(TypeMismatch, "'partitionByFields' must be an array") };
    let mut key = DocBuf::new();
    for (position, field) in fields.iter().enumerate() {
        let Some(field) = field.as_string() else { bail!(TypeMismatch, "'partitionByFields' must hold strings") };
        key.push(position.to_string(), format!("${}", parse_path(field)?).as_str());
    }
    Ok(key)
}
