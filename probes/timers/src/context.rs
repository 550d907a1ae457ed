//! Contexts, which name a library's timers and counters, and are suspended as one.

use crate::process;
use crate::registry::{self, Registry};
use rprof_probe_shared::now;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

/// A named group of timers and counters.
pub struct Context {
    name: String,
    /// Its own clock stands still while it is suspended. This is how far that is behind the
    /// real one or, while it stands, minus its reading.
    clock: AtomicI64,
}

impl PartialEq for Context {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Context {
    /// The one with this name. Libraries that ask for the same name share it.
    pub fn named(name: &str) -> &'static Self {
        process::arena();
        registry::lock().context(name)
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Has `other` suspended and reported whenever this one is.
    pub fn link(&'static self, other: &'static Self) {
        let mut registry = registry::lock();
        if !registry.links.contains(&(self, other)) {
            registry.links.push((self, other));
        }
        registry.apply_suspensions();
    }

    /// As [`suspend`](crate::suspend), for this context and those that it links.
    pub fn suspend(&'static self) {
        suspend(Some(self), true);
    }

    /// Undoes one [`Self::suspend`].
    pub fn resume(&'static self) {
        suspend(Some(self), false);
    }

    #[inline]
    pub(crate) fn is_suspended(&self) -> bool {
        self.clock.load(Relaxed) < 0
    }

    /// Its own clock, when the real one reads `time`.
    #[inline]
    pub(crate) fn active_time(&self, time: i64) -> i64 {
        let clock = self.clock.load(Relaxed);
        if clock < 0 { -clock } else { time - clock }
    }
}

pub fn suspend(context: Option<&'static Context>, is_suspended: bool) {
    let Some(arena) = process::arena() else { return };
    let mut registry = registry::lock();
    if is_suspended {
        registry.suspensions.push(context);
    } else if let Some(index) = registry.suspensions.iter().position(|other| *other == context) {
        registry.suspensions.swap_remove(index);
    } else {
        registry.complain(arena, "resumes had no suspend to undo".into());
    }
    registry.apply_suspensions();
}

impl Registry {
    pub fn context(&mut self, name: &str) -> &'static Context {
        self.contexts.iter().copied().find(|context| context.name == name).unwrap_or_else(|| {
            let context = &*Box::leak(Box::new(Context { name: name.into(), clock: 0.into() }));
            self.contexts.push(context);
            self.apply_suspensions();
            context
        })
    }

    /// Some contexts, with all that they link.
    pub fn with_links(&self, mut contexts: Vec<&'static Context>) -> Vec<&'static Context> {
        while let Some(&(_, to)) =
            self.links.iter().find(|(from, to)| contexts.contains(from) && !contexts.contains(to))
        {
            contexts.push(to);
        }
        contexts
    }

    fn apply_suspensions(&self) {
        let (suspended, time) =
            (self.with_links(self.suspensions.iter().copied().flatten().collect()), now());
        for context in &self.contexts {
            let reading = context.active_time(time);
            let stands = self.suspensions.contains(&None) || suspended.contains(context);
            context.clock.store(if stands { -reading } else { time - reading }, Relaxed);
        }
    }
}
