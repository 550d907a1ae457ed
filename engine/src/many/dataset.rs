//! Sessions as one hive-partitioned Parquet dataset: `TABLE/host=HOST/day=DAY/ID.parquet`.

use super::labels::{FIXED, Labels};
use crate::Session;
use crate::output::{fill_atomically, write_bytes};
use crate::query::run::{self, Checked};
use crate::query::{Dataframe, Value, named};
use crate::session::{Reader, data_type};
use polars::prelude::*;
use rprof_model::schema::{self, SESSIONS, Table};
use rprof_model::{Context, Error, Result, Unit, error, interrupt};
use std::path::{Path, PathBuf};

/// Spark and DuckDB pass over a name that starts like this.
const MARKER: &str = "_rprof_dataset";
const VERSION: &str = "1\n";
pub const STACK_MODULES: &str = "stack_modules";
const PARTITIONS: [&str; 2] = ["host", "day"];

/// The last is written last, and marks a session as added.
pub const TABLES: [&Table; 10] = [
    &schema::SAMPLES,
    &schema::DIAGNOSTICS,
    &schema::MODULES,
    &schema::EVENTS,
    &schema::GL_CALLS,
    &schema::FRAMES,
    &schema::SPANS,
    &schema::TIMERS,
    &schema::COUNTERS,
    &SESSIONS,
];

#[derive(Clone)]
pub struct Dataset {
    pub folder: PathBuf,
    pub spark: Option<String>,
    /// What every row has to meet.
    pub conditions: Vec<(String, Vec<Value<'static>>)>,
}

pub fn is_dataset(folder: &Path) -> bool {
    folder.join(MARKER).is_file()
}

fn check_version(folder: &Path) -> Result<()> {
    match std::fs::read(folder.join(MARKER))
        .context(|| format!("cannot read the dataset {}", folder.display()))?
    {
        version if version == VERSION.as_bytes() => Ok(()),
        _ => Err(error!("the dataset {} is of a version that this program does not know", folder.display())
            .help("upgrade rprof-shell")),
    }
}

/// A table's own columns in a dataset, which come after the labels.
pub fn columns_of(table: &Table) -> Vec<Field> {
    let (names, is_samples) = (DataType::List(DataType::String.into()), table.name == schema::SAMPLES.name);
    let fields = |column: &schema::Column| match column.name {
        "stack" if is_samples => {
            vec![Field::new("stack".into(), names.clone()), Field::new(STACK_MODULES.into(), names.clone())]
        }
        "task" if is_samples => vec![Field::new("unit".into(), DataType::String)],
        name if FIXED.contains(&name) => Vec::new(),
        name => vec![Field::new(name.into(), data_type(column.kind))],
    };
    table.columns.iter().flat_map(fields).collect()
}

/// The units of a table's columns. A sample's `unit` column gives its weight's.
pub fn units_of(table: &Table) -> Vec<(&'static str, Unit)> {
    table.units().into_iter().chain(table.has("weight").then_some(("weight", Unit::PerRow))).collect()
}

impl Dataset {
    pub fn open(folder: &Path, spark: Option<&str>) -> Result<Self> {
        let folder = match super::spark::is_remote(folder) {
            true => folder.into(),
            false => check_version(folder)
                .and(folder.canonicalize().context(|| format!("cannot open {}", folder.display())))?,
        };
        Ok(Self { folder, spark: spark.map(String::from), conditions: Vec::new() })
    }

