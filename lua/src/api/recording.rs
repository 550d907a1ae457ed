//! Recording.

use super::process::{COMMAND, command};
use super::{Exposed, Object, with_children};
use crate::call::{Call, Options};
use crate::declare::{Class, Field, Function, field};
use crate::errors::FromLuaError;
use crate::progress::Busy;
use crate::terminal;
use mlua::{Lua, MultiValue, Value};
use rprof_collectors::cpu::{self, Access, Rate, Recorder, Sampling, Unwind};
use rprof_collectors::symbols::Search;
use rprof_engine::{Recording, Session};
use rprof_model::{Result, error, with_separators};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

const SAMPLING: &[Field] = &[
    field("pid", "integer|integer[]", "Running processes to sample, with their threads and new children."),
    field(
        "system",
        "boolean",
        "Samples every process and the kernel. With this or `pid`, a command only sets how long.",
    ),
    field("duration", "number", "Seconds to sample. A command that is still running then is stopped."),
    field("delay", "number", "Seconds to wait before that."),
    field("event", "string|string[]", "perf's names for the events. By default `cpu-clock`."),
    field("freq", "integer|\"max\"", "Samples a second. By default 999, and every hit of a tracepoint."),
    field("period", "integer", "Events between samples, in place of `freq`."),
    field("wall", "boolean", "Also records each wait, as an `off-cpu` sample."),
    field(
        "unwind",
        "\"dwarf\"|\"fp\"|\"none\"",
        "How callers are found. `dwarf`, the default, needs no frame pointers.",
    ),
    field("depth", "integer", "Keeps only so many innermost frames. By default all."),
    field("stack", "integer", "Bytes of stack to unwind, up to 65528. By default 32768."),
];

/// The options of every function that saves a new session.
pub const SAVING: &[Field] = &[
    field("out", "string", "A new or empty folder for the session. By default `./rprof_data/<time>-<name>`."),
    field("tags", "table<string, string|number>", "Labels to keep in `s.info.tags`."),
    field("quiet", "boolean", "Shows no progress and no summary. Warnings are still printed."),
];

/// The options that say where debug info is.
pub const SEARCH: &[Field] = &[
    field("symbols", "string|string[]", "Debug files, unstripped binaries, a `vmlinux`, or folders of them."),
    field(
        "debuginfod",
        "boolean|string",
        "Downloads debug info from this URL, or with `true` from `DEBUGINFOD_URLS`.",
    ),
];

pub fn search(options: &Options) -> Result<Search> {
    let from_environment = || {
        std::env::var("DEBUGINFOD_URLS").map_err(|_| error!("DEBUGINFOD_URLS is not set").help("give a URL"))
    };
    let debuginfod = match options.get::<Value>("debuginfod")? {
        Some(Value::Boolean(is_wanted)) => is_wanted.then(from_environment).transpose()?,
        _ => options.get("debuginfod")?,
    };
    Ok(Search { paths: options.or_default("symbols")?, debuginfod })
}

pub const FUNCTIONS: &[Function] = &[
    Function {
        name: "record",
        parameters: &[field("options", "table", "")],
        options: &[COMMAND, SAMPLING, SAVING, SEARCH],
        returns: "Session",
        doc: "Samples a command, running processes or the whole system, and saves the session. It ends when the program \
              does, when the time is up, or at Ctrl-C, which keeps what was sampled.",
        example: "rprof.record{\"./app\", 0.2, freq = 4000}:top()",
        call: |call| {
            let handle = start(call, false)?;
            call.give(Object(handle.wait()?))
        },
    },
    Function {
        name: "start",
        parameters: &[field("options", "table", "")],
        options: &[COMMAND, SAMPLING, SAVING, SEARCH],
        returns: "Recording",
        doc: "Starts recording and returns at once. A recording that is never stopped is saved when the shell exits.",
        example: "local recording = rprof.start{\"./app\", 30}\nrprof.sleep(0.2)\nrecording:stop():top()",
        call: |call| {
            let handle = start(call, true)?;
            with_children(call.lua, |children| {
                children.recordings.retain(Handle::is_running);
                children.recordings.push(handle.clone());
            });
            call.give(Object(handle))
        },
    },
    Function {
        name: "can_sample_system",
        parameters: &[],
        options: &[],
        returns: "boolean, string?",
        doc: "Tells whether `system = true` is allowed here, and if not, why and what to do.",
        example: "rprof.can_sample_system()",
        call: |call| match (Access::probe(), Access::System.obstacle()) {
            (Access::System, _) => call.give(true),
            (_, (cause, fix)) => call.give((false, format!("{cause}; {fix}"))),
        },
    },
];

