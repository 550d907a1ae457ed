//! The file that a recording grows in, so that a dead recorder loses at most its last chunk.

use crate::chunks::{Chunks, Content};
use crate::instruments::Log;
use crate::{
    Context, Diagnostics, Event, Info, Location, LocationId, Module, ModuleId, Profile, Result, Sample,
    StackId, Task, TaskId, error,
};
use serde::{Deserialize, Serialize};
use std::fs::TryLockError;
use std::path::Path;

/// The journal's name in a session folder.
pub const FILE_NAME: &str = "journal";

/// What happened since the chunk before.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Chunk {
    /// The time up to which the recording is complete.
    pub time: i64,
    /// Replaces the one before.
    pub info: Info,
    /// Replace those before.
    pub events: Vec<Event>,
    /// Replace those before.
    pub diagnostics: Diagnostics,
    /// New or renamed.
    pub tasks: Vec<(TaskId, Task)>,
    /// New or better known.
    pub modules: Vec<(ModuleId, Module)>,
    /// New.
    pub locations: Vec<Location>,
    /// New: parent and location.
    pub stacks: Vec<(Option<StackId>, LocationId)>,
    /// New.
    pub samples: Vec<Sample>,
    /// If they changed, the waits that have not ended. They last until the journal's end.
    pub open_waits: Option<Vec<Sample>>,
}

impl Content for Chunk {
    const FILE_NAME: &str = FILE_NAME;
    const MAGIC: &[u8] = b"rprof journal 1\n";
}

/// An open, locked journal.
pub struct Journal(Chunks<Chunk>);

/// Deletes the journals in a folder.
pub fn remove_from(folder: &Path) -> Result<()> {
    _ = std::fs::remove_file(folder.join(Log::FILE_NAME));
    let path = folder.join(FILE_NAME);
    std::fs::remove_file(&path).context(|| format!("cannot remove {}", path.display()))
}

/// Whether a recorder has the journal in a folder.
pub fn is_in_use(folder: &Path) -> bool {
    std::fs::File::open(folder.join(FILE_NAME))
        .is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
}

impl Journal {
    /// Starts a journal in `folder`, which claims the folder for one recording.
    pub fn create(folder: &Path) -> Result<Self> {
        Chunks::create(folder).map(Self)
    }

    /// Opens the journal of a recording that is over.
    pub fn open(folder: &Path) -> Result<Self> {
        let chunks = Chunks::open(folder)?;
        if let Err(TryLockError::WouldBlock) = chunks.file.try_lock() {
            return Err(
                error!("{} is still being recorded", folder.display()).help("stop the recording first")
            );
        }
        Ok(Self(chunks))
    }

    /// Appends a chunk in one write.
    pub fn append(&mut self, chunk: &Chunk) -> Result<()> {
        self.0.append(chunk)
    }

    fn folder(&self) -> &Path {
        self.0.path.parent().unwrap_or(&self.0.path)
    }

    /// Streams what the instruments wrote beside it.
    pub fn instruments(&self, visit: &mut dyn FnMut(&Log) -> Result<()>) -> Result<()> {
        if !self.folder().join(Log::FILE_NAME).exists() {
            return Ok(());
        }
        Chunks::open(self.folder())?.read_from(&mut 0, |log| visit(&log))
    }

    /// Everything but the samples.
    pub fn profile(&self) -> Result<(Info, Profile)> {
        let (mut info, mut profile) = (None, Profile::default());
        self.0.read_from(&mut 0, |chunk| {
            let damaged = || error!("{} is damaged: it refers to rows that it lacks", self.0.path.display());
            info = Some(apply(chunk, &mut profile).ok_or_else(damaged)?);
            Ok(())
        })?;
        let info = info.ok_or_else(|| error!("{} ends before its first record", self.0.path.display()))?;
        Ok((info, profile))
    }

    /// Streams the samples, a chunk at a time.
    pub fn samples(&self, mut visit: impl FnMut(Vec<Sample>) -> Result<()>) -> Result<()> {
        let (mut end, mut open_waits) = (0, Vec::new());
        self.0.read_from(&mut 0, |chunk| {
            end = chunk.time;
            if let Some(waits) = chunk.open_waits {
                open_waits = waits;
            }
            visit(chunk.samples)
        })?;
        open_waits.retain(|wait| wait.time < end);
        open_waits.iter_mut().for_each(|wait| wait.weight = end - wait.time);
        visit(open_waits)
    }

