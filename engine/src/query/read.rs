//! The user's own CSV, JSON and Parquet.

use super::Dataframe;
use super::run::{self, Checked};
use polars::prelude::*;
use rprof_collectors::import::{Unpacked, text};
use rprof_model::{Context, Result, Unit, error};
use std::io::Cursor;
use std::path::Path;

const SEPARATORS: [u8; 4] = *b",\t;|";
/// The lines that the separator and the heading are told from.
const LINES_SEEN: usize = 200;

/// How often a separator is in a line, outside quotes.
fn occurrences(line: &str, separator: u8) -> usize {
    line.split('"').step_by(2).map(|part| part.bytes().filter(|&byte| byte == separator).count()).sum()
}

/// The separator that divides the most lines alike, and the first such line, which is the heading.
fn layout(text: &str) -> Option<(u8, &str)> {
    let lines: Vec<_> = text::lines(text).take(LINES_SEEN).collect();
    let candidate = |separator: u8| {
        let counts: Vec<_> = lines.iter().map(|line| occurrences(line, separator)).collect();
        let agreeing = |count: &usize| counts.iter().filter(|&other| other == count).count();
        let usual = counts
            .iter()
            .copied()
            .filter(|&count| count > 0)
            .max_by_key(|count| (agreeing(count), *count))?;
        // A spreadsheet pads a title with separators.
        let is_heading = |(line, count): &(&&str, &usize)| {
            **count >= usual
                && (line.split(separator as char).filter(|field| !field.trim().is_empty()).count() > 1
                    || lines.len() < 3)
        };
        let (heading, _) = lines.iter().zip(&counts).find(is_heading)?;
        Some((agreeing(&usual), separator, *heading))
    };
    let best = SEPARATORS.into_iter().rev().filter_map(candidate).max_by_key(|(agreeing, ..)| *agreeing);
    best.filter(|(agreeing, ..)| 2 * agreeing >= lines.len())
        .map(|(_, separator, heading)| (separator, heading))
        .or(Some((b',', lines.first()?)))
}

/// With no spaces around its name and its values, and as numbers if only those kept it from that.
fn without_padding(column: &Column) -> PolarsResult<Column> {
    let name = column.name().trim().into();
    let Ok(texts) = column.str() else { return Ok(column.clone().with_name(name)) };
    let trimmed: StringChunked =
        texts.iter().map(|text| text.map(str::trim).filter(|text| !text.is_empty())).collect();
    let trimmed = trimmed.with_name(name).into_column();
    let was_padded = texts.iter().flatten().any(|text| text != text.trim());
    let numbers = [DataType::Int64, DataType::Float64]
        .iter()
        .filter(|_| was_padded)
        .find_map(|kind| trimmed.strict_cast(kind).ok());
    Ok(numbers.unwrap_or(trimmed))
}

fn csv(text: &str) -> Result<DataFrame> {
    let (separator, heading) = layout(text).ok_or_else(|| error!("it is empty"))?;
    let start = text[..heading.as_ptr() as usize - text.as_ptr() as usize]
        .rfind(['\n', '\r'])
        .map_or(0, |end| end + 1);
    let has_decimal_commas = separator == b';'
        && text::lines(&text[start..])
            .take(LINES_SEEN)
            .flat_map(|line| line.split(';'))
            .any(|field| field.contains(',') && field.replace(',', ".").parse::<f64>().is_ok());
    let parsing = CsvParseOptions::default()
        .with_separator(separator)
        .with_eol_char(if text.contains('\n') { b'\n' } else { b'\r' })
        .with_decimal_comma(has_decimal_commas)
        .with_null_values(Some(NullValues::AllColumns(["NA", "NULL", "N/A", "n/a"].map(Into::into).into())));
    let options = CsvReadOptions::default().with_infer_schema_length(None).with_parse_options(parsing);
    let table = run::guarded(|| {
        let table = options.into_reader_with_file_handle(Cursor::new(&text.as_bytes()[start..])).finish()?;
        // A separator at the end of each line makes a column with nothing in it.
        let columns = table
            .columns()
            .iter()
            .filter(|column| !column.name().trim().is_empty() || column.null_count() < column.len());
        DataFrame::new(table.height(), columns.map(without_padding).collect::<PolarsResult<_>>()?)
    })?;
    let is_filled = table.columns().iter().map(Column::is_not_null).reduce(|a, b| a | b);
    is_filled.map_or(Ok(table.clone()), |is_filled| table.filter(&is_filled).checked())
}

fn json(text: &str) -> Result<DataFrame> {
    let is_one_a_line = text.starts_with('{') && serde_json::from_str::<serde::de::IgnoredAny>(text).is_err();
    // polars neither says where a file is wrong, nor limits its depth.
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<serde_json::Value>();
    let rows = values.by_ref().collect::<serde_json::Result<Vec<_>>>().map_err(|cause| error!("{cause}"))?;
    let is_by_column = !is_one_a_line
        && rows[0]
            .as_object()
            .is_some_and(|columns| !columns.is_empty() && columns.values().all(serde_json::Value::is_array));
    let list = match &rows[..] {
        [only] if only.is_array() => only.to_string(),
        _ => serde_json::Value::Array(rows).to_string(),
    };
    let table = run::guarded(|| JsonReader::new(Cursor::new(list)).infer_schema_len(None).finish())?;
    if !is_by_column {
        return Ok(table);
    }
    let column = |column: &Column| {
        Ok(column.list()?.get_as_series(0).unwrap_or_default().with_name(column.name().clone()).into_column())
    };
    run::guarded(|| {
        DataFrame::new_infer_height(table.columns().iter().map(column).collect::<PolarsResult<_>>()?)
    })
}

impl Dataframe {
    /// Reads a table, in the format that its content shows. `time` and `duration` are taken as nanoseconds.
    pub fn read(path: &Path) -> Result<Self> {
        let file = std::fs::File::open(path).context(|| format!("cannot open {}", path.display()))?;
        let read = || {
            let unpacked = Unpacked::of(file, &|_| Ok(()))?;
            let bytes = Some(unpacked.source().bytes)
                .filter(|_| !unpacked.is_cut)
                .ok_or_else(|| error!("its compression ends early"))?;
            if bytes.starts_with(b"PAR1") {
                return run::guarded(|| ParquetReader::new(Cursor::new(bytes)).finish());
            }
            match &*text::decode(bytes) {
                text if text.contains('\0') => Err(error!("it is neither CSV, JSON nor Parquet")),
                text if text.trim_start().starts_with(['[', '{']) => json(text.trim()),
                text => csv(text),
            }
        };
        let table = read().map_err(|error| error.within(path.display()))?;
        let widened = |column: &Column| {
            let kind = match column.dtype() {
                kind if kind.is_integer() => DataType::Int64,
                kind if kind.is_float() || kind.is_decimal() => DataType::Float64,
                kind if kind.is_categorical() || kind.is_enum() => DataType::String,
                kind => kind.clone(),
            };
            column.strict_cast(&kind).or_else(|_| column.cast(&DataType::Float64))
        };
        let mut table = run::guarded(|| {
            DataFrame::new(table.height(), table.columns().iter().map(widened).collect::<PolarsResult<_>>()?)
        })?;
        table.rechunk_mut_par();
        Ok(Self::from(table).with_units([("time", Unit::Timestamp), ("duration", Unit::Duration)]))
    }
}
