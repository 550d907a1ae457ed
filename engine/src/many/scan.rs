//! One table of many sessions, as a query that reads only the sessions and columns that it needs.
//!
//! polars has no streaming source that we could write. So the query starts from a row for each
//! session, which has the labels and a null for each of the table's columns, and a function
//! replaces those rows by the sessions' own. Conditions on labels reach the rows before it does,
//! and it is given only the columns that are wanted.

use super::labels::Labels;
use crate::Session;
use crate::query::run::{self, Checked};
use crate::query::{Dataframe, SESSION_IDS, named};
use crate::session::data_type;
use polars::lazy::dsl::{ScanSources, concat};
use polars::prelude::*;
use rayon::prelude::*;
use rprof_model::schema::Table;
use rprof_model::{Result, Unit, interrupt};

/// The index of a row's session.
const INDEX: &str = " session";
/// About so many bytes of files are read at a time. A larger file gets a plan of its own, which streams.
const BATCH_BYTES: u64 = 1 << 20;
const LARGE_BYTES: u64 = 16 << 20;
/// What a session costs beside its file.
const LEAST_BYTES: u64 = 16 << 10;

fn unloaded(name: &str) -> String {
    format!(" {name}")
}

/// Conditions cannot pass a function that polars does not know.
fn opaque(name: &str) -> Expr {
    named(name).map(Ok, |_, field| Ok(field.clone()))
}

/// Each session's ids start at a multiple of this, so that a join or a group by an id never mixes two sessions.
const IDS_OF_EACH: i64 = 1 << 32;

/// The rows of the sessions that `wanted` has a row for, with its columns.
fn expand(sessions: &[Session], table: &Table, wanted: DataFrame) -> Result<DataFrame> {
    interrupt::check()?;
    let names: Vec<&str> = table
        .columns
        .iter()
        .map(|column| column.name)
        .filter(|name| wanted.schema().contains(&unloaded(name)))
        .collect();
    let indexes: Vec<i64> = wanted.column(INDEX).and_then(Column::i64).checked()?.iter().flatten().collect();
    let parts = indexes
        .par_iter()
        .map(|&index| sessions[index as usize].uncached().read_columns(table, &names))
        .collect::<Result<Vec<_>>>()?;
    let repeats: Vec<IdxSize> =
        (0..).zip(&parts).flat_map(|(row, part)| std::iter::repeat_n(row, part.height())).collect();
    let repeats = IdxCa::from_vec(INDEX.into(), repeats);
    let column = |column: &Column| match column.name().strip_prefix(' ') {
        Some("session") => Ok(Column::new_scalar(INDEX.into(), Scalar::from(0i64), repeats.len())),
        Some(name) => {
            let mut all = Column::new_empty(column.name().clone(), column.dtype());
            for (part, index) in parts.iter().zip(&indexes) {
                let own = part.column(name)?;
                all.append(&if SESSION_IDS.contains(&name) {
                    own + index * IDS_OF_EACH
                } else {
                    own.clone()
                })?;
            }
            Ok(all.rechunk())
        }
        None => column.take(&repeats),
    };
    DataFrame::new(repeats.len(), wanted.columns().iter().map(column).collect::<PolarsResult<_>>().checked()?)
        .checked()
}

