//! apitrace's traces: reading, capturing and replaying them.

mod align;
mod call_log;
mod capture;
pub(crate) mod functions;
mod gpu;
mod replay;
pub(crate) mod trace;

pub use capture::{CaptureOptions, capture};
pub use replay::{Pass, Replay, ReplayOptions};
pub use trace::{Trace, read as read_trace};
