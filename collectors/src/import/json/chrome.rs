//! Chrome's trace events: spans, async spans, counters, the names of threads, and sampled stacks.

use super::{Scalar, is_object_with};
use crate::import::builder::{Builder, Imported, NO_TIME, Stamp};
use crate::import::spans::Spans;
use crate::import::text::Decimal;
use foldhash::HashMap;
use rprof_model::instruments::{Counter, LiveCall, Reading, RenderedFrame, Span};
use rprof_model::{Result, StackId, Task, error};
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use std::borrow::Cow;
use std::collections::BTreeMap;

/// The categories by which our own export tells what is not a span.
pub mod categories {
    /// A row of `frames`.
    pub const FRAME: &str = "rprof.frame";
    /// A row of `gl_calls`.
    pub const GL_CALL: &str = "rprof.gl";
    /// A counter that adds up. Its unit follows.
    pub const AMOUNT: &str = "rprof.amount.";
    /// One that does not.
    pub const LEVEL: &str = "rprof.level.";
}

pub fn claims(head: &str) -> bool {
    is_object_with(head, &["traceEvents"])
        || head.trim_start().strip_prefix('[').is_some_and(|rest| is_object_with(rest, &["ph"]))
}

#[derive(Deserialize)]
struct Text<'t>(#[serde(borrow)] Cow<'t, str>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'t> {
    #[serde(borrow)]
    ph: Option<Scalar<'t>>,
    name: Option<Text<'t>>,
    cat: Option<Text<'t>>,
    ts: Option<Scalar<'t>>,
    dur: Option<Scalar<'t>>,
    pid: Option<Scalar<'t>>,
    tid: Option<Scalar<'t>>,
    id: Option<Scalar<'t>>,
    id2: Option<&'t RawValue>,
    scope: Option<Scalar<'t>>,
    args: Option<&'t RawValue>,
    /// These are a sample's. Only our own export has `unit`.
    sf: Option<Scalar<'t>>,
    weight: Option<Scalar<'t>>,
    cpu: Option<Scalar<'t>>,
    unit: Option<Scalar<'t>>,
}

#[derive(Deserialize)]
struct StackFrame<'t> {
    name: Option<String>,
    category: Option<String>,
    #[serde(borrow)]
    parent: Option<Scalar<'t>>,
}

/// What pairs a begin with its end: a thread, or an async span's process, id and scope, category and name.
#[derive(PartialEq, Eq, Hash)]
enum Track<'t> {
    Thread(Option<i64>, Option<i64>),
    Async(Option<i64>, [Option<&'t str>; 2], u32),
}

#[derive(Default)]
struct Reader<'t> {
    builder: Builder,
    spans: Spans,
    names: HashMap<(Option<Cow<'t, str>>, Cow<'t, str>), u32>,
    /// Begins and ends: the span, as far as the event tells, and whether it begins.
    tracks: HashMap<Track<'t>, Vec<(Span, bool)>>,
    /// For ids that are words.
    made_up_ids: HashMap<&'t str, i64>,
    processes: HashMap<Option<i64>, String>,
    threads: BTreeMap<(Option<i64>, Option<i64>), String>,
    functions: HashMap<String, u32>,
    samples: Vec<Event<'t>>,
    stack_frames: HashMap<Cow<'t, str>, StackFrame<'t>>,
    unfinished: u64,
    untimed: u64,
}

impl<'t> Reader<'t> {
    fn ids(&mut self, event: &Event<'t>) -> (Option<i64>, Option<i64>) {
        let [pid, tid] = [event.pid, event.tid].map(|id| {
            let (id, next) = (id?.0, -1 - self.made_up_ids.len() as i64);
            Some(id.parse().unwrap_or_else(|_| *self.made_up_ids.entry(id).or_insert(next)))
        });
        if let Some(name) = event.pid.filter(|_| pid < Some(0)) {
            self.processes.entry(pid).or_insert_with(|| name.0.into());
        }
        if let Some(name) = event.tid.filter(|_| tid < Some(0)) {
            self.threads.entry((pid, tid)).or_insert_with(|| name.0.into());
        }
        (pid, tid)
    }

    fn counters(
        &mut self,
        event: &Event<'t>,
        name: &str,
        category: &str,
        args: &Map<String, Value>,
        reading: Reading,
    ) {
        let (amount, level) =
            (category.strip_prefix(categories::AMOUNT), category.strip_prefix(categories::LEVEL));
        let name = event.id.map_or(name.into(), |id| format!("{name} {}", id.0));
        let value = |(key, value): (&String, &Value)| {
            let name = if key == "value" || *key == name { name.clone() } else { format!("{name}.{key}") };
            let unit = amount.or(level).filter(|unit| !unit.is_empty()).map(String::from);
            let value = value.as_f64().or_else(|| value.as_str()?.parse().ok())?;
            Some((self.spans.counter(Counter { name, unit, is_level: amount.is_none() }), value))
        };
        let values = args.iter().filter_map(value).collect();
        let context =
            Some(category.to_string()).filter(|category| !category.is_empty() && amount.or(level).is_none());
        self.spans.log.readings.push(Reading { values, context, ..reading });
    }

