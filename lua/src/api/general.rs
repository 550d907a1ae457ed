//! The functions of `rprof` that neither record nor run programs.

use super::Object;
use crate::call::{Call, read};
use crate::declare::{Function, OPTIONS, field};
use crate::errors::FromLuaError;
use crate::terminal;
use mlua::{MultiValue, Table, Value};
use rprof_engine::{Dataframe, Session, tables};
use rprof_model::{Error, Result, Unit, error};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

pub const FUNCTIONS: &[Function] = &[
    Function {
        name: "open",
        parameters: &[
            field(
                "path?",
                "string",
                "A session's folder, or a file of another tool. By default the newest session under `./rprof_data`.",
            ),
            OPTIONS,
        ],
        options: &[&[field(
            "binary",
            "string",
            "The program that wrote a `gmon.out`. By default it is looked for beside that.",
        )]],
        returns: "Session",
        doc: "Opens a saved session, or a file whose format is told from its content. A session whose recorder was killed is recovered from its journal.",
        example: "rprof.open(s.path):top()",
        call: |call| {
            let path =
                call.next::<Option<PathBuf>>()?.or_else(Session::newest).ok_or_else(Session::none_found)?;
            let _busy = crate::progress::Busy::with("opening the session");
            let binary: Option<PathBuf> = call.options()?.get("binary")?;
            let session = if binary.is_some() {
                Session::import(&path, binary.as_deref())
            } else {
                Session::open(&path)
            }?;
            if !path.is_dir() {
                super::recording::announce(
                    &session,
                    super::recording::Voice { is_quiet: true, warns: true },
                )?;
            }
            call.give(Object(session))
        },
    },
    Function {
        name: "read",
        parameters: &[field("file", "string", "CSV, JSON or Parquet, compressed or not.")],
        options: &[],
        returns: "Dataframe",
        doc: "Reads a table of your own. JSON is a list of rows, a row on each line, or lists by column. `time` and `duration` \
              are taken as nanoseconds.",
        example: "s:top():write(\"top.csv\")\nrprof.read(\"top.csv\")",
        call: |call| call.next::<PathBuf>().and_then(|file| call.give(Object(Dataframe::read(&file)?))),
    },
    Function {
        name: "dataframe",
        parameters: &[field("data", "table", "Lists by column name, or a list of rows."), OPTIONS],
        options: &[&[
            field("columns", "string[]", "The columns to have, in order. By default all, by the alphabet."),
            field(
                "units",
                "table<string, \"ns\"|\"time\"|\"bytes\"|\"percent\"|\"count\">",
                "How to show columns.",
            ),
        ]],
        returns: "Dataframe",
        doc: "Makes a dataframe of your own values. `time` and `duration` are taken as nanoseconds.",
        example: "rprof.dataframe{time = {s.info.start}, duration = {rprof.ms(100)}}",
        call: dataframe,
    },
    Function {
        name: "events",
        parameters: &[],
        options: &[],
        returns: "Dataframe",
        doc: "Lists the events that you can use on this machine: `event, kind, unit`.",
        example: r#"rprof.events():filter("kind = 'software'")"#,
        call: |call| call.give(Object(tables::events()?)),
    },
    Function {
        name: "doctor",
        parameters: &[],
        options: &[],
        returns: "Dataframe",
        doc: "Says what this machine allows and lacks: `name, ok, detail, fix`.",
        example: r#"rprof.doctor():filter("not ok")"#,
        call: |call| call.give(Object(tables::doctor()?)),
    },
    Function {
        name: "ms",
        parameters: &[field("milliseconds", "number", "")],
        options: &[],
        returns: "integer",
        doc: "Turns milliseconds into nanoseconds.",
        example: "rprof.ms(16.7)",
        call: |call| nanoseconds(call, 1e6),
    },
    Function {
        name: "us",
        parameters: &[field("microseconds", "number", "")],
        options: &[],
        returns: "integer",
        doc: "Turns microseconds into nanoseconds.",
        example: "rprof.us(250)",
        call: |call| nanoseconds(call, 1e3),
    },
    Function {
        name: "now",
        parameters: &[],
        options: &[],
        returns: "integer",
        doc: "Reads the clock that recordings use, in nanoseconds.",
        example: "rprof.now() - s.info.start",
        call: |call| call.give(rprof_collectors::now()),
    },
    Function {
        name: "sleep",
        parameters: &[field("seconds", "number", "")],
        options: &[],
        returns: "",
        doc: "Waits. Ctrl-C stops it.",
        example: "rprof.sleep(0.1)",
        call: |call| {
            let (length, started): (Duration, _) = (call.next()?, Instant::now());
            while let Some(left) = length.checked_sub(started.elapsed()) {
                std::thread::sleep(left.min(Duration::from_millis(50)));
                rprof_model::interrupt::check()?;
            }
            call.give(())
        },
    },
    Function {
        name: "interrupted",
        parameters: &[],
        options: &[],
        returns: "boolean",
        doc: "Tells whether Ctrl-C has ended a recording. No other will start, so a loop of them should report what it has.",
        example: "rprof.interrupted()",
        call: |call| call.give(rprof_model::interrupt::received().is_some()),
    },
    Function {
        name: "warn",
        parameters: &[field("message", "string", "")],
        options: &[],
        returns: "",
        doc: "Prints a warning on standard error.",
        example: r#"rprof.warn("the baseline is a week old")"#,
        call: |call| {
            terminal::warn(&call.next::<String>()?);
            call.give(())
        },
    },
];

fn nanoseconds(call: &mut Call<'_>, factor: f64) -> Result<MultiValue> {
    let amount: f64 = call.next()?;
    call.give((amount * factor).round() as i64)
}

fn dataframe(call: &mut Call<'_>) -> Result<MultiValue> {
    let data: Table = call.next()?;
    let cells = |table: &Table| {
        let cell = |pair: mlua::Result<(Value, Value)>| {
            let (name, value) = pair.ours()?;
            let name: String = read(&name, || "a column's name".into())?;
            Ok((name.clone(), read::<rprof_engine::Value<'static>>(&value, || format!("column '{name}'"))?))
        };
        table.pairs().map(cell).collect::<Result<Vec<_>>>()
    };
    let mut columns = BTreeMap::new();
    let height = data.raw_len();
    for index in 0..height {
        for (name, value) in cells(&read(&data.raw_get(index + 1).ours()?, || format!("row {}", index + 1))?)?
        {
            columns.entry(name).or_insert_with(|| vec![rprof_engine::Value::Null; height])[index] = value;
        }
    }
    for (name, values) in if height == 0 { cells(&data)? } else { Vec::new() } {
        let rprof_engine::Value::List(values) = values else {
            return Err(error!("column '{name}' must be a list").help(format!("as in {name} = {{1, 2}}")));
        };
        columns.insert(name, values);
    }
    let (options, height) = (call.options()?, columns.values().next().map_or(height, Vec::len));
    let names = options.get::<Vec<String>>("columns")?.unwrap_or_else(|| columns.keys().cloned().collect());
    let column = |name: String| {
        let values = columns.remove(&name).unwrap_or_else(|| vec![rprof_engine::Value::Null; height]);
        (name, values)
    };
    let mut table = Dataframe::from_values(names.into_iter().map(column).collect())?;
    for (name, unit) in options.map::<String, String>("units")? {
        table = table.with_units([(
            &*name,
            Unit::named(&unit)
                .ok_or_else(|| Error::unknown("unit", &unit, Unit::NAMES.map(|(name, _)| name)))?,
        )]);
    }
    call.give(Object(table))
}