pub fn rate(options: &Options) -> Result<Option<Rate>> {
    let is_highest =
        options.get::<Value>("freq")?.is_some_and(|freq| freq.as_string().is_some_and(|word| *word == "max"));
    let frequency = if is_highest { Some(Rate::Highest) } else { options.get("freq")?.map(Rate::Frequency) };
    match (frequency, options.get("period")?.map(Rate::Period)) {
        (Some(_), Some(_)) => Err(error!("a frequency and a period cannot both be given")),
        (frequency, period) => Ok(frequency.or(period)),
    }
}

pub fn tags(options: &Options) -> Result<BTreeMap<String, String>> {
    let tags = options.map::<String, OsString>("tags")?.into_iter();
    Ok(tags.map(|(name, value)| (name, value.to_string_lossy().into())).collect())
}

/// Prints a new session's warnings, and unless told to be quiet where it is.
pub fn announce(session: &Session, is_quiet: bool) -> Result<()> {
    session.warnings()?.iter().for_each(|warning| terminal::warn(warning));
    if !is_quiet {
        terminal::tell("", 0, &format!("saved {}: {}", session.path().display(), session.summary()?));
    }
    Ok(())
}

fn start(call: &mut Call<'_>, in_background: bool) -> Result<Handle> {
    let (options, defaults) = (call.options()?, Sampling::default());
    let wanted = cpu::Options {
        command: command(&options, in_background)?,
        pids: options.or_default("pid")?,
        system: options.or_default("system")?,
        events: options.or_default("event")?,
        sampling: Sampling {
            rate: rate(&options)?,
            unwind: options
                .get::<String>("unwind")?
                .map_or(Ok(defaults.unwind), |name| Unwind::named(&name))?,
            depth: options.get("depth")?,
            stack: options.get("stack")?.unwrap_or(defaults.stack),
            wall: options.or_default("wall")?,
        },
        delay: options.or_default("delay")?,
        duration: options.get("duration")?,
    };
    let (out, is_quiet) = (options.get::<PathBuf>("out")?, options.or_default("quiet")?);
    let recording = Recording::start(&wanted, out.as_deref(), tags(&options)?, search(&options)?)?;
    Ok(Handle(Rc::new(Shared {
        pid: recording.recorder.pid(),
        started: Instant::now(),
        delay: wanted.delay,
        duration: wanted.duration,
        is_quiet,
        running: Some(recording).into(),
        saved: None.into(),
    })))
}

struct Shared {
    pid: Option<i32>,
    started: Instant,
    delay: Duration,
    duration: Option<Duration>,
    is_quiet: bool,
    running: RefCell<Option<Recording>>,
    saved: RefCell<Option<Result<Session>>>,
}

#[derive(Clone)]
pub struct Handle(Rc<Shared>);

impl Handle {
    pub fn is_running(&self) -> bool {
        self.0.running.borrow().is_some()
    }

    fn with_recorder<T>(&self, act: impl FnOnce(&Recorder) -> Result<T>) -> Result<T> {
        act(&self
            .0
            .running
            .borrow()
            .as_ref()
            .ok_or_else(|| error!("the recording has been stopped"))?
            .recorder)
    }

