//! Dataframes as files for other programs.

use super::run::{self, Checked};
use super::{Dataframe, named};
use crate::output::{extension, write_atomically};
use crate::text::Layout;
use polars::prelude::*;
use rprof_model::{Context, Error, Result};
use std::io::Write;
use std::path::Path;

/// A way to write a dataframe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Aligned text with units.
    Table,
    /// A header line, then a line a row.
    Csv,
    /// One array of row objects.
    Json,
    /// Parquet.
    Parquet,
    /// A Markdown table with units.
    Markdown,
}

impl Format {
    /// The format of this name or extension.
    pub fn named(name: &str) -> Result<Self> {
        use Format::*;
        let known = [
            ("csv", Csv),
            ("json", Json),
            ("parquet", Parquet),
            ("md", Markdown),
            ("table", Table),
            ("txt", Table),
        ];
        let found =
            known.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, format)| format);
        found.ok_or_else(|| Error::unknown("table format", name, known.map(|(known, _)| known)))
    }
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
fn defuse(text: Expr) -> Expr {
    text.str().replace(lit("^([=+@\t\r-])"), lit("'${1}"), false)
}

impl Dataframe {
    /// Writes a file, in the format of its extension unless one is given.
    pub fn write(&self, path: &Path, format: Option<Format>) -> Result<()> {
        let by_extension = || {
            Format::named(&extension(path))
                .map_err(|error| error.within(format!("cannot write {}", path.display())))
        };
        let format = format.map_or_else(by_extension, Ok)?;
        self.collect()?;
        write_atomically(path, |out| self.write_to(out, format, Layout::UNLIMITED))
    }

    /// Writes every row to a stream.
    pub fn write_to(&self, out: &mut dyn Write, format: Format, layout: Layout) -> Result<()> {
        let mut table = self.collect()?.clone();
        let text = match format {
            Format::Table => self.render(Layout { rows: usize::MAX, ..layout })? + "\n",
            Format::Markdown => self.markdown(usize::MAX)?,
            Format::Parquet => return ParquetWriter::new(out).finish(&mut table).map(drop).checked(),
            Format::Csv => {
                let texts = self.schema.iter().filter(|(_, kind)| kind.is_string());
                let mut table = run::collect(
                    table.lazy().with_columns(texts.map(|(name, _)| defuse(named(name))).collect::<Vec<_>>()),
                )?;
                return run::guarded(|| CsvWriter::new(out).finish(&mut table));
            }
            Format::Json => {
                run::guarded(|| {
                    JsonWriter::new(&mut *out).with_json_format(JsonFormat::Json).finish(&mut table)
                })?;
                "\n".into()
            }
        };
        out.write_all(text.as_bytes()).context(|| "writing failed")
    }
}
