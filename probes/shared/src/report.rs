//! The report on timers and counters, which a program prints at its exit and the shell for a session.

use crate::tally::Tally;

const BAR_WIDTH: usize = 10;

/// A node of the timer tree.
pub struct TimerRow {
    /// Its context.
    pub context: String,
    /// Its name.
    pub name: String,
    /// How many nodes are above it.
    pub depth: usize,
    /// Its runs. There are none if it is still running.
    pub tally: Tally,
}

/// A counter.
pub struct CounterRow {
    /// Its context.
    pub context: String,
    /// Its name.
    pub name: String,
    /// The sum of an amount, or the last of a level.
    pub value: f64,
    /// Whether it is a level.
    pub is_level: bool,
}

/// A column's title, and its text in each row.
pub type Column = (String, Vec<String>);

/// What the report says.
#[derive(Default)]
pub struct Report {
    /// The frames that ended, suspended or not.
    pub frames: i64,
    /// Each under its parent.
    pub timers: Vec<TimerRow>,
    /// In any order.
    pub counters: Vec<CounterRow>,
    /// The user's own columns for the timers.
    pub timer_columns: Vec<Column>,
    /// And for the counters.
    pub counter_columns: Vec<Column>,
}

/// Each row's share of its parent, from 0 to 1. A root's is of all the roots.
pub fn shares_of_parents(rows: &[TimerRow]) -> Vec<Option<f64>> {
    let mut above =
        vec![rows.iter().filter(|row| row.depth == 0).map(|row| row.tally.total as f64).sum::<f64>()];
    let share = |row: &TimerRow| {
        above.resize(row.depth + 1, 0.0);
        above.push(row.tally.total as f64);
        (row.tally.count > 0 && above[row.depth] > 0.0).then(|| row.tally.total as f64 / above[row.depth])
    };
    rows.iter().map(share).collect()
}

/// A bar for a share, in eighths of a character.
pub fn bar(share: f64) -> String {
    let eighths = (share.clamp(0.0, 1.0) * (BAR_WIDTH * 8) as f64).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

fn column<R>(title: &str, rows: &[R], cell: impl FnMut(&R) -> Option<String>) -> Column {
    (title.into(), rows.iter().map(cell).map(|text| text.unwrap_or("-".into())).collect())
}

/// The columns from `numbers.start` to `numbers.end` are aligned to the right.
fn table(columns: &[Column], numbers: std::ops::Range<usize>) -> String {
    let mut lines = vec![String::new(); columns[0].1.len() + 1];
    for (index, (title, cells)) in columns.iter().enumerate() {
        let texts =
            || [title].into_iter().chain(cells).map(|text| text.replace(char::is_control, "\u{fffd}"));
        let width = texts().map(|text| text.chars().count()).max().unwrap_or(0);
        for (line, text) in lines.iter_mut().zip(texts()) {
            *line += &if numbers.contains(&index) {
                format!("{text:>width$}  ")
            } else {
                format!("{text:width$}  ")
            };
        }
    }
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
}

impl Report {
    fn counter_table(&self) -> String {
        let number =
            |value: f64| if value.fract() == 0.0 { format!("{value}") } else { format!("{value:.2}") };
        let rows = &self.counters;
        let mut columns = vec![
            column("Counter", rows, |row| Some(row.name.clone())),
            column("context", rows, |row| Some(row.context.clone())),
            column("total", rows, |row| (!row.is_level).then(|| number(row.value))),
        ];
        let per_frame =
            |row: &CounterRow| (!row.is_level).then(|| format!("{:.2}", row.value / self.frames as f64));
        columns.extend((self.frames > 0).then(|| column("per frame", rows, per_frame)));
        let level = |row: &CounterRow| row.is_level.then(|| number(row.value));
        columns.extend(rows.iter().any(|row| row.is_level).then(|| column("last level", rows, level)));
        let numbers = 2..columns.len();
        table(&[columns, self.counter_columns.clone()].concat(), numbers)
    }

    fn timer_table(&self) -> String {
        let (rows, shares) = (&self.timers, shares_of_parents(&self.timers));
        let time = |title: &str, figure: fn(&Tally) -> i64, divisor: i64| {
            column(title, rows, |row| {
                (row.tally.count > 0)
                    .then(|| format!("{:.3}", figure(&row.tally) as f64 / 1e6 / divisor as f64))
            })
        };
        let mut columns = vec![
            column("Timer (ms)", rows, |row| Some("  ".repeat(row.depth) + &row.name)),
            column("context", rows, |row| Some(row.context.clone())),
            column("count", rows, |row| Some(row.tally.count.to_string())),
            time("total", |tally| tally.total, 1),
        ];
        columns.extend((self.frames > 0).then(|| time("per frame", |tally| tally.total, self.frames)));
        columns.extend([
            time("self", |tally| tally.own, 1),
            time("fastest", |tally| tally.min, 1),
            time("slowest", |tally| tally.max, 1),
            column("of parent", &shares, |share| share.map(|share| format!("{:.1}%", 100.0 * share))),
        ]);
        let numbers = 2..columns.len();
        columns.push(column("", &shares, |share| Some(share.map(bar).unwrap_or_default())));
        table(&[columns, self.timer_columns.clone()].concat(), numbers)
    }

    /// The counters and then the timer tree. Empty if there are neither.
    pub fn text(&self) -> String {
        let counters = (!self.counters.is_empty()).then(|| self.counter_table());
        let timers = (!self.timers.is_empty()).then(|| self.timer_table());
        counters.into_iter().chain(timers).collect::<Vec<_>>().join("\n\n")
    }
}
