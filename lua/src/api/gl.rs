//! Tracing and replaying GL, and the verbs on calls and frames.

use super::Object;
use super::process::{COMMAND, display, required_command};
use super::recording::{SAVING, SEARCH, Voice, announce, rate, search, tags};
use crate::call::{Call, read};
use crate::declare::{Function, OPTIONS, field};
use crate::errors::FromLuaError;
use crate::progress::Busy;
use mlua::{MultiValue, Table, Value};
use rprof_collectors::cpu::Sampling;
use rprof_collectors::gl::{CaptureOptions, ReplayOptions};
use rprof_engine::{ReplaySettings, Rule, Session};
use rprof_model::{Result, error};
use std::path::PathBuf;
use std::time::Duration;

pub const FUNCTIONS: &[Function] = &[
    Function {
        name: "trace",
        parameters: &[field("options", "table", "")],
        options: &[
            COMMAND,
            &[
                field("frames", "integer", "Ends the program after so many frames."),
                field("duration", "number", "Ends it at the first frame after so many seconds."),
                field(
                    "api",
                    "\"gl\"|\"egl\"",
                    "What it makes its contexts with. By default, what its file names.",
                ),
                field(
                    "out",
                    "string",
                    "A new file for the trace. By default `./rprof_data/<time>-<name>.trace`.",
                ),
                field("quiet", "boolean", "Shows no progress and no summary."),
            ],
        ],
        returns: "Session",
        doc: "Traces a program's GL calls with apitrace, and opens the trace. It ends when the program does, at the limit, or at \
              Ctrl-C, and the trace is whole each way. With no display it uses `rprof.display()`.",
        example: "rprof.trace{\"glxgears\", frames = 3}:frame(1)",
        call: trace,
    },
    Function {
        name: "replay",
        parameters: &[field("trace", "string|Session", "An apitrace trace, or a session of one."), OPTIONS],
        options: &[
            &[
                field(
                    "frames",
                    "integer|integer[]",
                    "One frame to keep, or `{first, last}`. Those before are still replayed.",
                ),
                field(
                    "runs",
                    "integer",
                    "How often to time it. More than 1 fills `duration_min`, `_median` and `_max`.",
                ),
                field("sample", "boolean", "Samples the first run, on and off the CPU. By default true."),
                field("freq", "integer|\"max\"", "Samples a second. By default 999."),
                field("stack", "integer", "Bytes of stack to unwind, as for `record`."),
                field("gl", "boolean|table", "Reads GL instruments in the first run, as for `record`."),
                field("gpu", "boolean", "Makes a further pass for GPU times and pixels. By default true."),
                field(
                    "timeout",
                    "number",
                    "Seconds that one call may take before the replay is stopped. By default 60.",
                ),
            ],
            SAVING,
            SEARCH,
        ],
        returns: "Session",
        doc: "Replays a trace with glretrace, times every call, and saves the session. If the replay crashes or hangs, the calls \
              up to there keep their times and `diagnostics` has a `replay-failed` row. With no display it uses `rprof.display()`.",
        example: "rprof.replay(rprof.trace{\"glxgears\", frames = 3}):frame(1)",
        call: replay,
    },
];

pub const METHODS: &[Function] = &[
    Function {
        name: "frame",
        parameters: &[field("n", "integer", "Counted from 0.")],
        options: &[],
        returns: "Dataframe",
        doc: "Gives the rows of `gl_calls` in one frame. They print as a listing, which ends with the time that is in no call.",
        example: "rprof.trace{\"glxgears\", frames = 3}:frame(2)",
        call: |call| {
            let (session, number) = (call.this::<Session>()?, call.next()?);
            call.give(Object(session.frame(number)?))
        },
    },
    Function {
        name: "frame_stats",
        parameters: &[],
        options: &[],
        returns: "Dataframe",
        doc: "Sums up the frames of each surface: `frames, fps, low_fps, p50, p90, p99, max`. `low_fps` is the rate of the slowest \
              1 %. Frame 0 is left out, and is `startup`.",
        example: "rprof.replay(rprof.trace{\"glxgears\", frames = 9}):frame_stats()",
        call: |call| call.this::<Session>()?.frame_stats().and_then(|stats| call.give(Object(stats))),
    },
    Function {
        name: "gl_cost",
        parameters: &[OPTIONS],
        options: &[&[field(
            "by",
            "string|string[]",
            "Any of `name` (the default), `program`, `frame`, `gl_thread`.",
        )]],
        returns: "Dataframe",
        doc: "Adds up the GL calls, dearest first: `calls, total, total_pct, mean, max, gpu, pixels, bytes`.",
        example: "rprof.trace{\"glxgears\", frames = 3}:gl_cost{by = \"frame\"}",
        call: |call| {
            let (session, options) = (call.this::<Session>()?, call.options()?);
            let by = options
                .get("by")?
                .filter(|by: &Vec<_>| !by.is_empty())
                .unwrap_or_else(|| vec!["name".into()]);
            call.give(Object(session.gl_cost(&by)?))
        },
    },
    Function {
        name: "lint",
        parameters: &[field(
            "rules?",
            "{name: string, remedy: string, calls: string|function}[]",
            "Rules of your own. `calls` is a condition on `gl_calls`, or a function from the session to such rows.",
        )],
        options: &[],
        returns: "Dataframe",
        doc: "Finds GL calls that waste time, dearest first: `rule, name, cost, count`, the `frame` of the worst call, the numbers \
              of the worst `calls`, and the `remedy`.",
        example: "s:lint{{name = \"flush\", remedy = \"Remove it.\", calls = \"name = 'glFlush'\"}}",
        call: |call| {
            let (session, rules) = (call.this::<Session>()?, call.next::<Option<Vec<Table>>>()?);
            let rules = rules
                .iter()
                .flatten()
                .map(|table| rule(call, &session, table))
                .collect::<Result<Vec<_>>>()?;
            call.give(Object(session.lint(&rules)?))
        },
    },
];

