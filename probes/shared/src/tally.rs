//! The sums of a timer's runs.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

/// What some runs of one timer add up to. Suspended time is in none of the figures.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Tally {
    /// The runs, recursive ones too.
    pub count: i64,
    /// Their time. That of a recursive run is in the run around it, and is not added again.
    pub total: i64,
    /// Their time, less that of the timers inside them.
    pub own: i64,
    /// The fastest.
    pub min: i64,
    /// The slowest.
    pub max: i64,
}

impl Tally {
    /// The tally of one run.
    #[inline]
    pub fn of_one(time: i64, own: i64, is_recursive: bool) -> Self {
        Self { count: 1, total: if is_recursive { 0 } else { time }, own, min: time, max: time }
    }

    /// Counts the runs of `other` as well.
    #[inline]
    pub fn add(&mut self, other: Self) {
        if other.count == 0 {
            return;
        }
        self.min = if self.count == 0 { other.min } else { self.min.min(other.min) };
        self.max = self.max.max(other.max);
        self.count = self.count.wrapping_add(other.count);
        self.total = self.total.wrapping_add(other.total);
        self.own = self.own.wrapping_add(other.own);
    }

    /// Its figures, in order.
    #[inline]
    pub fn words(self) -> [i64; 5] {
        [self.count, self.total, self.own, self.min, self.max]
    }

    /// The reverse of [`Self::words`].
    #[inline]
    pub fn from_words([count, total, own, min, max]: [i64; 5]) -> Self {
        Self { count, total, own, min, max }
    }

    /// Reads one that another thread may be adding to.
    #[inline]
    pub fn load(cells: &[AtomicI64; 5]) -> Self {
        Self::from_words(std::array::from_fn(|index| cells[index].load(Relaxed)))
    }

    /// Adds itself to one that only this thread writes.
    #[inline]
    pub fn add_to(self, cells: &[AtomicI64; 5]) {
        let mut sum = Self::load(cells);
        sum.add(self);
        cells.iter().zip(sum.words()).for_each(|(cell, word)| cell.store(word, Relaxed));
    }
}

/// The nodes that ran or are above one that did, with their depths: each under its parent, and the
/// dearest first. A node is its parent's index, which is below its own, and its tally.
pub fn tree_order(nodes: &[(Option<usize>, Tally)]) -> Vec<(usize, usize)> {
    let (mut children, mut roots) = (vec![Vec::new(); nodes.len()], Vec::new());
    // A timer that is still running weighs what is under it.
    let mut weights: Vec<i64> = vec![0; nodes.len()];
    for (index, &(parent, tally)) in nodes.iter().enumerate().rev() {
        if tally.count > 0 || !children[index].is_empty() {
            weights[index] = weights[index].max(tally.total);
            parent.inspect(|&parent| weights[parent] = weights[parent].saturating_add(weights[index]));
            parent.map_or(&mut roots, |parent| &mut children[parent]).push(index);
        }
    }
    let lightest_first = |mut siblings: Vec<usize>, depth: usize| {
        siblings.sort_by_key(|&index| weights[index]);
        siblings.into_iter().map(move |index| (index, depth))
    };
    let (mut order, mut waiting) = (Vec::new(), lightest_first(roots, 0).collect::<Vec<_>>());
    while let Some((index, depth)) = waiting.pop() {
        order.push((index, depth));
        waiting.extend(lightest_first(std::mem::take(&mut children[index]), depth + 1));
    }
    order
}
