//! GL calls and frames: their tables, replaying them, and what they cost.

mod costs;
mod lint;
mod listing;
mod replay;
pub(crate) mod tables;

pub use lint::Rule;
pub use replay::ReplaySettings;
