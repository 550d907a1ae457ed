//! Writes a table's Parquet file, a row group at a time, with an encoding to suit each column.

use super::columns::schema_of;
use super::manifest::Seal;
use crate::query::run::Checked;
use polars::prelude::{CompatLevel, DataFrame, SchemaExt};
use polars_parquet::write::{
    CompressionOptions, Encoding, FileWriter, RowGroupIterator, StatisticsOptions, Version, WriteOptions,
    ZstdLevel,
};
use rprof_model::schema::{Table, Type};
use rprof_model::{Context, Result};
use std::fs::File;
use std::io::BufWriter;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

const ROW_GROUP: usize = 128 << 10;

pub fn path_of(folder: &Path, table: &Table) -> PathBuf {
    folder.join(table.name).with_extension("parquet")
}

/// Columns that mostly rise take a few bits a row as differences. Others repeat a few values.
fn encoding(table: &Table, column: &rprof_model::schema::Column) -> Encoding {
    match (table.name, column.name, column.kind) {
        (_, "time" | "address" | "parent" | "call" | "gpu_time", _)
        | ("gl_calls", "duration" | "frame", _)
        | ("stacks", "stack", _)
        | ("locations", "location", _) => Encoding::DeltaBinaryPacked,
        (.., Type::Float | Type::Boolean) => Encoding::Plain,
        _ => Encoding::RleDictionary,
    }
}

pub struct TableWriter {
    table: &'static Table,
    path: PathBuf,
    file: FileWriter<BufWriter<File>>,
    pending: DataFrame,
}

impl TableWriter {
    pub fn create(folder: &Path, table: &'static Table) -> Result<Self> {
        let (path, schema) = (path_of(folder, table), schema_of(table));
        let options = WriteOptions {
            // Only the large tables, which have times, gain from skipping row groups.
            statistics: if table.has("time") {
                StatisticsOptions::default()
            } else {
                StatisticsOptions::empty()
            },
            version: Version::V1,
            compression: CompressionOptions::Zstd(ZstdLevel::try_new(3).ok()),
            data_page_size: None,
        };
        let job = || format!("cannot write {}", path.display());
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path).context(job)?;
        let file = FileWriter::try_new(BufWriter::new(file), schema.to_arrow(CompatLevel::newest()), options)
            .context(job)?;
        Ok(Self { table, path, file, pending: DataFrame::empty_with_schema(&schema) })
    }

    /// Adds rows that have the table's stored columns.
    pub fn append(&mut self, rows: DataFrame) -> Result<()> {
        self.pending.vstack_mut_owned(rows).checked()?;
        if self.pending.height() >= ROW_GROUP { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let mut rows = self.pending.clear();
        std::mem::swap(&mut rows, &mut self.pending);
        if rows.height() == 0 {
            return Ok(());
        }
        rows.rechunk_mut();
        let encodings: Vec<_> =
            self.table.stored().map(|column| vec![encoding(self.table, column)]).collect();
        let mut batches = rows.iter_chunks(CompatLevel::newest(), false).map(Ok);
        let mut write = || {
            let mut groups = RowGroupIterator::try_new(
                batches.by_ref(),
                self.file.schema(),
                self.file.options(),
                encodings.iter().cloned().collect(),
            )?;
            groups.try_for_each(|group| self.file.write(rows.height() as u64, group?))
        };
        write().context(|| format!("cannot write {}", self.path.display()))
    }

    /// Ends the file and puts it on the disk.
    pub fn finish(mut self) -> Result<Seal> {
        self.flush()?;
        let job = || format!("cannot write {}", self.path.display());
        // Without Arrow's copy of the schema: Parquet's own says it all.
        self.file.end(Some(Vec::new())).context(job)?;
        self.file.into_inner().into_inner().context(job)?.sync_data().context(job)?;
        Seal::of(&self.path).context(job)
    }
}
