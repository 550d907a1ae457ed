//! The CPU sampler. A source gives records, and the converter unwinds them into a journal.

mod code;
mod convert;
mod drain;
mod modules;
mod options;
mod perf;
mod record;
mod recorder;
mod source;
mod space;
mod stat;
mod tasks;
mod timer;
mod unwind;
mod waits;

pub use options::{Options, Rate, Sampling, Unwind};
pub use perf::access::Access;
pub use recorder::{Recorded, Recorder};
pub use stat::{AvailableEvent, Measure, Stat, available_events};
