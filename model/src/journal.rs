//! The file that a recording grows in, so that a dead recorder loses at most its last chunk.
//!
//! After the magic line come chunks: a length, a CRC-32 and that many bytes of a postcard-coded
//! [`Chunk`]. The writer holds a lock on the file for as long as it lives.

use crate::{
    Context, Diagnostics, Event, Info, Location, LocationId, Module, ModuleId, Profile, Result, Sample,
    StackId, Task, TaskId, error,
};
use serde::{Deserialize, Serialize};
use std::fs::{File, TryLockError};
use std::io::{BufReader, Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

/// The journal's name in a session folder.
pub const FILE_NAME: &str = "journal";
const MAGIC: &[u8] = b"rprof journal 1\n";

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

/// An open, locked journal.
pub struct Journal {
    file: File,
    path: PathBuf,
}

impl Journal {
    /// Starts a journal in `folder`, which claims the folder for one recording.
    pub fn create(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        let create = || {
            let mut file =
                File::options().read(true).append(true).create_new(true).mode(0o600).open(&path)?;
            file.lock()?;
            file.write_all(MAGIC).map(|()| file)
        };
        let file = create().context(|| format!("cannot create {}", path.display()))?;
        Ok(Self { file, path })
    }

    /// Opens the journal of a recording that is over.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        let file = File::open(&path).context(|| format!("cannot open {}", path.display()))?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(
                error!("{} is still being recorded", folder.display()).help("stop the recording first")
            );
        }
        Ok(Self { file, path })
    }

    /// Appends a chunk in one write.
    pub fn append(&mut self, chunk: &Chunk) -> Result<()> {
        let job = || format!("cannot write {}", self.path.display());
        let mut bytes = postcard::to_extend(chunk, vec![0; 8]).context(job)?;
        let (header, body) = bytes.split_at_mut(8);
        header[..4].copy_from_slice(&(body.len() as u32).to_le_bytes());
        header[4..].copy_from_slice(&crc32fast::hash(body).to_le_bytes());
        self.file.write_all(&bytes).context(job)
    }

    /// Everything but the samples.
    pub fn profile(&self) -> Result<(Info, Profile)> {
        let (mut info, mut profile) = (None, Profile::default());
        self.for_each_chunk(|chunk| {
            let damaged = || error!("{} is damaged: it refers to rows that it lacks", self.path.display());
            info = Some(apply(chunk, &mut profile).ok_or_else(damaged)?);
            Ok(())
        })?;
        let info = info.ok_or_else(|| error!("{} ends before its first record", self.path.display()))?;
        Ok((info, profile))
    }

    /// Streams the samples, a chunk at a time.
    pub fn samples(&self, mut visit: impl FnMut(Vec<Sample>) -> Result<()>) -> Result<()> {
        let (mut end, mut open_waits) = (0, Vec::new());
        self.for_each_chunk(|chunk| {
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
        std::fs::remove_file(&self.path).context(|| format!("cannot remove {}", self.path.display()))
    }

    /// Visits the chunks up to the first one that is torn.
    fn for_each_chunk(&self, mut visit: impl FnMut(Chunk) -> Result<()>) -> Result<()> {
        let job = || format!("cannot read {}", self.path.display());
        let mut reader = BufReader::new(&self.file);
        reader.rewind().context(job)?;
        let mut bytes = Vec::new();
        let mut take = |length: usize, bytes: &mut Vec<u8>| {
            bytes.clear();
            reader.by_ref().take(length as u64).read_to_end(bytes).map(|got| got == length).context(job)
        };
        if !take(MAGIC.len(), &mut bytes)? || bytes != MAGIC {
            return Err(error!("{} is not a journal of this version", self.path.display()));
        }
        while take(8, &mut bytes)? {
            let [length, checksum] =
                [0, 4].map(|at| u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]));
            if length == 0 || !take(length as usize, &mut bytes)? || crc32fast::hash(&bytes) != checksum {
                break;
            }
            visit(postcard::from_bytes(&bytes).context(job)?)?;
        }
        Ok(())
    }
}

/// Adds a chunk's rows to `profile`, or gives `None` if an id in it points nowhere.
fn apply(chunk: Chunk, profile: &mut Profile) -> Option<Info> {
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
            ends.push(journal.file.metadata().unwrap().len());
        }
        for length in (MAGIC.len() as u64..=ends[4]).rev() {
            journal.file.set_len(length).unwrap();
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