    /// Deletes the journal, once the session is saved.
    pub fn remove(self) -> Result<()> {
        remove_from(self.folder())
    }
}

/// Adds a chunk's rows to `profile`, or gives `None` if an id in it points nowhere.
pub fn apply(chunk: Chunk, profile: &mut Profile) -> Option<Info> {
    profile.events = chunk.events;
    profile.diagnostics = chunk.diagnostics;
    upsert(&mut profile.tasks, chunk.tasks)?;
    upsert(&mut profile.modules, chunk.modules)?;
    for location in chunk.locations {
        if let Location::Code { module, .. } = location {
            profile.modules.get(module as usize)?;
        }
        profile.locations.push(location);
    }
    for (parent, location) in chunk.stacks {
        profile.locations.get(location as usize)?;
        (parent < Some(profile.stacks.len() as StackId)).then_some(())?;
        profile.stacks.push(parent, location);
    }
    let is_whole = |sample: &Sample| {
        (sample.task as usize) < profile.tasks.len()
            && (sample.event as usize) < profile.events.len()
            && (sample.stack as usize) < profile.stacks.len()
    };
    chunk.samples.iter().chain(chunk.open_waits.iter().flatten()).all(is_whole).then_some(chunk.info)
}

fn upsert<T>(rows: &mut Vec<T>, updates: Vec<(u32, T)>) -> Option<()> {
    for (id, row) in updates {
        if id as usize == rows.len() {
            rows.push(row);
        } else {
            *rows.get_mut(id as usize)? = row;
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(time: i64) -> Sample {
        Sample { time, task: 0, cpu: None, event: 0, weight: 1, stack: 0, wait: None }
    }

    fn read(journal: &Journal) -> Vec<Sample> {
        let mut all = Vec::new();
        let keep = |samples| {
            all.extend(samples);
            Ok(())
        };
        journal.samples(keep).unwrap();
        all
    }

    #[test]
    fn a_journal_cut_anywhere_gives_its_whole_chunks() {
        let folder = tempfile::tempdir().unwrap();
        let mut journal = Journal::create(folder.path()).unwrap();
        let mut ends = Vec::new();
        for time in 0..5 {
            journal.append(&Chunk { samples: vec![sample(time)], ..Chunk::default() }).unwrap();
            ends.push(journal.0.file.metadata().unwrap().len());
        }
        for length in (Chunk::MAGIC.len() as u64..=ends[4]).rev() {
            journal.0.file.set_len(length).unwrap();
            let whole = ends.iter().filter(|&&end| end <= length).count() as i64;
            assert_eq!(read(&journal), (0..whole).map(sample).collect::<Vec<_>>());
        }
    }

    #[test]
    fn an_open_wait_lasts_until_the_journal_ends() {
        let folder = tempfile::tempdir().unwrap();
        let mut journal = Journal::create(folder.path()).unwrap();
        journal.append(&Chunk { time: 20, open_waits: Some(vec![sample(10)]), ..Chunk::default() }).unwrap();
        journal.append(&Chunk { time: 50, ..Chunk::default() }).unwrap();
        assert_eq!(read(&journal), [Sample { weight: 40, ..sample(10) }]);
    }

    #[test]
    fn a_journal_in_use_does_not_open() {
        let folder = tempfile::tempdir().unwrap();
        let writer = Journal::create(folder.path()).unwrap();
        assert!(Journal::open(folder.path()).is_err_and(|error| error.message.contains("still being")));
        drop(writer);
        assert!(Journal::open(folder.path()).is_ok());
    }

    #[test]
    fn a_sample_that_points_nowhere_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let mut journal = Journal::create(folder.path()).unwrap();
        journal.append(&Chunk { samples: vec![sample(1)], ..Chunk::default() }).unwrap();
        assert!(journal.profile().is_err_and(|error| error.message.contains("damaged")));
    }
}
