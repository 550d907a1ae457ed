//! Timers, counters and frames. Under `rprof-shell` they are recorded on the samples' clock, and
//! otherwise the program prints a report when it exits.
//!
//! `rprof.h` is this same code, behind a C interface.

mod context;
mod counter;
mod process;
mod registry;
mod report;
mod site;
mod thread;

pub use context::Context;
pub use counter::{end_frame_at_swap, frame};
pub use report::{CounterFigures, TimerFigures, add_counter_column, add_timer_column, report};
pub use site::{Names, Scope, Site};

/// The context of whatever names none.
pub const DEFAULT_CONTEXT: &str = "main";
/// The context, and the timer, of a main loop, whichever library owns it.
pub const MAINLOOP: &str = "Mainloop";

/// Leaves what follows out of every timer and counter, until as many calls of [`resume`].
/// Frames are still counted.
pub fn suspend() {
    context::suspend(None, true);
}

/// Undoes one [`suspend`].
pub fn resume() {
    context::suspend(None, false);
}

#[doc(hidden)]
#[macro_export]
macro_rules! at_site {
    ($method:ident($context:expr, $name:expr $(, $value:expr)?)) => {{
        static SITE: $crate::Site = $crate::Site::new();
        const NAMES: (&str, &str) = ($context, $name);
        SITE.$method(|| (NAMES.0.into(), NAMES.1.into()), true $(, $value)?)
    }};
}

/// Times the rest of the block: `scope!("Painting")`, or `scope!("Cogl", "Flush")` in a context.
#[macro_export]
macro_rules! scope {
    ($name:expr) => {
        $crate::scope!($crate::DEFAULT_CONTEXT, $name);
    };
    ($context:expr, $name:expr) => {
        let _scope = $crate::at_site!(scope($context, $name));
    };
}

/// Adds to a counter: `count!("rectangles", 3)`, with a context first if it has one.
#[macro_export]
macro_rules! count {
    ($name:expr, $amount:expr) => {
        $crate::count!($crate::DEFAULT_CONTEXT, $name, $amount)
    };
    ($context:expr, $name:expr, $amount:expr) => {
        $crate::at_site!(count($context, $name, $amount))
    };
}

/// Sets a level, such as the length of a queue. It is written as [`count!`] is.
#[macro_export]
macro_rules! level {
    ($name:expr, $value:expr) => {
        $crate::level!($crate::DEFAULT_CONTEXT, $name, $value)
    };
    ($context:expr, $name:expr, $value:expr) => {
        $crate::at_site!(level($context, $name, $value))
    };
}

/// Times until the result is dropped, under a name that is only known at run time.
pub fn scope_named(context: &str, name: &str) -> Scope {
    Site::new().scope(|| (context.into(), name.into()), false)
}