fn rule(call: &Call<'_>, session: &Session, table: &Table) -> Result<Rule> {
    let get = |key: &str| table.get::<Value>(key).ours();
    let name: String = read(&get("name")?, || "the name of a rule".into())?;
    let place = |key: &str| format!("`{key}` of rule '{name}'");
    let calls = match get("calls")? {
        Value::Function(find) => {
            let found = find
                .call(Object(session.clone()))
                .map_err(|error| crate::errors::caught(call.lua, &error))?;
            read(&found, || format!("the result of {}", place("calls")))?
        }
        condition => session
            .table("gl_calls")?
            .filter(&read::<String>(&condition, || place("calls"))?, &[])
            .map_err(|error| error.within(place("calls")))?,
    };
    Ok(Rule { remedy: read(&get("remedy")?, || place("remedy"))?, calls, name })
}

fn trace(call: &mut Call<'_>) -> Result<MultiValue> {
    let options = call.options()?;
    let mut command = required_command(&options, true)?;
    if command.environment.iter().all(|(name, _)| name != "DISPLAY") {
        command.environment.push(("DISPLAY".into(), Some(display(call.lua)?.into())));
    }
    let how = CaptureOptions {
        command,
        api: options.get("api")?,
        frames: options.get("frames")?,
        duration: options.get("duration")?,
    };
    let voice = Voice::of(&options)?;
    let busy = (!voice.is_quiet).then(|| Busy::with("tracing"));
    let mut report = |done: String| {
        busy.iter().for_each(|busy| busy.update(format!("tracing: {done}; Ctrl-C keeps them")))
    };
    let session = Session::trace(&how, options.get::<PathBuf>("out")?.as_deref(), &mut report)?;
    announce(&session, voice)?;
    call.give(Object(session))
}

fn replay(call: &mut Call<'_>) -> Result<MultiValue> {
    let trace = match super::object::<Session>(call.peek()) {
        Some(_) => call
            .next::<Session>()?
            .info()
            .trace
            .clone()
            .ok_or_else(|| error!("that session is not of a trace"))?
            .into(),
        None => call.next::<PathBuf>()?,
    };
    let options = call.options()?;
    let frames = match options.get::<Vec<usize>>("frames")?.as_deref() {
        None => None,
        Some(&[only]) => Some(only..only + 1),
        Some(&[first, last]) => Some(first..last + 1),
        Some(_) => return Err(error!("rprof.replay: option 'frames' must be a frame, or {{first, last}}")),
    };
    let stack = options.get("stack")?.unwrap_or(Sampling::default().stack);
    let sampling = Sampling { rate: rate(&options)?, wall: true, stack, ..Sampling::default() };
    let settings = ReplaySettings {
        options: ReplayOptions {
            frames,
            patience: options.get("timeout")?.unwrap_or(Duration::from_secs(60)),
            environment: vec![("DISPLAY".into(), Some(display(call.lua)?.into()))],
        },
        sampling: options.get("sample")?.unwrap_or(true).then_some(sampling),
        instruments: super::instruments::options(&options)?.gl.map(|gl| gl.instruments),
        runs: options.get("runs")?.unwrap_or(1),
        gpu: options.get("gpu")?.unwrap_or(true),
        out: options.get("out")?,
        tags: tags(&options)?,
        search: search(&options)?,
    };
    let voice = Voice::of(&options)?;
    let busy = (!voice.is_quiet).then(|| Busy::with("replaying"));
    let session = Session::replay(&trace, &settings, &mut |state| {
        busy.iter().for_each(|busy| busy.update(state.clone()))
    })?;
    announce(&session, voice)?;
    call.give(Object(session))
}
