//! Spans, frames, counters and live GL calls. Times are nanoseconds on the session's clock.

use crate::Diagnostics;
use crate::chunks::Content;
use serde::{Deserialize, Serialize};

/// A node of the timer tree.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Timer {
    /// The id of the node above, which is lower than its own.
    pub parent: Option<u32>,
    /// The library or category that it belongs to.
    pub context: Option<String>,
    /// Its name.
    pub name: String,
}

/// One run of a timer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Span {
    /// The id of its [`Timer`].
    pub timer: u32,
    /// Its process.
    pub pid: Option<i64>,
    /// Its thread.
    pub tid: Option<i64>,
    /// When it began.
    pub time: i64,
    /// How long it lasted.
    pub duration: i64,
    /// The part of that during which it was suspended.
    pub suspended: i64,
    /// The rest, less the spans inside it.
    pub own: i64,
    /// How many spans enclose it.
    pub depth: u32,
    /// Whether one of those is of the same timer.
    pub is_recursive: bool,
    /// Whether it may end on another thread.
    pub is_async: bool,
}

/// A frame's number, and the window that it was drawn to.
pub type FrameId = (i64, Option<String>);

/// A rendered frame.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RenderedFrame {
    /// Which one it is.
    pub id: FrameId,
    /// What marked its end.
    pub source: String,
    /// Its process.
    pub pid: Option<i64>,
    /// The thread that ended it.
    pub tid: Option<i64>,
    /// When it began.
    pub time: i64,
    /// How long it took.
    pub duration: Option<i64>,
}

/// Something that is counted.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Counter {
    /// Its name.
    pub name: String,
    /// The unit of its values.
    pub unit: Option<String>,
    /// Whether it is a level, and not an amount that adds up.
    pub is_level: bool,
}

/// What some counters read for one interval.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    /// The library or the GL context that they belong to.
    pub context: Option<String>,
    /// Its process.
    pub pid: Option<i64>,
    /// For a GL context, its thread.
    pub tid: Option<i64>,
    /// When the interval began.
    pub time: i64,
    /// How long it lasted.
    pub duration: Option<i64>,
    /// The frame that ended with it. Without one, it goes with the frame that it ended in.
    pub frame: Option<FrameId>,
    /// The id of each [`Counter`], and its value, which is NaN if it was not measured.
    pub values: Vec<(u32, f64)>,
}

/// The end of a marked interval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// When it was set.
    pub time: i64,
    /// The process and the GL context that set it. None if the user did, for all.
    pub owner: Option<(i64, String)>,
    /// The marker.
    pub text: String,
}

/// A GL call that was timed as the program made it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct LiveCall {
    /// The id of its function.
    pub function: u32,
    /// Its process.
    pub pid: i32,
    /// Its thread.
    pub tid: i32,
    /// When it began.
    pub time: i64,
    /// How long it took.
    pub duration: i64,
}

/// What is new since the log before. An id counts through the names of all the logs so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Log {
    /// Names.
    pub timers: Vec<Timer>,
    /// Names.
    pub counters: Vec<Counter>,
    /// Names.
    pub functions: Vec<String>,
    /// Runs of timers.
    pub spans: Vec<Span>,
    /// For runs with no span: a timer's id, and their count, total, self, least and most.
    pub tallies: Vec<(u32, [i64; 5])>,
    /// Frames.
    pub frames: Vec<RenderedFrame>,
    /// Values of counters.
    pub readings: Vec<Reading>,
    /// Markers.
    pub marks: Vec<Mark>,
    /// GL calls.
    pub calls: Vec<LiveCall>,
    /// What was lost or is doubtful.
    pub diagnostics: Diagnostics,
}

impl Content for Log {
    const FILE_NAME: &str = "journal-instruments";
    const MAGIC: &[u8] = b"rprof instruments 1\n";
}
