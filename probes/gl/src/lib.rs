//! The GL layer. It stands in front of every function of GL, GLES, GLX and EGL, counts what passes,
//! and runs queries of its own. It is preloaded by `gl = true`, or linked by a program that reads
//! its own instruments.
//!
//! It never flushes, never waits for a result, never calls `glGetError` and makes no call that
//! could raise an error.

mod arrays;
mod call;
mod context;
mod control;
mod draws;
mod driver;
mod lists;
mod lookup;
mod queries;
mod textures;
mod transfers;
mod window;
mod wrappers;

#[allow(dead_code, non_upper_case_globals)]
mod constants {
    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}

use rprof_probe_shared::arena::{self, Arena};

fn arena() -> Option<&'static Arena> {
    arena::of_process().map(|(arena, _)| arena)
}

/// An array that the program passed to GL.
///
/// # Safety
/// `address` is null, or has `count` items.
unsafe fn items<'a, T>(address: usize, count: i32) -> &'a [T] {
    if address == 0 || count <= 0 {
        &[]
    } else {
        // SAFETY: see above.
        unsafe { std::slice::from_raw_parts(address as *const T, count as usize) }
    }
}
