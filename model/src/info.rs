//! What a session says about itself.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The facts about a recording, as `s.info` shows them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Info {
    /// The command that was launched, quoted as for a shell.
    pub command: Option<String>,
    /// The format of the file that it was read from, if another tool made it.
    pub format: Option<String>,
    /// How many events a file of trace events lists, of any kind.
    pub events: Option<u64>,
    /// The event that such a file names as its default.
    pub default_event: Option<String>,
    /// Whether inlined functions count as functions unless a verb is told otherwise.
    pub inline: bool,
    /// Whether it has no stacks, but each function's own cost and any `edges`.
    pub edges_only: bool,
    /// Weights with fractions are stored as whole numbers, shifted by so many digits.
    pub decimals: u8,
    /// The apitrace trace that its GL calls are from.
    pub trace: Option<String>,
    /// The process that was launched or attached to.
    pub pid: Option<i32>,
    /// Whether the whole system was sampled.
    pub system: bool,
    /// When the recording began, in RFC 3339.
    pub date: String,
    /// The machine's name.
    pub host: String,
    /// The kernel's release.
    pub kernel: String,
    /// The boot that kernel addresses belong to.
    pub boot_id: Option<String>,
    /// The processor architecture.
    pub arch: String,
    /// The CPUs that were online.
    pub cpus: u32,
    /// The clock of every `time` column.
    pub clock: String,
    /// `perf` for kernel events, `timer` for the in-process sampler.
    pub sampler: String,
    /// Samples a second that were asked for, unless a period was.
    pub freq: Option<u64>,
    /// `dwarf`, `fp` or `none`.
    pub unwind: String,
    /// The user's labels.
    pub tags: BTreeMap<String, String>,
    /// When sampling began, on the session's clock.
    pub start: Option<i64>,
    /// Nanoseconds of sampling, less any pauses.
    pub duration: i64,
    /// The share of CPU time that was idle, from 0 to 100, where the whole system was sampled.
    pub idle_pct: Option<f64>,
    /// The status of a command that ended by itself: its exit code, or 128+N for signal N.
    pub exit_status: Option<i32>,
    /// The signal that killed such a command.
    pub signal: Option<i32>,
    /// What ended the recording.
    pub ended: Ending,
}

/// What ended a recording.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// The recorder died, or could not write.
    #[default]
    CutShort,
    /// The program ended.
    Exit,
    /// The time was up.
    Duration,
    /// `stop`, Ctrl-C or a signal.
    Stop,
}
