//! Timers, counters, frames and live GL calls: their tables, their report, and the live view's figures.

mod catalogue;
mod counter_stats;
mod live;
mod report;
pub(crate) mod tables;
pub(crate) mod timers;

pub use catalogue::gl_instruments;
pub use live::{Figures, HotFunction, Live, LiveCounter};
pub use report::ReportColumn;
pub use rprof_probe_shared::report::{TimerRow, bar, shares_of_parents};
