//! Frames, GL calls and spans as intervals on tracks.

use crate::Session;
use crate::session::Reader;
use rprof_collectors::import::categories::{FRAME, GL_CALL};
use rprof_model::{Result, Text, Texts};
use serde_json::json;

pub struct Interval {
    pub pid: Option<i64>,
    /// Its thread, unless it has a track of its own.
    pub tid: Option<i64>,
    pub track: Option<Text>,
    pub category: Option<Text>,
    pub name: Text,
    pub time: i64,
    pub duration: i64,
    pub is_async: bool,
    /// A JSON object.
    pub details: Option<String>,
}

/// Those that have times.
pub fn intervals(session: &Session) -> Result<Vec<Interval>> {
    let (mut all, mut texts) = (Vec::new(), Texts::default());
    let mut share = |text: &str| texts.share(text);
    for (table, fields) in [
        ("frames", "pid, null as tid, frame as number, source as name, surface as more, false as async"),
        ("gl_calls", "null as pid, gl_thread as tid, call as number, name, args as more, false as async"),
        ("spans", "pid, tid, depth as number, name, context as more, async"),
    ] {
        let typed = "time, duration, cast(pid as bigint) as pid, cast(tid as bigint) as tid, number, name, more, cast(async as bigint) as async";
        let rows = session.sql(&format!("select {typed} from (select time, duration, {fields} from {table}) t where time is not null and duration is not null"), &[])?;
        let rows = Reader(rows.collect()?);
        let [times, durations, pids, tids, numbers, are_async] =
            ["time", "duration", "pid", "tid", "number", "async"].map(|name| rows.integers(name));
        let (times, durations, pids, tids, numbers, are_async) =
            (times?, durations?, pids?, tids?, numbers?, are_async?);
        for (row, (name, more)) in rows.texts("name")?.into_iter().zip(rows.texts("more")?).enumerate() {
            let (name, number) = (name.unwrap_or_default(), numbers[row].unwrap_or(0));
            let (track, category, name, details) = match table {
                "frames" => {
                    let track = ["Frames", name].into_iter().chain(more).collect::<Vec<_>>().join(" ");
                    (
                        Some(track),
                        Some(FRAME),
                        share("Frame"),
                        Some(json!({"frame": number, "source": name, "surface": more})),
                    )
                }
                "gl_calls" => {
                    let track = tids[row].map_or("GL calls".into(), |thread| format!("GL calls {thread}"));
                    (Some(track), Some(GL_CALL), share(name), Some(json!({"call": number, "args": more})))
                }
                _ => (None, more, share(name), None),
            };
            all.push(Interval {
                pid: pids[row].or(session.info().pid.map(i64::from)),
                tid: tids[row].filter(|_| track.is_none()),
                track: track.map(|track| share(&track)),
                category: category.map(&mut share),
                name,
                time: times[row].unwrap_or(0),
                duration: durations[row].unwrap_or(0),
                is_async: are_async[row] == Some(1),
                details: details.map(|details| details.to_string()),
            });
        }
    }
    Ok(all)
}
