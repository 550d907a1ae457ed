//! The functions of `include/rprof.h`. Each has the contract that the header gives it.

use libc::{FILE, c_char, c_int, c_void};
use rprof::{Context, Names, Scope, Site};
use std::borrow::Cow;
use std::ffi::{CStr, CString};

/// A C string, which may be null.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Text(*const c_char);

impl Text {
    fn or<'a>(self, default: &'a str) -> Cow<'a, str> {
        // SAFETY: only C makes one, and the header asks for a string that lasts for the call.
        if self.0.is_null() { default.into() } else { unsafe { CStr::from_ptr(self.0) }.to_string_lossy() }
    }
}

fn names<'a>(context: Text, name: Text) -> impl FnOnce() -> Names<'a> {
    move || (context.or(rprof::DEFAULT_CONTEXT), name.or("(null)"))
}

#[unsafe(no_mangle)]
extern "C" fn rprof_scope_at(site: &Site, context: Text, name: Text, is_fixed: c_int) -> Scope {
    site.scope(names(context, name), is_fixed != 0)
}

#[unsafe(no_mangle)]
extern "C" fn rprof_end_scope(_scope: Scope) {}

#[unsafe(no_mangle)]
extern "C" fn rprof_start_at(site: &Site, context: Text, name: Text, is_fixed: c_int) {
    site.start(names(context, name), is_fixed != 0);
}

#[unsafe(no_mangle)]
extern "C" fn rprof_stop_at(site: &Site, context: Text, name: Text, is_fixed: c_int) {
    site.stop(names(context, name), is_fixed != 0);
}

#[unsafe(no_mangle)]
extern "C" fn rprof_count_at(site: &Site, context: Text, name: Text, is_fixed: c_int, amount: i64) {
    site.count(names(context, name), is_fixed != 0, amount);
}

#[unsafe(no_mangle)]
extern "C" fn rprof_level_at(site: &Site, context: Text, name: Text, is_fixed: c_int, value: i64) {
    site.level(names(context, name), is_fixed != 0, value);
}

#[unsafe(no_mangle)]
extern "C" fn rprof_frame() {
    rprof::frame();
}

/// The GL layer calls this. It is not in the header.
#[unsafe(no_mangle)]
extern "C" fn rprof_swapped(start: i64, end: i64, frame: u32, surface: u64) {
    rprof::end_frame_at_swap(start, end, frame, surface);
}

#[unsafe(no_mangle)]
extern "C" fn rprof_suspend() {
    rprof::suspend();
}

#[unsafe(no_mangle)]
extern "C" fn rprof_resume() {
    rprof::resume();
}

#[unsafe(no_mangle)]
extern "C" fn rprof_context_get(name: Text) -> &'static Context {
    Context::named(&name.or(rprof::DEFAULT_CONTEXT))
}

#[unsafe(no_mangle)]
extern "C" fn rprof_context_link(context: Option<&'static Context>, other: Option<&'static Context>) {
    context.zip(other).inspect(|(context, other)| context.link(other));
}

#[unsafe(no_mangle)]
extern "C" fn rprof_context_suspend(context: Option<&'static Context>) {
    context.inspect(|context| context.suspend());
}

#[unsafe(no_mangle)]
extern "C" fn rprof_context_resume(context: Option<&'static Context>) {
    context.inspect(|context| context.resume());
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rprof_report(context: Option<&'static Context>, file: *mut FILE) {
    let text = rprof::report(context);
    // SAFETY: the caller gives an open stream.
    unsafe { libc::fwrite(text.as_ptr().cast(), 1, text.len(), file) };
}

/// `rprof_row`.
#[repr(C)]
struct Row {
    context: *const c_char,
    name: *const c_char,
    frames: i64,
    figures: [i64; 5],
}

type Cell = unsafe extern "C" fn(&Row, *mut c_char, usize, *mut c_void);

fn call(cell: Cell, data: usize, names: [&str; 2], frames: i64, figures: [i64; 5]) -> String {
    let ([context, name], mut text) = (names.map(|name| CString::new(name).unwrap_or_default()), [0u8; 256]);
    let row = Row { context: context.as_ptr(), name: name.as_ptr(), frames, figures };
    // SAFETY: this is the callback's contract. It is not told of the last byte, which stays zero.
    unsafe { cell(&row, text.as_mut_ptr().cast(), text.len() - 1, data as *mut c_void) };
    CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into()
}

#[unsafe(no_mangle)]
extern "C" fn rprof_add_timer_column(title: Text, cell: Cell, data: usize) {
    rprof::add_timer_column(&title.or(""), move |row| {
        call(cell, data, [row.context, row.name], row.frames, row.tally.words())
    });
}

#[unsafe(no_mangle)]
extern "C" fn rprof_add_counter_column(title: Text, cell: Cell, data: usize) {
    rprof::add_counter_column(&title.or(""), move |row| {
        call(cell, data, [row.context, row.name], row.frames, [0, row.value, 0, 0, 0])
    });
}
