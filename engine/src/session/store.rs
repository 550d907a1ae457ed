//! A session's folder. Each file is checked and read when a query first needs it.

use super::columns::{self, Reader, schema_of};
use super::manifest::{self, Manifest, Seal};
use super::{folder, parquet, recording};
use crate::gl::tables::Tables;
use crate::query::once;
use crate::query::run::{self, Checked};
use polars::prelude::*;
use rprof_model::edges::Edge;
use rprof_model::schema::{self, TABLES, Table};
use rprof_model::{Context, Diagnostics, Error, Event, Info, Profile, Result, Symbols, error};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use tempfile::TempDir;

pub struct Store {
    /// As the user named it.
    pub path: PathBuf,
    pub manifest: Manifest,
    /// Where the files are, whatever the current folder becomes.
    files: PathBuf,
    /// Holds the files of a recovery that could not be saved in place.
    temporary: Option<TempDir>,
    /// The tables that are in memory, and in no file.
    held: Tables,
    checked: [OnceLock<()>; TABLES.len()],
    diagnostics: OnceLock<Diagnostics>,
    events: OnceLock<Vec<(Event, i64)>>,
    edges: OnceLock<Vec<Edge>>,
    /// Whether its contents came from another tool's file, so that the small tables are made from them.
    is_imported: bool,
    contents: OnceLock<(Profile, Arc<Symbols>)>,
}

impl Store {
    pub fn holding(path: &Path, info: Info, held: Tables) -> Self {
        Self {
            path: path.into(),
            manifest: Manifest::new(info, Default::default()),
            files: path.into(),
            temporary: None,
            held,
            checked: Default::default(),
            diagnostics: OnceLock::new(),
            events: OnceLock::new(),
            edges: OnceLock::new(),
            is_imported: false,
            contents: OnceLock::new(),
        }
    }

    pub fn with_contents(
        self,
        profile: Profile,
        symbols: Symbols,
        events: Vec<(Event, i64)>,
        edges: Vec<Edge>,
        diagnostics: Diagnostics,
    ) -> Self {
        let contents = (profile, symbols.into()).into();
        Self {
            contents,
            events: events.into(),
            edges: edges.into(),
            diagnostics: diagnostics.into(),
            is_imported: true,
            ..self
        }
    }

    /// A table of an import that is made only if a query asks for it.
    fn of_contents(&self, table: &Table) -> Option<Result<DataFrame>> {
        let (profile, symbols) = self.contents.get().filter(|_| self.is_imported)?;
        Some(match table.name {
            "stacks" => columns::of_stacks(&profile.stacks),
            "locations" => columns::of_locations(profile, symbols),
            "modules" => columns::of_modules(&profile.modules),
            "threads" => columns::of_tasks(&profile.tasks),
            "events" => columns::of_events(
                &self.events.get()?.iter().map(|(event, samples)| (event, *samples)).collect::<Vec<_>>(),
            ),
            "edges" => columns::of_edges(self.edges.get()?, &profile.events),
            _ => return None,
        })
    }

    pub fn has(&self, name: &str) -> bool {
        let has_edges = name == "edges" && self.edges.get().is_some_and(|edges| !edges.is_empty());
        has_edges
            || self.manifest.tables.contains_key(name)
            || self.held.iter().any(|(table, _)| table.name == name)
    }

    pub fn open(path: &Path) -> Result<Self> {
        let job = || format!("cannot open {}", path.display());
        let not_a_session = |cause: &str| error!("{} is not a session: {cause}", path.display());
        path.read_dir().context(job)?;
        if !folder::is_session(path) {
            let (inner, error) =
                (path.join("session"), not_a_session(&format!("it has no {}", manifest::FILE_NAME)));
            return if folder::is_session(&inner) { Self::open(&inner) } else { Err(error) };
        }
        let temporary =
            if path.join(manifest::FILE_NAME).exists() { None } else { recording::recover(path)? };
        let files = temporary.as_ref().map_or(path, TempDir::path);
        let store = Self {
            manifest: Manifest::read(files)?,
            files: files.canonicalize().context(job)?,
            temporary,
            ..Self::holding(path, Info::default(), Vec::new())
        };
        for table in TABLES {
            let Some(seal) = store.manifest.tables.get(table.name) else { continue };
            let size =
                parquet::path_of(&store.files, table).metadata().context(|| store.damaged(table))?.len();
            if size != seal.bytes {
                return Err(error!(
                    "{}: it has {size} bytes, and was written with {}",
                    store.damaged(table),
                    seal.bytes
                ));
            }
        }
        Ok(store)
    }

    /// The same for each opening of the same stacks.
    pub fn identity(&self) -> u64 {
        let mut hash = DefaultHasher::new();
        self.manifest.tables.values().for_each(|seal| seal.crc32.hash(&mut hash));
        self.is_imported.then_some(&self.path).hash(&mut hash);
        hash.finish()
    }

    fn damaged(&self, table: &Table) -> String {
        format!("{} is damaged", parquet::path_of(&self.path, table).display())
    }

