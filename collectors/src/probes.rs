//! The libraries that run inside a profiled program. They are embedded here, and unpacked into
//! a private cache on first use.

use crate::process::Command;
use rprof_model::{Context, Result, error};
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hasher};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

pub struct Probe {
    file: &'static str,
    bytes: &'static [u8],
}

macro_rules! embedded {
    ($file:literal) => {
        Probe { file: $file, bytes: include_bytes!(concat!(env!("RPROF_PROBES"), "/", $file)) }
    };
}

pub static SAMPLER: Probe = embedded!("librprof_sampler.so");

impl Probe {
    /// The command, with this probe after whatever it preloads already.
    pub fn preload_into(&self, command: &Command) -> Result<Command> {
        const VARIABLE: &str = "LD_PRELOAD";
        let own =
            command.environment.iter().rfind(|(name, _)| name == VARIABLE).map(|(_, value)| value.clone());
        let mut libraries: OsString = own.unwrap_or_else(|| std::env::var_os(VARIABLE)).unwrap_or_default();
        libraries.push(if libraries.is_empty() { "" } else { ":" });
        libraries.push(self.unpack()?);
        let mut command = command.clone();
        command.environment.push((VARIABLE.into(), Some(libraries)));
        Ok(command)
    }

    fn unpack(&self) -> Result<PathBuf> {
        let mut hash = DefaultHasher::new();
        hash.write(self.bytes);
        let folder = cache_folder()?.join(format!("{:016x}", hash.finish()));
        let path = folder.join(self.file);
        let write = || {
            std::fs::create_dir_all(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(self.bytes)?;
            file.persist(&path).map(drop).map_err(|failure| failure.error)
        };
        if std::fs::read(&path).ok().as_deref() != Some(self.bytes) {
            write().context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(path)
    }
}

/// A folder that no other user can write to or replace, and that the loader can load from.
fn cache_folder() -> Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let cache = std::env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let folders = cache.map(|cache| cache.join("rprof-shell/probes")).into_iter();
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
        || {
            error!("no private folder to unpack the sampler into")
                .help("set XDG_CACHE_HOME to a folder of your own")
        },
    )
}
