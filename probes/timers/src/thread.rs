//! A thread's running timers. This is the hot path: once a path of timers has been seen, a start
//! and a stop take no lock and do not allocate.

use crate::process;
use crate::registry::{self, Kind, Timer};
use rprof_probe_shared::arena::{Arena, Meaning, Writer};
use rprof_probe_shared::now;
use rprof_probe_shared::records::{Record, Run};
use rprof_probe_shared::tally::Tally;
use std::cell::Cell;
use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, AtomicU32, Ordering::Relaxed};

/// The most timers that one thread may have running.
const DEEPEST: usize = u16::MAX as usize;
/// A thread writes a span in so many nanoseconds on average, and may be this far ahead of that.
/// Runs past that are only tallied, so that a timer in an inner loop cannot fill the disk.
const SPAN_INTERVAL: i64 = 2_000;
const BURST: i64 = 4_000_000_000;

/// A timer as one thread runs it at one place in the tree.
pub struct Edge {
    timer: &'static Timer,
    pub node: usize,
    /// The node that timers inside it go under.
    position: usize,
    definition: u32,
    is_recursive: bool,
    pub tally: [AtomicI64; 5],
    /// The definition that tallies its runs with no span, if there have been any.
    pub overflow: AtomicU32,
}

struct Running {
    edge: &'static Edge,
    start: i64,
    /// The same on its context's clock.
    active_start: i64,
    children: i64,
    is_scope: bool,
}

#[derive(Default)]
struct WordHasher(u64);

impl Hasher for WordHasher {
    fn write(&mut self, _: &[u8]) {}

