//! The libraries that run inside a profiled program. They are embedded here, and unpacked into
//! a private cache on first use.

use crate::cache;
use crate::process::Command;
use memmap2::MmapRaw;
use rprof_model::{Context, Result};
use rustix::fs::{MemfdFlags, SealFlags};
use std::ffi::{CStr, OsString};
use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::os::fd::AsRawFd;
use std::path::PathBuf;

pub struct Probe {
    file: &'static str,
    pub bytes: &'static [u8],
}

macro_rules! embedded {
    ($file:literal) => {
        Probe { file: $file, bytes: include_bytes!(concat!(env!("RPROF_PROBES"), "/", $file)) }
    };
}

pub static SAMPLER: Probe = embedded!("librprof_sampler.so");
pub static TIMERS: Probe = embedded!("librprof_c.so");
pub static GL: Probe = embedded!("librprof_gl.so");
pub static REPLAY: Probe = embedded!("librprof_replay.so");

/// Memory that a probe can map. It starts as zeroes, and takes room only where it is written.
pub struct SharedMemory {
    file: File,
    memory: MmapRaw,
}

impl SharedMemory {
    pub fn new(size: usize) -> Result<Self> {
        let create = || {
            let file = File::from(rustix::fs::memfd_create(
                "rprof-probe",
                MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING,
            )?);
            file.set_len(size as u64)?;
            rustix::fs::fcntl_add_seals(&file, SealFlags::SHRINK)?;
            MmapRaw::map_raw(&file).map(|memory| Self { file, memory })
        };
        create().context(|| "cannot make the memory that is shared with the program")
    }

    /// Maps memory that a program made, if it has this size and cannot shrink under us.
    pub fn of(file: File, size: usize) -> Option<Self> {
        let is_sealed = rustix::fs::fcntl_get_seals(&file).ok()?.contains(SealFlags::SHRINK);
        let memory = MmapRaw::map_raw(&file).ok().filter(|memory| is_sealed && memory.len() == size)?;
        Some(Self { file, memory })
    }

    /// Tells a command where it is, in `variable`.
    pub fn name_in(&self, command: &mut Command, variable: &CStr) {
        let path = format!("/proc/{}/fd/{}", std::process::id(), self.file.as_raw_fd());
        command.environment.push((variable.to_string_lossy().as_ref().into(), Some(path.into())));
    }

    pub fn start(&self) -> *mut u8 {
        self.memory.as_mut_ptr()
    }
}

impl Probe {
    /// The command, with this probe preloaded and `variable` naming its `memory`.
    pub fn instrument(&self, command: &Command, variable: &CStr, memory: &SharedMemory) -> Result<Command> {
        let mut command = command.clone();
        memory.name_in(&mut command, variable);
        self.preload_into(&mut command).map(|()| command)
    }

    /// Has a command load it, after whatever that preloads already.
    pub fn preload_into(&self, command: &mut Command) -> Result<()> {
        const VARIABLE: &str = "LD_PRELOAD";
        let own =
            command.environment.iter().rfind(|(name, _)| name == VARIABLE).map(|(_, value)| value.clone());
        let mut libraries: OsString = own.unwrap_or_else(|| std::env::var_os(VARIABLE)).unwrap_or_default();
        libraries.push(if libraries.is_empty() { "" } else { ":" });
        libraries.push(self.unpack()?);
        command.environment.push((VARIABLE.into(), Some(libraries)));
        Ok(())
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
