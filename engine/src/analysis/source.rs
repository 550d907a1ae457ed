//! Source files, as this machine has them now.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

/// A session can name any path, so only a regular file of a sane size is read.
const LARGEST: u64 = 64 << 20;

pub struct SourceFile {
    pub path: PathBuf,
    pub lines: Vec<String>,
    /// In nanoseconds since 1970.
    pub modified: Option<i64>,
}

impl SourceFile {
    /// Reads the file that the compiler called `name`, after the longest fitting prefix of `remap`.
    pub fn read(name: &str, remap: &[(PathBuf, PathBuf)]) -> Option<Self> {
        let moved = remap.iter().filter_map(|(from, to)| {
            Some((from.as_os_str().len(), to.join(Path::new(name).strip_prefix(from).ok()?)))
        });
        let path =
            moved.max().map_or_else(|| name.into(), |(_, path)| path.components().collect::<PathBuf>());
        let status = path
            .metadata()
            .ok()
            .filter(|status| status.is_file() && (1..=LARGEST).contains(&status.len()))?;
        let bytes = std::fs::read(&path).ok()?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let modified = status.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Some(Self {
            path,
            lines: text.lines().map(String::from).collect(),
            modified: modified.map(|time| time.as_nanos() as i64),
        })
    }

    pub fn line(&self, number: u32) -> Option<&str> {
        self.lines.get((number as usize).checked_sub(1)?).map(String::as_str)
    }
}
