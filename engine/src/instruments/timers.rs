//! The timer tree.

use crate::query::run;
use crate::query::{columns, named};
use crate::session::Reader;
use polars::prelude::*;
use rprof_model::instruments::{Log, Timer};
use rprof_model::{Result, error};
use rprof_probe_shared::report::TimerRow;
use rprof_probe_shared::tally::{Tally, tree_order};

/// A path keeps the end of so many bytes, so that a deep tree does not take quadratic room.
const LONGEST_PATH: usize = 4096;

#[derive(Default)]
pub struct TimerTree {
    /// By id.
    pub timers: Vec<Timer>,
    nodes: Vec<(Option<usize>, Tally)>,
}

pub fn dangling() -> rprof_model::Error {
    error!("the instruments' data is damaged: it refers to names that it lacks")
}

impl TimerTree {
    fn push(&mut self, timer: Timer, tally: Tally) -> Result<()> {
        let parent = timer.parent.map(|parent| parent as usize);
        (parent < Some(self.timers.len())).then_some(()).ok_or_else(dangling)?;
        self.nodes.push((parent, tally));
        self.timers.push(timer);
        Ok(())
    }

    pub fn add(&mut self, log: &Log) -> Result<()> {
        log.timers.iter().try_for_each(|timer| self.push(timer.clone(), Tally::default()))?;
        let spans = log.spans.iter().map(|span| {
            (
                span.timer,
                Tally::of_one(span.duration.saturating_sub(span.suspended), span.own, span.is_recursive),
            )
        });
        for (timer, tally) in
            spans.chain(log.tallies.iter().map(|&(timer, words)| (timer, Tally::from_words(words))))
        {
            self.nodes.get_mut(timer as usize).ok_or_else(dangling)?.1.add(tally);
        }
        Ok(())
    }

    pub fn reset(&mut self) {
        self.nodes.iter_mut().for_each(|(_, tally)| *tally = Tally::default());
    }

    /// Each under its parent, and the dearest first.
    pub fn rows(&self) -> Vec<TimerRow> {
        let row = |(index, depth): (usize, usize)| {
            let Timer { context, name, .. } = self.timers[index].clone();
            TimerRow { context: context.unwrap_or_default(), name, depth, tally: self.nodes[index].1 }
        };
        tree_order(&self.nodes).into_iter().map(row).collect()
    }

    /// The nodes that have runs under them and none of their own.
    pub fn unfinished(&self) -> usize {
        tree_order(&self.nodes).into_iter().filter(|&(index, _)| self.nodes[index].1.count == 0).count()
    }

    /// The `timers` table. `id` gives each node's id in it.
    pub fn table(&self, id: impl Fn(usize) -> i64) -> Result<DataFrame> {
        let mut paths: Vec<String> = Vec::new();
        let row = |(index, depth): (usize, usize)| {
            paths.truncate(depth);
            let name = &self.timers[index].name;
            let path = paths.last().map_or_else(|| name.clone(), |above| format!("{above}/{name}"));
            paths.push(path[path.ceil_char_boundary(path.len().saturating_sub(LONGEST_PATH))..].into());
            (index, depth, paths[depth].clone(), Some(self.nodes[index].1).filter(|tally| tally.count > 0))
        };
        let rows: Vec<_> = tree_order(&self.nodes).into_iter().map(row).collect();
        columns!(rows, |(index, depth, path, tally)|
            "context" => self.timers[*index].context.as_deref(),
            "name" => &*self.timers[*index].name,
            "path" => &**path,
            "count" => tally.map_or(0, |tally| tally.count),
            "total" => tally.map(|tally| tally.total),
            "self" => tally.map(|tally| tally.own),
            "min" => tally.map(|tally| tally.min),
            "max" => tally.map(|tally| tally.max),
            "depth" => *depth as i64,
            "timer" => id(*index),
            "parent" => self.nodes[*index].0.map(&id))
    }

    /// The reverse of [`Self::table`]: the tree, and each node's id.
    pub fn of_table(table: LazyFrame) -> Result<(Self, Vec<i64>)> {
        let table = run::collect(table.sort(["timer"], SortMultipleOptions::new()))?;
        let rows = Reader(&table);
        let (numbers, texts) = (|name| rows.integers(name), |name| rows.texts(name));
        let (ids, parents): (Vec<i64>, _) =
            (numbers("timer")?.into_iter().flatten().collect(), numbers("parent")?);
        let figures =
            ["count", "total", "self", "min", "max"].into_iter().map(numbers).collect::<Result<Vec<_>>>()?;
        let mut tree = Self::default();
        for (row, (context, name)) in
            texts("context")?.into_iter().zip(texts("name")?).enumerate().take(ids.len())
        {
            let parent =
                parents[row].and_then(|parent| ids.binary_search(&parent).ok()).map(|index| index as u32);
            let timer =
                Timer { parent, context: context.map(String::from), name: name.unwrap_or_default().into() };
            tree.push(
                timer,
                Tally::from_words(std::array::from_fn(|figure| figures[figure][row].unwrap_or(0))),
            )?;
        }
        Ok((tree, ids))
    }
}

/// The `timers` table, worked out again from some of its `spans`.
pub fn of_spans(timers: LazyFrame, spans: LazyFrame) -> Result<DataFrame> {
    let time = || named("duration") - named("suspended");
    let sums = spans.group_by([named("timer")]).agg([
        len().cast(DataType::Int64).alias("count"),
        (time() * named("recursive").not().cast(DataType::Int64)).sum().alias("total"),
        named("self").sum(),
        time().min().alias("min"),
        time().max().alias("max"),
    ]);
    let names = timers.select(["timer", "parent", "context", "name"].map(named));
    let (tree, ids) = TimerTree::of_table(names.left_join(sums, named("timer"), named("timer")))?;
    tree.table(|index| ids[index])
}
