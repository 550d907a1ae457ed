//! A private folder for files that can be made again: the probes, and the kernel's symbols.

use rprof_model::{Context, Result, error};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

/// Writes a file of the cache, whole or not at all.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().context(|| format!("cannot write {}", path.display()))
}

/// A folder that no other user can write to or replace, and that the loader can load from.
pub fn folder() -> Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let cache = std::env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let folders = cache.map(|cache| cache.join("rprof-shell/private")).into_iter();
    let is_safe = |folder: &Path| {
        let is_guarded = |mode| mode & 0o022 == 0 || mode & libc::S_ISVTX != 0;
        folder.metadata().is_ok_and(|status| [0, user].contains(&status.uid()) && is_guarded(status.mode()))
    };
    let prepare = |folder: PathBuf| {
        // Under sudo, HOME may be another user's: nothing is made there.
        folder.ancestors().filter(|folder| folder.exists()).all(is_safe).then_some(())?;
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
        let folder = folder.canonicalize().ok()?;
        let is_private =
            folder.metadata().is_ok_and(|status| status.uid() == user && status.mode() & 0o077 == 0);
        let runs_code = rustix::fs::statvfs(&folder)
            .is_ok_and(|fs| !fs.f_flag.contains(rustix::fs::StatVfsMountFlags::NOEXEC));
        // The loader splits its list at both.
        let is_nameable = !folder.to_string_lossy().contains([' ', ':']);
        (is_private && runs_code && is_nameable && folder.ancestors().all(is_safe)).then_some(folder)
    };
    folders.chain([std::env::temp_dir().join(format!("rprof-shell-{user}"))]).find_map(prepare).ok_or_else(
        || error!("no private folder to keep files in").help("set XDG_CACHE_HOME to a folder of your own"),
    )
}
