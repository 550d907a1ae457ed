//! The report on a session's timers and counters, which is the one that a program prints itself.

use super::timers::TimerTree;
use crate::page::Block;
use crate::query::run::Checked;
use crate::{Dataframe, Session, Value};
use polars::prelude::*;
use rprof_model::Result;
use rprof_probe_shared::report::{CounterRow, Report};

/// A custom column: its title, and a function from a row's fields to its text.
pub type ReportColumn<'a> = (String, Box<dyn Fn(Vec<(&str, Value<'_>)>) -> Result<String> + 'a>);

fn cells(columns: &[ReportColumn<'_>], table: &Dataframe, frames: i64) -> Result<Vec<(String, Vec<String>)>> {
    let rows = table.rows(None)?;
    let column = |(title, cell): &ReportColumn<'_>| {
        let fields = |row| rows.row(row).chain([("frames", Value::Integer(frames))]).collect();
        Ok((title.clone(), (0..rows.count()).map(|row| cell(fields(row))).collect::<Result<_>>()?))
    };
    columns.iter().map(column).collect()
}

impl Session {
    /// The frames that figures per frame are of: the program's own, or else those of its busiest surface.
    fn frame_count(&self) -> Result<i64> {
        let query = "select count(*) as n, source = 'RPROF_FRAME' as is_own from frames group by source, surface, pid order by is_own desc, n desc";
        let counts = self.sql(query, &[])?;
        Ok(counts.collect()?.columns()[0].i64().checked()?.iter().next().flatten().unwrap_or(0))
    }

    /// The program's own counters, and its timer tree.
    pub fn timer_report(
        &self,
        timer_columns: &[ReportColumn<'_>],
        counter_columns: &[ReportColumn<'_>],
    ) -> Result<String> {
        let (timers, frames) = (self.table("timers")?, self.frame_count()?);
        let value = when(col("kind").first().eq(lit("level")))
            .then(col("value").sort_by([col("time")], Default::default()).last());
        let sums = self.table("counters")?.filter("name not like 'gl.%'", &[])?.lazy().group_by([
            col("context"),
            col("name"),
            col("kind").alias("of"),
        ]);
        let sums = sums.agg([value.otherwise(col("value").sum()).alias("total"), col("kind").first()]);
        let counters = Dataframe::new(
            sums.select(["context", "name", "kind", "total"].map(col))
                .sort(["context", "name"], Default::default()),
        )?;
        let rows = counters.rows(None)?;
        let counter = |row| {
            let fields: Vec<_> = rows.row(row).map(|(_, value)| value).collect();
            let text = |index: usize| {
                if let Value::Text(text) = &fields[index] { text.to_string() } else { String::new() }
            };
            CounterRow {
                context: text(0),
                name: text(1),
                is_level: text(2) == "level",
                value: fields[3].number().unwrap_or(f64::NAN),
            }
        };
        let report = Report {
            frames,
            timers: TimerTree::of_table(timers.lazy())?.0.rows(),
            counters: (0..rows.count()).map(counter).collect(),
            timer_columns: cells(timer_columns, &timers, frames)?,
            counter_columns: cells(counter_columns, &counters, frames)?,
        };
        Ok(report.text())
    }

    /// The parts of the session's report on timers and counters.
    pub(crate) fn instruments_report(&self) -> Result<Vec<Block>> {
        if !self.has("timers") && !self.has("counters") {
            return Ok(Vec::new());
        }
        let own = Some(self.timer_report(&[], &[])?).filter(|text| !text.is_empty());
        let own = own
            .into_iter()
            .flat_map(|text| [Block::Heading("Timers and counters".into()), Block::Lines(text)]);
        let used = self
            .counter_stats()?
            .sql("select name, per_frame, min, max, unit from df where name like 'gl.%' and max > 0", &[])?;
        Ok(own.chain(Block::section("GL instruments", used, usize::MAX)?).collect())
    }
}
