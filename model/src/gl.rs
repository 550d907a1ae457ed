//! GL calls and frames.

use crate::{Diagnostics, Text};

/// What a call says, apart from where it is. Most calls of a frame repeat those of the last.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Invocation {
    /// The function.
    pub name: Text,
    /// As `apitrace dump` prints them, where they are known.
    pub args: Option<Box<str>>,
    /// The same for what it returned.
    pub result: Option<Box<str>>,
    /// The size and CRC-32 of the data that it passed, if it passed any.
    pub data: Option<(u64, Option<u32>)>,
    /// The trace's number for the thread.
    pub thread: Option<u32>,
    /// For a draw, the shader program in use.
    pub program: Option<u32>,
    /// `fake` if the tracer made it up, `incomplete` if it never returned.
    pub note: Option<&'static str>,
}

/// One call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GlCall {
    /// apitrace's number.
    pub number: u32,
    /// An index into [`GlLog::invocations`].
    pub invocation: u32,
}

/// One frame.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GlFrame {
    /// The index after its last call.
    pub end: usize,
    /// What it was drawn to.
    pub surface: Option<Text>,
}

/// A figure for each of some calls or frames. It takes no room until one is set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Figures(Vec<i64>);

const UNMEASURED: i64 = i64::MIN;

impl Figures {
    /// The figure of a row, if it was measured.
    #[inline]
    pub fn get(&self, row: usize) -> Option<i64> {
        self.0.get(row).copied().filter(|&value| value != UNMEASURED)
    }

    /// Notes the figure of a row.
    #[inline]
    pub fn set(&mut self, row: usize, value: i64) {
        if row >= self.0.len() {
            self.0.resize(row + 1, UNMEASURED);
        }
        self.0[row] = value;
    }

    /// Whether none was set.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Forgets them all if all are zero, which is how glretrace writes what it did not measure.
    pub fn forget_if_all_zero(&mut self) {
        if self.0.iter().all(|&value| value == 0 || value == UNMEASURED) {
            self.0.clear();
        }
    }
}

/// When calls or frames ran, in nanoseconds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Times {
    /// When each began.
    pub start: Figures,
    /// How long it took.
    pub duration: Figures,
    /// Over repeated runs: the least, the median and the most that it took.
    pub spread: [Figures; 3],
    /// When the GPU began it.
    pub gpu_start: Figures,
    /// How long the GPU took.
    pub gpu_duration: Figures,
    /// The pixels that it drew.
    pub pixels: Figures,
}

/// The calls of a trace, with whatever has been measured of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct GlLog {
    /// What the calls refer to.
    pub invocations: Vec<Invocation>,
    /// In the order in which they returned, which is that of a replay.
    pub calls: Vec<GlCall>,
    /// Calls after the last are in none.
    pub frames: Vec<GlFrame>,
    /// By call.
    pub call_times: Times,
    /// By frame.
    pub frame_times: Times,
    /// What was lost or is doubtful.
    pub diagnostics: Diagnostics,
}

impl GlLog {
    /// What the call at an index says.
    #[inline]
    pub fn invocation(&self, call: usize) -> &Invocation {
        &self.invocations[self.calls[call].invocation as usize]
    }

    /// The indexes of a frame's calls.
    pub fn calls_of(&self, frame: usize) -> std::ops::Range<usize> {
        frame.checked_sub(1).map_or(0, |before| self.frames[before].end)..self.frames[frame].end
    }
}

impl Invocation {
    /// The text of an argument that is a number, a pointer or a name.
    pub fn argument(&self, name: &str) -> Option<&str> {
        argument(self.args.as_deref()?, name)
    }
}

/// The same, from the text of all the arguments.
pub fn argument<'a>(args: &'a str, name: &str) -> Option<&'a str> {
    args.split(", ").find_map(|argument| argument.strip_prefix(name)?.strip_prefix(" = "))
}
