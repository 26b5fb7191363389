//! A plan as `explain` shows it, in the shape that MongoDB's tools read.

use skink_value::{ArrayBuf, DocBuf, Number, doc};

use crate::Description;

/// The `winningPlan` of `explain`, or with `with_work` its `executionStages`.
pub fn explain(description: &Description, with_work: bool) -> DocBuf {
    let mut stage = doc! { "stage": description.stage };
    stage.writer().push_all(&description.details);
    if let Some(rows) = description.estimated_rows {
        stage.push("estimatedRows", counter(rows));
    }
    if with_work {
        stage.push("nReturned", counter(description.rows));
        if matches!(description.stage, "IXSCAN" | "COUNT_SCAN" | "DISTINCT_SCAN" | "EXPRESS_IXSCAN") {
            stage.push("keysExamined", counter(description.keys_examined));
        }
        if matches!(description.stage, "COLLSCAN" | "FETCH" | "TEXT_OR") || description.documents_examined > 0 {
            stage.push("docsExamined", counter(description.documents_examined));
        }
    }
    match &description.inputs[..] {
        [] => &mut stage,
        [only] => stage.push("inputStage", explain(only, with_work)),
        several => {
            stage.push("inputStages", several.iter().map(|input| explain(input, with_work)).collect::<ArrayBuf>())
        }
    };
    stage
}

/// An int if the count fits in one, and otherwise a long.
pub fn counter(count: u64) -> Number {
    Number::narrowest(count.try_into().unwrap_or(i64::MAX))
}
