//! Counters, and the frames that divide them. A counter's total is in the arena, where the shell
//! can read it after a crash.

use crate::context::Context;
use crate::{process, thread};
use rprof_probe_shared::arena::{Arena, Meaning};
use rprof_probe_shared::now;
use rprof_probe_shared::records::{Record, Stretch};
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI64, AtomicPtr, AtomicU32};

const UNDEFINED: u32 = u32::MAX;

static NEWEST: AtomicPtr<Counter> = AtomicPtr::new(std::ptr::null_mut());
static FRAMES: AtomicU32 = AtomicU32::new(0);
/// Those of the GL layer, which serve a program that marks none.
static SWAPS: AtomicU32 = AtomicU32::new(0);
/// Zero before the first timer or counter.
static FRAME_START: AtomicI64 = AtomicI64::new(0);

pub struct Counter {
    pub context: &'static Context,
    pub name: String,
    pub is_level: bool,
    /// Made at first use, so that a child of a fork gets its own.
    definition: AtomicU32,
    /// Holds the total if the arena has no room.
    homeless: AtomicI64,
    at_last_frame: AtomicI64,
    older: Option<&'static Counter>,
}

/// Those that have been used in this process, newest first.
pub fn all() -> impl Iterator<Item = &'static Counter> {
    std::iter::successors(newest(), |counter| counter.older)
        .filter(|counter| counter.definition.load(Relaxed) != UNDEFINED)
}

fn newest() -> Option<&'static Counter> {
    // SAFETY: it is null, or to a counter, which is never freed.
    unsafe { NEWEST.load(Acquire).as_ref() }
}

impl Counter {
    /// The registry has to be locked.
    pub fn new(context: &'static Context, name: &str, is_level: bool) -> &'static Self {
        let (definition, homeless, at_last_frame) = (UNDEFINED.into(), 0.into(), 0.into());
        let counter = Self {
            context,
            name: name.into(),
            is_level,
            definition,
            homeless,
            at_last_frame,
            older: newest(),
        };
        let counter = Box::leak(Box::new(counter));
        NEWEST.store(counter, Release);
        counter
    }

    #[inline]
    fn cell(&self) -> &AtomicI64 {
        let Some(arena) = process::arena() else { return &self.homeless };
        match self.definition.load(Relaxed) {
            UNDEFINED => self.define(arena),
            0 => &self.homeless,
            id => &arena.definition(id).values[0],
        }
    }

    #[cold]
    fn define(&self, arena: &Arena) -> &AtomicI64 {
        let _only_once = crate::registry::lock();
        if self.definition.load(Relaxed) == UNDEFINED {
            let meaning = if self.is_level { Meaning::Level } else { Meaning::Amount };
            self.definition.store(arena.define(meaning, 0, self.context.name(), &self.name), Relaxed);
        }
        self.cell()
    }

    #[inline]
    pub fn add(&self, amount: i64) {
        if !self.context.is_suspended() {
            self.cell().fetch_add(amount, Relaxed);
        }
    }

    #[inline]
    pub fn set(&self, value: i64) {
        if !self.context.is_suspended() {
            self.cell().store(value, Relaxed);
        }
    }

    fn write(&self, stretch: Stretch, before: i64, total: i64) {
        let (counter, amount) = (self.definition.load(Relaxed), total.wrapping_sub(before));
        thread::write(&Record::Count { counter, stretch, amount, total });
    }

    pub fn value(&self) -> i64 {
        self.cell().load(Relaxed)
    }
}

pub fn begin_first_frame() {
    _ = FRAME_START.compare_exchange(0, now(), Relaxed, Relaxed);
}

/// The frames that have ended.
pub fn frames() -> u32 {
    Some(FRAMES.load(Relaxed)).filter(|&frames| frames > 0).unwrap_or(SWAPS.load(Relaxed))
}

/// Ends a frame. Frames are counted while suspended too, so that figures per frame stay right.
pub fn frame() {
    if process::arena().is_none() {
        return;
    }
    let end = now();
    let start = Some(FRAME_START.swap(end, Relaxed)).filter(|&start| start != 0).unwrap_or(end).min(end);
    let stretch = Stretch { start, end, frame: Some(FRAMES.fetch_add(1, Relaxed)), surface: 0 };
    if stretch.frame == Some(0) && SWAPS.load(Relaxed) == 1 {
        all().for_each(|counter| counter.at_last_frame.store(0, Relaxed));
    }
    divide_counters(stretch);
    thread::write(&Record::Frame(stretch));
}

/// For the GL layer: divides the counters of a program that marks no frames at its swaps.
#[doc(hidden)]
pub fn end_frame_at_swap(start: i64, end: i64, frame: u32, surface: u64) {
    static FIRST: Mutex<Option<Stretch>> = Mutex::new(None);
    if FRAMES.load(Relaxed) > 0 {
        return;
    }
    let stretch = Stretch { start, end, frame: Some(frame), surface };
    match SWAPS.fetch_add(1, Relaxed) {
        // The first is held back, since the program may be about to mark its first frame.
        0 => {
            _ = FIRST.lock().map(|mut first| *first = Some(stretch));
            return all().for_each(|counter| counter.at_last_frame.store(counter.value(), Relaxed));
        }
        1 => FIRST.lock().ok().and_then(|first| *first).into_iter().for_each(|first| {
            all().for_each(|counter| counter.write(first, 0, counter.at_last_frame.load(Relaxed)));
        }),
        _ => {}
    }
    divide_counters(stretch);
}

fn divide_counters(stretch: Stretch) {
    for counter in all() {
        let total = counter.value();
        counter.write(stretch, counter.at_last_frame.swap(total, Relaxed), total);
    }
}

/// A child of a fork starts from nothing.
pub fn forget() {
    for counter in all() {
        counter.definition.store(UNDEFINED, Relaxed);
        counter.homeless.store(0, Relaxed);
        counter.at_last_frame.store(0, Relaxed);
    }
    FRAMES.store(0, Relaxed);
    SWAPS.store(0, Relaxed);
    FRAME_START.store(now(), Relaxed);
}
