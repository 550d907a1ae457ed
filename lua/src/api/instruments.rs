//! Timers, counters and GL instruments: asking for them, controlling them, and reporting on them.

use super::Object;
use super::dataframe::to_lua;
use super::process::display;
use super::running::Handle;
use crate::call::{Call, Options, read};
use crate::declare::{Field, Function, OPTIONS, field};
use crate::errors::{FromLuaError, caught};
use mlua::{Lua, MultiValue, Table, Value};
use rprof_collectors::instruments::{self, GlOptions, InstrumentSet, Poll, gl_instruments, write_sdk};
use rprof_engine::Session;
use rprof_engine::instruments::ReportColumn;
use rprof_model::{Result, error, interrupt};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub const INSTRUMENTS: &[Field] = &[
    field(
        "gl",
        "boolean|{instruments: string[]?, calls: boolean?}",
        "Loads the GL layer into the command, which fills `frames` and `counters`. `instruments` picks some of \
         `rprof.instruments()`, and `calls` times every call into `gl_calls`. With no display it uses `rprof.display()`.",
    ),
    field("buffer", "integer", "How many snapshots may wait to be polled. By default 1024."),
];

const NAMES: &[Field] =
    &[field("instruments?", "string|string[]", "Names from `rprof.instruments()`. By default all.")];

fn chosen(names: Option<Vec<String>>) -> Result<InstrumentSet> {
    names.map_or(Ok(InstrumentSet::ALL), |names| gl_instruments(&names))
}

pub fn options(options: &Options) -> Result<instruments::Options> {
    let gl = match options.get::<Value>("gl")? {
        Some(Value::Table(table)) => {
            let gl = Options::checked(Some(table), ["instruments", "calls"].into_iter(), "gl".into())?;
            Some(GlOptions { instruments: chosen(gl.get("instruments")?)?, calls: gl.or_default("calls")? })
        }
        _ => options
            .or_default::<bool>("gl")?
            .then_some(GlOptions { instruments: InstrumentSet::ALL, calls: false }),
    };
    Ok(instruments::Options {
        gl,
        buffer: options.get("buffer")?.unwrap_or(instruments::Options::default().buffer),
    })
}

pub const FUNCTIONS: &[Function] = &[
    Function {
        name: "instruments",
        parameters: &[],
        options: &[],
        returns: "Dataframe",
        doc: "Lists the GL instruments: `name, available, source, reason, unit, kind, detail`. `available` is for desktop GL on \
              `rprof.display()`, and `reason` says why one is not.",
        example: "rprof.instruments():filter(\"not available\"):select(\"name, reason\")",
        call: |call| {
            call.give(Object(rprof_engine::instruments::gl_instruments(display(call.lua).ok().as_deref())?))
        },
    },
    Function {
        name: "sdk",
        parameters: &[field("folder", "string", "")],
        options: &[],
        returns: "string[]",
        doc: "Writes `rprof.h`, `librprof.so`, `librprof-gl.so` and their pkg-config files under a folder, and gives their paths.",
        example: "rprof.sdk(\"sdk\")",
        call: |call| {
            let folder: PathBuf = call.next()?;
            call.give(write_sdk(&folder)?)
        },
    },
];

pub const CONTROL: &[Function] = &[
    Function {
        name: "snapshot",
        parameters: &[field("marker", "string|integer", "")],
        options: &[],
        returns: "",
        doc: "Ends a measurement, of the frames since the last snapshot, and begins the next. Their rows of `counters` get the marker.",
        example: "local recording = rprof.start{\"./app\", 30}\nrecording:snapshot(\"loading\")",
        call: |call| {
            let (handle, marker) = (call.this::<Handle>()?, call.next::<OsString>()?);
            handle.with(|recording| {
                recording.instruments.snapshot(&marker.to_string_lossy());
                Ok(())
            })?;
            call.give(())
        },
    },
    Function {
        name: "poll",
        parameters: &[field(
            "wait?",
            "number",
            "The most seconds to wait for the driver's counts. By default none.",
        )],
        options: &[],
        returns: "{marker: string|integer, time: integer, duration: integer, frames: integer, values: table<string, number>}?, string?",
        doc: "Gives the oldest measurement, whose `values` has each counter and instrument by name. Otherwise it gives nil and \
              `\"none\"`, or once `\"overflow\"` if a snapshot was dropped because the buffer was full.",
        example: "local recording = rprof.start{\"glxgears\", gl = true}\nrprof.sleep(0.5)\nrecording:snapshot(1)\nrecording:poll(1).values",
        call: poll,
    },
    Function {
        name: "enable",
        parameters: NAMES,
        options: &[],
        returns: "",
        doc: "Reads these GL instruments too, from the next frame on.",
        example: "rprof.start{\"glxgears\", gl = {instruments = {}}}:enable(\"gl.primitives\")",
        call: |call| set_enabled(call, true),
    },
    Function {
        name: "disable",
        parameters: NAMES,
        options: &[],
        returns: "",
        doc: "Stops reading these GL instruments.",
        example: "rprof.start{\"glxgears\", gl = true}:disable{\"gl.fragments\", \"gl.gpu_time\"}",
        call: |call| set_enabled(call, false),
    },
];

