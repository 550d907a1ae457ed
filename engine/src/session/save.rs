//! Writes a session's files. Until the manifest is in place, the folder is no session.

use super::compact::{Compacted, compact};
use super::folder::Claim;
use super::manifest::{self, Manifest};
use super::parquet::{TableWriter, path_of};
use super::{Session, columns};
use crate::query::run::{self, Checked};
use polars::prelude::*;
use rprof_collectors::symbols::is_stand_in;
use rprof_model::journal::Journal;
use rprof_model::schema::{self, TABLES, Table};
use rprof_model::{Context, Diagnostics, Info, Location, ModuleKind, Profile, Result, Symbols};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io::Write;
use std::path::{Path, PathBuf};

/// The samples of each stack, task and event.
pub struct Counts {
    pub stacks: Vec<i64>,
    pub tasks: Vec<i64>,
    pub events: Vec<i64>,
}

pub struct SessionWriter {
    folder: PathBuf,
    kept: Compacted,
    files: BTreeMap<&'static str, TableWriter>,
}

pub fn shared_unit<'e>(mut events: impl Iterator<Item = &'e rprof_model::Event>) -> Option<&'e str> {
    let first = &events.next()?.unit;
    events.all(|event| event.unit == *first).then_some(first)
}

/// Removes what an unfinished save left.
pub fn remove_tables(folder: &Path) {
    TABLES.iter().for_each(|table| _ = std::fs::remove_file(path_of(folder, table)));
}

impl SessionWriter {
    /// Writes what the samples refer to. The samples come next.
    pub fn begin(folder: &Path, profile: &Profile, symbols: &Symbols, counts: &Counts) -> Result<Self> {
        remove_tables(folder);
        let kept = compact(profile, symbols, &counts.stacks, &counts.tasks);
        let events: Vec<_> = profile.events.iter().zip(counts.events.iter().copied()).collect();
        let tables = [
            (&schema::STACKS, columns::of_stacks(&kept.profile.stacks)?),
            (&schema::LOCATIONS, columns::of_locations(&kept.profile, &kept.symbols)?),
            (&schema::MODULES, columns::of_modules(&kept.profile.modules)?),
            (&schema::THREADS, columns::of_tasks(&kept.profile.tasks)?),
            (&schema::EVENTS, columns::of_events(&events)?),
            (&schema::SAMPLES, DataFrame::empty_with_schema(&columns::schema_of(&schema::SAMPLES))),
        ];
        let mut writer = Self { folder: folder.into(), kept, files: BTreeMap::new() };
        tables.into_iter().try_for_each(|(table, rows)| writer.add_rows(table, rows))?;
        Ok(writer)
    }

    /// Adds rows that have a table's stored columns.
    pub fn add_rows(&mut self, table: &'static Table, rows: DataFrame) -> Result<()> {
        match self.files.entry(table.name) {
            Entry::Occupied(file) => file.into_mut().append(rows),
            Entry::Vacant(place) => place.insert(TableWriter::create(&self.folder, table)?).append(rows),
        }
    }

    pub fn add_table(&mut self, table: &'static Table, rows: LazyFrame) -> Result<()> {
        let file = run::fold(rows, TableWriter::create(&self.folder, table)?, TableWriter::append)?;
        self.files.insert(table.name, file);
        Ok(())
    }

    /// Adds samples, whose ids are those of the profile that `begin` was given.
    pub fn add_samples(&mut self, mut rows: DataFrame) -> Result<()> {
        for (name, ids) in [("stack", &self.kept.stack_ids), ("task", &self.kept.task_ids)] {
            let old = rows.column(name).and_then(Column::i64).checked()?;
            let new = old.apply_values(|id| ids.get(id as usize).map_or(-1, |&id| i64::from(id)));
            rows.with_column(new.into_column()).checked()?;
        }
        self.add_rows(&schema::SAMPLES, rows)
    }

    pub fn finish(mut self, info: Info, diagnostics: &Diagnostics) -> Result<()> {
        self.add_rows(&schema::DIAGNOSTICS, columns::of_diagnostics(diagnostics)?)?;
        let seals = self
            .files
            .into_iter()
            .map(|(name, file)| Ok((name.into(), file.finish()?)))
            .collect::<Result<_>>()?;
        let mut manifest = Manifest::new(info, seals);
        manifest.weight_unit = shared_unit(self.kept.profile.events.iter()).map(String::from);
        let (json, path) = (manifest.to_json()?, self.folder.join(manifest::FILE_NAME));
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            file.write_all(&json)?;
            file.as_file().sync_data()?;
            file.persist(&path)?;
            std::fs::File::open(&self.folder)?.sync_all()
        };
        write().context(|| format!("cannot write {}", path.display()))
    }
}

