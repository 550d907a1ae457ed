//! The sessions that some paths and patterns mean.

use crate::Session;
use crate::session::{is_being_recorded, is_session};
use rayon::prelude::*;
use rprof_model::{Context, Result, error, interrupt};
use std::path::{Path, PathBuf};

const DEEPEST: usize = 8;

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().context(|| format!("cannot list {}", folder.display()))?.flatten();
    Ok(entries
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .map(|entry| entry.path())
        .collect())
}

/// Follows a link only to a session, so that it cannot go round.
fn sessions_under(folder: &Path, depth: usize, found: &mut Vec<PathBuf>) -> Result<()> {
    interrupt::check()?;
    for path in entries(folder)? {
        if is_session(&path) {
            found.push(path);
        } else if depth < DEEPEST && path.symlink_metadata().is_ok_and(|status| status.is_dir()) {
            sessions_under(&path, depth + 1, found)?;
        }
    }
    Ok(())
}

/// A folder means the sessions under it, or if there are none its files.
fn meant_by(path: PathBuf) -> Result<Vec<PathBuf>> {
    if super::dataset::is_dataset(&path) {
        return Err(error!("{} is a dataset, which cannot be mixed with other sessions", path.display()));
    } else if !path.is_dir() || is_session(&path) {
        return Ok(vec![path]);
    }
    let mut found = Vec::new();
    sessions_under(&path, 1, &mut found)?;
    Ok(if found.is_empty() {
        entries(&path)?.into_iter().filter(|path| path.is_file()).collect()
    } else {
        found
    })
}

pub fn sessions(words: &[PathBuf]) -> Result<(Vec<Session>, Vec<String>)> {
    let mut paths = Vec::new();
    for word in words {
        let pattern = word.to_str().filter(|text| text.contains(['*', '?', '[']) && !word.exists());
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let matches = match pattern.map(|pattern| glob::glob_with(pattern, options)) {
            Some(matches) => {
                matches.context(|| format!("{} is not a pattern", word.display()))?.flatten().collect()
            }
            None => vec![word.clone()],
        };
        let found = matches.into_iter().map(meant_by).collect::<Result<Vec<_>>>()?.concat();
        if found.is_empty() {
            return Err(error!("there is no session in {}", word.display()));
        }
        paths.extend(found);
    }
    paths.sort();
    let mut seen = foldhash::HashSet::default();
    paths.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    let (running, finished): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| is_being_recorded(path));
    let mut sessions = finished.par_iter().map(|path| Session::open(path)).collect::<Result<Vec<_>>>()?;
    sessions.sort_by_cached_key(|session| {
        (
            session.info().date.parse::<jiff::Timestamp>().ok(),
            session.info().boot_id.as_ref().and(session.info().start),
        )
    });
    let mut warnings: Vec<_> = running
        .iter()
        .map(|path| format!("{} is still being recorded, and is left out", path.display()))
        .collect();
    // A recording gave its warnings when it was made.
    for file in sessions.iter().filter(|session| !session.path().is_dir()) {
        warnings
            .extend(file.warnings()?.iter().map(|warning| format!("{}: {warning}", file.path().display())));
    }
    Ok((sessions, warnings))
}
