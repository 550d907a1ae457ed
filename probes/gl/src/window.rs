//! Contexts and frames, as GLX and EGL make them.

use crate::call::{self, Shared, Thread};
use crate::context::{Context, Group};
use crate::{arena, lookup};
use rprof_probe_shared::gl::Instrument::MakeCurrent;
use rprof_probe_shared::now;
use rprof_probe_shared::records::{Record, Stretch};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

/// Counts the swaps of every thread.
pub static SWAPS: AtomicU64 = AtomicU64::new(0);

struct Known {
    /// By handle. A context that has not been current yet has only its group.
    contexts: BTreeMap<usize, (Arc<Group>, Option<Arc<Shared>>)>,
    contexts_used: u32,
    /// By drawable: the number of its next frame, and when that began.
    surfaces: BTreeMap<usize, (u32, i64)>,
    first_call: Option<i64>,
}

fn known() -> MutexGuard<'static, Known> {
    static KNOWN: Mutex<Known> = Mutex::new(Known {
        contexts: BTreeMap::new(),
        contexts_used: 0,
        surfaces: BTreeMap::new(),
        first_call: None,
    });
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn note_first_call() {
    known().first_call.get_or_insert_with(now);
}

impl Known {
    fn surface(&mut self, drawable: usize) -> &mut (u32, i64) {
        let first = self.first_call.filter(|_| self.surfaces.is_empty());
        self.surfaces.entry(drawable).or_insert_with(|| (0, first.unwrap_or_else(now)))
    }
}

pub fn created(handle: usize, shares_with: usize) {
    let mut known = known();
    let group = known.contexts.get(&shares_with).map(|(group, _)| Arc::clone(group)).unwrap_or_default();
    known.contexts.extend((handle != 0).then_some((handle, (group, None))));
}

pub fn destroyed(handle: usize) {
    known().contexts.remove(&handle);
}

pub fn before_switch(thread: &mut Thread, handle: usize) {
    if let Some(context) = thread.context().filter(|context| context.handle != handle) {
        context.count_now(MakeCurrent, (handle == 0).into());
        context.before_release();
    }
}

pub fn after_switch(thread: &mut Thread, handle: usize, drawable: usize, has_succeeded: bool) {
    let stays = thread.context().is_some_and(|context| context.handle == handle);
    if has_succeeded && handle == 0 {
        thread.current = None;
    } else if has_succeeded {
        let known = &mut *known();
        if drawable != 0 {
            known.surface(drawable);
        }
        let (group, shared) = known.contexts.entry(handle).or_default();
        let make = || {
            known.contexts_used += 1;
            arena().inspect(|arena| arena.has_seen_gl.store(1, Relaxed));
            let start = known.first_call.filter(|_| known.contexts_used == 1).unwrap_or_else(now);
            Arc::new(Shared(Context::new(handle, known.contexts_used, Arc::clone(group), start).into()))
        };
        if !stays {
            thread.current = Some(Arc::clone(shared.get_or_insert_with(make)));
        }
    }
    if let Some(context) = thread.context() {
        context.count_now(MakeCurrent, 1.0);
        if !stays {
            context.after_bind();
        }
    }
}

pub fn swapped(thread: &mut Thread, drawable: usize) {
    static TIMERS: OnceLock<Option<usize>> = OnceLock::new();
    let (frame, start, end) = {
        let mut known = known();
        let (surface, end) = (known.surface(drawable), now());
        let (frame, start) = std::mem::replace(surface, (surface.0.wrapping_add(1), end));
        (frame, start, end)
    };
    let stretch = Stretch { start, end, frame: Some(frame), surface: drawable as u64 };
    SWAPS.fetch_add(1, Relaxed);
    call::write(&Record::Frame(stretch));
    if let Some(context) = thread.context() {
        context.after_swap(stretch);
    }
    if let Some(address) = *TIMERS.get_or_init(|| lookup::symbol(c"rprof_swapped", true)) {
        // SAFETY: librprof's function of that name has this signature, and is never unloaded.
        unsafe {
            std::mem::transmute::<usize, extern "C" fn(i64, i64, u32, u64)>(address)(
                start,
                end,
                frame,
                stretch.surface,
            )
        };
    }
}
