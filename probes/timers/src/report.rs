//! The program's own report.

use crate::{Context, counter, registry};
use rprof_probe_shared::report::{Column, CounterRow, Report, TimerRow};
use rprof_probe_shared::tally::{Tally, tree_order};
use std::sync::Arc;

/// A row of the timer tree, as a custom column sees it. Times are nanoseconds.
pub struct TimerFigures<'a> {
    /// Its context.
    pub context: &'a str,
    /// Its name.
    pub name: &'a str,
    /// Its count, total, self (`own`), fastest and slowest.
    pub tally: Tally,
    /// The frames of the whole run.
    pub frames: i64,
}

/// A row of the counters, as a custom column sees it.
pub struct CounterFigures<'a> {
    /// Its context.
    pub context: &'a str,
    /// Its name.
    pub name: &'a str,
    /// Its total, or its last level.
    pub value: i64,
    /// The frames of the whole run.
    pub frames: i64,
}

type TimerCell = dyn Fn(&TimerFigures<'_>) -> String + Send + Sync;
type CounterCell = dyn Fn(&CounterFigures<'_>) -> String + Send + Sync;

#[derive(Clone)]
pub struct Columns {
    timers: Vec<(String, Arc<TimerCell>)>,
    counters: Vec<(String, Arc<CounterCell>)>,
}

impl Columns {
    pub const fn new() -> Self {
        Self { timers: Vec::new(), counters: Vec::new() }
    }
}

/// Adds a column to the report's timer tree.
pub fn add_timer_column(title: &str, cell: impl Fn(&TimerFigures<'_>) -> String + Send + Sync + 'static) {
    registry::lock().columns.timers.push((title.into(), Arc::new(cell)));
}

/// Adds a column to the report's counters.
pub fn add_counter_column(title: &str, cell: impl Fn(&CounterFigures<'_>) -> String + Send + Sync + 'static) {
    registry::lock().columns.counters.push((title.into(), Arc::new(cell)));
}

/// The report so far, on a context and those that it links, or on all. Empty if nothing ran.
pub fn report(context: Option<&'static Context>) -> String {
    let frames = i64::from(counter::frames());
    let registry = registry::lock();
    let contexts =
        context.map_or_else(|| registry.contexts.clone(), |context| registry.with_links(vec![context]));
    // A timer of another context is passed over, and those under it move up.
    let mut nodes: Vec<(Option<usize>, Tally)> = Vec::new();
    let is_shown = |node: usize| contexts.contains(&registry.nodes[node].timer.context);
    for node in &registry.nodes {
        let parent =
            node.parent.and_then(|parent| if is_shown(parent) { Some(parent) } else { nodes[parent].0 });
        nodes.push((parent, Tally::default()));
    }
    for edge in registry.edges.iter().filter(|edge| is_shown(edge.node)) {
        nodes[edge.node].1.add(Tally::load(&edge.tally));
    }
    let timer = |(index, depth): (usize, usize)| {
        let timer = registry.nodes[index].timer;
        TimerRow {
            context: timer.context.name().into(),
            name: timer.name.clone(),
            depth,
            tally: nodes[index].1,
        }
    };
    let timers: Vec<_> = tree_order(&nodes).into_iter().map(timer).collect();
    let complaints = registry
        .complaints
        .iter()
        .map(|(message, complaint)| format!("warning: {} {message}\n", complaint.count));
    let (complaints, columns): (String, _) = (complaints.collect(), registry.columns.clone());
    // A column's code may itself count and time.
    drop(registry);

    let mut counters: Vec<_> = counter::all().filter(|counter| contexts.contains(&counter.context)).collect();
    counters.sort_by_key(|counter| (counter.context.name(), &counter.name));
    let counters: Vec<_> = counters.into_iter().map(|counter| (counter, counter.value())).collect();
    let of_timers = |(title, cell): &(String, Arc<TimerCell>)| -> Column {
        let text = |row: &TimerRow| {
            cell(&TimerFigures { context: &row.context, name: &row.name, tally: row.tally, frames })
        };
        (title.clone(), timers.iter().map(text).collect())
    };
    let of_counters = |(title, cell): &(String, Arc<CounterCell>)| -> Column {
        let figures = counters.iter().map(|&(counter, value)| CounterFigures {
            context: counter.context.name(),
            name: &counter.name,
            value,
            frames,
        });
        (title.clone(), figures.map(|figures| cell(&figures)).collect())
    };
    let row = |&(counter, value): &(&counter::Counter, i64)| CounterRow {
        context: counter.context.name().into(),
        name: counter.name.clone(),
        value: value as f64,
        is_level: counter.is_level,
    };
    let report = Report {
        frames,
        timer_columns: columns.timers.iter().map(of_timers).collect(),
        counter_columns: columns.counters.iter().map(of_counters).collect(),
        counters: counters.iter().map(row).collect(),
        timers,
    };
    match report.text() {
        text if text.is_empty() => complaints,
        text => format!("rprof: process {}, {frames} frames\n\n{text}\n{complaints}", std::process::id()),
    }
}
