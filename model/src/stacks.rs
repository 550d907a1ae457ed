//! Stacks as a prefix tree.

use crate::LocationId;
use foldhash::HashMap;

/// A node of the [`StackTree`]: the stack that runs from a root down to it.
pub type StackId = u32;

/// Every distinct stack. A parent's id is below its child's, so one sweep visits callers first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StackTree {
    parents: Vec<StackId>,
    locations: Vec<LocationId>,
}

const NONE: StackId = StackId::MAX;

impl StackTree {
    /// The number of stacks.
    pub fn len(&self) -> usize {
        self.parents.len()
    }

    /// Whether there is no stack.
    pub fn is_empty(&self) -> bool {
        self.parents.is_empty()
    }

    /// Adds the stack that continues `parent`, which must exist, with `location`.
    pub fn push(&mut self, parent: Option<StackId>, location: LocationId) -> StackId {
        self.parents.push(parent.unwrap_or(NONE));
        self.locations.push(location);
        (self.len() - 1) as StackId
    }

    /// The stack of the caller.
    #[inline]
    pub fn parent(&self, stack: StackId) -> Option<StackId> {
        Some(self.parents[stack as usize]).filter(|&parent| parent != NONE)
    }

    /// The innermost frame.
    #[inline]
    pub fn location(&self, stack: StackId) -> LocationId {
        self.locations[stack as usize]
    }

    /// Each stack's parent and location, by id.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Option<StackId>, LocationId)> + ExactSizeIterator {
        (0..self.len() as StackId).map(|stack| (self.parent(stack), self.location(stack)))
    }

    /// The frames of a stack, innermost first.
    pub fn frames(&self, stack: StackId) -> impl Iterator<Item = LocationId> {
        std::iter::successors(Some(stack), |&at| self.parent(at)).map(|at| self.location(at))
    }

    /// A value for each stack, worked out from its caller's value and its own frame.
    pub fn inherit<T: Copy>(&self, root: T, mut step: impl FnMut(T, LocationId) -> T) -> Vec<T> {
        let mut values: Vec<T> = Vec::with_capacity(self.len());
        for (parent, location) in self.iter() {
            values.push(step(parent.map_or(root, |parent| values[parent as usize]), location));
        }
        values
    }
}

/// Finds or adds stacks in a [`StackTree`].
#[derive(Default)]
pub struct StackInterner {
    /// By stack. Most have one child, which is found here without the cache miss of a hash table.
    first_children: Vec<StackId>,
    other_children: HashMap<(StackId, LocationId), StackId>,
    /// The path of the last stack, root first. Neighbouring samples share most of it.
    last: Vec<(LocationId, StackId)>,
}

impl StackInterner {
    /// An interner that knows the stacks already in `tree`.
    pub fn over(tree: &StackTree) -> Self {
        let mut interner = Self { first_children: vec![NONE; tree.len()], ..Self::default() };
        for (stack, (parent, location)) in (0..).zip(tree.iter()) {
            match parent.map(|parent| &mut interner.first_children[parent as usize]) {
                Some(first @ &mut NONE) => *first = stack,
                _ => _ = interner.other_children.insert((parent.unwrap_or(NONE), location), stack),
            }
        }
        interner
    }

    /// The id of the stack that continues `parent` with `location`.
    #[inline]
    pub fn child(&mut self, tree: &mut StackTree, parent: Option<StackId>, location: LocationId) -> StackId {
        self.first_children.resize(tree.len(), NONE);
        match parent.map(|parent| &mut self.first_children[parent as usize]) {
            Some(first @ &mut NONE) => {
                *first = tree.push(parent, location);
                *first
            }
            Some(&mut first) if tree.location(first) == location => first,
            _ => *self
                .other_children
                .entry((parent.unwrap_or(NONE), location))
                .or_insert_with(|| tree.push(parent, location)),
        }
    }

    /// The id of the stack with these frames, innermost first. There must be at least one.
    pub fn intern(&mut self, tree: &mut StackTree, frames: &[LocationId]) -> StackId {
        let outermost_first = frames.iter().rev();
        let shared = self.last.iter().zip(outermost_first.clone()).take_while(|(a, b)| a.0 == **b).count();
        self.last.truncate(shared);
        let mut stack = self.last.last().map(|&(_, stack)| stack);
        for &location in outermost_first.skip(shared) {
            let child = self.child(tree, stack, location);
            self.last.push((location, child));
            stack = Some(child);
        }
        stack.expect("a stack has a frame")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_stacks_and_only_they_share_an_id() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut tree, mut interner) = (StackTree::default(), StackInterner::default());
        let mut ids = HashMap::default();
        for round in 0..5000 {
            if round == 2500 {
                interner = StackInterner::over(&tree);
            }
            let frames: Vec<_> = (0..random.usize(1..7)).map(|_| random.u32(..3)).collect();
            let stack = interner.intern(&mut tree, &frames);
            assert_eq!(tree.frames(stack).collect::<Vec<_>>(), frames);
            assert!(tree.parent(stack) < Some(stack));
            assert_eq!(*ids.entry(frames).or_insert(stack), stack);
        }
    }
}
