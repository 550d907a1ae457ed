//! The figures of one run that a comparison looks at.

use super::View;
use crate::session::Reader;
use crate::{Dataframe, Session};
use polars::prelude::PlIndexMap;
use rprof_model::{Ending, Result};

/// In the order that they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Total,
    Frames,
    Timer,
    Counter,
    Function,
}

impl Kind {
    pub fn name(self) -> &'static str {
        ["total", "frames", "timer", "counter", "function"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Metric {
    pub kind: Kind,
    pub name: String,
    /// A function's module, or a timer's or counter's context.
    pub scope: Option<String>,
    pub unit: String,
}

#[derive(Default)]
pub struct Run {
    pub values: PlIndexMap<Metric, f64>,
    /// The metric that its functions add up to, and the weight of one sample.
    pub sampled: Option<(Metric, f64)>,
    /// The nanoseconds that its timers are a part of.
    pub length: f64,
}

impl Run {
    /// Adds rows of `name`, `scope`, `unit` and `value`.
    fn add(&mut self, kind: Kind, rows: &Dataframe, amount: f64) -> Result<()> {
        let rows = Reader(rows.collect()?);
        let (names, scopes, units) = (rows.texts("name")?, rows.texts("scope")?, rows.texts("unit")?);
        for (row, value) in rows.floats("value")?.into_iter().enumerate() {
            let (Some(name), Some(value)) = (names[row], value.filter(|value| value.is_finite())) else {
                continue;
            };
            let unit = units[row].unwrap_or("count").into();
            self.values.insert(
                Metric { kind, name: name.into(), scope: scopes[row].map(String::from), unit },
                value / amount,
            );
        }
        Ok(())
    }
}

impl Session {
    /// Amounts are divided as `basis` says. Frame times and levels are not.
    pub(super) fn metrics(&self, view: &View, basis: &str) -> Result<Run> {
        let (part, amount) = self.on_basis(basis, &self.steady_frames()?)?;
        let mut run = Run { length: part.covered() as f64 / amount, ..Run::default() };
        let total = |name: &str, unit: &str| Metric {
            kind: Kind::Total,
            name: name.into(),
            scope: None,
            unit: unit.into(),
        };
        if self.info().ended == Ending::Exit && self.covered() > 0 {
            run.values.insert(total("wall", "ns"), self.covered() as f64);
        }
        if !self.events()?.is_empty() {
            let ((events, event), tree) = (self.choose_events(view)?, part.call_tree(view, &["symbol"])?);
            let (unit, divisor) = (&events[0].unit, amount * self.shift());
            let name = match &*event {
                "cpu-clock" | "task-clock" => "cpu",
                "wall" => "cpu and waits",
                other => other,
            };
            run.values.insert(total(name, unit), tree.total as f64 / divisor);
            let samples: i64 = part.weights(view, &[], "count")?.stacks.iter().map(|row| row.weight).sum();
            let quantum =
                if self.info().edges_only || samples == 0 { 0.0 } else { tree.total as f64 / samples as f64 };
            run.sampled = Some((total(name, unit), quantum / divisor));
            for (key, cost) in
                tree.costs(|_, node| Some(tree.key(node.key))).into_iter().filter(|(_, cost)| cost.own != 0)
            {
                let metric = Metric {
                    kind: Kind::Function,
                    name: key.label(),
                    scope: key.module.map(String::from),
                    unit: unit.clone(),
                };
                run.values.insert(metric, cost.own as f64 / divisor);
            }
        }
        for percent in [50, 90, 99].into_iter().filter(|_| self.has("frames")) {
            let query = format!(
                "select 'frame p{percent}' as name, source as scope, 'ns' as unit, \
                 quantile_cont(cast(duration as double), 0.{percent}) as value from frames where frame > 0 group by source"
            );
            run.add(Kind::Frames, &self.sql(&query, &[])?, 1.0)?;
        }
        if self.has("timers") {
            let query = "select path as name, context as scope, 'ns' as unit, cast(sum(total) as double) as value from timers group by path, context";
            // Tallies are exact, where spans may have been dropped.
            let frames = if basis == "frame" { amount + 1.0 } else { amount };
            run.add(Kind::Timer, &self.sql(query, &[])?, frames)?;
        }
        for (kind, sum, amount) in
            [("amount", "sum", amount), ("level", "max", 1.0)].into_iter().filter(|_| self.has("counters"))
        {
            let query = format!(
                "select name, context as scope, unit, {sum}(value) as value from counters \
                 where kind = '{kind}' and value is not null group by name, context, unit"
            );
            run.add(Kind::Counter, &part.sql(&query, &[])?, amount)?;
        }
        Ok(run)
    }
}
