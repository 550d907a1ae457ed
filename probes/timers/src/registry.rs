//! Everything that has a name. It is locked only when a name, or a path of timers, is first met.
//! Nothing in it is ever freed.

use crate::context::Context;
use crate::counter::{self, Counter};
use crate::report::Columns;
use crate::thread::{Edge, Thread};
use rprof_probe_shared::arena::{Arena, Meaning};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Timer,
    Amount,
    Level,
}

pub struct Timer {
    pub context: &'static Context,
    pub name: String,
}

/// A node of the timer tree. Its parent has a lower index.
pub struct Node {
    pub parent: Option<usize>,
    pub timer: &'static Timer,
    pub definition: u32,
}

/// A mistake of the program's.
pub struct Complaint {
    pub count: i64,
    definition: u32,
}

pub struct Registry {
    /// The address of a [`Timer`] or a [`Counter`].
    named: BTreeMap<(Kind, String, String), usize>,
    node_indexes: BTreeMap<(Option<usize>, usize), usize>,
    pub nodes: Vec<Node>,
    /// Those of every thread.
    pub edges: Vec<&'static Edge>,
    /// Those of threads that have ended, for new ones to take.
    pub idle_threads: Vec<&'static mut Thread>,
    pub contexts: Vec<&'static Context>,
    /// A context, and one that is suspended and reported with it.
    pub links: Vec<(&'static Context, &'static Context)>,
    /// A context, or None for all, once for each suspension in force.
    pub suspensions: Vec<Option<&'static Context>>,
    /// By message.
    pub complaints: BTreeMap<String, Complaint>,
    pub columns: Columns,
}

pub fn lock() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> = Mutex::new(Registry {
        named: BTreeMap::new(),
        node_indexes: BTreeMap::new(),
        nodes: Vec::new(),
        edges: Vec::new(),
        idle_threads: Vec::new(),
        contexts: Vec::new(),
        links: Vec::new(),
        suspensions: Vec::new(),
        complaints: BTreeMap::new(),
        columns: Columns::new(),
    });
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Registry {
    /// The timer or the counter of this name.
    pub fn find(&mut self, kind: Kind, context: &str, name: &str) -> *mut () {
        counter::begin_first_frame();
        let found = self.context(context);
        let make = || match kind {
            Kind::Timer => Box::into_raw(Box::new(Timer { context: found, name: name.into() })) as usize,
            _ => std::ptr::from_ref(Counter::new(found, name, kind == Kind::Level)) as usize,
        };
        *self.named.entry((kind, context.into(), name.into())).or_insert_with(make) as *mut ()
    }

    /// The node that a run of `timer` counts in, when it starts under `position`, and whether
    /// that is a node above. So recursion makes no new nodes.
    pub fn node(&mut self, arena: &Arena, position: Option<usize>, timer: &'static Timer) -> (usize, bool) {
        let mut above = std::iter::successors(position, |&node| self.nodes[node].parent);
        if let Some(same) = above.find(|&node| std::ptr::eq(self.nodes[node].timer, timer)) {
            return (same, true);
        }
        let add = || {
            let parent = position.map_or(0, |node| self.nodes[node].definition);
            let definition = arena.define(Meaning::Timer, parent, timer.context.name(), &timer.name);
            self.nodes.push(Node { parent: position, timer, definition });
            self.nodes.len() - 1
        };
        (*self.node_indexes.entry((position, std::ptr::from_ref(timer) as usize)).or_insert_with(add), false)
    }

    /// Counts a mistake, for the report and for the shell.
    pub fn complain(&mut self, arena: &Arena, message: String) {
        let new = |message: &String| Complaint {
            count: 0,
            definition: arena.define(Meaning::Note, 0, "unbalanced-timers", message),
        };
        let complaint = self.complaints.entry(message).or_insert_with_key(new);
        complaint.count += 1;
        arena.definition(complaint.definition).values[0].fetch_add(1, Relaxed);
    }
}
