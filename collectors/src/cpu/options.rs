//! What to record, and how.

use crate::process::Command;
use rprof_model::{Error, Result, error};
use std::time::Duration;

/// Off the round number, so as not to fall in step with timers.
pub const DEFAULT_FREQUENCY: u64 = 999;
const DEFAULT_STACK: u32 = 32 << 10;
/// A perf record's length is 16 bits.
const LARGEST_STACK: u32 = 65528;

/// How callers are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unwind {
    /// From a copy of the stack, by call frame information.
    Dwarf,
    /// By the kernel, along frame pointers.
    FramePointers,
    /// They are not.
    None,
}

impl Unwind {
    const NAMES: [(&str, Self); 3] =
        [("dwarf", Self::Dwarf), ("fp", Self::FramePointers), ("none", Self::None)];

    /// The way that users call `name`.
    pub fn named(name: &str) -> Result<Self> {
        let found = Self::NAMES.iter().find(|(known, _)| *known == name).map(|&(_, unwind)| unwind);
        found.ok_or_else(|| Error::unknown("way to unwind", name, Self::NAMES.map(|(known, _)| known)))
    }

    /// What users call it.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

/// How often to sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    /// So many times a second.
    Frequency(u64),
    /// As often as the kernel allows.
    Highest,
    /// Once in so many events.
    Period(u64),
}

/// What each sample holds.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    /// None for the event's own default.
    pub rate: Option<Rate>,
    /// How callers are found.
    pub unwind: Unwind,
    /// The most frames to keep, from the innermost.
    pub depth: Option<usize>,
    /// The bytes of stack that each sample copies.
    pub stack: u32,
    /// Whether time off the CPU is recorded too.
    pub wall: bool,
}

impl Default for Sampling {
    fn default() -> Self {
        Self { rate: None, unwind: Unwind::Dwarf, depth: None, stack: DEFAULT_STACK, wall: false }
    }
}

/// A recording to make.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A command to launch. It is what is sampled, unless `pids` or `system` say otherwise.
    pub command: Option<Command>,
    /// Running processes to sample.
    pub pids: Vec<i32>,
    /// Whether to sample every process and the kernel.
    pub system: bool,
    /// perf's names for the events. None means CPU time.
    pub events: Vec<String>,
    /// What each sample holds.
    pub sampling: Sampling,
    /// How long to wait before sampling.
    pub delay: Duration,
    /// How long to sample after that.
    pub duration: Option<Duration>,
}

impl Options {
    pub(super) fn check(&self) -> Result<()> {
        let Sampling { rate, depth, stack, .. } = self.sampling;
        if self.command.is_none() && self.pids.is_empty() && !self.system {
            Err(error!("nothing to record").help("give a command, a pid, or the whole system"))
        } else if self.system && !self.pids.is_empty() {
            Err(error!("a pid and the whole system cannot both be recorded").help("choose one"))
        } else if matches!(rate, Some(Rate::Frequency(0) | Rate::Period(0))) {
            Err(error!("the frequency or period must be at least 1"))
        } else if depth == Some(0) {
            Err(error!("the depth must be at least 1"))
        } else if !(64..=LARGEST_STACK).contains(&stack) {
            Err(error!("the stack size must be from 64 to {LARGEST_STACK} bytes, not {stack}"))
        } else if self.duration == Some(Duration::ZERO) {
            Err(error!("the duration must be above 0"))
        } else {
            Ok(())
        }
    }
}
