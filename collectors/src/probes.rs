//! The libraries that run inside a profiled program. They are embedded here, and unpacked into
//! a private cache on first use.

use crate::cache;
use crate::process::Command;
use rprof_model::Result;
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hasher};
use std::path::PathBuf;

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
        let path = cache::folder()?.join(format!("{:016x}", hash.finish())).join(self.file);
        if std::fs::read(&path).ok().as_deref() != Some(self.bytes) {
            cache::write(&path, self.bytes)?;
        }
        Ok(path)
    }
}
