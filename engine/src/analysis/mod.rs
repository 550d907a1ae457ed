//! Where the weight went. Each verb adds up weights by stack, and then works on distinct stacks.

mod annotate;
mod call_tree;
mod compare;
mod diff;
mod edges;
mod findings;
mod metrics;
mod report;
mod source;
mod statistics;
mod tables;
mod weights;

pub use annotate::{AnnotateOptions, Subject};
pub use compare::CompareOptions;
pub use weights::View;

pub(crate) use call_tree::{CallTree, Cost, Key, Node};
pub(crate) use diff::Comparison;
pub(crate) use edges::EdgeGraph;

/// The symbol of a sample whose frames are all hidden.
pub(crate) const HIDDEN: &str = "[hidden]";

/// `part` as a share of `whole`, from 0 to 100.
pub(crate) fn percent(part: i64, whole: i64) -> f64 {
    if whole == 0 { 0.0 } else { 100.0 * part as f64 / whole as f64 }
}
