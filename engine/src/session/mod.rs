//! A session: a saved recording, perhaps narrowed.

mod columns;
mod compact;
mod direct;
mod files;
mod folder;
mod lookups;
mod manifest;
mod narrow;
mod parquet;
mod recording;
mod save;
mod store;

pub use recording::Recording;

pub(crate) use columns::{Reader, data_type, known, with_all_columns};
pub(crate) use folder::{Claim, is_being_recorded, is_session};
pub(crate) use narrow::pattern;
pub(crate) use recording::{Additions, Ended, count_lost, info_of_now};

use crate::gl::tables::Tables;
use crate::instruments::timers;
use crate::query::intervals::TimeSet;
use crate::query::{Dataframe, Value, named, once, sql, unshifted};
use lookups::Leaves;
use polars::prelude::*;
use regex::Regex;
use rprof_model::schema::{self, Table};
use rprof_model::{Diagnostics, Error, Info, Profile, Result, Symbols, Unit};
use std::path::Path;
use std::sync::OnceLock;
use store::Store;

/// A recording, opened. Narrowing gives another session over the same files.
#[derive(Clone)]
pub struct Session {
    store: Arc<Store>,
    /// The stored columns of the samples that narrowing has left.
    narrowed: Option<LazyFrame>,
    /// The times that `within` and `outside` have left.
    window: Option<Arc<TimeSet>>,
    names: Arc<Names>,
}

/// What `symbolize` and `hide` have made of the stored names.
#[derive(Default)]
struct Names {
    renamed: Option<(Arc<Symbols>, Diagnostics)>,
    hidden: Vec<Regex>,
    visible: OnceLock<Arc<Symbols>>,
    leaves: OnceLock<Leaves>,
}

impl Session {
    /// The folder that sessions go under by default.
    pub const DEFAULT_PARENT: &str = folder::DEFAULT_PARENT;

    /// Opens a session's folder, or a file of another tool. A session whose recorder died is recovered from its journal.
    pub fn open(path: &Path) -> Result<Self> {
        if path.is_dir() { Store::open(path).map(Self::of) } else { Self::import(path, None) }
    }

    fn of(store: Store) -> Self {
        Self { store: store.into(), narrowed: None, window: None, names: Arc::default() }
    }

    /// A session whose tables are in memory.
    pub(crate) fn held(
        path: &Path,
        info: Info,
        mut tables: Tables,
        diagnostics: Diagnostics,
    ) -> Result<Self> {
        tables.push((&schema::DIAGNOSTICS, columns::of_diagnostics(&diagnostics)?.lazy()));
        Ok(Self::of(Store::holding(path, info, tables)))
    }

    /// Whether a table was recorded.
    pub(crate) fn has(&self, table: &str) -> bool {
        self.store.has(table)
    }

    /// The folder of the newest session under `./rprof_data`.
    pub fn newest() -> Option<std::path::PathBuf> {
        folder::newest()
    }

    /// Its folder.
    pub fn path(&self) -> &Path {
        &self.store.path
    }

    /// The facts about the recording.
    pub fn info(&self) -> &Info {
        &self.store.manifest.info
    }

    /// Whether it has fewer samples or frames than its folder.
    pub fn is_narrowed(&self) -> bool {
        self.narrowed.is_some() || !self.names.hidden.is_empty()
    }

    /// What was lost or is doubtful.
    pub fn diagnostics(&self) -> Result<&Diagnostics> {
        self.names
            .renamed
            .as_ref()
            .map_or_else(|| self.store.diagnostics(), |(_, diagnostics)| Ok(diagnostics))
    }

    pub(crate) fn profile(&self) -> Result<&Profile> {
        Ok(&self.store.contents()?.0)
    }

    fn all_symbols(&self) -> Result<&Arc<Symbols>> {
        self.names.renamed.as_ref().map_or_else(|| Ok(&self.store.contents()?.1), |(symbols, _)| Ok(symbols))
    }