    fn status(&self, recorder: &Recorder) -> String {
        let Shared { started, delay, duration, .. } = &*self.0;
        let seconds_to = |end: Duration| end.saturating_sub(started.elapsed()).as_secs_f64().ceil();
        if started.elapsed() < *delay {
            return format!("sampling starts in {} s", seconds_to(*delay));
        }
        let left = duration
            .map(|duration| format!(", {} s to go", seconds_to(delay.saturating_add(duration))))
            .unwrap_or_default();
        format!("recording: {} samples{left}", with_separators(recorder.samples() as i64))
    }

    fn wait(&self) -> Result<Session> {
        let busy = (!self.0.is_quiet).then(|| Busy::with("recording"));
        // Ctrl-C is an error of the wait, and only ends the recording sooner.
        while let Ok(false) = self.with_recorder(|recorder| {
            busy.iter().for_each(|busy| busy.update(self.status(recorder) + "; Ctrl-C keeps them"));
            recorder.wait(Duration::from_millis(500))
        }) {}
        drop(busy);
        self.stop()
    }

    fn stop(&self) -> Result<Session> {
        if let Some(recording) = self.0.running.take() {
            let _busy = (!self.0.is_quiet).then(|| Busy::with("naming functions and saving"));
            let session = self.0.saved.borrow_mut().insert(recording.stop()).clone()?;
            announce(&session, self.0.is_quiet)?;
        }
        self.0.saved.borrow().clone().unwrap_or_else(|| Err(error!("the recording failed")))
    }
}

fn set_paused(call: &mut Call<'_>, is_paused: bool) -> Result<MultiValue> {
    call.this::<Handle>()?.with_recorder(|recorder| recorder.set_paused(is_paused))?;
    call.give(())
}

pub static CLASS: Class = Class {
    name: "Recording",
    receiver: "recording:",
    doc: "A recording that `rprof.start` began.",
    fields: &[field("pid", "integer?", "The process that was launched or attached to.")],
    functions: &[&[
        Function {
            name: "pause",
            parameters: &[],
            options: &[],
            returns: "",
            doc: "Stops taking samples. The program runs on.",
            example: "local recording = rprof.start{\"./app\", 30}\nrecording:pause()",
            call: |call| set_paused(call, true),
        },
        Function {
            name: "resume",
            parameters: &[],
            options: &[],
            returns: "",
            doc: "Takes samples again.",
            example: "local recording = rprof.start{\"./app\", 30}\nrecording:pause()\nrecording:resume()",
            call: |call| set_paused(call, false),
        },
        Function {
            name: "wait",
            parameters: &[],
            options: &[],
            returns: "Session",
            doc: "Waits for the program to end or the time to be up, and saves the session.",
            example: "rprof.start{\"./app\", 0.1}:wait()",
            call: |call| call.this::<Handle>()?.wait().and_then(|session| call.give(Object(session))),
        },
        Function {
            name: "stop",
            parameters: &[],
            options: &[],
            returns: "Session",
            doc: "Ends the recording and any command that it launched, and saves the session.",
            example: "rprof.start{\"./app\", 30}:stop()",
            call: |call| call.this::<Handle>()?.stop().and_then(|session| call.give(Object(session))),
        },
    ]],
};

impl Exposed for Handle {
    const CLASS: &'static Class = &CLASS;

    fn text(&self) -> Result<String> {
        Ok(self
            .with_recorder(|recorder| Ok(self.status(recorder)))
            .unwrap_or_else(|_| "a recording that has been stopped".into()))
    }

    fn field(&self, lua: &Lua, key: &Value) -> Result<Option<Value>> {
        key.as_string().filter(|key| **key == "pid").map(|_| lua.pack(self.0.pid).ours()).transpose()
    }

    fn close(&self) -> Result<()> {
        self.stop().map(drop)
    }
}
