//! Works out the timer tree of spans that have only their names and times.

use foldhash::HashMap;
use rprof_model::instruments::{Counter, Log, Span, Timer};

/// Gives ids to the names of spans and counters, and fills a log with them.
#[derive(Default)]
pub struct Spans {
    pub log: Log,
    /// Timers with no parent, which stand for names until the spans are nested.
    names: Vec<Timer>,
    name_ids: HashMap<Timer, u32>,
    counters: HashMap<Counter, u32>,
}

impl Spans {
    pub fn name(&mut self, context: Option<&str>, name: &str) -> u32 {
        crate::intern(
            &mut self.name_ids,
            &mut self.names,
            Timer { parent: None, context: context.map(String::from), name: name.into() },
        )
    }

    pub fn counter(&mut self, counter: Counter) -> u32 {
        crate::intern(&mut self.counters, &mut self.log.counters, counter)
    }

    /// Puts each span under the one of its thread that holds it. Its `timer` has to be from [`Self::name`].
    pub fn nested(self) -> Log {
        let (mut log, mut nodes) = (self.log, HashMap::<(Option<u32>, u32), (u32, bool)>::default());
        let (spans, timers, mut name_of) = (&mut log.spans, &mut log.timers, Vec::new());
        spans.sort_by_key(|span| {
            (span.is_async, span.pid, span.tid, span.time, std::cmp::Reverse(span.duration))
        });
        let end = |span: &Span| span.time.saturating_add(span.duration);
        // The indexes of the spans that are open, each with the node that those inside it go under.
        let mut open: Vec<(usize, u32)> = Vec::new();
        for index in 0..spans.len() {
            let span = spans[index];
            let holds = |outer: &Span| {
                !span.is_async
                    && (outer.pid, outer.tid) == (span.pid, span.tid)
                    && span.time < end(outer)
                    && end(&span) <= end(outer)
            };
            while open.pop_if(|(outer, _)| !holds(&spans[*outer])).is_some() {}
            let position = open.last().map(|&(_, position)| position);
            let (timer, is_recursive) = *nodes.entry((position, span.timer)).or_insert_with(|| {
                // Looking further up would take quadratic time in a very deep tree.
                let mut above =
                    std::iter::successors(position, |&node| timers[node as usize].parent).take(1024);
                above
                    .find(|&node| name_of[node as usize] == span.timer)
                    .map(|same| (same, true))
                    .unwrap_or_else(|| {
                        timers.push(Timer { parent: position, ..self.names[span.timer as usize].clone() });
                        name_of.push(span.timer);
                        (timers.len() as u32 - 1, false)
                    })
            });
            if let Some(&(outer, _)) = open.last() {
                spans[outer].own = (spans[outer].own - span.duration).max(0);
            }
            spans[index] = Span { timer, is_recursive, depth: open.len() as u32, own: span.duration, ..span };
            open.push((index, position.filter(|_| is_recursive).unwrap_or(timer)));
        }
        spans.sort_by_key(|span| (span.time, span.depth));
        log
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depth_and_self_time_agree_with_the_tree_that_was_laid_out() {
        fn lay_out(random: &mut fastrand::Rng, time: &mut i64, depth: u32, all: &mut Vec<Span>) -> i64 {
            let start = std::mem::replace(time, *time + 1);
            let inner: i64 = (0..random.u32(..4).saturating_sub(depth / 2))
                .map(|_| lay_out(random, time, depth + 1, all))
                .sum();
            *time += random.i64(0..3);
            all.push(Span {
                timer: random.u32(..3),
                time: start,
                duration: *time - start,
                own: *time - start - inner,
                depth,
                ..Span::default()
            });
            *time - start
        }
        let mut random = fastrand::Rng::with_seed(10);
        let (mut spans, mut expected, mut time) = (Spans::default(), Vec::new(), 0);
        assert_eq!(["a", "b", "c"].map(|name| spans.name(None, name)), [0, 1, 2]);
        (0..300).for_each(|_| _ = lay_out(&mut random, &mut time, 0, &mut expected));
        spans.log.spans.extend(expected.iter().map(|span| Span { own: 0, depth: 0, ..*span }));
        random.shuffle(&mut spans.log.spans);
        expected.sort_by_key(|span| span.time);
        let log = spans.nested();
        assert!(
            log.spans
                .iter()
                .map(|span| (span.depth, span.own))
                .eq(expected.iter().map(|span| (span.depth, span.own)))
        );
        // Recursion makes no nodes, so three names have at most 3 + 6 + 6.
        assert!(log.timers.len() <= 15);
    }
}
