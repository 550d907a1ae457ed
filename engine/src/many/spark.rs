//! Runs a query over a dataset on Apache Spark, through pyspark.

use super::dataset::{Dataset, TABLES, columns_of, units_of};
use crate::query::run;
use crate::query::{Dataframe, Units, Value, sql};
use polars::prelude::*;
use rprof_collectors::process::{Child, Command, Output};
use rprof_model::{Context, Result, error};
use serde_json::json;
use std::path::Path;

/// Whether it is a URL, such as `hdfs://…`, which only Spark can read.
pub fn is_remote(folder: &Path) -> bool {
    folder.to_string_lossy().contains("://")
}

fn spark_type(kind: &DataType) -> &'static str {
    match kind {
        DataType::Int64 => "bigint",
        DataType::Float64 => "double",
        DataType::Boolean => "boolean",
        DataType::List(_) => "array<string>",
        _ => "string",
    }
}

fn our_type(name: &str) -> DataType {
    match name {
        "integer" => DataType::Int64,
        "float" => DataType::Float64,
        "boolean" => DataType::Boolean,
        _ => name
            .strip_prefix("list of ")
            .map_or(DataType::String, |item| DataType::List(our_type(item).into())),
    }
}

fn as_json(value: &Value<'_>) -> serde_json::Value {
    match value {
        Value::Null => json!(null),
        Value::Boolean(value) => json!(value),
        Value::Integer(value) => json!(value),
        Value::Float(value) => json!(value),
        Value::Text(text) => json!(text),
        Value::List(items) => items.iter().map(as_json).collect(),
    }
}

impl Dataset {
    pub fn on_spark(&self, query: &str, values: &[Value<'static>]) -> Result<Dataframe> {
        let bound = |text: &str, values: &[Value<'static>]| json!({"text": text, "values": values.iter().map(as_json).collect::<Vec<_>>()});
        let columns = |table| {
            columns_of(table)
                .iter()
                .map(|field| format!("`{}` {}", field.name, spark_type(&field.dtype)))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let job = json!({
            "master": self.spark,
            "folder": if is_remote(&self.folder) { self.folder.display().to_string() } else { format!("file://{}", self.folder.display()) },
            "tables": TABLES.iter().map(|table| (table.name.into(), columns(table).into())).collect::<serde_json::Map<_, _>>(),
            "conditions": self.conditions.iter().map(|(text, values)| bound(text, values)).collect::<Vec<_>>(),
            "query": bound(query, values),
        });
        // Spark leaves files in the current folder, and Python would import from it.
        let scratch = tempfile::tempdir().context(|| "cannot make a temporary folder")?;
        let file = |name: &str| scratch.path().join(name);
        std::fs::write(file("job.json"), job.to_string()).context(|| "cannot write the job for Spark")?;
        let python = ["PYSPARK_DRIVER_PYTHON", "PYSPARK_PYTHON"]
            .into_iter()
            .find_map(std::env::var_os)
            .unwrap_or("python3".into());
        let python = if Path::new(&python).components().count() > 1 {
            std::path::absolute(&python).map_or(python, Into::into)
        } else {
            python
        };
        let command = Command {
            words: vec![python, "-c".into(), include_str!("spark.py").into()],
            environment: Vec::new(),
            folder: Some(scratch.path().into()),
            stdout: Output::File(file("log")),
            stderr: Output::File(file("log")),
            in_background: true,
        };
        let mut driver = Child::spawn(&command).map_err(|error| error.within("cannot start Spark"))?;
        let waited = driver.wait(None);
        driver.stop();
        waited?;
        let read = |name| std::fs::read(file(name)).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let Ok(columns) = read("columns.json") else {
            let log = read("log").unwrap_or_default();
            let cause =
                read("error").unwrap_or_else(|_| log.lines().last().unwrap_or("it said nothing").into());
            let error = error!("Spark failed: {}", cause.trim());
            return Err(if cause.contains("No module named") {
                error.help("pip install pyspark, or set PYSPARK_PYTHON to a Python that has it")
            } else {
                error
            });
        };
        let columns: Vec<(String, String)> =
            serde_json::from_str(&columns).context(|| "cannot read Spark's answer")?;
        let schema: Schema =
            columns.iter().map(|(name, kind)| Field::new(name.into(), our_type(kind))).collect();
        let rows = match std::fs::File::open(file("rows.json")).context(|| "cannot read Spark's answer")? {
            rows if rows.metadata().is_ok_and(|status| status.len() == 0) => {
                DataFrame::empty_with_schema(&schema)
            }
            rows => run::guarded(|| {
                JsonReader::new(rows)
                    .with_json_format(JsonFormat::JsonLines)
                    .with_schema(schema.into())
                    .finish()
            })?,
        };
        let mut units = Units::default();
        TABLES.into_iter().flat_map(units_of).for_each(|(name, unit)| units.set(name, Some(unit)));
        let mut answer = Dataframe::from(rows);
        answer.units = sql::units_after(query, &units);
        Ok(answer)
    }
}