/// Replaces the diagnostics on samples that ran in code with no name.
pub fn count_missing_symbols(
    diagnostics: &mut Diagnostics,
    profile: &Profile,
    symbols: &Symbols,
    stack_counts: &[i64],
) {
    const KIND: &str = "missing-symbols";
    const MODULES_NAMED: usize = 4;
    let mut by_advice: BTreeMap<&str, BTreeMap<&str, i64>> = BTreeMap::new();
    for ((_, location), &count) in profile.stacks.iter().zip(stack_counts).filter(|(_, count)| **count > 0) {
        let Location::Code { module, .. } = profile.locations[location as usize] else { continue };
        let module = &profile.modules[module as usize];
        let advice = match module.kind {
            _ if symbols
                .of(location)
                .first()
                .is_none_or(|frame| !is_stand_in(&frame.symbol, &module.name)) =>
            {
                continue;
            }
            ModuleKind::File if module.unread => {
                "the file that ran could not be read; name a copy with s:symbolize{…}"
            }
            ModuleKind::File => "install the debug info, and name it with s:symbolize{…}",
            ModuleKind::Kernel => "/proc/kallsyms hides or lacks them",
            ModuleKind::Jit => "have the runtime write a perf map or a jitdump",
            // Its inner functions are unnamed on every machine.
            ModuleKind::Vdso => continue,
        };
        *by_advice.entry(advice).or_default().entry(&module.name).or_default() += count;
    }
    diagnostics.0.retain(|row| row.kind != KIND);
    for (advice, modules) in by_advice {
        let mut modules: Vec<_> = modules.into_iter().collect();
        modules.sort_by_key(|(_, count)| -count);
        let mut names: Vec<_> =
            modules.iter().take(MODULES_NAMED).map(|(name, _)| name.to_string()).collect();
        names.extend(modules.len().checked_sub(MODULES_NAMED + 1).map(|more| format!("{} more", more + 1)));
        let count: i64 = modules.iter().map(|(_, count)| count).sum();
        diagnostics.add(
            KIND,
            count as u64,
            format!("samples are in unnamed functions of {}; {advice}", names.join(", ")),
        );
    }
}

impl Session {
    /// Saves what is left of the session into a new folder, and opens that.
    pub fn save(&self, folder: &Path) -> Result<Self> {
        let (claim, journal) = Claim::of(folder)?;
        self.save_in(claim, journal)
    }

    pub(crate) fn save_in(&self, claim: Claim, journal: Journal) -> Result<Self> {
        let (profile, samples) = (self.profile()?, self.stored_samples()?);
        // A row whose count is not known, or is zero, is still a row.
        let rows = samples
            .clone()
            .with_column(when(col("count").gt(0)).then(col("count")).otherwise(lit(1i64)).alias("count"));
        let mut tasks = self.sum_by(rows.clone(), "task", "count", profile.tasks.len())?;
        // Spans have threads too.
        tasks.iter_mut().for_each(|count| *count += i64::from(self.has("spans") && !self.is_narrowed()));
        let count = |event: &rprof_model::Event| {
            let counted = run::collect(
                samples
                    .clone()
                    .filter(col("event").eq(lit(&*event.name)))
                    .select([col("count").fill_null(1).sum()]),
            )?;
            counted.columns()[0].i64().checked().map(|sum| sum.get(0).unwrap_or(0))
        };
        let counts = Counts {
            stacks: self.sum_by(rows, "stack", "count", profile.stacks.len())?,
            tasks,
            events: profile.events.iter().map(count).collect::<Result<_>>()?,
        };
        let mut writer = SessionWriter::begin(&claim.path, profile, self.symbols()?, &counts)?;
        for table in TABLES.iter().filter(|table| table.name != schema::DIAGNOSTICS.name) {
            let is_of_all_rows = table.name == schema::EDGES.name && self.is_narrowed();
            if self.has(table.name) && !is_of_all_rows && !writer.files.contains_key(table.name) {
                writer.add_table(table, self.plan(table)?)?;
            }
        }
        run::fold(samples, writer, SessionWriter::add_samples)?
            .finish(self.info().clone(), self.diagnostics()?)?;
        journal.remove()?;
        Self::open(&claim.keep())
    }
}
