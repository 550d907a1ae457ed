//! The rows of a sampled profile.

use crate::{Diagnostics, StackId, StackTree};
use serde::{Deserialize, Serialize};

/// An index into [`Profile::tasks`].
pub type TaskId = u32;
/// An index into [`Profile::events`].
pub type EventId = u16;
/// An index into [`Profile::modules`].
pub type ModuleId = u32;
/// An index into [`Profile::locations`].
pub type LocationId = u32;

/// The event whose samples are waits.
pub const OFF_CPU: &str = "off-cpu";

/// Everything that samples refer to. The samples themselves are streamed, never held.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// What was sampled.
    pub events: Vec<Event>,
    /// The threads that were sampled.
    pub tasks: Vec<Task>,
    /// The files and regions that code ran in.
    pub modules: Vec<Module>,
    /// Each distinct code address.
    pub locations: Vec<Location>,
    /// Each distinct stack.
    pub stacks: StackTree,
    /// What was lost or is doubtful.
    pub diagnostics: Diagnostics,
}

impl Profile {
    /// The name of a location's module. A marker has none.
    pub fn module_name(&self, location: LocationId) -> Option<&str> {
        match self.locations[location as usize] {
            Location::Code { module, .. } => Some(&self.modules[module as usize].name),
            Location::Marker(_) => None,
        }
    }
}

/// One sample, or one wait.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// Nanoseconds on the session's clock. For a wait, its start.
    pub time: i64,
    /// The thread.
    pub task: TaskId,
    /// The CPU that it ran on, or left.
    pub cpu: Option<u32>,
    /// What was counted.
    pub event: EventId,
    /// How much of the event the sample stands for.
    pub weight: i64,
    /// Where the thread was.
    pub stack: StackId,
    /// Why the thread was off the CPU, where that is known.
    pub wait: Option<Wait>,
}

/// Why a thread left the CPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wait {
    /// It asked for something that was not ready.
    Blocked,
    /// It could have run on, and the scheduler chose another.
    Preempted,
}

impl Wait {
    /// The value in the `state` column.
    pub fn name(self) -> &'static str {
        match self {
            Self::Blocked => "blocked",
            Self::Preempted => "preempted",
        }
    }
}

/// Something that is counted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// perf's name for it.
    pub name: String,
    /// `ns`, `bytes`, `count`, or an imported file's own.
    pub unit: String,
    /// What weights are multiplied by, because the counter was shared for part of the time.
    pub scale: f64,
}

/// A thread under one pair of names. An exec or a rename starts another.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Task {
    /// The process id, unless the kernel gave none.
    pub pid: Option<i64>,
    /// The thread id, unless the kernel gave none.
    pub tid: Option<i64>,
    /// The name of the process. It is empty if that is not known.
    pub process: String,
    /// The same for the thread.
    pub thread: String,
    /// What else another tool has labelled its samples with.
    pub labels: Option<String>,
}

/// Where a module's names come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ModuleKind {
    /// An ELF file.
    File,
    /// The kernel, or one of its modules.
    Kernel,
    /// The code that the kernel maps into each process.
    Vdso,
    /// The generated code of one process.
    Jit,
}

impl ModuleKind {
    /// Each kind.
    pub const ALL: [Self; 4] = [Self::File, Self::Kernel, Self::Vdso, Self::Jit];

    /// The value in the `kind` column.
    pub fn name(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Kernel => "kernel",
            Self::Vdso => "vdso",
            Self::Jit => "jit",
        }
    }
}

/// A file or region that code ran in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Module {
    /// A file's base name, or `[kernel]`, `[vdso]`, `[jit]`.
    pub name: String,
    /// Where its names come from.
    pub kind: ModuleKind,
    /// The file as its process saw it; for generated code, the file that names it.
    pub path: Option<String>,
    /// The ELF build id, in hexadecimal.
    pub build_id: Option<String>,
    /// When the file was last written, in nanoseconds since 1970.
    pub modified: Option<i64>,
    /// Whether addresses are offsets into the file, because it could not be read.
    pub unread: bool,
}

impl Module {
    /// A module that no file stands behind.
    pub fn named(name: &str, kind: ModuleKind) -> Self {
        Self { name: name.into(), kind, path: None, build_id: None, modified: None, unread: false }
    }
}

/// One frame of a stack, before it is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Location {
    /// An instruction. For a caller, the address lies inside its call instruction.
    Code {
        /// The module that holds it.
        module: ModuleId,
        /// As the ELF file gives it, before relocation; absolute in the kernel and in JIT code.
        address: u64,
    },
    /// A stand-in for frames that are not known.
    Marker(Marker),
}

/// The stand-ins for what a stack does not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Marker {
    /// The callers above this point are not known.
    Truncated,
    /// The address lies in no known code.
    Unknown,
    /// The thread waited, and its stack could not be had.
    UnknownWait,
}

impl Marker {
    /// Each marker, in the order of their numbers.
    pub const ALL: [Self; 3] = [Self::Truncated, Self::Unknown, Self::UnknownWait];

    /// The symbol that it shows as.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Truncated => "[truncated]",
            Self::Unknown => "[unknown]",
            Self::UnknownWait => "[unknown wait]",
        }
    }
}
