//! Sets of times, and the innermost interval at each time. An interval holds its start and not
//! its end.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

/// The times that any of some intervals hold.
#[derive(Clone, Debug, PartialEq)]
pub struct TimeSet {
    /// Sorted, apart from each other, and not empty.
    ranges: Vec<Range<i64>>,
    /// For each range, the length of all before it.
    before: Vec<i128>,
}

impl TimeSet {
    pub fn new(intervals: impl IntoIterator<Item = Range<i64>>) -> Self {
        let mut ranges: Vec<_> = intervals.into_iter().filter(|interval| !interval.is_empty()).collect();
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            kept.end = if touches { kept.end.max(next.end) } else { kept.end };
            touches
        });
        let lengths = ranges.iter().map(|range| i128::from(range.end) - i128::from(range.start));
        let before = lengths.scan(0, |sum, length| Some(std::mem::replace(sum, *sum + length))).collect();
        Self { ranges, before }
    }

    pub fn complement(&self) -> Self {
        let starts = [i64::MIN].into_iter().chain(self.ranges.iter().map(|range| range.end));
        let ends = self.ranges.iter().map(|range| range.start).chain([i64::MAX]);
        Self::new(starts.zip(ends).map(|(start, end)| start..end))
    }

    pub fn intersection(&self, other: &Self) -> Self {
        Self::new(self.complement().ranges.into_iter().chain(other.complement().ranges)).complement()
    }

    /// The last range that starts at or before `time`.
    fn index(&self, time: i64) -> Option<usize> {
        self.ranges.partition_point(|range| range.start <= time).checked_sub(1)
    }

    /// From its first time to its last.
    pub fn hull(&self) -> Option<Range<i64>> {
        Some(self.ranges.first()?.start..self.ranges.last()?.end)
    }

    pub fn contains(&self, time: i64) -> bool {
        self.index(time).is_some_and(|index| time < self.ranges[index].end)
    }

    /// How much of an interval is in the set.
    pub fn overlap(&self, interval: Range<i64>) -> i64 {
        let until = |time: i64| {
            self.index(time).map_or(0, |index| {
                let range = &self.ranges[index];
                self.before[index] + i128::from(time.min(range.end)) - i128::from(range.start)
            })
        };
        (until(interval.end) - until(interval.start)).max(0) as i64
    }
}

/// Finds the shortest of some intervals that holds a time. Of equals, the last given wins.
pub struct Innermost {
    /// From each time on, until the next: the interval's row.
    changes: Vec<(i64, Option<u32>)>,
}

impl Innermost {
    pub fn new(intervals: impl IntoIterator<Item = (u32, Range<i64>)>) -> Self {
        let mut intervals: Vec<_> = intervals.into_iter().collect();
        intervals.sort_unstable_by_key(|(_, interval)| interval.start);
        let mut times: Vec<i64> =
            intervals.iter().flat_map(|(_, interval)| [interval.start, interval.end]).collect();
        times.sort_unstable();
        times.dedup();
        let (mut waiting, mut open) = (intervals.into_iter().peekable(), BinaryHeap::new());
        let innermost_from = |time: i64| {
            while let Some((row, interval)) = waiting.next_if(|(_, interval)| interval.start <= time) {
                open.push((Reverse(interval.end.abs_diff(interval.start)), row, interval.end));
            }
            while open.peek().is_some_and(|&(.., end)| end <= time) {
                open.pop();
            }
            (time, open.peek().map(|&(_, row, _)| row))
        };
        Self { changes: times.into_iter().map(innermost_from).collect() }
    }

    pub fn at(&self, time: i64) -> Option<u32> {
        self.changes[self.changes.partition_point(|&(from, _)| from <= time).checked_sub(1)?].1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_intervals(random: &mut fastrand::Rng) -> Vec<Range<i64>> {
        (0..random.usize(..8))
            .map(|_| random.i64(-20..40))
            .collect::<Vec<_>>()
            .into_iter()
            .map(|start| start..start + random.i64(0..15))
            .collect()
    }

    #[test]
    fn sets_agree_with_testing_each_interval() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let (first, second) = (random_intervals(&mut random), random_intervals(&mut random));
            let holds = |intervals: &[Range<i64>], time: i64| {
                intervals.iter().any(|interval| interval.contains(&time))
            };
            let set = TimeSet::new(first.clone()).intersection(&TimeSet::new(second.clone()).complement());
            let expected = |time: &i64| holds(&first, *time) && !holds(&second, *time);
            assert!((-30..70).all(|time| set.contains(time) == expected(&time)));
            for interval in random_intervals(&mut random) {
                assert_eq!(set.overlap(interval.clone()), interval.clone().filter(expected).count() as i64);
                assert_eq!(
                    set.overlap(interval.clone()) + set.complement().overlap(interval.clone()),
                    interval.end - interval.start
                );
            }
        }
    }

    #[test]
    fn innermost_agrees_with_a_naive_join() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..500 {
            let intervals: Vec<_> = (0..).zip(random_intervals(&mut random)).collect();
            let innermost = Innermost::new(intervals.clone());
            for time in -30..70 {
                let holding = intervals.iter().filter(|(_, interval)| interval.contains(&time));
                let shortest = holding.max_by_key(|(row, interval)| (interval.start - interval.end, *row));
                assert_eq!(innermost.at(time), shortest.map(|(row, _)| *row));
            }
        }
    }
}
