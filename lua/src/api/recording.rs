//! Recording.

use super::instruments::{self, INSTRUMENTS};
use super::process::{COMMAND, command, display};
use super::running::Handle;
use super::{Object, with_children};
use crate::call::{Call, Options};
use crate::declare::{Field, Function, field};
use crate::{live, terminal};
use mlua::{Lua, MultiValue, Value};
use rprof_collectors::cpu::{self, Access, Rate, Sampling, Unwind};
use rprof_collectors::process::Output;
use rprof_collectors::symbols::Search;
use rprof_engine::{Recording, Session};
use rprof_model::{Context, Result, error};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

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
    field("quiet", "boolean", "Shows no progress and no summary."),
    field("warn", "boolean", "With `false`, warnings are only kept in `diagnostics`, and not printed."),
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
        options: &[COMMAND, SAMPLING, INSTRUMENTS, SAVING, SEARCH],
        returns: "Session",
        doc: "Samples a command, running processes or the whole system, and saves the session. It ends when the program \
              does, when the time is up, or at Ctrl-C, which keeps what was sampled.",
        example: "rprof.record{\"./app\", 0.2, freq = 4000}:top()",
        call: |call| {
            let handle = start(call.lua, &call.options()?, false, None)?;
            call.give(Object(handle.wait()?))
        },
    },
    Function {
        name: "start",
        parameters: &[field("options", "table", "")],
        options: &[COMMAND, SAMPLING, INSTRUMENTS, SAVING, SEARCH],
        returns: "Recording",
        doc: "Starts recording and returns at once. A recording that is never stopped is saved when the shell exits.",
        example: "local recording = rprof.start{\"./app\", 30}\nrprof.sleep(0.2)\nrecording:stop():top()",
        call: |call| {
            let handle = start(call.lua, &call.options()?, true, None)?;
            with_children(call.lua, |children| {
                children.recordings.retain(Handle::is_running);
                children.recordings.push(handle.clone());
            });
            call.give(Object(handle))
        },
    },
    Function {
        name: "live",
        parameters: &[field("options", "table", "")],
        options: &[COMMAND, SAMPLING, INSTRUMENTS, SAVING, SEARCH],
        returns: "Session",
        doc: "Records as `record` does, and meanwhile fills the terminal with the hot functions, the timer tree, the counters and \
              the frame times. Leaving it saves the session. What the command prints is shown afterwards.",
        example: "pcall(rprof.live, {\"./app\", 5}) -- It needs a terminal.",
        call: watch,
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

/// What to say of a new session.
#[derive(Clone, Copy)]
pub struct Voice {
    pub is_quiet: bool,
    pub warns: bool,
}

impl Voice {
    pub fn of(options: &Options) -> Result<Self> {
        Ok(Self { is_quiet: options.or_default("quiet")?, warns: options.get("warn")?.unwrap_or(true) })
    }
}

/// Prints a new session's warnings, and where it is.
pub fn announce(session: &Session, voice: Voice) -> Result<()> {
    session.warnings()?.iter().filter(|_| voice.warns).for_each(|warning| terminal::warn(warning));
    if !voice.is_quiet {
        terminal::tell("", 0, &format!("saved {}: {}", session.path().display(), session.summary()?));
    }
    Ok(())
}

fn watch(call: &mut Call<'_>) -> Result<MultiValue> {
    let options = call.options()?;
    live::require_terminal()?;
    let mut output = tempfile::NamedTempFile::new().context(|| "cannot make a temporary file")?;
    let handle = start(call.lua, &options, true, Some(output.path()))?;
    let shown = handle.with(live::show);
    let session = handle.stop();
    _ = std::io::copy(&mut output, &mut std::io::stdout()).and(std::io::Write::flush(&mut std::io::stdout()));
    call.give(Object(shown.and(session)?))
}

/// `output` takes what the command would print on our terminal.
fn start(lua: &Lua, options: &Options, in_background: bool, output: Option<&Path>) -> Result<Handle> {
    let (probes, defaults) = (instruments::options(options)?, Sampling::default());
    let mut command = command(options, in_background)?;
    if let Some(command) = &mut command {
        let inherited = [&mut command.stdout, &mut command.stderr]
            .into_iter()
            .filter(|stream| **stream == Output::Inherit);
        inherited
            .for_each(|stream| *stream = output.map_or(Output::Inherit, |file| Output::File(file.into())));
        let has_screen = std::env::var_os("WAYLAND_DISPLAY").is_some()
            || command.environment.iter().any(|(name, _)| name == "DISPLAY");
        // A program on EGL may need no display, so that there is none is not an error.
        if probes.gl.is_some()
            && !has_screen
            && let Ok(display) = display(lua)
        {
            command.environment.push(("DISPLAY".into(), Some(display.into())));
        }
    }
    let wanted = cpu::Options {
        command,
        pids: options.or_default("pid")?,
        system: options.or_default("system")?,
        events: options.or_default("event")?,
        sampling: Sampling {
            rate: rate(options)?,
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
    let (out, voice) = (options.get::<PathBuf>("out")?, Voice::of(options)?);
    let recording = Recording::start(&wanted, &probes, out.as_deref(), tags(options)?, search(options)?)?;
    Ok(Handle::new(recording, &wanted, voice))
}
