//! The CPU sampler. A source gives records, and the converter unwinds them into a journal.

mod code;
pub(crate) mod convert;
mod drain;
pub(crate) mod modules;
mod options;
pub(crate) mod perf;
pub(crate) mod record;
mod recorder;
mod source;
mod space;
mod stat;
mod tasks;
mod timer;
pub(crate) mod unwind;
mod waits;

pub use options::{Options, Rate, Sampling, Unwind};
pub use perf::access::Access;
pub use recorder::{Recorded, Recorder};
pub use stat::{AvailableEvent, Measure, Stat, available_events};
