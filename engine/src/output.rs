//! Files that are written whole or not at all.

use rprof_model::{Context, Result};
use std::fs::{File, Permissions};
use std::io::{BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Writes a file beside `path` and renames it into place, making folders as needed. A device or
/// a pipe, such as `/dev/stdout`, is written to directly.
pub fn fill_atomically(path: &Path, write: impl FnOnce(File) -> Result<()>) -> Result<()> {
    let job = || format!("cannot write {}", path.display());
    let fill = |file: &File| write(file.try_clone().context(job)?).map_err(|error| error.within(job()));
    let existing = path.metadata().ok();
    if existing.as_ref().is_some_and(|status| !status.is_file())
        || path.starts_with("/dev") && existing.is_some()
    {
        return fill(&File::options().append(true).open(path).context(job)?);
    }
    // A link is followed, not replaced.
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder).context(job)?;
    let permissions = existing.map_or(Permissions::from_mode(0o666), |status| status.permissions());
    let file = tempfile::Builder::new()
        .permissions(permissions)
        .tempfile_in(folder)
        .map_err(|e| std::io::Error::from(e.kind()));
    let file = file.context(job)?;
    fill(file.as_file())?;
    file.persist(&path).map(drop).map_err(|failure| failure.error).context(job)
}

/// The same, for a writer that only borrows.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    fill_atomically(path, |file| {
        let mut out = BufWriter::new(file);
        write(&mut out).and_then(|()| out.flush().context(|| "writing failed"))
    })
}

/// Writes a whole file or, if that fails, leaves what was there.
pub fn write_bytes(path: &Path, bytes: &[u8]) -> Result<()> {
    write_atomically(path, |out| out.write_all(bytes).context(|| "writing failed"))
}

/// A file's extension, in lower case.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
