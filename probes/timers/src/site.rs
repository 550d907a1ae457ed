//! A place in the program's code that names a timer or a counter.

use crate::counter::Counter;
use crate::registry::{self, Kind, Timer};
use crate::{process, thread};
use std::borrow::Cow;
use std::marker::PhantomData;
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

/// A context and a name.
pub type Names<'a> = (Cow<'a, str>, Cow<'a, str>);

/// What `rprof.h` tests for before it calls in.
const OFF: *mut () = without_provenance_mut(1);

/// Remembers what its names led to. One site serves one of its methods. Each takes the names as a
/// function, and whether they are the same at every call.
#[derive(Default)]
#[repr(transparent)]
pub struct Site(AtomicPtr<()>);

/// A running timer, which stops when this is dropped. It stays in its thread.
#[must_use]
#[repr(transparent)]
pub struct Scope(Option<&'static Timer>, PhantomData<*const ()>);

impl Drop for Scope {
    #[inline]
    fn drop(&mut self) {
        self.0.inspect(|timer| thread::stop(timer));
    }
}

impl Site {
    /// One that has not been reached yet.
    pub const fn new() -> Self {
        Self(AtomicPtr::new(null_mut()))
    }

    /// `T` has to be what `kind` gives.
    #[inline]
    fn find<'a, T>(
        &self,
        kind: Kind,
        names: impl FnOnce() -> Names<'a>,
        is_fixed: bool,
    ) -> Option<&'static T> {
        if cfg!(feature = "disable") {
            return None;
        }
        let mut found = self.0.load(Acquire);
        if found.is_null() {
            found = self.look_up(kind, &names(), is_fixed);
        }
        // SAFETY: the registry never frees what it gives, and a site always asks for the same kind.
        (found != OFF).then(|| unsafe { &*found.cast() })
    }

    #[cold]
    fn look_up(&self, kind: Kind, (context, name): &Names<'_>, is_fixed: bool) -> *mut () {
        let found = match process::arena() {
            None => OFF,
            Some(_) if is_fixed => registry::lock().find(kind, context, name),
            Some(_) => return thread::find(kind, context, name),
        };
        self.0.store(found, Release);
        found
    }

    /// Starts its timer, until the result is dropped.
    #[inline]
    pub fn scope<'a>(&self, names: impl FnOnce() -> Names<'a>, is_fixed: bool) -> Scope {
        let timer = self.find(Kind::Timer, names, is_fixed);
        Scope(timer.inspect(|timer| thread::start(timer, true)), PhantomData)
    }

    /// Starts its timer, until [`Self::stop`] of the same names in the same thread.
    #[inline]
    pub fn start<'a>(&self, names: impl FnOnce() -> Names<'a>, is_fixed: bool) {
        self.find(Kind::Timer, names, is_fixed).inspect(|timer| thread::start(timer, false));
    }

    /// Stops its timer.
    #[inline]
    pub fn stop<'a>(&self, names: impl FnOnce() -> Names<'a>, is_fixed: bool) {
        self.find(Kind::Timer, names, is_fixed).inspect(|timer| thread::stop(timer));
    }

    /// Adds to its counter.
    #[inline]
    pub fn count<'a>(&self, names: impl FnOnce() -> Names<'a>, is_fixed: bool, amount: i64) {
        self.find::<Counter>(Kind::Amount, names, is_fixed).inspect(|counter| counter.add(amount));
    }

    /// Sets its level.
    #[inline]
    pub fn level<'a>(&self, names: impl FnOnce() -> Names<'a>, is_fixed: bool, value: i64) {
        self.find::<Counter>(Kind::Level, names, is_fixed).inspect(|counter| counter.set(value));
    }
}
