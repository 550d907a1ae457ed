//! The Firefox Profiler's processed format, which it upgrades to its latest. Spans and frames are markers.

use super::rows::{Row, Samples};
use super::tracks::{Interval, intervals};
use crate::analysis::Key;
use crate::{Session, View};
use polars::prelude::{PlIndexMap, PlIndexSet};
use rprof_model::{Context, Result, Task, Unit};
use serde_json::{Value, json};
use std::io::Write;

const VERSION: u32 = 49;
const CATEGORIES: [(&str, &str); 4] =
    [("Other", "grey"), ("User", "yellow"), ("Kernel", "orange"), ("JIT", "green")];

fn category(key: Key<'_>) -> usize {
    match key.module {
        Some("[jit]") => 3,
        _ if key.is_in_kernel() => 2,
        _ => 1,
    }
}

fn milliseconds(time: i64) -> f64 {
    time as f64 / 1e6
}

/// A table of columns. Those that are named in `constant` have one value throughout.
fn table(length: usize, mut columns: Value, constant: &[(&str, Value)]) -> Value {
    constant.iter().for_each(|(name, value)| columns[name] = vec![value.clone(); length].into());
    columns["length"] = length.into();
    columns
}

fn thread(
    samples: Option<&Samples<'_>>,
    task: &Task,
    rows: &[Row],
    markers: &[&Interval],
    start: i64,
) -> Value {
    let (mut strings, mut keys, mut modules) =
        (PlIndexSet::<String>::default(), PlIndexSet::default(), PlIndexSet::default());
    let (mut stacks, mut weights, mut times, mut elapsed) =
        (PlIndexMap::default(), Vec::new(), Vec::new(), 0.0);
    let (mut leaves, mut kind) = (Vec::new(), "samples");
    for (samples, row) in samples.into_iter().flat_map(|samples| rows.iter().map(move |row| (samples, row))) {
        let new: Vec<_> = samples.path(row.node).take_while(|node| !stacks.contains_key(node)).collect();
        for &node in new.iter().rev() {
            stacks.insert(
                node,
                (
                    samples.caller(node).and_then(|caller| stacks.get_index_of(&caller)),
                    keys.insert_full(samples.key(node)).0,
                ),
            );
        }
        let weight;
        (kind, weight) = match samples.unit() {
            Unit::Duration => ("tracing-ms", json!(milliseconds(row.weight))),
            Unit::Shifted(digits) => ("samples", json!(row.weight as f64 / 10f64.powi(digits.into()))),
            unit => (if unit == Unit::Bytes { "bytes" } else { "samples" }, json!(row.weight)),
        };
        // Stacks with no times are laid end to end.
        times.push(row.time.map_or(elapsed, |time| milliseconds(time - start)));
        elapsed += 1.0;
        weights.push(weight);
        leaves.push(stacks.get_index_of(&row.node));
    }
    let resources: Vec<i64> =
        keys.iter().map(|key| key.module.map_or(-1, |module| modules.insert_full(module).0 as i64)).collect();
    let mut string = |text: &str| strings.insert_full(text.into()).0;
    let (names, module_names): (Vec<_>, Vec<_>) = (
        keys.iter().map(|key| string(&key.label())).collect(),
        modules.iter().map(|module| string(module)).collect(),
    );
    let marker_names: Vec<_> = markers.iter().map(|marker| string(&marker.name)).collect();
    let (null, categories): (_, Vec<_>) = (Value::Null, keys.iter().map(|&key| category(key)).collect());
    let (prefixes, frames): (Vec<_>, Vec<_>) = stacks.into_values().unzip();
    let stack_categories: Vec<_> = frames.iter().map(|&frame| categories[frame]).collect();
    let (starts, ends): (Vec<_>, Vec<_>) = markers
        .iter()
        .map(|marker| {
            (milliseconds(marker.time - start), milliseconds(marker.time + marker.duration - start))
        })
        .unzip();
    let name = |name: &str| if name.is_empty() { "unnamed".to_string() } else { name.into() };
    json!({
        "name": name(&task.thread), "processName": name(&task.process), "processType": "default", "isMainThread": task.pid == task.tid,
        "pid": task.pid.unwrap_or(0).to_string(), "tid": task.tid.unwrap_or(0),
        "processStartupTime": 0, "processShutdownTime": null, "registerTime": 0, "unregisterTime": null, "pausedRanges": [],
        "samples": table(leaves.len(), json!({"stack": leaves, "time": times, "weight": weights, "weightType": kind}), &[]),
        "markers": table(markers.len(), json!({"name": marker_names, "startTime": starts, "endTime": ends}), &[("phase", 1.into()), ("category", 0.into()), ("data", null.clone())]),
        "stackTable": table(frames.len(), json!({"frame": frames, "prefix": prefixes, "category": stack_categories}), &[("subcategory", 0.into())]),
        "frameTable": table(keys.len(), json!({"func": (0..keys.len()).collect::<Vec<_>>(), "category": categories}), &[
            ("address", (-1).into()), ("inlineDepth", 0.into()), ("subcategory", 0.into()), ("nativeSymbol", null.clone()), ("innerWindowID", 0.into()),
            ("implementation", null.clone()), ("line", null.clone()), ("column", null.clone()),
        ]),
        "funcTable": table(keys.len(), json!({"name": names, "resource": resources}), &[
            ("isJS", false.into()), ("relevantForJS", false.into()), ("fileName", null.clone()), ("lineNumber", null.clone()), ("columnNumber", null.clone()),
        ]),
        "resourceTable": table(modules.len(), json!({"name": module_names}), &[("type", 0.into()), ("lib", null.clone()), ("host", null.clone())]),
        "nativeSymbols": table(0, json!({"address": [], "functionSize": [], "libIndex": [], "name": []}), &[]),
        "stringArray": strings.iter().collect::<Vec<_>>(),
    })
}

