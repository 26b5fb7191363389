//! Runs the `sqllogictest` files. Besides SQL they may say `mongo COLLECTION DOCUMENT…`, `tpch load` and `tpch NUMBER`.

use skink_sql::{Datum, Error, Type};
use skink_value::notation::parse_values;
use sqllogictest::{DB, DBOutput, DefaultColumnType, Runner};

use crate::client::{Client, Site, cells};
use crate::tpch;

impl DB for Client {
    type Error = Error;
    type ColumnType = DefaultColumnType;

    fn run(&mut self, text: &str) -> Result<DBOutput<DefaultColumnType>, Error> {
        let mut rows = match text.split_once(' ') {
            Some(("mongo", rest)) => {
                let (collection, documents) = rest.split_once(char::is_whitespace).unwrap();
                let documents = parse_values(documents).unwrap();
                self.site.insert(collection, documents.iter().map(|value| value.get().as_doc().unwrap().to_owned()))?;
                return Ok(DBOutput::StatementComplete(documents.len() as u64));
            }
            Some(("tpch", "load")) => {
                tpch::load(&self.site, 0.01);
                return Ok(DBOutput::StatementComplete(0));
            }
            Some(("tpch", number)) => {
                let rows = cells(self.execute(&tpch::query(number.parse().unwrap()), &[])?);
                rows.into_iter().map(|row| row.into_iter().map(to_four_places).collect()).collect()
            }
            _ => match self.execute(text, &[])? {
                outcome if outcome.rows.is_some() => cells(outcome),
                done => {
                    return Ok(DBOutput::StatementComplete(done.tag.rsplit(' ').next().unwrap().parse().unwrap_or(0)));
                }
            },
        };
        rows.iter_mut().flatten().filter(|cell| cell.is_empty()).for_each(|cell| *cell = "(empty)".to_owned());
        Ok(DBOutput::Rows { types: vec![DefaultColumnType::Any; rows.first().map_or(0, Vec::len)], rows })
    }

    fn error_sql_state(error: &Error) -> Option<String> {
        Some(error.state.0.to_owned())
    }
}

/// DuckDB divides decimals as doubles.
fn to_four_places(cell: String) -> String {
    match Datum::parse(&cell, Type::Numeric) {
        Ok(Datum::Number(number)) => {
            format!("{:.4}", number.to_f64()).trim_end_matches('0').trim_end_matches('.').to_owned()
        }
        _ => cell.trim_end_matches(" 00:00:00+00").to_owned(),
    }
}

fn run_file(name: &str) {
    let site = Site::new(1 << 30);
    let mut runner = Runner::new(|| std::future::ready(Ok(Client::of(&site))));
    let records = sqllogictest::parse_file(format!("{}/tests/logic/{name}.slt", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let failures: Vec<_> = records.into_iter().filter_map(|record| runner.run(record).err()).collect();
    assert!(
        failures.is_empty(),
        "{}",
        String::from_iter(failures.iter().map(|failure| format!("{}\n", failure.display(false))))
    );
}

macro_rules! files {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            run_file(stringify!($name));
        }
    )*};
}

files! { documents functions queries refusals tpch_answers writes }
