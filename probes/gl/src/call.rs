//! One call on its way through a wrapper, and the state of the thread that makes it.

use crate::context::Context;
use crate::wrappers::{COUNT, FUNCTIONS};
use crate::{arena, lookup, window};
use rprof_probe_shared::arena::{Meaning, Writer};
use rprof_probe_shared::now;
use rprof_probe_shared::records::Record;
use std::cell::{Cell, RefCell, UnsafeCell};
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

/// A context. GL lets it be current in one thread at a time, and only that thread touches it.
pub struct Shared(pub UnsafeCell<Context>);

// SAFETY: see above.
unsafe impl Sync for Shared {}
// SAFETY: the same.
unsafe impl Send for Shared {}

pub struct Thread {
    /// Whether it is in a wrapper. Calls from there are the driver's, or ours.
    is_inside: bool,
    pub current: Option<Arc<Shared>>,
}

thread_local! {
    // Neither has a destructor: GL may be called after those have run.
    static THREAD: UnsafeCell<ManuallyDrop<Thread>> = const { UnsafeCell::new(ManuallyDrop::new(Thread { is_inside: false, current: None })) };
    static WRITER: RefCell<Writer> = const { RefCell::new(Writer::new()) };
    static HAS_CALLED: Cell<bool> = const { Cell::new(false) };
}

static TIMES_CALLS: AtomicBool = AtomicBool::new(false);

/// Runs at the first GL call or lookup.
pub fn start() {
    static ONCE: std::sync::Once = std::sync::Once::new();
    extern "C" fn in_child() {
        WRITER.set(Writer::new());
    }
    extern "C" fn at_exit() {
        Call::enter_layer().context().map(Context::report_at_exit);
    }
    ONCE.call_once(|| {
        TIMES_CALLS.store(arena().is_some_and(|arena| arena.times_calls.load(Relaxed) != 0), Relaxed);
        // SAFETY: the callbacks are ours for the life of the process.
        unsafe {
            libc::pthread_atfork(None, None, Some(in_child));
            libc::atexit(at_exit);
        }
    });
}

pub fn times_calls() -> bool {
    TIMES_CALLS.load(Relaxed)
}

pub fn is_inside() -> bool {
    // SAFETY: it is this thread's, and this only reads a flag.
    THREAD.with(|thread| unsafe { (&*thread.get()).is_inside })
}

pub fn write(record: &Record) {
    arena().inspect(|arena| WRITER.with_borrow_mut(|writer| writer.offer(arena, record)));
}

impl Thread {
    #[inline]
    pub fn context(&mut self) -> Option<&mut Context> {
        // SAFETY: it is current in this thread.
        self.current.as_ref().map(|shared| unsafe { &mut *shared.0.get() })
    }
}

pub struct Call {
    /// Null in a call that is not the program's own.
    thread: *mut Thread,
    function: usize,
    real: usize,
    /// Zero unless it is timed.
    start: i64,
}

impl Call {
    /// For a function of the layer's own.
    #[inline(always)]
    pub fn enter_layer() -> Self {
        let thread: *mut Thread = THREAD.with(|thread| thread.get().cast());
        // SAFETY: it is this thread's. Only the outermost call goes on to use it.
        let was_inside = unsafe { std::mem::replace(&mut (*thread).is_inside, true) };
        Self {
            thread: if was_inside { std::ptr::null_mut() } else { thread },
            function: 0,
            real: 0,
            start: 0,
        }
    }

    #[inline(never)]
    pub fn enter(function: usize) -> Self {
        let mut call = Self::enter_layer();
        if !HAS_CALLED.replace(true) {
            start();
            window::note_first_call();
        }
        (call.function, call.real) = (function, lookup::real(function));
        call.start = (times_calls() && call.is_the_programs()).into();
        call
    }

    #[inline]
    pub fn is_the_programs(&self) -> bool {
        !self.thread.is_null()
    }

    /// Only in a call that is the program's.
    #[inline]
    pub fn thread(&mut self) -> &mut Thread {
        // SAFETY: the outermost call of this thread is the only one to use it.
        unsafe { self.thread.as_mut() }.expect("the call is the program's")
    }

    #[inline]
    pub fn context(&mut self) -> Option<&mut Context> {
        self.is_the_programs().then(|| self.thread().context()).flatten()
    }

    /// Gives the real function, which is to be called at once.
    #[inline]
    pub fn begin(&mut self) -> usize {
        if self.start != 0 {
            self.start = now_out_of_line();
        }
        self.real
    }

    #[inline]
    pub fn end(&mut self) {
        if self.start != 0 {
            write_call(self.function, self.start);
        }
    }
}

impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        if self.is_the_programs() {
            self.thread().is_inside = false;
        }
    }
}

#[inline(never)]
fn now_out_of_line() -> i64 {
    now()
}

#[inline(never)]
fn write_call(index: usize, start: i64) {
    static DEFINITIONS: [AtomicU32; COUNT] = [const { AtomicU32::new(0) }; _];
    let duration = now() - start;
    if let (0, Some(arena)) = (DEFINITIONS[index].load(Relaxed), arena()) {
        DEFINITIONS[index]
            .store(arena.define(Meaning::Function, 0, "", &FUNCTIONS[index].name.to_string_lossy()), Relaxed);
    }
    write(&Record::Call { function: DEFINITIONS[index].load(Relaxed), start, duration });
}