pub fn write(session: &Session, view: &View, out: &mut dyn Write) -> Result<()> {
    let intervals = intervals(session)?;
    let samples = (intervals.is_empty() || !session.events()?.is_empty())
        .then(|| Samples::of(session, view, "the Firefox Profiler's format"))
        .transpose()?;
    let mut threads = PlIndexMap::<_, (Task, Vec<Row>, Vec<&Interval>)>::default();
    // A thread that is renamed keeps its id, which has to be its own.
    for (task, rows) in samples.iter().flat_map(|samples| &samples.threads) {
        let thread =
            threads.entry((task.pid, task.tid, task.tid.is_none().then(|| task.thread.clone()))).or_default();
        thread.0 = (*task).clone();
        thread.1.extend(rows);
        thread.1.sort_by_key(|row| row.time);
    }
    for interval in &intervals {
        let task = || {
            (
                Task {
                    pid: interval.pid,
                    tid: interval.tid,
                    thread: interval.track.as_deref().unwrap_or_default().into(),
                    ..Task::default()
                },
                vec![],
                vec![],
            )
        };
        threads
            .entry((interval.pid, interval.tid, interval.track.as_deref().map(String::from)))
            .or_insert_with(task)
            .2
            .push(interval);
    }
    let (info, start) = (session.info(), session.info().start.unwrap_or(0));
    let meta = json!({
        "preprocessedProfileVersion": VERSION, "version": 24, "product": session.summary()?, "startTime": 0, "processType": 0, "stackwalk": 1,
        "interval": 1000.0 / info.freq.unwrap_or(1000).max(1) as f64, "symbolicated": true, "markerSchema": [], "usesOnlyOneStackType": true,
        "categories": CATEGORIES.map(|(name, colour)| json!({"name": name, "color": colour, "subcategories": ["Other"]})),
    });
    let mut write = || {
        write!(out, r#"{{"meta":{meta},"libs":[],"threads":["#)?;
        for (index, (task, rows, markers)) in threads.values().enumerate() {
            let task = Task { tid: task.tid.or(Some(-1 - index as i64)), ..task.clone() };
            write!(
                out,
                "{}{}",
                if index == 0 { "" } else { ",\n" },
                thread(samples.as_ref(), &task, rows, markers, start)
            )?;
        }
        writeln!(out, "]}}")
    };
    write().context(|| "writing failed")
}
