//! A wrapper for each function that is timed.

use crate::{copies, log};
use libc::{c_char, c_void};
use rprof_probe_shared::now;
use rprof_probe_shared::replay::{ENDS_FRAME, Entry, MAPS, MOST_FUNCTIONS, POLLS};
use std::ffi::CStr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// The driver's function behind each wrapper.
static REAL: [AtomicPtr<c_void>; MOST_FUNCTIONS] = [const { AtomicPtr::new(std::ptr::null_mut()) }; _];
/// The real `glXGetProcAddress` and `eglGetProcAddress`.
static FINDERS: [AtomicPtr<c_void>; 2] = [const { AtomicPtr::new(std::ptr::null_mut()) }; _];

/// Both ABIs pass integers and floats in registers of their own, and the rest in words on the
/// stack. So one signature with enough of each passes on the arguments of any GL function.
macro_rules! define_wrapper {
    ($($word:ident)*; $($float:ident)*) => {
        type AnyFunction = unsafe extern "C" fn($($word: usize,)* $($float: f64),*) -> usize;

        unsafe extern "C" fn timed<const HIGH: usize, const LOW: usize>($($word: usize,)* $($float: f64),*) -> usize {
            let index = HIGH * 16 + LOW;
            // SAFETY: a wrapper is handed out only after its function is stored.
            let real = unsafe { std::mem::transmute::<*mut c_void, AnyFunction>(REAL[index].load(Relaxed)) };
            let start = before(index);
            // SAFETY: the caller's arguments are where it put them, and the others are not read.
            let result = unsafe { real($($word,)* $($float),*) };
            after(index, start, result);
            result
        }
    };
}

define_wrapper!(a b c d e f g h i j k l m n o p q r; s t u v w x y z);

macro_rules! table {
    ($($high:literal)*) => { [$(table!(@row $high; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)),*] };
    (@row $high:literal; $($low:literal)*) => { [$(timed::<$high, $low> as AnyFunction),*] };
}

static WRAPPERS: [[AnyFunction; 16]; MOST_FUNCTIONS / 16] =
    table!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);

#[inline(never)]
fn before(index: usize) -> i64 {
    if let Some(header) = log::get().map(|log| log.header)
        && header.functions[index].flags & ENDS_FRAME != 0
        && header.frames.fetch_add(1, Relaxed) >= header.frame_limit.load(Relaxed)
        && header.has_reached_limit.swap(1, Relaxed) == 0
    {
        // SAFETY: this is how the program itself would end. The tracer holds no lock during a
        // call, and writes out the trace at exit.
        unsafe { libc::exit(0) }
    }
    now()
}

#[inline(never)]
fn after(index: usize, start: i64, result: usize) {
    let end = now();
    let Some(log) = log::get() else { return };
    let flags = log.header.functions[index].flags;
    if flags & MAPS != 0 {
        copies::note_mapping(result);
    }
    log.append(Entry { start, end, function: index as u32 }, flags & POLLS != 0);
}

/// What to hand out for the function `real` of this name.
fn stand_in(name: &CStr, real: *mut c_void) -> *mut c_void {
    let finder = |index: usize, ours: unsafe extern "C" fn(*const c_char) -> *mut c_void| {
        FINDERS[index].store(real, Relaxed);
        ours as *mut c_void
    };
    let functions = log::get().map_or(&[][..], |log| &log.header.functions);
    match name.to_bytes() {
        _ if real.is_null() => real,
        b"glXGetProcAddress" | b"glXGetProcAddressARB" => finder(0, find::<0>),
        b"eglGetProcAddress" => finder(1, find::<1>),
        _ => {
            match functions.iter().position(|function| function.name.starts_with(name.to_bytes_with_nul())) {
                Some(index) => {
                    REAL[index].store(real, Relaxed);
                    WRAPPERS[index / 16][index % 16] as *mut c_void
                }
                None => real,
            }
        }
    }
}

unsafe extern "C" fn find<const FINDER: usize>(name: *const c_char) -> *mut c_void {
    // SAFETY: this is handed out only after the real one is stored, and has its contract.
    unsafe {
        let real = std::mem::transmute::<*mut c_void, unsafe extern "C" fn(*const c_char) -> *mut c_void>(
            FINDERS[FINDER].load(Relaxed),
        );
        stand_in(CStr::from_ptr(name), real(name))
    }
}

/// `RTLD_NEXT` counts from this library, which is preloaded right after the caller.
pub unsafe extern "C" fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: this has the contract of the real one.
    unsafe { stand_in(CStr::from_ptr(name), libc::dlsym(library, name)) }
}
