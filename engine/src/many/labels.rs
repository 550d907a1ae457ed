//! The columns that tell sessions apart: their path, host, date and tags.

use crate::query::columns;
use crate::query::run::Checked;
use crate::session::known;
use crate::{Dataframe, Session};
use polars::prelude::*;
use rayon::prelude::*;
use rprof_model::Result;
use rprof_model::schema::{SESSIONS, TABLES};
use std::collections::BTreeMap;

/// Those that every session has.
pub const FIXED: [&str; 4] = ["session", "host", "date", "day"];

/// The tags of some sessions, by the names of their columns.
pub struct Labels(BTreeMap<String, String>);

/// A tag's own name, unless some table has such a column.
fn column_of(tag: &str) -> String {
    let name = tag.to_lowercase();
    let is_taken = TABLES.iter().chain([&&SESSIONS]).any(|table| table.has(&name))
        || name == super::dataset::STACK_MODULES;
    // These keep it apart from our working columns, and from what polars takes as a pattern.
    if is_taken || name.starts_with("tag_") || !name.starts_with(char::is_alphanumeric) {
        format!("tag_{tag}")
    } else {
        tag.into()
    }
}

impl Labels {
    pub fn of(sessions: &[Session]) -> Self {
        let tags: PlHashSet<&String> =
            sessions.iter().flat_map(|session| session.info().tags.keys()).collect();
        Self(tags.into_iter().map(|tag| (column_of(tag), tag.clone())).collect())
    }

    /// A row for each session.
    pub fn rows(&self, sessions: &[Session]) -> Result<DataFrame> {
        let fixed = columns!(sessions, |session|
            "session" => session.path().to_string_lossy().into_owned(),
            "host" => known(&session.info().host),
            "date" => known(&session.info().date),
            "day" => session.info().date.get(..10))?;
        let tag = |(name, tag): (&String, &String)| {
            Column::new(
                name.into(),
                sessions
                    .iter()
                    .map(|session| session.info().tags.get(tag).map(String::as_str))
                    .collect::<Vec<_>>(),
            )
        };
        fixed.hstack(&self.0.iter().map(tag).collect::<Vec<_>>()).checked()
    }

    /// The `sessions` table.
    pub fn listing(&self, sessions: &[Session]) -> Result<Dataframe> {
        let count = |session: &Session| {
            Ok(session.events()?.iter().map(|(_, samples)| *samples).reduce(i64::saturating_add))
        };
        let rows: Vec<_> = sessions
            .iter()
            .map(Session::info)
            .zip(sessions.par_iter().map(count).collect::<Result<Vec<_>>>()?)
            .collect();
        let facts = columns!(rows, |&(info, samples)|
            "command" => info.command.as_deref().or(info.trace.as_deref()),
            "duration" => info.start.map(|_| info.duration),
            "samples" => samples,
            "exit_status" => info.exit_status.map(i64::from),
            "kernel" => known(&info.kernel),
            "arch" => known(&info.arch))?;
        Ok(Dataframe::from(self.rows(sessions)?.hstack(facts.columns()).checked()?)
            .with_units(SESSIONS.units()))
    }
}
