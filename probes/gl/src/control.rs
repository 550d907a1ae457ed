//! The `rprof_gl_` functions of `rprof.h`, by which a program reads its own instruments.

use crate::call::Call;
use crate::context::Context;
use libc::{c_char, c_int};
use rprof_probe_shared::gl::{INSTRUMENTS, Instrument, InstrumentSet, Values};
use std::ffi::CStr;

const OVERFLOW: c_int = -1;
const NONE: c_int = 0;
const READY: c_int = 1;

/// `rprof_gl_measurement`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Measurement {
    marker: i64,
    values: [f64; 64],
}

/// An interval's part in a measurement.
#[derive(Clone, Copy)]
pub struct Ticket {
    enabled: InstrumentSet,
    /// Counts the starts, so that a measurement which was given up does not run into the next.
    start: u64,
    /// If it is the last.
    pub marker: Option<i64>,
}

#[derive(Default)]
pub struct Control {
    /// The program's memory, as a ring.
    buffer: &'static mut [Measurement],
    written: usize,
    read: usize,
    has_overflowed: bool,
    enabled: InstrumentSet,
    is_started: bool,
    starts: u64,
    /// The measurement that is being added up, and its start.
    sum: (Option<Values>, u64),
}

impl Control {
    pub fn wanted(&self) -> InstrumentSet {
        if self.is_started { self.enabled } else { InstrumentSet::default() }
    }

    pub fn ticket(&self, marker: Option<i64>) -> Option<Ticket> {
        self.is_started.then_some(Ticket { enabled: self.enabled, start: self.starts, marker })
    }

    pub fn take(&mut self, ticket: Ticket, values: &Values) {
        if self.sum.1 != ticket.start {
            self.sum = (None, ticket.start);
        }
        Values::join(&mut self.sum.0, values);
        let Some((marker, mut sum)) = ticket.marker.and_then(|marker| Some((marker, self.sum.0.take()?)))
        else {
            return;
        };
        if self.written - self.read == self.buffer.len() {
            return self.has_overflowed = true;
        }
        sum.keep(ticket.enabled);
        let mut values = [f64::NAN; _];
        values[..INSTRUMENTS.len()].copy_from_slice(&sum.0);
        self.buffer[self.written % self.buffer.len()] = Measurement { marker, values };
        self.written += 1;
    }

    fn poll(&mut self, measurement: Option<&mut Measurement>) -> c_int {
        if std::mem::take(&mut self.has_overflowed) {
            return OVERFLOW;
        } else if self.read == self.written {
            return NONE;
        }
        measurement.into_iter().for_each(|out| *out = self.buffer[self.read % self.buffer.len()]);
        self.read += 1;
        READY
    }
}

fn with_context<T: Default>(act: impl FnOnce(&mut Context) -> T) -> T {
    Call::enter_layer().context().map(act).unwrap_or_default()
}

/// # Safety
/// `name` is a string.
unsafe fn instrument(name: *const c_char) -> Option<Instrument> {
    // SAFETY: see above.
    Instrument::named(unsafe { CStr::from_ptr(name) }.to_str().ok()?)
}

/// # Safety
/// `name` is null or a string.
unsafe fn set_enabled(name: *const c_char, is_enabled: bool) -> c_int {
    let chosen = match name.is_null() {
        true => InstrumentSet::ALL,
        // SAFETY: see above.
        false => unsafe { instrument(name) }.into_iter().collect(),
    };
    with_context(|context| {
        context.control.enabled = context.control.enabled.with(chosen, is_enabled);
        (chosen.0 & context.gl.available.0 != 0).into()
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rprof_gl_enable(name: *const c_char) -> c_int {
    // SAFETY: the header asks for that.
    unsafe { set_enabled(name, true) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rprof_gl_disable(name: *const c_char) -> c_int {
    // SAFETY: the same.
    unsafe { set_enabled(name, false) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rprof_gl_buffer(buffer: *mut Measurement, count: usize) {
    let buffer = match buffer.is_null() {
        true => &mut [],
        // SAFETY: the header has the program give this memory to the context.
        false => unsafe { std::slice::from_raw_parts_mut(buffer, count) },
    };
    with_context(|Context { control, .. }| {
        (control.buffer, control.written, control.read, control.has_overflowed) = (buffer, 0, 0, false)
    });
}

#[unsafe(no_mangle)]
extern "C" fn rprof_gl_start() {
    with_context(|context| {
        context.control.is_started = true;
        context.control.starts += 1;
        context.cut(None, None);
        context.collect(false);
    });
}

fn end_measurement(marker: i64, goes_on: bool) {
    with_context(|context| {
        let Some(ticket) = context.control.ticket(Some(marker)) else { return };
        context.control.is_started = goes_on;
        let time = context.cut(None, Some(ticket));
        context.write_marker(time, marker);
        context.collect(false);
    });
}

#[unsafe(no_mangle)]
extern "C" fn rprof_gl_snapshot(marker: i64) {
    end_measurement(marker, true);
}

#[unsafe(no_mangle)]
extern "C" fn rprof_gl_stop(marker: i64) {
    end_measurement(marker, false);
}

#[unsafe(no_mangle)]
extern "C" fn rprof_gl_poll(measurement: Option<&mut Measurement>) -> c_int {
    with_context(|context| {
        context.collect(false);
        context.control.poll(measurement)
    })
}

#[unsafe(no_mangle)]
extern "C" fn rprof_gl_wait(measurement: Option<&mut Measurement>) -> c_int {
    with_context(|context| {
        context.collect(false);
        if context.control.read == context.control.written && context.awaits_marker() {
            context.collect(true);
        }
        context.control.poll(measurement)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn rprof_gl_value(measurement: &Measurement, name: *const c_char) -> f64 {
    // SAFETY: the header asks for a string.
    unsafe { instrument(name) }.map_or(f64::NAN, |instrument| measurement.values[instrument as usize])
}
