//! Text for people to read.

mod names;
mod table;

pub use names::{printable, shorten};
pub use table::Layout;

pub(crate) use names::{markdown_text, without_arguments};
