//! What matters most in a session, in a few sentences.

use super::View;
use super::weights::WALL;
use crate::{Dataframe, Session, Value, shorten};
use rprof_model::{Ending, OFF_CPU, Result, Unit};

/// The first row of a table, with each value as a person reads it.
fn first_row<const N: usize>(table: &Dataframe, names: [&str; N]) -> Result<Option<[String; N]>> {
    let columns = table.text_columns(1)?;
    let cell = |name| {
        let text = columns
            .iter()
            .find(|column| column.name == name)
            .and_then(|column| column.cells.first()?.as_deref());
        shorten(text.unwrap_or("[unknown]"), 90).into_owned()
    };
    Ok(columns.first().is_some_and(|column| !column.cells.is_empty()).then(|| names.map(cell)))
}

impl Session {
    fn on_frames(&self, found: &mut Vec<String>) -> Result<()> {
        let rated = self.sql(
            "select frame, time, duration, median(duration) over (partition by pid, source, surface) as typical \
             from frames where frame > 0 and duration is not null",
            &[],
        )?;
        let (all, slow) =
            (rated.count()?, rated.filter("duration > 2 * typical", &[])?.sort(&["-duration".into()])?);
        let count = |count: usize| Unit::Count.format(count as f64);
        let Some([frame, duration, typical]) = first_row(&slow, ["frame", "duration", "typical"])? else {
            found.extend((all > 0).then(|| {
                format!("None of the {} frames after the first took over twice the median.", count(all))
            }));
            return Ok(());
        };
        let mut finding = format!(
            "{} of {} frames took over twice the median. The slowest, frame {frame}, took {duration} against {typical}.",
            count(slow.count()?),
            count(all)
        );
        // A trace that was never replayed has durations and no times.
        if let Ok(inside) = self.within(&slow.head(1)?, true) {
            let parts = [("gl_calls", "duration", "GL call"), ("spans", "self", "timer")];
            for (table, column, what) in parts {
                let query = format!(
                    "select name, sum({column}) as time from {table} group by name having sum({column}) > 0 order by time desc"
                );
                let dearest = first_row(&inside.sql(&query, &[])?, ["name", "time"])?;
                finding.extend(
                    dearest.map(|[name, time]| format!(" Its dearest {what} was {name}, at {time}.")),
                );
            }
            if let Ok(top) = inside.top(&View::default()) {
                finding.extend(
                    first_row(&top, ["symbol", "self"])?
                        .map(|[symbol, weight]| format!(" What ran most in it was {symbol}, at {weight}.")),
                );
            }
        }
        found.push(finding);
        Ok(())
    }

    fn on_samples(&self, view: &View, found: &mut Vec<String>) -> Result<()> {
        let Ok((_, event)) = self.choose_events(view) else { return Ok(()) };
        let by =
            |keys: &[&str]| View { by: Some(keys.iter().map(ToString::to_string).collect()), ..view.clone() };
        if let Some([symbol, module, share, weight]) =
            first_row(&self.top(&by(&["symbol"]))?, ["symbol", "module", "self_pct", "self"])?
        {
            let module = if module == "[unknown]" || symbol.starts_with(&module) {
                String::new()
            } else {
                format!(", in {module},")
            };
            found.push(format!("{symbol}{module} has the most {event} of its own: {share}, or {weight}."));
        }
        let modules = self.top(&by(&["module"]))?.filter("self > 0 and module is not null", &[])?;
        if modules.count()? > 1 {
            found.extend(
                first_row(&modules, ["module", "self_pct"])?
                    .map(|[module, share]| format!("Of the modules, {module} has the most: {share}.")),
            );
        }
        if view.event.is_none() && self.events()?.iter().any(|(event, _)| event.name == OFF_CPU) {
            let threads = self.top(&View { event: Some(WALL.into()), ..by(&["thread", "tid"]) })?;
            let busiest = threads.sql("select *, 100.0 * waiting / self as waiting_pct from df where self > 0 order by self - waiting desc", &[])?;
            if let Some([thread, tid, share]) = first_row(&busiest, ["thread", "tid", "waiting_pct"])? {
                let id = tid.parse().map_or(Value::Null, Value::Integer);
                let waits = self
                    .filter("tid = ?", &[id])?
                    .top(&View { event: Some(OFF_CPU.into()), ..by(&["symbol"]) })?;
                let most = first_row(&waits, ["symbol"])?
                    .map(|[symbol]| format!(", most of all in {symbol}"))
                    .unwrap_or_default();
                found.push(format!(
                    "The busiest thread, {thread} {tid}, waited for {share} of its time{most}."
                ));
            }
        }
        Ok(())
    }

    /// What a reader should know first.
    pub(super) fn findings(&self, view: &View) -> Result<Vec<String>> {
        let mut found = Vec::new();
        found.extend(match (self.info().exit_status, self.info().signal, self.info().ended) {
            (_, Some(signal), _) => Some(format!("The command was killed by signal {signal}.")),
            (Some(status @ 1..), ..) => Some(format!("The command failed, with status {status}.")),
            (.., Ending::CutShort) => Some("The recording was cut short.".into()),
            _ => None,
        });
        if self.has("frames") {
            self.on_frames(&mut found)?;
        }
        self.on_samples(view, &mut found)?;
        if self.has("timers") {
            let dearest =
                first_row(&self.table("timers")?.sort(&["-self".into()])?, ["path", "self", "count"])?;
            found.extend(dearest.map(|[path, time, count]| {
                format!(
                    "Of the timers, {path} has the most time of its own: {time}, with a count of {count}."
                )
            }));
        }
        found.extend(
            (!self.diagnostics()?.0.is_empty())
                .then(|| "Something was lost or is doubtful: see the diagnostics.".into()),
        );
        Ok(found)
    }
}
