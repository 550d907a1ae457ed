//! Child processes.

use super::{Exposed, Object, with_children};
use crate::call::{Call, Options};
use crate::declare::{Class, Field, Function, field};
use crate::errors::FromLuaError;
use crate::progress::Busy;
use crate::terminal;
use mlua::{Lua, MultiValue, Value};
use rprof_collectors::display::VirtualDisplay;
use rprof_collectors::process::{Child, Command, Output};
use rprof_model::{Result, error};
use std::cell::RefCell;
use std::ffi::OsString;
use std::rc::Rc;

/// The options of every function that runs a program.
pub const COMMAND: &[Field] = &[
    field(
        "[integer]",
        "string|number|string[]",
        "The program and each of its arguments. No shell reads them.",
    ),
    field("env", "table<string, string|number|false>", "Variables to set, or with `false` to remove."),
    field("cwd", "string", "The folder to run it in."),
    field("stdout", "string|false", "A file to append its output to, or `false` to discard it."),
    field("stderr", "string|false", "The same for its errors."),
];

/// The command in some options, if there is one.
pub fn command(options: &Options, in_background: bool) -> Result<Option<Command>> {
    let output = |key| match options.get::<Value>(key)? {
        Some(Value::Boolean(false)) => Ok(Output::Discard),
        _ => Ok(options.get(key)?.map_or(Output::Inherit, Output::File)),
    };
    let variable = |(name, value): (OsString, Value)| match value {
        Value::Boolean(false) => Ok((name, None)),
        value => crate::call::read(&value, || format!("variable {}", name.display()))
            .map(|value| (name.clone(), Some(value))),
    };
    _ = terminal::flush();
    let command = Command {
        words: options.listed()?,
        environment: options.map("env")?.into_iter().map(variable).collect::<Result<_>>()?,
        folder: options.get("cwd")?,
        stdout: output("stdout")?,
        stderr: output("stderr")?,
        in_background,
    };
    Ok(Some(command).filter(|command| !command.words.is_empty()))
}

pub fn required_command(options: &Options, in_background: bool) -> Result<Command> {
    command(options, in_background)?
        .ok_or_else(|| error!("no command was given").help("as in {\"make\", \"-j2\"}"))
}

pub const FUNCTIONS: &[Function] = &[
    Function {
        name: "spawn",
        parameters: &[field("options", "table", "")],
        options: &[COMMAND],
        returns: "Process",
        doc: "Starts a program in the background. Neither it nor anything that it starts outlives the shell.",
        example: "local app = rprof.spawn{\"./app\", 30}\nrprof.record{pid = app.pid, duration = 0.2}\napp:kill()",
        call: |call| {
            let command = required_command(&call.options()?, true)?;
            let handle =
                Handle { child: Rc::new(Child::spawn(&command)?.into()), command: command.quoted().into() };
            with_children(call.lua, |children| {
                children.processes.retain(|process| !process.child.borrow_mut().is_over());
                children.processes.push(handle.clone());
            });
            call.give(Object(handle))
        },
    },
    Function {
        name: "stat",
        parameters: &[field("options", "table", "")],
        options: &[
            COMMAND,
            &[
                field(
                    "event",
                    "string|string[]",
                    "perf's names for the events to count. By default the usual ones.",
                ),
                field("runs", "integer", "How often to run it. By default once."),
                field(
                    "each",
                    "boolean",
                    "Gives a row for each run and metric, with its `value`, and no summary.",
                ),
            ],
        ],
        returns: "Dataframe",
        doc: "Runs a program and counts exactly. A row for each metric (`wall`, `cpu`, `user`, `system`, `peak-memory` and \
              each event) has `mean, stddev, spread_pct, min, median, max, runs`, and `counted_pct`, which is under 100 where \
              a count was scaled up. A run that fails is an error.",
        example: "rprof.stat{\"./app\", 0.05, runs = 3}",
        call: stat,
    },
    Function {
        name: "display",
        parameters: &[],
        options: &[],
        returns: "string",
        doc: "Gives the X display to run programs on. Where `DISPLAY` is not set, it starts an Xvfb that lasts until the shell exits.",
        example: "rprof.spawn{\"glxgears\", env = {DISPLAY = rprof.display()}}:kill()",
        call: |call| call.give(display(call.lua)?),
    },
];

pub fn display(lua: &Lua) -> Result<String> {
    let start = |children: &mut super::Children| {
        let display = children.display.take().map_or_else(VirtualDisplay::start, Ok)?;
        Ok(children.display.insert(display).name.clone())
    };
    let given = std::env::var("DISPLAY").ok().filter(|name| !name.is_empty());
    given.map_or_else(|| with_children(lua, start), Ok)
}

fn stat(call: &mut Call<'_>) -> Result<MultiValue> {
    let options = call.options()?;
    let (command, events): (_, Vec<String>) =
        (required_command(&options, false)?, options.or_default("event")?);
    let (runs, busy) = (options.get("runs")?.unwrap_or(1), Busy::with("running"));
    let on_run = |run| busy.update(format!("run {run} of {runs}"));
    call.give(Object(rprof_engine::tables::stat(
        &command,
        &events,
        runs,
        options.or_default("each")?,
        on_run,
    )?))
}

#[derive(Clone)]
pub struct Handle {
    child: Rc<RefCell<Child>>,
    command: Rc<str>,
}

pub static CLASS: Class = Class {
    name: "Process",
    receiver: "process:",
    doc: "A program that `rprof.spawn` started. Its status is its exit code, or 128+N if signal N killed it.",
    fields: &[field("pid", "integer", "Its process id.")],
    functions: &[&[
        Function {
            name: "wait",
            parameters: &[field("seconds?", "number", "The longest to wait.")],
            options: &[],
            returns: "integer?",
            doc: "Waits for it to end and gives its status, or nil if the time ran out.",
            example: "rprof.spawn{\"./app\", 0.05}:wait()",
            call: |call| {
                let exit = call.this::<Handle>()?.child.borrow_mut().wait(call.next()?)?;
                call.give(exit.map(|exit| exit.status))
            },
        },
        Function {
            name: "kill",
            parameters: &[field(
                "signal?",
                "integer",
                "Only sends this signal to the program, and does not wait.",
            )],
            options: &[],
            returns: "integer?",
            doc: "Ends it and all that it started, and gives its status. They get SIGTERM, and after two seconds SIGKILL.",
            example: "rprof.spawn{\"./app\", 30}:kill()",
            call: |call| {
                let this = call.this::<Handle>()?;
                let mut child = this.child.borrow_mut();
                match call.next()? {
                    None => call.give(child.stop().status),
                    Some(signal @ 1..32) => {
                        child.signal(signal);
                        call.give(())
                    }
                    Some(other) => Err(error!("{other} is not a signal from 1 to 31")),
                }
            },
        },
    ]],
};

impl Exposed for Handle {
    const CLASS: &'static Class = &CLASS;

    fn text(&self) -> Result<String> {
        let mut child = self.child.borrow_mut();
        let state =
            child.poll().map_or("running".into(), |exit| format!("ended with status {}", exit.status));
        Ok(format!("process {} ({state}): {}", child.pid(), self.command))
    }

    fn field(&self, lua: &Lua, key: &Value) -> Result<Option<Value>> {
        key.as_string()
            .filter(|key| **key == "pid")
            .map(|_| lua.pack(self.child.borrow().pid()).ours())
            .transpose()
    }

    fn close(&self) -> Result<()> {
        self.child.borrow_mut().stop();
        Ok(())
    }
}