    #[inline]
    fn write_usize(&mut self, word: usize) {
        self.0 = (self.0 ^ word as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}

pub struct Thread {
    arena: &'static Arena,
    running: Vec<Running>,
    /// Runs that were started past the limit on depth.
    too_deep: usize,
    /// By the position above, and the timer's address.
    edges: HashMap<(usize, usize), &'static Edge, BuildHasherDefault<WordHasher>>,
    /// What names that vary have led to, by kind, context and name in one string.
    found: HashMap<String, usize>,
    key: String,
    writer: Writer,
    /// When the spans so far would have been written at the steady rate.
    due: i64,
}

thread_local! {
    static CURRENT: Cell<*mut Thread> = const { Cell::new(null_mut()) };
}

#[inline(always)]
fn with<T>(act: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    let thread = Some(CURRENT.get()).filter(|thread| !thread.is_null()).or_else(adopt)?;
    // SAFETY: it is this thread's alone, and nothing that `act` calls comes back here.
    Some(act(unsafe { &mut *thread }))
}

#[cold]
fn adopt() -> Option<*mut Thread> {
    static KEY: OnceLock<libc::pthread_key_t> = OnceLock::new();
    let arena = process::arena()?;
    let mut registry = registry::lock();
    let thread: *mut Thread = registry.idle_threads.pop().unwrap_or_else(|| {
        let (edges, found, key, writer) = Default::default();
        Box::leak(Box::new(Thread {
            arena,
            running: Vec::with_capacity(64),
            too_deep: 0,
            edges,
            found,
            key,
            writer,
            due: 0,
        }))
    });
    // SAFETY: `key` is live, and the destructor gets the pointer that is stored here.
    unsafe {
        let key = KEY.get_or_init(|| {
            let mut key = 0;
            libc::pthread_key_create(&mut key, Some(retire));
            key
        });
        libc::pthread_setspecific(*key, thread.cast());
    }
    CURRENT.set(thread);
    Some(thread)
}

extern "C" fn retire(thread: *mut libc::c_void) {
    finish();
    CURRENT.set(null_mut());
    // SAFETY: `adopt` leaked it, and this thread has just let go of it.
    registry::lock().idle_threads.push(unsafe { &mut *thread.cast() });
}

/// Stops what the thread has left running, as it or the process ends.
pub fn finish() {
    if CURRENT.get().is_null() {
        return;
    }
    with(|thread| {
        let time = now();
        thread.too_deep = 0;
        while let Some(running) = thread.running.pop() {
            if running.is_scope {
                thread.record(&running, time);
            } else {
                thread.complain(running.edge.timer, "were never stopped, and are left out");
            }
        }
        thread.writer.seal();
    });
}

/// In a child of a fork: the chunk is the parent's, and so is the time so far.
pub fn restart() {
    if CURRENT.get().is_null() {
        return;
    }
    with(|thread| {
        let start = now();
        thread.writer = Writer::new();
        for running in &mut thread.running {
            let active_start = running.edge.timer.context.active_time(start);
            *running = Running { start, active_start, children: 0, is_scope: true, ..*running };
        }
    });
}

pub fn write(record: &Record) {
    with(|thread| thread.writer.offer(thread.arena, record));
}

/// As [`registry::Registry::find`], without its lock once this thread has met the names.
pub fn find(kind: Kind, context: &str, name: &str) -> *mut () {
    let slowly = || registry::lock().find(kind, context, name);
    let quickly = with(|Thread { key, found, .. }| {
        key.clear();
        key.push(char::from(kind as u8));
        key.extend([context, "\0", name]);
        found.get(key).copied().unwrap_or_else(|| *found.entry(key.clone()).or_insert(slowly() as usize))
    });
    quickly.map_or_else(slowly, |address| address as *mut ())
}

#[inline]
pub fn start(timer: &'static Timer, is_scope: bool) {
    with(|thread| {
        if thread.running.len() == DEEPEST {
            thread.too_deep += 1;
            return thread.complain(timer, "were started inside 65,535 others, and are left out");
        }
        let position = thread.running.last().map(|above| above.edge.position);
        let key = (position.unwrap_or(usize::MAX), std::ptr::from_ref(timer) as usize);
        let edge = thread.edges.get(&key).copied().unwrap_or_else(|| thread.add_edge(key, position, timer));
        let start = now();
        let active_start = timer.context.active_time(start);
        thread.running.push(Running { edge, start, active_start, children: 0, is_scope });
    });
}

#[inline]
pub fn stop(timer: &'static Timer) {
    let time = now();
    with(|thread| {
        let is_it = |running: &mut Running| thread.too_deep == 0 && std::ptr::eq(running.edge.timer, timer);
        match thread.running.pop_if(is_it) {
            Some(running) => thread.record(&running, time),
            None => thread.stop_out_of_turn(timer, time),
        }
    });
}

impl Thread {
    #[cold]
    fn add_edge(
        &mut self,
        key: (usize, usize),
        above: Option<usize>,
        timer: &'static Timer,
    ) -> &'static Edge {
        let mut registry = registry::lock();
        let (node, is_recursive) = registry.node(self.arena, above, timer);
        let edge = &*Box::leak(Box::new(Edge {
            timer,
            node,
            position: above.filter(|_| is_recursive).unwrap_or(node),
            definition: registry.nodes[node].definition,
            is_recursive,
            tally: Default::default(),
            overflow: 0.into(),
        }));
        registry.edges.push(edge);
        self.edges.insert(key, edge);
        edge
    }

    #[inline(always)]
    fn record(&mut self, &Running { edge, start, active_start, children, .. }: &Running, end: i64) {
        let (context, duration) = (edge.timer.context, end - start);
        let active = (context.active_time(end) - active_start).min(duration).max(0);
        if active == 0 && context.is_suspended() {
            return;
        }
        if let Some(above) = self.running.last_mut() {
            above.children += active;
        }
        let (own, depth) = ((active - children).max(0), self.running.len() as u16);
        let run = Run {
            start,
            duration,
            suspended: duration - active,
            own,
            depth,
            is_recursive: edge.is_recursive,
        };
        let tally = Tally::of_one(active, own, edge.is_recursive);
        tally.add_to(&edge.tally);
        if !self.arena.wants(start) {
            return;
        }
        // A run that took its own share of the time is always written.
        let is_due = self.due <= end || duration >= 100 * SPAN_INTERVAL;
        if is_due && self.writer.write(self.arena, &Record::Span { timer: edge.definition, run }) {
            self.due = self.due.max(end - BURST) + SPAN_INTERVAL;
        } else {
            if edge.overflow.load(Relaxed) == 0 {
                edge.overflow.store(self.arena.define(Meaning::Overflow, edge.definition, "", ""), Relaxed);
            }
            tally.add_to(&self.arena.definition(edge.overflow.load(Relaxed)).values);
        }
    }

    #[cold]
    fn stop_out_of_turn(&mut self, timer: &'static Timer, time: i64) {
        if self.too_deep > 0 {
            return self.too_deep -= 1;
        }
        let Some(index) = self.running.iter().rposition(|running| std::ptr::eq(running.edge.timer, timer))
        else {
            return self.complain(timer, "were stopped when they were not running in that thread");
        };
        while let Some(running) = self.running.pop() {
            if self.running.len() == index {
                return self.record(&running, time);
            }
            self.complain(
                running.edge.timer,
                &format!("were still running when '{}' stopped, and are left out", timer.name),
            );
        }
    }

    #[cold]
    fn complain(&self, timer: &Timer, what: &str) {
        registry::lock().complain(self.arena, format!("runs of timer '{}' {what}", timer.name));
    }
}
