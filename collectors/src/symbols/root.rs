//! The file system as another process sees it.

use rustix::fs::{Mode, OFlags};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Our own root folder, or that of a process in another mount namespace or a chroot.
#[derive(Clone, Default)]
pub struct Root(Option<Arc<OwnedFd>>);

impl Root {
    /// A path that opens what the process calls `path`, even once it has exited.
    pub fn reach(&self, path: &Path) -> PathBuf {
        match &self.0 {
            None => path.into(),
            Some(folder) => Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd()))
                .join(path.strip_prefix("/").unwrap_or(path)),
        }
    }

    pub fn is_foreign(&self) -> bool {
        self.0.is_some()
    }
}

/// A mount namespace, and the device and inode of the root folder.
type Identity = (u64, u64, u64);

fn identity(process: &str) -> Option<Identity> {
    let [namespace, root] =
        ["ns/mnt", "root"].map(|entry| std::fs::metadata(format!("/proc/{process}/{entry}")));
    let (namespace, root) = (namespace.ok()?, root.ok()?);
    Some((namespace.ino(), root.dev(), root.ino()))
}

/// The roots met most recently. One stays open for as long as a binary refers to it.
pub struct Roots {
    own: Option<Identity>,
    foreign: Vec<(Identity, Root)>,
}

impl Roots {
    const REMEMBERED: usize = 32;

    pub fn new() -> Self {
        Self { own: identity("self"), foreign: Vec::new() }
    }

    /// The root of a process, unless it is gone or not ours to look at.
    pub fn of(&mut self, pid: i32) -> Option<Root> {
        let identity = identity(&pid.to_string())?;
        if Some(identity) == self.own {
            return Some(Root::default());
        }
        if let Some((_, root)) = self.foreign.iter().find(|(known, _)| *known == identity) {
            return Some(root.clone());
        }
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let root =
            Root(Some(Arc::new(rustix::fs::open(format!("/proc/{pid}/root"), flags, Mode::empty()).ok()?)));
        self.foreign.insert(0, (identity, root.clone()));
        self.foreign.truncate(Self::REMEMBERED);
        Some(root)
    }

    /// Every root that a process which has exited may have had.
    pub fn all(&self) -> impl Iterator<Item = Root> {
        std::iter::once(Root::default()).chain(self.foreign.iter().map(|(_, root)| root.clone()))
    }
}
