//! A file that grows by checksummed chunks, so that a dead writer loses at most its last.
//!
//! After a magic line, each chunk is a length, a CRC-32 and that many bytes of postcard.

use crate::{Context, Result, error};
use serde::{Serialize, de::DeserializeOwned};
use std::fs::File;
use std::io::Write;
use std::marker::PhantomData;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// What the chunks of one kind of file hold.
pub trait Content: Serialize + DeserializeOwned {
    /// The file's name in a session folder.
    const FILE_NAME: &str;
    /// Its first line.
    const MAGIC: &[u8];
}

/// An open file of chunks.
pub struct Chunks<T> {
    pub(crate) file: File,
    pub(crate) path: PathBuf,
    content: PhantomData<fn(T) -> T>,
}

impl<T: Content> Chunks<T> {
    /// Makes the file in `folder`, and holds a lock on it for as long as this lives.
    pub fn create(folder: &Path) -> Result<Self> {
        let path = folder.join(T::FILE_NAME);
        let create = || {
            let mut file =
                File::options().read(true).append(true).create_new(true).mode(0o600).open(&path)?;
            file.lock()?;
            file.write_all(T::MAGIC).map(|()| file)
        };
        let file = create().context(|| format!("cannot create {}", path.display()))?;
        Ok(Self { file, path, content: PhantomData })
    }

    /// Opens the file in `folder` to read it, which may be while it grows.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(T::FILE_NAME);
        let file = File::open(&path).context(|| format!("cannot open {}", path.display()))?;
        Ok(Self { file, path, content: PhantomData })
    }

    /// Appends a chunk in one write.
    pub fn append(&mut self, chunk: &T) -> Result<()> {
        let job = || format!("cannot write {}", self.path.display());
        let mut bytes = postcard::to_extend(chunk, vec![0; 8]).context(job)?;
        let (header, body) = bytes.split_at_mut(8);
        header[..4].copy_from_slice(&(body.len() as u32).to_le_bytes());
        header[4..].copy_from_slice(&crc32fast::hash(body).to_le_bytes());
        self.file.write_all(&bytes).context(job)
    }

    /// Visits the chunks from `position` up to the first that is torn, and moves it past them.
    /// It starts at zero.
    pub fn read_from(&self, position: &mut u64, mut visit: impl FnMut(T) -> Result<()>) -> Result<()> {
        let job = || format!("cannot read {}", self.path.display());
        let (size, mut bytes) = (self.file.metadata().context(job)?.len(), Vec::new());
        let read = |at: u64, length: usize, bytes: &mut Vec<u8>| {
            let is_there = at + length as u64 <= size;
            bytes.resize(if is_there { length } else { 0 }, 0);
            self.file.read_exact_at(bytes, at).map(|()| is_there).context(job)
        };
        if *position == 0 && read(0, T::MAGIC.len(), &mut bytes)? && bytes != T::MAGIC {
            return Err(error!("{} is not a journal of this version", self.path.display()));
        }
        *position = (*position).max(T::MAGIC.len() as u64);
        while read(*position, 8, &mut bytes)? {
            let [length, checksum] =
                [0, 4].map(|at| u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]));
            if length == 0
                || !read(*position + 8, length as usize, &mut bytes)?
                || crc32fast::hash(&bytes) != checksum
            {
                break;
            }
            *position += 8 + u64::from(length);
            visit(postcard::from_bytes(&bytes).context(job)?)?;
        }
        Ok(())
    }
}