/// The sessions from `first` on. `labels` has a row for each, and `sizes` the size of its file.
fn of_small_files(
    sessions: Arc<[Session]>,
    first: usize,
    sizes: &[u64],
    labels: DataFrame,
    table: &'static Table,
) -> Result<LazyFrame> {
    let mut columns = labels.columns().to_vec();
    columns.push(Column::new(INDEX.into(), (first as i64..).take(sizes.len()).collect::<Vec<_>>()));
    columns.extend(
        table.columns.iter().map(|column| {
            Column::full_null(unloaded(column.name).into(), sizes.len(), &data_type(column.kind))
        }),
    );
    let rows = DataFrame::new(sizes.len(), columns).checked()?;

    // polars takes a Parquet file a row group at a time, and that is what bounds the memory.
    let mut file = Vec::new();
    run::guarded(|| {
        let writer = ParquetWriter::new(&mut file)
            .with_compression(ParquetCompression::Uncompressed)
            .with_statistics(StatisticsOptions::empty());
        let (mut writer, mut first, mut bytes) = (writer.set_parallel(false).batched(rows.schema())?, 0, 0);
        for (index, size) in sizes.iter().enumerate() {
            bytes += size.max(&LEAST_BYTES);
            if bytes >= BATCH_BYTES || index + 1 == sizes.len() {
                writer.write_batch(&rows.slice(first as i64, index + 1 - first))?;
                (first, bytes) = (index + 1, 0);
            }
        }
        writer.finish()
    })?;
    let arguments = ScanArgsParquet {
        hive_options: polars::io::HiveOptions::new_disabled(),
        ..ScanArgsParquet::default()
    };
    let plan = LazyFrame::scan_parquet_sources(ScanSources::Buffers(vec![file.into()].into()), arguments)
        .checked()?;
    let load = move |wanted| {
        expand(&sessions, table, wanted).map_err(|error| polars_err!(ComputeError: "{}", error.message))
    };
    let allowed = OptFlags::PROJECTION_PUSHDOWN | OptFlags::PREDICATE_PUSHDOWN | OptFlags::STREAMING;
    let loaded = table.columns.iter().map(|column| opaque(&unloaded(column.name)).alias(column.name));
    let shown = labels
        .get_column_names()
        .into_iter()
        .map(|name| named(name))
        .chain(table.columns.iter().map(|column| named(column.name)));
    // The filter keeps every row. It makes the index needed, and stops a limit from being taken as one on sessions.
    Ok(plan
        .map(load, allowed, None, Some(table.name))
        .with_columns(loaded.chain([opaque(INDEX).alias("  loaded")]).collect::<Vec<_>>())
        .filter(named("  loaded").is_not_null())
        .select(shown.collect::<Vec<_>>()))
}

pub fn table(sessions: &Arc<[Session]>, table: &'static Table) -> Result<Dataframe> {
    let labels = Labels::of(sessions).rows(sessions)?;
    let sizes: Vec<_> =
        sessions.iter().map(|session| session.file_size(table).filter(|&size| size <= LARGE_BYTES)).collect();
    let has_fractions = table.has("weight") && sessions.iter().any(|session| session.info().decimals > 0);
    let (mut plans, mut first) = (Vec::new(), 0);
    for run in sizes.chunk_by(|a, b| a.is_some() && b.is_some()) {
        let labels = labels.slice(first as i64, run.len());
        let plan = if run[0].is_some() {
            of_small_files(
                Arc::clone(sessions),
                first,
                &run.iter().flatten().copied().collect::<Vec<_>>(),
                labels,
                table,
            )?
        } else {
            let label = |column: &Column| {
                let text = column.str().ok().and_then(|texts| texts.get(0));
                text.map_or(lit(NULL).cast(DataType::String), lit).alias(column.name().clone())
            };
            let columns = labels.columns().iter().map(label).chain([all().as_expr()]);
            let ids = SESSION_IDS
                .into_iter()
                .filter(|name| table.has(name))
                .map(|name| named(name) + lit(first as i64 * IDS_OF_EACH));
            sessions[first]
                .table(table.name)?
                .lazy()
                .with_columns(ids.collect::<Vec<_>>())
                .select(columns.collect::<Vec<_>>())
        };
        first += run.len();
        plans.push(if has_fractions {
            plan.with_column(named("weight").cast(DataType::Float64))
        } else {
            plan
        });
    }
    if plans.is_empty() {
        plans.push(of_small_files(Arc::clone(sessions), 0, &[], labels, table)?);
    }
    let mut units = table.units();
    if table.has("weight") {
        let named = sessions.par_iter().map(Session::weight_unit).collect::<Result<Vec<Option<Unit>>>>()?;
        units.extend(
            named
                .first()
                .copied()
                .flatten()
                .filter(|unit| named.iter().all(|other| *other == Some(*unit)))
                .map(|unit| ("weight", unit)),
        );
    }
    let origin =
        sessions.iter().fold(0u64, |hash, session| hash.rotate_left(7).wrapping_mul(31) ^ session.identity());
    Ok(Dataframe::scan(concat(plans, UnionArgs::default()).checked()?, origin)?.with_units(units))
}
