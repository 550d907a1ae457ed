//! One frame's calls, as a listing.

use crate::query::run::Checked;
use crate::text::printable;
use crate::{Dataframe, Session, Value};
use rprof_model::{Result, Unit, error, write_significant};
use std::fmt::Write;

impl Session {
    /// The calls of one frame, which print as a listing.
    pub fn frame(&self, number: i64) -> Result<Dataframe> {
        let of_frame = |table| self.table(table)?.filter("frame = ?", &[Value::Integer(number)]);
        let (mut calls, frame) = (of_frame("gl_calls")?, of_frame("frames")?);
        if calls.count()? == 0 {
            let known = self.sql("select min(frame), max(frame) from gl_calls", &[])?.rows(None)?;
            return Err(match known.row(0).map(|(_, value)| value).collect::<Vec<_>>()[..] {
                [Value::Integer(first), Value::Integer(last)] => {
                    error!("there is no frame {number}: they run from {first} to {last}")
                }
                _ => error!("this session has no frames of GL calls")
                    .help("rprof.replay(trace) gives one that has"),
            });
        }
        let frame = frame.collect()?;
        let time = |name| {
            Result::Ok(frame.column(name).and_then(|column| column.i64()).checked()?.iter().next().flatten())
        };
        let mut footer = format!("frame {number}: {} calls", Unit::Count.format(calls.count()? as f64));
        if let Some((whole, rest)) = time("duration")?.zip(time("unattributed")?) {
            let [inside, rest, whole] =
                [whole - rest, rest, whole].map(|time| Unit::Duration.format(time as f64));
            _ = write!(footer, " {inside} + unattributed {rest} = {whole}");
        }
        calls.listing_footer = Some(footer.into());
        Ok(calls)
    }
}

impl Dataframe {
    /// Rows of `gl_calls`, each as `507217 [3431.36 usec] glMapBufferARB(target = …) = 0xc8406400`.
    pub(crate) fn listing(&self) -> Result<Vec<String>> {
        let rows = self.collect()?;
        let number = |name| rows.column(name).and_then(|column| column.i64()).checked();
        let text = |name| rows.column(name).and_then(|column| column.str()).checked();
        let (calls, durations) = (number("call")?, number("duration")?);
        let [names, arguments, results, notes] =
            [text("name")?, text("args")?, text("result")?, text("note")?];
        let line = |row: usize| {
            let mut line = format!("{} ", calls.get(row).unwrap_or_default());
            if let Some(duration) = durations.get(row) {
                line.push('[');
                write_significant(&mut line, duration as f64 / 1e3, 6);
                line += " usec] ";
            }
            line += names.get(row).unwrap_or_default();
            line.extend(arguments.get(row).into_iter().flat_map(|arguments| ["(", arguments, ")"]));
            line.extend(results.get(row).into_iter().flat_map(|result| [" = ", result]));
            line.extend(notes.get(row).into_iter().flat_map(|note| [" // ", note]));
            printable(&line).into()
        };
        Ok((0..rows.height()).map(line).collect())
    }
}