pub const METHODS: &[Function] = &[
    Function {
        name: "timer_report",
        parameters: &[OPTIONS],
        options: &[&[
            field(
                "columns",
                "table<string, function>",
                "Columns of your own, by title. Each function gets a row of `timers`, with `frames` added, and gives its text.",
            ),
            field(
                "counter_columns",
                "table<string, function>",
                "The same for the counters: `context, name, kind, total, frames`.",
            ),
        ]],
        returns: "string",
        doc: "Gives the report that a program prints at its exit: its counters, and its timer tree.",
        example: "s:timer_report{columns = {[\"runs a frame\"] = function(row) return row.count / row.frames end}}",
        call: |call| {
            let (session, options) = (call.this::<Session>()?, call.options()?);
            let [timers, counters] =
                ["columns", "counter_columns"].map(|key| report_columns(call.lua, &options, key));
            call.give(session.timer_report(&timers?, &counters?)?)
        },
    },
    Function {
        name: "counter_stats",
        parameters: &[],
        options: &[],
        returns: "Dataframe",
        doc: "Sums up each counter and GL instrument over the frames after frame 0: `per_frame, min, max`, and the `frames` that it was measured in.",
        example: "rprof.record{\"glxgears\", gl = true, duration = 0.5}:counter_stats()",
        call: |call| call.this::<Session>()?.counter_stats().and_then(|stats| call.give(Object(stats))),
    },
];

fn report_columns<'l>(lua: &'l Lua, options: &Options, key: &str) -> Result<Vec<ReportColumn<'l>>> {
    let mut given = options.map::<String, Value>(key)?;
    given.sort_by(|a, b| a.0.cmp(&b.0));
    let column = |(title, function): (String, Value)| -> Result<ReportColumn<'l>> {
        let function =
            function.as_function().cloned().ok_or_else(|| error!("column '{title}' must be a function"))?;
        let place = format!("the text of column '{title}'");
        let cell = move |fields: Vec<(&str, rprof_engine::Value<'_>)>| {
            let row = lua.create_table().ours()?;
            fields.into_iter().try_for_each(|(name, value)| row.set(name, to_lua(lua, value)?)).ours()?;
            let text: Option<OsString> =
                read(&function.call(row).map_err(|error| caught(lua, &error))?, || place.clone())?;
            Ok(text.unwrap_or_default().to_string_lossy().into())
        };
        Ok((title, Box::new(cell)))
    };
    given.into_iter().map(column).collect()
}

fn set_enabled(call: &mut Call<'_>, is_enabled: bool) -> Result<MultiValue> {
    let (handle, instruments) = (call.this::<Handle>()?, chosen(call.next()?)?);
    handle.with(|recording| recording.instruments.set_enabled(instruments, is_enabled))?;
    call.give(())
}

fn poll(call: &mut Call<'_>) -> Result<MultiValue> {
    let (handle, patience, started) =
        (call.this::<Handle>()?, call.next::<Option<Duration>>()?, Instant::now());
    let measurement = loop {
        match handle
            .with(|recording| Ok(recording.instruments.poll(recording.recorder.wait(Duration::ZERO)?)))?
        {
            Poll::Ready(measurement) => break measurement,
            Poll::Pending if started.elapsed() < patience.unwrap_or_default() => {
                std::thread::sleep(Duration::from_millis(2))
            }
            Poll::Pending | Poll::Empty => return call.give((Value::Nil, "none")),
            Poll::Overflow => return call.give((Value::Nil, "overflow")),
        }
        interrupt::check()?;
    };
    let table = || -> mlua::Result<Table> {
        let numbers = [
            ("time", measurement.time),
            ("duration", measurement.duration),
            ("frames", measurement.frames()),
        ];
        let (table, marker) = (call.lua.create_table_from(numbers)?, &measurement.marker);
        match marker.parse::<i64>() {
            Ok(number) if number.to_string() == *marker => table.set("marker", number)?,
            _ => table.set("marker", marker.as_str())?,
        }
        table.set("values", call.lua.create_table_from(measurement.values())?).map(|()| table)
    };
    call.give(table().ours()?)
}
