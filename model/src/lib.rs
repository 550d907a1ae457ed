//! What every collector fills and every query reads: plain rows, interned stacks and the
//! declarations of the tables. Nothing here knows polars.

mod capture;
pub mod chunks;
mod diagnostic;
pub mod edges;
mod error;
pub mod gl;
mod hex;
mod info;
pub mod instruments;
pub mod interrupt;
pub mod journal;
pub mod schema;
mod stacks;
mod symbols;
mod units;

pub use capture::{
    Event, EventId, Location, LocationId, Marker, Module, ModuleId, ModuleKind, OFF_CPU, Profile, Sample,
    Task, TaskId, Wait,
};
pub use diagnostic::{Diagnostic, Diagnostics};
pub use error::{Context, Error, ErrorKind, Result, nearest};
pub use hex::{hex, unhex};
pub use info::{Ending, Info};
pub use stacks::{StackId, StackInterner, StackTree};
pub use symbols::{Frame, Symbols, Text, Texts};
pub use units::{Unit, with_separators, write_significant};
