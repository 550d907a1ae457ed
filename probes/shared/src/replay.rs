//! The log of GL calls. The shell lists the functions to time, and the probe appends each call.
//!
//! The memory holds a [`Header`], then [`Header::copies`] of [`ExpectedCopy`], then
//! [`Header::capacity`] of [`Entry`].

use core::ffi::CStr;
use core::sync::atomic::{AtomicU32, AtomicU64};

/// The environment variable that holds the log's path.
pub const VARIABLE: &CStr = c"RPROF_CALL_LOG";
/// The most functions that can be timed. A large game uses about 300.
pub const MOST_FUNCTIONS: usize = 512;
/// In place of a function's index: a copy into a mapped buffer.
pub const COPY: u32 = u32::MAX;

/// The function ends a frame.
pub const ENDS_FRAME: u32 = 1;
/// It returns a pointer to a mapped buffer.
pub const MAPS: u32 = 2;
/// glretrace calls it in a loop for one call of the trace, so a run of calls is one entry.
pub const POLLS: u32 = 4;

/// A function to time.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Function {
    /// Padded with zeroes.
    pub name: [u8; 64],
    /// Of [`ENDS_FRAME`], [`MAPS`] and [`POLLS`].
    pub flags: u32,
}

/// A copy that the replay will make.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ExpectedCopy {
    /// From the start of its mapping.
    pub offset: u64,
    /// In bytes.
    pub length: u64,
}

/// One call. Times are nanoseconds on `CLOCK_MONOTONIC`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Entry {
    /// When it began.
    pub start: i64,
    /// When it returned.
    pub end: i64,
    /// An index into [`Header::functions`], or [`COPY`].
    pub function: u32,
}

/// The start of the memory.
#[repr(C)]
pub struct Header {
    /// The calls made, which may be more than there was room for.
    pub count: AtomicU64,
    /// The frames that have ended.
    pub frames: AtomicU64,
    /// The program exits when it is about to end a frame past this many.
    pub frame_limit: AtomicU64,
    /// Set just before it does.
    pub has_reached_limit: AtomicU32,
    /// Whether the calls are made by apitrace's tracer, and not by the program itself.
    pub is_under_tracer: u32,
    /// How many copies are expected.
    pub copies: usize,
    /// How many entries there is room for.
    pub capacity: usize,
    /// Those that are not used have no name.
    pub functions: [Function; MOST_FUNCTIONS],
}

/// Where the copies and the entries start, and where the memory ends.
pub const fn offsets(copies: usize, capacity: usize) -> [usize; 3] {
    let entries = size_of::<Header>() + copies * size_of::<ExpectedCopy>();
    [size_of::<Header>(), entries, entries + capacity * size_of::<Entry>()]
}
