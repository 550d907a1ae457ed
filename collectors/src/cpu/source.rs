//! Where records come from.

use super::record::Batch;
use rprof_model::{Event, Result};
use std::os::fd::BorrowedFd;
use std::time::Duration;

/// What is sampled.
pub enum Target {
    /// A process that is held before its exec, and is sampled from there if `at_once`.
    Launched {
        pid: i32,
        at_once: bool,
    },
    Processes(Vec<i32>),
    System,
}

pub trait Source: Send {
    /// Descriptors that can be read when there is enough to drain.
    fn wakers(&self) -> Vec<BorrowedFd<'_>>;

    /// The longest that records may be left undrained.
    fn patience(&self) -> Duration;

    /// Starts or stops the samples. Processes and mappings are followed either way.
    fn set_enabled(&mut self, enabled: bool) -> Result<()>;

    /// Moves every record from before `batch.horizon` into the batch. The horizon is read from the
    /// clock before the first record is, so a mapping is never drained later than a sample in it.
    fn drain(&mut self, batch: &mut Batch);

    /// Adds what is only known at the end.
    fn finish(&mut self, batch: &mut Batch, events: &mut [Event]);
}
