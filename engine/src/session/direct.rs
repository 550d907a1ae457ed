//! A session as files, for the work that goes through many sessions.

use super::lookups::key_of;
use super::{Names, Session, manifest, parquet};
use crate::query::run::Checked;
use polars::prelude::*;
use rprof_model::schema::{TABLES, Table};
use rprof_model::{Context, Result, error, hex};
use sha2::{Digest, Sha256};

impl Session {
    fn is_as_saved(&self) -> bool {
        self.store.is_saved() && !self.is_narrowed() && self.names.renamed.is_none()
    }

    /// The same session, but what is read through it is freed with it.
    pub(crate) fn uncached(&self) -> Self {
        if self.is_as_saved() {
            Self { store: self.store.afresh().into(), names: Arc::<Names>::default(), ..self.clone() }
        } else {
            self.clone()
        }
    }

    /// The same for each opening of the same stacks.
    pub(crate) fn identity(&self) -> u64 {
        self.store.identity()
    }

    /// The bytes of a table, if its file has just what the table has.
    pub(crate) fn file_size(&self, table: &Table) -> Option<u64> {
        let size = self.store.manifest.tables.get(table.name).map_or(0, |seal| seal.bytes);
        (self.is_as_saved() && self.info().decimals == 0).then_some(size)
    }

    /// Some columns of a table that has a [`Self::file_size`].
    pub(crate) fn read_columns(&self, table: &Table, names: &[&str]) -> Result<DataFrame> {
        let is_joined = |name: &str| table.columns.iter().any(|column| column.name == name && column.joined);
        let mut stored: PlIndexSet<&str> =
            names.iter().map(|&name| if is_joined(name) { key_of(name) } else { name }).collect();
        stored.extend(
            table
                .stored()
                .find(|column| column.name == "pid")
                .or(table.stored().next())
                .map(|column| column.name)
                .filter(|_| names.is_empty()),
        );
        let rows = self.store.read_file(table, &Vec::from_iter(stored))?;
        let column = |&name: &&str| {
            if is_joined(name) {
                self.look_up(name, rows.column(key_of(name))?)
            } else {
                rows.column(name).cloned()
            }
        };
        DataFrame::new(rows.height(), names.iter().map(column).collect::<PolarsResult<_>>().checked()?)
            .checked()
    }

    /// The same for a copy of it, and different for any other session.
    pub(crate) fn fingerprint(&self) -> Result<String> {
        let mut hash = Sha256::new();
        if self.is_narrowed() || self.names.renamed.is_some() || !self.path().exists() {
            return Err(error!("it is not as it was saved").help("save it first, with s:save(folder)"));
        } else if self.path().is_dir() {
            hash.update(self.store.manifest_bytes()?);
        } else {
            let seal = manifest::Seal::of(self.path()).context(|| "cannot read it")?;
            hash.update([seal.bytes, seal.crc32.into()].map(u64::to_le_bytes).concat());
        }
        Ok(hex(&hash.finalize()[..12]))
    }

    /// Deletes its files, and its folder unless that has others.
    pub fn delete(&self) -> Result<()> {
        let folder = self.path();
        if !self.is_as_saved() || folder.is_symlink() {
            return Err(error!(
                "cannot delete {}: only a whole session in a folder of its own can be",
                folder.display()
            ));
        }
        // It stops being a session first, so that it is never found with a table missing.
        let tables =
            TABLES.iter().filter(|table| self.has(table.name)).map(|table| parquet::path_of(folder, table));
        for file in [folder.join(manifest::FILE_NAME)].into_iter().chain(tables) {
            std::fs::remove_file(&file).context(|| format!("cannot delete {}", file.display()))?;
        }
        _ = std::fs::remove_dir(folder);
        Ok(())
    }
}
