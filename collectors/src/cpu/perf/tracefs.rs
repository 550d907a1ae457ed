//! The kernel's list of tracepoints.

use super::event::names_in;
use crate::procfs;
use rprof_model::{Error, Result, error};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::path::{Path, PathBuf};

pub struct Tracefs {
    events: PathBuf,
    _mount: Option<OwnedFd>,
}

impl Tracefs {
    pub fn open() -> Result<Self> {
        let mounted = ["/sys/kernel/tracing/events", "/sys/kernel/debug/tracing/events"].map(PathBuf::from);
        let mounted = mounted
            .into_iter()
            .find(|events| events.read_dir().is_ok())
            .map(|events| Self { events, _mount: None });
        let private = || {
            let mount = mount_privately()?;
            Some(Self {
                events: format!("/proc/self/fd/{}/events", mount.as_raw_fd()).into(),
                _mount: Some(mount),
            })
        };
        mounted.or_else(private).ok_or_else(|| {
            error!("cannot read the list of tracepoints in /sys/kernel/tracing").help("run as root")
        })
    }

    pub fn id(&self, system: &str, event: &str) -> Result<u64> {
        procfs::value(self.events.join(system).join(event).join("id"))
            .ok_or_else(|| Error::unknown("event", &format!("{system}:{event}"), self.names()))
    }

    pub fn names(&self) -> Vec<String> {
        let of_system = |system: String| {
            let folder = self.events.join(&system);
            let events = names_in(&folder)
                .into_iter()
                .filter(move |event| Path::exists(&folder.join(event).join("id")));
            events.map(move |event| format!("{system}:{event}"))
        };
        names_in(&self.events).into_iter().flat_map(of_system).collect()
    }
}

/// A mount of tracefs that is attached nowhere, and so changes nothing on the machine.
fn mount_privately() -> Option<OwnedFd> {
    const CLOSE_ON_EXEC: libc::c_uint = 1;
    const CREATE: libc::c_uint = 6;
    // SAFETY: the calls take only these constants and a live string, and a result that is not
    // negative is a new descriptor.
    unsafe {
        let own = |fd: libc::c_long| (fd >= 0).then(|| OwnedFd::from_raw_fd(fd as i32));
        let context = own(libc::syscall(libc::SYS_fsopen, c"tracefs".as_ptr(), CLOSE_ON_EXEC))?;
        libc::syscall(libc::SYS_fsconfig, context.as_raw_fd(), CREATE, 0usize, 0usize, 0);
        own(libc::syscall(libc::SYS_fsmount, context.as_raw_fd(), CLOSE_ON_EXEC, 0))
    }
}
