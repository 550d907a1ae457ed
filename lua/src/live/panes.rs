//! The live view's three tables.

use rprof_engine::instruments::{Figures, HotFunction, LiveCounter, TimerRow, bar, shares_of_parents};
use rprof_model::Unit;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pane {
    #[default]
    Functions,
    Timers,
    Counters,
}

/// A cell's text, and what it is sorted by if it is a number.
pub type Cell = (String, Option<f64>);

fn number(value: Option<f64>, unit: Unit) -> Cell {
    value
        .filter(|value| value.is_finite())
        .map_or(("-".into(), Some(f64::MIN)), |value| (unit.format(value), Some(value)))
}

fn text(text: &str) -> Cell {
    (text.into(), None)
}

impl Pane {
    /// Those that have something to show.
    pub fn shown(figures: &Figures) -> Vec<Self> {
        let all = [
            (Self::Functions, true),
            (Self::Timers, !figures.timers.is_empty()),
            (Self::Counters, !figures.counters.is_empty()),
        ];
        all.into_iter().filter(|(_, is_shown)| *is_shown).map(|(pane, _)| pane).collect()
    }

    pub fn title(self) -> &'static str {
        ["Functions", "Timers", "Counters"][self as usize]
    }

    /// Each one's title and width. The one of no width takes what is left. Sorting starts with the first.
    pub fn columns(self) -> &'static [(&'static str, u16)] {
        match self {
            Self::Functions => &[("self", 7), ("total", 7), ("symbol", 0), ("module", 18)],
            Self::Timers => &[
                ("tree", 0),
                ("total", 8),
                ("per frame", 10),
                ("self", 8),
                ("slowest", 8),
                ("count", 10),
                ("of parent", 10),
            ],
            Self::Counters => &[("name", 0), ("per frame", 11), ("last", 11), ("total", 14)],
        }
    }

    fn unsorted(self, figures: &Figures) -> Vec<Vec<Cell>> {
        let per_frame = |total: Option<f64>| total.map(|total| total / figures.frames as f64);
        let function = |row: &HotFunction| {
            vec![
                number(Some(row.self_pct), Unit::Percent),
                number(Some(row.total_pct), Unit::Percent),
                text(&row.symbol),
                text(&row.module),
            ]
        };
        let timer = |(row, share): (&TimerRow, Option<f64>)| {
            let time = |time: i64| (row.tally.count > 0).then_some(time as f64);
            let times = [
                time(row.tally.total),
                per_frame(time(row.tally.total)),
                time(row.tally.own),
                time(row.tally.max),
            ];
            let mut cells = vec![text(&("  ".repeat(row.depth) + &row.name))];
            cells.extend(times.map(|time| number(time, Unit::Duration)));
            cells.extend([
                number(Some(row.tally.count as f64), Unit::Count),
                (format!("{:10}", share.map(bar).unwrap_or_default()), share.or(Some(0.0))),
            ]);
            cells
        };
        let counter = |LiveCounter { counter, total, last }: &LiveCounter| {
            let (unit, total) = (
                counter.unit.as_deref().and_then(Unit::named).unwrap_or(Unit::Count),
                Some(*total).filter(|_| !counter.is_level),
            );
            vec![
                text(&counter.name),
                number(per_frame(total), unit),
                number(Some(*last), unit),
                number(total, unit),
            ]
        };
        match self {
            Self::Functions => figures.functions.iter().map(function).collect(),
            Self::Timers => {
                figures.timers.iter().zip(shares_of_parents(&figures.timers)).map(timer).collect()
            }
            Self::Counters => figures
                .counters
                .iter()
                .filter(|row| row.total != 0.0 || row.last != 0.0)
                .map(counter)
                .collect(),
        }
    }

    /// The rows with `filter` in a name, in any letter case: the greatest first, or by the alphabet.
    pub fn rows(self, figures: &Figures, sort: usize, filter: &str) -> Vec<Vec<Cell>> {
        let (mut rows, filter) = (self.unsorted(figures), filter.to_lowercase());
        rows.retain(|row| {
            row.iter().any(|(text, number)| number.is_none() && text.to_lowercase().contains(&filter))
        });
        if self == Self::Timers {
            if sort == 0 {
                return rows;
            }
            rows.iter_mut().for_each(|row| row[0].0 = row[0].0.trim_start().into());
        }
        rows.sort_by(|a, b| {
            a[sort].1.zip(b[sort].1).map_or_else(|| a[sort].0.cmp(&b[sort].0), |(a, b)| b.total_cmp(&a))
        });
        rows
    }
}