    /// The error for a sample that refers to no row of another table.
    pub fn dangling(&self) -> Error {
        error!("{}: it refers to rows that the session lacks", self.damaged(&schema::SAMPLES))
    }

    /// The stored columns of a table.
    pub fn scan(&self, table: &Table) -> Result<LazyFrame> {
        if let Some((_, rows)) = self.held.iter().find(|(held, _)| held.name == table.name) {
            return Ok(rows.clone());
        } else if let Some(rows) = self.of_contents(table) {
            return rows.map(DataFrame::lazy);
        }
        let (path, schema) = (parquet::path_of(&self.files, table), schema_of(table));
        let Some(seal) = self.manifest.tables.get(table.name) else {
            return Ok(DataFrame::empty_with_schema(&schema).lazy());
        };
        let index = TABLES.iter().position(|known| known.name == table.name).unwrap_or_default();
        once(&self.checked[index], || {
            self.check(table, seal, Seal::of(&path).context(|| self.damaged(table))?)
        })?;
        let arguments = ScanArgsParquet {
            schema: Some(schema.into()),
            glob: false,
            hive_options: polars::io::HiveOptions::new_disabled(),
            ..ScanArgsParquet::default()
        };
        PlRefPath::try_from_path(&path).and_then(|path| LazyFrame::scan_parquet(path, arguments)).checked()
    }

    fn read<T>(&self, table: &Table, convert: impl FnOnce(Reader<'_>) -> Result<T>) -> Result<T> {
        let rows = match self.manifest.tables.contains_key(table.name) {
            true => self.read_file(table, &table.stored().map(|column| column.name).collect::<Vec<_>>())?,
            false => run::collect(self.scan(table)?)?,
        };
        convert(Reader(&rows)).map_err(|error| error.within(self.damaged(table)))
    }

    /// Some stored columns of a small table, without the cost of planning a query.
    pub fn read_file(&self, table: &Table, names: &[&str]) -> Result<DataFrame> {
        let schema = schema_of(table);
        let Some(seal) = self.manifest.tables.get(table.name) else {
            return DataFrame::empty_with_schema(&schema).select(names.iter().copied()).checked();
        };
        let bytes = std::fs::read(parquet::path_of(&self.files, table)).context(|| self.damaged(table))?;
        self.check(table, seal, Seal { bytes: bytes.len() as u64, crc32: crc32fast::hash(&bytes) })?;
        let reader = ParquetReader::new(std::io::Cursor::new(bytes)).read_parallel(ParallelStrategy::None);
        run::guarded(|| reader.with_columns(Some(names.iter().map(ToString::to_string).collect())).finish())
            .map_err(|error| error.within(self.damaged(table)))
    }

    fn check(&self, table: &Table, seal: &Seal, found: Seal) -> Result<()> {
        let is_whole = found == *seal;
        is_whole
            .then_some(())
            .ok_or_else(|| error!("{}: its checksum is not the one in the manifest", self.damaged(table)))
    }

    pub fn manifest_bytes(&self) -> Result<Vec<u8>> {
        std::fs::read(self.files.join(manifest::FILE_NAME)).context(|| "cannot read its manifest")
    }

    /// Whether its tables are files that will last.
    pub fn is_saved(&self) -> bool {
        self.held.is_empty() && self.temporary.is_none() && !self.manifest.tables.is_empty()
    }

    /// The same files, with nothing read yet.
    pub fn afresh(&self) -> Self {
        Self {
            manifest: self.manifest.clone(),
            files: self.files.clone(),
            ..Self::holding(&self.path, Info::default(), Vec::new())
        }
    }

    pub fn diagnostics(&self) -> Result<&Diagnostics> {
        once(&self.diagnostics, || self.read(&schema::DIAGNOSTICS, |rows| rows.diagnostics()))
    }

    pub fn events(&self) -> Result<&[(Event, i64)]> {
        once(&self.events, || self.read(&schema::EVENTS, |rows| rows.events())).map(Vec::as_slice)
    }

    pub fn edges(&self) -> Result<&[Edge]> {
        let events = self.events()?;
        once(&self.edges, || self.read(&schema::EDGES, |rows| rows.edges(events))).map(Vec::as_slice)
    }

    /// What the samples refer to, and its names.
    pub fn contents(&self) -> Result<&(Profile, Arc<Symbols>)> {
        once(&self.contents, || {
            let modules = self.read(&schema::MODULES, |rows| rows.modules())?;
            let (locations, symbols) = self.read(&schema::LOCATIONS, |rows| rows.locations(modules.len()))?;
            let profile = Profile {
                events: self.events()?.iter().map(|(event, _)| event.clone()).collect(),
                tasks: self.read(&schema::THREADS, |rows| rows.tasks())?,
                stacks: self.read(&schema::STACKS, |rows| rows.stacks(locations.len()))?,
                diagnostics: Diagnostics::default(),
                modules,
                locations,
            };
            Ok((profile, symbols.into()))
        })
    }
}
