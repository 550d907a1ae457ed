//! Times the GL calls that glretrace makes, and ends it or a traced program at a frame.
//!
//! apitrace finds every GL function through `dlsym`. This probe is preloaded, and redirects that
//! one import of that one module, so the driver's own lookups and copies are left alone.

mod copies;
mod imports;
mod log;
mod wrappers;

use std::ffi::CStr;

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = start;

extern "C" fn start() {
    let Some(log) = log::open() else { return };
    let is_caller = |module: &CStr| match log.header.is_under_tracer {
        // Some builds of eglretrace swap through Waffle.
        0 => module.is_empty() || module.to_string_lossy().contains("/libwaffle"),
        _ => module.to_bytes().ends_with(b"trace.so"),
    };
    imports::redirect(&is_caller, c"dlsym", wrappers::dlsym as *const ());
    if !log.copies.is_empty() {
        imports::redirect(&CStr::is_empty, c"memcpy", copies::memcpy as *const ());
    }
}
