//! Sessions, queries, pictures and exports. This is the only crate that names polars.

mod analysis;
mod export;
mod gl;
pub mod instruments;
mod many;
mod output;
pub mod page;
mod pictures;
mod query;
mod session;
pub mod tables;
mod text;

pub use analysis::{AnnotateOptions, CompareOptions, Subject, View};
pub use gl::{ReplaySettings, Rule};
pub use many::Sessions;
pub use output::write_bytes;
pub use pictures::{CallGraphOptions, FlameGraphOptions, Picture, PlotOptions, TimelineOptions};
pub use query::{AsOf, Dataframe, Expressions, Format, Join, Rows, Value, stop_queries_on_ctrl_c};
pub use session::{Recording, Session};
pub use text::{Layout, printable, shorten};
