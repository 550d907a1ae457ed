//! Gives each sample the generated function that was at its address at its time.

use foldhash::HashMap;
use rprof_model::{LocationId, StackId, StackInterner, StackTree};

/// The addresses that a runtime used for one function after another.
#[derive(Default)]
pub struct ReusedCode {
    /// For a location, the later locations that replace it, each with its time.
    successors: HashMap<LocationId, Vec<(i64, LocationId)>>,
    /// Which of the recorded stacks hold such a location, and the means to add their variants.
    affected: Option<(Vec<bool>, StackInterner)>,
}

impl ReusedCode {
    pub(super) fn add(&mut self, location: LocationId, since: i64, successor: LocationId) {
        self.successors.entry(location).or_default().push((since, successor));
    }

    /// The stack that the recorded `stack` was at `time`. It is added to `tree` if it is new.
    pub fn stack_at(&mut self, tree: &mut StackTree, stack: StackId, time: i64) -> StackId {
        if self.successors.is_empty() {
            return stack;
        }
        let (affected, interner) = self.affected.get_or_insert_with(|| {
            let affected =
                tree.inherit(false, |above, location| above || self.successors.contains_key(&location));
            (affected, StackInterner::over(tree))
        });
        if !affected[stack as usize] {
            return stack;
        }
        let current = |location| {
            let successors = self.successors.get(&location).into_iter().flatten();
            successors.take_while(|(since, _)| *since <= time).last().map_or(location, |&(_, later)| later)
        };
        let frames: Vec<_> = tree.frames(stack).map(current).collect();
        interner.intern(tree, &frames)
    }
}