    pub fn filter(&self, condition: &str, values: &[Value<'static>]) -> Result<Self> {
        let mut narrowed = self.clone();
        narrowed.conditions.push((condition.into(), values.into()));
        self.spark.as_ref().map_or_else(|| narrowed.table(&schema::EVENTS).map(drop), |_| Ok(()))?;
        Ok(narrowed)
    }

    fn files(&self, table: &Table) -> Result<Vec<PathBuf>> {
        let pattern =
            format!("{}/{}/*/*/*.parquet", glob::Pattern::escape(&self.folder.to_string_lossy()), table.name);
        let files = glob::glob(&pattern).context(|| "cannot list the dataset")?;
        files.map(|file| file.context(|| format!("cannot list {}", self.folder.display()))).collect()
    }

    pub fn table(&self, table: &Table) -> Result<Dataframe> {
        if TABLES.iter().all(|known| known.name != table.name) {
            return Err(Error::unknown("table of a dataset", table.name, TABLES.map(|table| table.name)));
        } else if self.spark.is_some() {
            return self.on_spark(&format!("select * from {}", table.name), &[]);
        }
        let mut tags = std::collections::BTreeSet::new();
        for file in self.files(&SESSIONS)? {
            let schema = std::fs::File::open(&file)
                .map_err(Into::into)
                .and_then(|file| ParquetReader::new(file).schema());
            let schema = schema.checked().map_err(|error| error.within(file.display()))?;
            tags.extend(schema.iter_names().filter(|name| !SESSIONS.has(name)).cloned());
        }
        let text = |name: PlSmallStr| Field::new(name, DataType::String);
        let whole: Schema =
            FIXED.map(PlSmallStr::from).into_iter().chain(tags).map(text).chain(columns_of(table)).collect();
        let files = self
            .files(table)?
            .iter()
            .map(|file| PlRefPath::try_from_path(file))
            .collect::<PolarsResult<Vec<_>>>()
            .checked()?;
        let plan = if files.is_empty() {
            DataFrame::empty_with_schema(&whole).lazy()
        } else {
            let partitions = Some(Arc::new(PARTITIONS.map(|name| text(name.into())).into_iter().collect()));
            let hive_start_idx = self.folder.as_os_str().len();
            let arguments = ScanArgsParquet {
                schema: Some(Arc::new(
                    whole.iter_fields().filter(|field| !PARTITIONS.contains(&field.name.as_str())).collect(),
                )),
                hive_options: polars::io::HiveOptions {
                    enabled: Some(true),
                    hive_start_idx,
                    schema: partitions,
                    try_parse_dates: false,
                },
                glob: false,
                allow_missing_columns: true,
                ..ScanArgsParquet::default()
            };
            LazyFrame::scan_parquet_files(files.into(), arguments)
                .checked()?
                .select(whole.iter_names().map(|name| named(name)).collect::<Vec<_>>())
        };
        let all = Dataframe::scan(plan, 0)?.with_units(units_of(table));
        self.conditions.iter().try_fold(all, |rows, (condition, values)| rows.filter(condition, values))
    }
}

/// A value as a folder's name, as Hive writes it.
fn partition(value: Option<&str>) -> String {
    let escaped = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b"-_.".contains(&byte) {
            char::from(byte).into()
        } else {
            format!("%{byte:02X}")
        }
    };
    value.map_or("__HIVE_DEFAULT_PARTITION__".into(), |value| value.bytes().map(escaped).collect())
}

impl Session {
    /// In place of any stack ids: the functions from the root down, and their modules.
    fn spell_out(&self, mut rows: DataFrame) -> Result<DataFrame> {
        let Ok(stacks) = rows.column(STACK_MODULES).and_then(Column::i64).cloned() else { return Ok(rows) };
        let (profile, symbols, mut frames) = (self.profile()?, self.symbols()?, Vec::new());
        let [mut functions, mut modules] = ["stack", STACK_MODULES]
            .map(|name| ListStringChunkedBuilder::new(name.into(), stacks.len(), stacks.len() * 8));
        for stack in stacks.iter() {
            let stack = stack
                .filter(|&stack| (stack as usize) < profile.stacks.len())
                .ok_or_else(|| self.dangling())?;
            frames.clear();
            for location in profile.stacks.frames(stack as u32) {
                let module = profile.module_name(location);
                let shown =
                    symbols.of(location).iter().rev().filter(|frame| self.info().inline || !frame.inlined);
                frames.extend(shown.map(|frame| (Some(&*frame.symbol), module)));
            }
            functions.append_trusted_len_iter(frames.iter().rev().map(|(function, _)| *function));
            modules.append_trusted_len_iter(frames.iter().rev().map(|(_, module)| *module));
        }
        rows.with_column(functions.finish().into_column())
            .and_then(|rows| rows.with_column(modules.finish().into_column()))
            .checked()?;
        Ok(rows)
    }

