//! Sessions, queries, pictures and exports. This is the only crate that names polars.

mod analysis;
mod export;
mod gl;
pub mod instruments;
mod output;
mod pictures;
mod query;
mod session;
pub mod tables;
mod text;

pub use analysis::{AnnotateOptions, Subject, View};
pub use gl::{ReplaySettings, Rule};
pub use output::write_bytes;
pub use pictures::{CallGraphOptions, FlameGraphOptions};
pub use query::{AsOf, Dataframe, Expressions, Format, Join, Rows, Value, stop_queries_on_ctrl_c};
pub use session::{Recording, Session};
pub use text::{Layout, printable, shorten};
