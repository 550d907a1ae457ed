//! Pictures of a session. They need no other program, font or network.

mod callgraph;
mod flamegraph;
mod svg;

pub use callgraph::CallGraphOptions;
pub use flamegraph::FlameGraphOptions;