    fn for_dataset(&self, table: &Table) -> Result<LazyFrame> {
        let sessions = std::slice::from_ref(self);
        let rows = if table.name == SESSIONS.name {
            Labels::of(sessions).listing(sessions)?
        } else {
            self.table(table.name)?
        };
        let unit = |rest: Expr, (event, _): &(rprof_model::Event, i64)| {
            when(named("event").eq(lit(&*event.name))).then(lit(&*event.unit)).otherwise(rest)
        };
        let units = self.events()?.iter().fold(lit(NULL).cast(DataType::String), unit).alias("unit");
        let column = |field: Field| match field.name.as_str() {
            "stack" | STACK_MODULES => named("stack").alias(field.name.clone()),
            "unit" if table.name == schema::SAMPLES.name => units.clone(),
            name => named(name),
        };
        Ok(rows.lazy().select(columns_of(table).into_iter().map(column).collect::<Vec<_>>()))
    }
}

/// Tells whether the session was new to the dataset.
fn add_one(folder: &Path, session: &Session) -> Result<bool> {
    session.require_stacks("add it to a dataset")?;
    if session.info().decimals > 0 {
        return Err(error!("a dataset takes only whole weights"));
    }
    let (id, sessions) = (session.fingerprint()?, std::slice::from_ref(session));
    let labels = Labels::of(sessions).rows(sessions)?;
    let label = |name: &str| Reader(&labels).texts(name).map(|texts| texts[0]);
    let place = format!("host={}/day={}/{id}.parquet", partition(label("host")?), partition(label("day")?));
    if folder.join(SESSIONS.name).join(&place).exists() {
        return Ok(false);
    }
    let name = format!("{}-{}", session.path().file_name().unwrap_or_default().display(), &id[..8]);
    let mut columns = vec![lit(name).alias("session")];
    for name in
        labels.get_column_names().into_iter().skip(1).filter(|name| !PARTITIONS.contains(&name.as_str()))
    {
        columns.push(label(name)?.map_or(lit(NULL).cast(DataType::String), lit).alias(name.clone()));
    }
    columns.push(all().as_expr());
    let is_there = |table: &&Table| {
        session.has(table.name) || ["events", "diagnostics", "modules", SESSIONS.name].contains(&table.name)
    };
    for table in TABLES.into_iter().filter(is_there) {
        let mut plan = session.for_dataset(table)?.select(&columns);
        let blank =
            session.spell_out(DataFrame::empty_with_schema(&*run::guarded(|| plan.collect_schema())?))?;
        let session = session.clone();
        fill_atomically(&folder.join(table.name).join(&place), |file| {
            let writer = ParquetWriter::new(file).batched(blank.schema()).checked()?;
            // Stacks are spelled out here and not in the plan, which would hold many batches of them.
            let written = run::fold(plan, writer, move |writer, rows| {
                writer.write_batch(session.spell_out(rows)?.rechunk_mut()).checked()
            });
            written?.finish().map(drop).checked()
        })?;
    }
    Ok(true)
}

pub fn add(folder: &Path, sessions: &[Session]) -> Result<usize> {
    if !is_dataset(folder) {
        let is_visible = |entry: std::fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
        // Another export may have started it since we looked.
        if folder.read_dir().is_ok_and(|entries| entries.flatten().any(is_visible)) && !is_dataset(folder) {
            return Err(error!("{} is neither a dataset nor empty", folder.display()));
        }
        write_bytes(&folder.join(MARKER), VERSION.as_bytes())?;
    }
    check_version(folder)?;
    let add = |session: &Session| {
        interrupt::check()
            .and_then(|()| add_one(folder, &session.uncached()))
            .map(usize::from)
            .map_err(|error| error.within(session.path().display()))
    };
    sessions.iter().map(add).sum()
}