    fn take(&mut self, mut event: Event<'t>) {
        let ((pid, tid), phase) = (self.ids(&event), event.ph.map_or("", |phase| phase.0));
        if phase == "P" && event.sf.is_some() {
            return self.samples.push(event);
        }
        let (name, category) = (
            event.name.take().map(|name| name.0).unwrap_or_default(),
            event.cat.take().map(|category| category.0),
        );
        let args = || {
            event.args.and_then(|args| serde_json::from_str::<Map<_, _>>(args.get()).ok()).unwrap_or_default()
        };
        let text = |args: &Map<String, Value>, key| args.get(key).and_then(Value::as_str).map(String::from);
        let duration = event.dur.and_then(|duration| duration.whole(3)).filter(|&duration| duration >= 0);
        let time = match (phase, event.ts.and_then(|time| time.whole(3))) {
            ("M", _) if name == "process_name" => {
                return self.processes.extend(text(&args(), "name").map(|name| (pid, name)));
            }
            ("M", _) if name == "thread_name" => {
                return self.threads.extend(text(&args(), "name").map(|name| ((pid, tid), name)));
            }
            ("X" | "B" | "E" | "b" | "e" | "S" | "F" | "C", time) => match time {
                Some(time) => time,
                None => return self.untimed += 1,
            },
            _ => return,
        };
        match (phase, category.as_deref(), duration) {
            ("C", category, _) => self.counters(
                &event,
                &name,
                category.unwrap_or_default(),
                &args(),
                Reading { pid, time, duration, ..Reading::default() },
            ),
            ("X", _, None) => self.unfinished += 1,
            ("X", Some(categories::FRAME), _) => {
                let args = args();
                let id = (args.get("frame").and_then(Value::as_i64).unwrap_or(0), text(&args, "surface"));
                self.spans.log.frames.push(RenderedFrame {
                    id,
                    source: text(&args, "source").unwrap_or_default(),
                    pid,
                    tid: None,
                    time,
                    duration,
                });
            }
            ("X", Some(categories::GL_CALL), Some(duration)) => {
                let function = crate::intern(&mut self.functions, &mut self.spans.log.functions, name.into());
                self.spans.log.calls.push(LiveCall {
                    function,
                    pid: pid.unwrap_or(0) as i32,
                    tid: tid.unwrap_or(0) as i32,
                    time,
                    duration,
                });
            }
            _ => {
                let timer = *self
                    .names
                    .entry((category, name))
                    .or_insert_with_key(|(category, name)| self.spans.name(category.as_deref(), name));
                let span = Span {
                    timer,
                    pid,
                    tid,
                    time,
                    duration: duration.unwrap_or(0),
                    is_async: !matches!(phase, "X" | "B" | "E"),
                    ..Span::default()
                };
                let id = event.id.map(|id| id.0).or(event.id2.map(RawValue::get));
                let track = match phase {
                    "X" => return self.spans.log.spans.push(span),
                    "B" | "E" => Track::Thread(pid, tid),
                    _ => Track::Async(
                        pid.filter(|_| id.is_some_and(|id| id.contains("\"local\""))),
                        [id, event.scope.map(|scope| scope.0)],
                        timer,
                    ),
                };
                self.tracks.entry(track).or_default().push((span, matches!(phase, "B" | "b" | "S")));
            }
        }
    }

    fn pair_ends(&mut self) {
        for mut ends in std::mem::take(&mut self.tracks).into_values() {
            ends.sort_by_key(|(span, _)| span.time);
            let mut open: Vec<Span> = Vec::new();
            for (span, begins) in ends {
                // Processes may each use an id, which is meant to be global.
                let latest = open.iter().rev().take(64).position(|begun| begun.pid == span.pid).unwrap_or(0);
                match open.len().checked_sub(1 + latest) {
                    _ if begins => open.push(span),
                    Some(index) => {
                        let begun = open.remove(index);
                        self.spans
                            .log
                            .spans
                            .push(Span { duration: span.time.saturating_sub(begun.time), ..begun });
                    }
                    None => self.unfinished += 1,
                }
            }
            self.unfinished += open.len() as u64;
        }
    }

    fn task(&mut self, (pid, tid): (Option<i64>, Option<i64>)) -> u32 {
        let (process, thread) = (
            self.processes.get(&pid).cloned().unwrap_or_default(),
            self.threads.get(&(pid, tid)).cloned().unwrap_or_default(),
        );
        self.builder.task(Task { pid, tid, process, thread, labels: None })
    }

