//! Chrome's trace events, for Perfetto: frames, GL calls, spans and counters on tracks, and then the samples.

use super::rows::{Samples, decimal, quoted};
use super::tracks::{Interval, intervals};
use crate::session::Reader;
use crate::{Session, View};
use polars::prelude::PlIndexSet;
use rprof_collectors::import::categories::{AMOUNT, LEVEL};
use rprof_model::{Context, Result, error};
use std::io::{self, Write};

/// The tracks that are no thread have ids from here, which is above any of Linux's.
const FIRST_TRACK: usize = 1 << 30;

fn microseconds(time: i64) -> String {
    decimal(time, 3)
}

/// Writes the items of a JSON list or object.
struct Items<'w> {
    out: &'w mut dyn Write,
    has_any: bool,
}

impl Items<'_> {
    fn open(&mut self, start: &str) -> io::Result<()> {
        self.has_any = false;
        self.out.write_all(start.as_bytes())
    }

    fn add(&mut self, item: std::fmt::Arguments<'_>) -> io::Result<()> {
        write!(self.out, "{}\n{item}", if std::mem::replace(&mut self.has_any, true) { "," } else { "" })
    }

    fn name(&mut self, kind: &str, pid: Option<i64>, tid: Option<i64>, name: &str) -> io::Result<()> {
        let (pid, tid, name) = (pid.unwrap_or(0), tid.unwrap_or(0), quoted(name));
        self.add(format_args!(
            r#"{{"ph":"M","name":"{kind}_name","pid":{pid},"tid":{tid},"args":{{"name":{name}}}}}"#
        ))
    }

    fn intervals(&mut self, intervals: &[Interval]) -> io::Result<()> {
        let mut tracks = PlIndexSet::default();
        for (id, Interval { pid, tid, track, category, name, time, duration, is_async, details }) in
            intervals.iter().enumerate()
        {
            let (index, is_new) = tracks.insert_full((pid, track));
            let tid = track.as_ref().map_or(*tid, |_| Some((FIRST_TRACK + index) as i64));
            track.iter().filter(|_| is_new).try_for_each(|track| self.name("thread", *pid, tid, track))?;
            let category = category
                .as_ref()
                .map(|category| format!(r#""cat":{},"#, quoted(category)))
                .unwrap_or_default();
            let common = format!(
                r#""name":{},{category}"pid":{},"tid":{}"#,
                quoted(name),
                pid.unwrap_or(0),
                tid.unwrap_or(0)
            );
            let [start, length, end] = [*time, *duration, time.saturating_add(*duration)].map(microseconds);
            if *is_async {
                [("b", start), ("e", end)].iter().try_for_each(|(phase, at)| {
                    self.add(format_args!(r#"{{"ph":"{phase}",{common},"ts":{at},"id":{id}}}"#))
                })?;
            } else {
                self.add(format_args!(
                    r#"{{"ph":"X",{common},"ts":{start},"dur":{length},"args":{}}}"#,
                    details.as_deref().unwrap_or("{}")
                ))?;
            }
        }
        Ok(())
    }

    fn samples(&mut self, samples: &Samples<'_>) -> io::Result<()> {
        self.open(",\n\"stackFrames\":{")?;
        for node in 1..samples.tree.nodes.len() as u32 {
            let (key, parent) = (samples.key(node), samples.caller(node).map(|caller| caller.to_string()));
            let fields =
                [("name", Some(key.label())), ("category", key.module.map(String::from)), ("parent", parent)];
            let fields: Vec<_> = fields
                .iter()
                .filter_map(|(name, text)| Some(format!(r#""{name}":{}"#, quoted(text.as_ref()?))))
                .collect();
            self.add(format_args!(r#""{node}":{{{}}}"#, fields.join(",")))?;
        }
        self.open("},\n\"samples\":[")?;
        let (event, unit) = (quoted(&samples.tree.weights.event), samples.unit().name().unwrap_or("count"));
        for (task, row) in
            samples.threads.iter().flat_map(|(task, rows)| rows.iter().map(move |row| (task, row)))
        {
            let known = [
                ("pid", task.pid.map(|pid| pid.to_string())),
                ("tid", task.tid.map(|tid| tid.to_string())),
                ("cpu", row.cpu.map(|cpu| cpu.to_string())),
                ("ts", row.time.map(microseconds)),
            ];
            let known: String = known
                .iter()
                .filter_map(|(name, value)| Some(format!(r#""{name}":{},"#, value.as_ref()?)))
                .collect();
            self.add(format_args!(
                r#"{{{known}"name":{event},"unit":"{unit}","sf":"{}","weight":{}}}"#,
                row.node,
                samples.weight(row.weight)
            ))?;
        }
        self.open("]")
    }
}

pub fn write(session: &Session, view: &View, out: &mut dyn Write) -> Result<()> {
    let (intervals, counters) = (
        intervals(session)?,
        session.table("counters")?.filter("value is not null and time is not null", &[])?,
    );
    let samples =
        (!session.events()?.is_empty()).then(|| Samples::of(session, view, "trace events")).transpose()?;
    if intervals.is_empty() && samples.is_none() && counters.count()? == 0 {
        return Err(error!("the session has nothing with a time to export")
            .help("rprof.replay gives a trace's calls theirs"));
    }
    let counters = Reader(counters.collect()?);
    let (times, pids, values) =
        (counters.integers("time")?, counters.integers("pid")?, counters.floats("value")?);
    let (names, units, kinds) = (counters.texts("name")?, counters.texts("unit")?, counters.texts("kind")?);
    let mut tasks: Vec<_> =
        samples.iter().flat_map(|samples| &samples.threads).map(|(task, _)| *task).collect();
    let threads_of_spans: foldhash::HashSet<_> =
        intervals.iter().map(|interval| (interval.pid, interval.tid)).collect();
    tasks.extend(
        session.profile()?.tasks.iter().filter(|task| threads_of_spans.contains(&(task.pid, task.tid))),
    );
    let mut items = Items { out, has_any: false };
    let mut write = || {
        items.open(r#"{"traceEvents":["#)?;
        for (kind, task, name) in
            tasks.iter().flat_map(|task| [("process", task, &task.process), ("thread", task, &task.thread)])
        {
            if !name.is_empty() {
                items.name(kind, task.pid, task.tid, name)?;
            }
        }
        items.intervals(&intervals)?;
        for (row, value) in values
            .iter()
            .enumerate()
            .filter_map(|(row, value)| Some((row, value.filter(|value| value.is_finite())?)))
        {
            let category = quoted(
                &[if kinds[row] == Some("amount") { AMOUNT } else { LEVEL }, units[row].unwrap_or_default()]
                    .concat(),
            );
            let (name, pid, time) = (
                quoted(names[row].unwrap_or_default()),
                pids[row].unwrap_or(0),
                microseconds(times[row].unwrap_or(0)),
            );
            items.add(format_args!(r#"{{"ph":"C","name":{name},"cat":{category},"pid":{pid},"ts":{time},"args":{{"value":{value}}}}}"#))?;
        }
        items.open("]")?;
        samples.iter().try_for_each(|samples| items.samples(samples))?;
        items.open("}\n")
    };
    write().context(|| "writing failed")
}