    /// The frames of each location, less those hidden.
    pub(crate) fn symbols(&self) -> Result<&Symbols> {
        let visible = || {
            let all = self.all_symbols()?;
            Ok(self
                .names
                .hidden
                .iter()
                .fold(Arc::clone(all), |symbols, pattern| narrow::without(&symbols, pattern).into()))
        };
        once(&self.names.visible, visible).map(|symbols| &**symbols)
    }

    /// Every function's name, inlined ones too, sorted.
    pub fn symbol_names(&self) -> Result<Vec<&str>> {
        let mut names: Vec<&str> = self.symbols()?.iter().flatten().map(|frame| &*frame.symbol).collect();
        names.extend(
            self.edges()?
                .iter()
                .flat_map(|edge| edge.caller.iter().chain([&edge.callee]))
                .map(|function| &*function.0),
        );
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    /// Each event with its samples in the folder.
    pub(crate) fn events(&self) -> Result<&[(rprof_model::Event, i64)]> {
        self.store.events()
    }

    pub(crate) fn edges(&self) -> Result<&[rprof_model::edges::Edge]> {
        if self.info().edges_only { self.store.edges() } else { Ok(&[]) }
    }

    /// The error for a sample that refers to no row of another table.
    pub(crate) fn dangling(&self) -> Error {
        self.store.dangling()
    }

    fn stored_samples(&self) -> Result<LazyFrame> {
        self.narrowed.clone().map_or_else(|| self.store.scan(&schema::SAMPLES), Ok)
    }

    /// The samples, with every column.
    pub(crate) fn samples(&self) -> Result<LazyFrame> {
        let column =
            |column: &schema::Column| if column.joined { self.looked_up(column) } else { named(column.name) };
        Ok(self.stored_samples()?.select(schema::SAMPLES.columns.iter().map(column).collect::<Vec<_>>()))
    }

    fn plan(&self, table: &Table) -> Result<LazyFrame> {
        match (table.name, &self.window) {
            ("samples", _) => self.samples(),
            ("diagnostics", _) => Ok(columns::of_diagnostics(self.diagnostics()?)?.lazy()),
            ("locations", _) if self.names.renamed.is_some() || !self.names.hidden.is_empty() => {
                Ok(columns::of_locations(self.profile()?, self.symbols()?)?.lazy())
            }
            ("timers", Some(_)) if self.has("timers") => {
                Ok(timers::of_spans(self.store.scan(table)?, self.plan(&schema::SPANS)?)?.lazy())
            }
            (_, Some(window)) if table.has("time") => {
                Ok(self.store.scan(table)?.filter(crate::query::time_is_in(Arc::clone(window))))
            }
            _ => self.store.scan(table),
        }
    }

    /// The unit that all its events share.
    pub(crate) fn weight_unit(&self) -> Result<Option<Unit>> {
        let of_events = || Ok(save::shared_unit(self.events()?.iter().map(|(event, _)| event)));
        let stated = self.store.manifest.weight_unit.as_deref();
        stated.map_or_else(of_events, |unit| Ok(Some(unit))).map(|unit| unit.and_then(Unit::named))
    }

    /// One of its tables.
    pub fn table(&self, name: &str) -> Result<Dataframe> {
        let table = schema::TABLES.iter().find(|table| table.name == name);
        let table = table
            .ok_or_else(|| Error::unknown("table", name, schema::TABLES.iter().map(|table| table.name)))?;
        let mut units = table.units();
        if table.has("weight") {
            units.extend(self.weight_unit()?.map(|unit| ("weight", unit)));
        }
        let plan = match self.info().decimals {
            digits @ 1.. if table.has("weight") => self.plan(table)?.with_column(unshifted("weight", digits)),
            _ => self.plan(table)?,
        };
        let coder = (name == schema::SAMPLES.name).then(|| self.coder());
        Ok(Dataframe::scan(plan, self.store.identity())?.with_units(units).with_coder(coder))
    }

    /// A query over its tables.
    pub fn sql(&self, query: &str, values: &[Value<'static>]) -> Result<Dataframe> {
        let names: Vec<_> = schema::TABLES.iter().map(|table| table.name).collect();
        sql::query(query, values, &names, |name| self.table(name))
    }

    /// The error for a command that was given no session and finds none.
    pub fn none_found() -> Error {
        folder::none_found()
    }
}