    fn add_samples(&mut self) -> Result<()> {
        let (mut stacks, mut tasks) = (HashMap::<&str, StackId>::default(), HashMap::default());
        for sample in std::mem::take(&mut self.samples) {
            let ids = self.ids(&sample);
            let task = *tasks.entry(ids).or_insert_with(|| self.task(ids));
            let (frames, leaf) = (&self.stack_frames, sample.sf.map_or("", |id| id.0));
            let ancestors = std::iter::successors(Some(leaf), |&id| Some(frames.get(id)?.parent?.0));
            let new: Vec<_> =
                ancestors.take_while(|id| !stacks.contains_key(id)).take(frames.len() + 2).collect();
            if new.len() > frames.len() + 1 {
                return Err(error!("stack frame {leaf} is among its own callers"));
            }
            for (id, frame) in new.into_iter().rev().map(|id| (id, frames.get(id))) {
                let (name, module) = (
                    frame.and_then(|frame| frame.name.as_deref()),
                    frame.and_then(|frame| frame.category.as_deref()),
                );
                let location = self.builder.function(name.unwrap_or("[unknown]"), module, None, None);
                stacks.insert(
                    id,
                    self.builder
                        .child(frame.and_then(|frame| stacks.get(frame.parent?.0)).copied(), location),
                );
            }
            let event = self.builder.event(
                sample.name.as_ref().map_or("samples", |name| &name.0),
                sample.unit.map_or("count", |unit| unit.0),
            )?;
            let (time, cpu) = (
                sample.ts.and_then(|time| time.whole(3)).unwrap_or(NO_TIME),
                sample.cpu.and_then(|cpu| cpu.0.parse().ok()),
            );
            self.builder.sample(
                Stamp { event, task, time, cpu },
                stacks[leaf],
                sample.weight.and_then(Scalar::number).unwrap_or(Decimal::from(1)),
                Some(1),
            )?;
        }
        Ok(())
    }
}

/// Takes each event as it comes, so that a file which ends early keeps those before.
struct Events<'r, 't> {
    reader: &'r mut Reader<'t>,
    are_samples: bool,
}

impl<'t> DeserializeSeed<'t> for Events<'_, 't> {
    type Value = ();

    fn deserialize<D: Deserializer<'t>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'t> Visitor<'t> for Events<'_, 't> {
    type Value = ();

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a list of trace events")
    }

    fn visit_seq<A: SeqAccess<'t>>(self, mut events: A) -> Result<(), A::Error> {
        while let Some(event) = events.next_element()? {
            *self.reader.builder.out.info.events.get_or_insert(0) += u64::from(!self.are_samples);
            if self.are_samples { self.reader.samples.push(event) } else { self.reader.take(event) }
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'t>>(self, mut fields: A) -> Result<(), A::Error> {
        while let Some(key) = fields.next_key::<String>()? {
            match &*key {
                "traceEvents" | "samples" => {
                    fields.next_value_seed(Events { reader: self.reader, are_samples: key == "samples" })?
                }
                "stackFrames" => self.reader.stack_frames = fields.next_value()?,
                _ => _ = fields.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }
}

pub fn read(text: &str) -> Result<Imported> {
    let (mut reader, mut input) = (Reader::default(), serde_json::Deserializer::from_str(text));
    let ending = text.trim_end().trim_end_matches([']', '}', ' ', '\n', '\r']);
    match (Events { reader: &mut reader, are_samples: false }).deserialize(&mut input) {
        // A bare list needs no end, and may have a comma in its place.
        Err(cause) if cause.is_eof() => reader.builder.out.count_cut(
            !text.trim_start().starts_with('[')
                || !cause.to_string().contains("a list")
                    && !text.trim_end().trim_end_matches(',').ends_with('}'),
        ),
        Err(cause)
            if cause.to_string().starts_with("trailing comma")
                && cause.line() >= ending.lines().count()
                && ending.ends_with(',') => {}
        outcome => outcome.map_err(|cause| error!("{cause}"))?,
    }
    reader.pair_ends();
    reader.add_samples()?;
    let threads: std::collections::BTreeSet<_> = reader
        .threads
        .keys()
        .copied()
        .chain(reader.spans.log.spans.iter().map(|span| (span.pid, span.tid)))
        .collect();
    threads.into_iter().for_each(|ids| _ = reader.task(ids));
    let diagnostics = &mut reader.builder.out.profile.diagnostics;
    diagnostics.add("unfinished-spans", reader.unfinished, "spans have no start or no end, and are left out");
    diagnostics.add("lost-records", reader.untimed, "events have no time, and are left out");
    Ok(Imported { log: reader.spans.nested(), ..reader.builder.out })
}
