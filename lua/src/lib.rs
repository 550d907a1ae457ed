//! The Lua API. Each function is declared once, and that gives its binding, its help, its
//! completion, its page in the reference and its LuaLS types. There is no analysis here.

mod api;
mod call;
mod capture;
mod declare;
mod display;
mod errors;
pub mod help;
pub mod inspect;
mod interpreter;
mod live;
mod modules;
mod progress;
pub mod reference;
mod show;
pub mod signals;
pub mod terminal;

pub use capture::Capture;
pub use interpreter::{Interpreter, Origin};
pub use mlua::{MultiValue, Value};
pub use rprof_collectors::process::{run_if_keeper, wait_readable};
pub use rprof_engine::shorten;
