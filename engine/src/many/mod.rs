//! Many sessions as one: folders on this machine, or a dataset that may be on a Spark cluster.

mod dataset;
mod find;
mod labels;
mod merge;
mod scan;
mod spark;

pub(crate) use merge::merge;

use crate::Session;
use crate::query::{Dataframe, Value, sql};
use crate::session::Reader;
use dataset::Dataset;
use labels::Labels;
use rprof_model::schema::{SESSIONS, TABLES};
use rprof_model::{Error, Result, error};
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Clone)]
enum Source {
    Here(Arc<[Session]>),
    Dataset(Dataset),
}

/// Sessions whose tables are queried together.
#[derive(Clone)]
pub struct Sessions(Source);

impl From<Vec<Session>> for Sessions {
    fn from(sessions: Vec<Session>) -> Self {
        Self(Source::Here(sessions.into()))
    }
}

impl Sessions {
    /// The sessions at some paths, under them or matching them, oldest first. With them come
    /// warnings on other tools' files, and on what is still being recorded. `spark` is a master to run queries on.
    pub fn find(paths: &[PathBuf], spark: Option<&str>) -> Result<(Self, Vec<String>)> {
        match (paths, spark) {
            ([only], _) if dataset::is_dataset(only) || spark.is_some() && spark::is_remote(only) => {
                Ok((Self(Source::Dataset(Dataset::open(only, spark)?)), Vec::new()))
            }
            (_, Some(_)) => Err(error!("Spark needs one dataset")
                .help("make it with `rprof-shell export --dataset DIR SESSION…`")),
            (_, None) => find::sessions(paths).map(|(sessions, warnings)| (sessions.into(), warnings)),
        }
    }

    /// Each on its own.
    pub fn each(&self) -> Result<&[Session]> {
        match &self.0 {
            Source::Here(sessions) => Ok(sessions),
            Source::Dataset(_) => {
                Err(error!("a dataset has no sessions to open").help("query it, or use `merge` on it"))
            }
        }
    }

    /// A table of them all, with the columns that tell sessions apart in front.
    pub fn table(&self, name: &str) -> Result<Dataframe> {
        let all = || TABLES.iter().copied().chain([&SESSIONS]);
        let table = all()
            .find(|table| table.name == name)
            .ok_or_else(|| Error::unknown("table", name, all().map(|table| table.name)))?;
        match &self.0 {
            Source::Here(sessions) if name == SESSIONS.name => Labels::of(sessions).listing(sessions),
            Source::Here(sessions) => scan::table(sessions, table),
            Source::Dataset(dataset) => dataset.table(table),
        }
    }

    /// A query over their tables.
    pub fn sql(&self, query: &str, values: &[Value<'static>]) -> Result<Dataframe> {
        let names: Vec<_> = TABLES.iter().chain([&&SESSIONS]).map(|table| table.name).collect();
        let together = || sql::query(query, values, &names, |name| self.table(name));
        match &self.0 {
            Source::Dataset(dataset) if dataset.spark.is_some() => dataset.on_spark(query, values),
            // One session's tables stay as they are, unless the query asks for its labels.
            Source::Here(sessions) if sessions.len() == 1 => {
                sessions[0].sql(query, values).or_else(|_| together())
            }
            _ => together(),
        }
    }

    /// Those for which a condition on `session`, `host`, `date`, `day` and the tags holds.
    pub fn filter(&self, condition: &str, values: &[Value<'static>]) -> Result<Self> {
        match &self.0 {
            Source::Here(sessions) => {
                let kept = Dataframe::from(Labels::of(sessions).rows(sessions)?).filter(condition, values)?;
                let paths: foldhash::HashSet<_> =
                    Reader(kept.collect()?).texts("session")?.into_iter().flatten().collect();
                Ok(sessions
                    .iter()
                    .filter(|session| paths.contains(&*session.path().to_string_lossy()))
                    .cloned()
                    .collect::<Vec<_>>()
                    .into())
            }
            Source::Dataset(dataset) => dataset.filter(condition, values).map(Source::Dataset).map(Self),
        }
    }

    /// How many there are.
    pub fn count(&self) -> Result<usize> {
        self.each().map(<[_]>::len).or_else(|_| self.table(SESSIONS.name)?.count())
    }

    /// One session with the stacks of them all, and no times.
    pub fn merge(&self) -> Result<Session> {
        match &self.0 {
            Source::Here(sessions) => merge(sessions),
            Source::Dataset(_) => merge::of_dataset(self),
        }
    }

    /// Adds those to a dataset that it lacks, and tells how many that was.
    pub fn export(&self, folder: &std::path::Path) -> Result<usize> {
        dataset::add(folder, self.each()?)
    }
}
