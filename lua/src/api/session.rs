//! The session: its tables, its verbs and narrowing.

use super::dataframe::{CONDITION, INTERVALS, QUERY, condition};
use super::{Exposed, Object, session_output};
use crate::call::{Call, Options};
use crate::declare::{Class, Field, Function, OPTIONS, field};
use crate::errors::FromLuaError;
use crate::terminal;
use mlua::{Lua, LuaSerdeExt, MultiValue, Table, Value};
use rprof_engine::{AnnotateOptions, Session, Subject, View};
use rprof_model::{Result, error};

pub const EVENT: &[Field] = &[field(
    "event",
    "string",
    "An event's name, `off-cpu` for waits, or `wall` for CPU time and waits. By default an imported file's own default, or the CPU event with most samples.",
)];
pub const INLINE: &[Field] = &[field(
    "inline",
    "boolean",
    "Counts inlined functions as functions of their own. That is the default only for a pprof file.",
)];
pub const BY: &[Field] = &[field(
    "by",
    "string|string[]",
    "What a row is: any of `symbol` (the default), `module`, `file`, `line`, `process`, `pid`, `thread`, `tid`, `cpu`, `state`, `labels`.",
)];
const SYMBOL: Field =
    field("symbol", "string", "A function. In C++ its arguments and namespaces may be left out.");
const REGEX: &[Field] =
    &[field("regex", "string", "A regular expression for any part of a function's name, inlined or not.")];

pub fn view(session: &Session, options: &Options) -> Result<View> {
    Ok(View {
        event: options.get("event")?,
        by: options.get("by")?,
        inline: options.get("inline")?.unwrap_or(session.info().inline),
    })
}

pub static CLASS: Class = Class {
    name: "Session",
    receiver: "s:",
    doc: "A saved recording. Each narrowing verb gives another session, and changes nothing on disk.",
    fields: &[
        field(
            "info",
            "table<string, any>",
            "What was recorded. It has `command`, `pid`, `system`, `date`, `host`, `kernel`, `arch`, `cpus`, `clock`, `sampler`, \
             `freq`, `unwind`, `tags`, `start`, `duration` (ns), `idle_pct`, `ended`, `trace`, for another tool's file `format`, `default_event` and `edges_only`, and for a command that ended by itself \
             `exit_status` (128+N for signal N) and `signal`.",
        ),
        field("path", "string", "Its folder, or the file that it was read from."),
    ],
    functions: &[
        TABLES,
        super::gl::METHODS,
        super::instruments::METHODS,
        NARROWING,
        super::pictures::OF_SESSION,
        session_output::FUNCTIONS,
    ],
};

const TABLES: &[Function] = &[
    Function {
        name: "top",
        parameters: &[OPTIONS],
        options: &[EVENT, BY, INLINE],
        returns: "Dataframe",
        doc: "Lists every function by self weight: `symbol, module, self, self_pct, total, total_pct`. A function that recurs \
              counts once in a stack. For `wall`, rows go by thread, shares are of the thread's time, and `waiting` is the part \
              of `self` that was off the CPU.",
        example: "s:top{by = {\"thread\", \"symbol\"}}:head(10)",
        call: |call| {
            let (session, options) = (call.this::<Session>()?, call.options()?);
            call.give(Object(session.top(&view(&session, &options)?)?))
        },
    },
    Function {
        name: "tree",
        parameters: &[OPTIONS],
        options: &[
            EVENT,
            BY,
            INLINE,
            &[field("min_pct", "number", "Leaves out calls with a smaller total share.")],
        ],
        returns: "Dataframe",
        doc: "Lists the call tree, each call under its caller and the heaviest first. It has `depth` and the columns of `top`.",
        example: "s:tree{min_pct = 25}",
        call: |call| {
            let (session, options) = (call.this::<Session>()?, call.options()?);
            call.give(Object(session.tree(&view(&session, &options)?, options.or_default("min_pct")?)?))
        },
    },
    Function {
        name: "callers",
        parameters: &[SYMBOL, OPTIONS],
        options: &[EVENT, INLINE],
        returns: "Dataframe",
        doc: "Lists the functions that call one: `symbol, module, total, total_pct`, and `share_pct` of that function's total.",
        example: "s:callers(\"half\")",
        call: |call| neighbours(call, true),
    },
    Function {
        name: "callees",
        parameters: &[SYMBOL, OPTIONS],
        options: &[EVENT, INLINE],
        returns: "Dataframe",
        doc: "Lists the functions that one calls, with the columns of `callers`.",
        example: "s:callees(\"round_of_work\")",
        call: |call| neighbours(call, false),
    },
    Function {
        name: "annotate",
        parameters: &[
            field(
                "symbol",
                "string|table",
                "A function or a source file. With `file`, the options can stand here.",
            ),
            OPTIONS,
        ],
        options: &[
            EVENT,
            &[
                field("file", "string", "A whole source file, by the end of its path."),
                field(
                    "asm",
                    "boolean",
                    "Gives a row for each instruction, with `address` and `instruction`. It needs the binary.",
                ),
                field("fold_inlined", "boolean", "Credits inlined code to the line that called it."),
                field(
                    "remap",
                    "table<string, string>",
                    "Folders as the compiler saw them, and where they are now.",
                ),
            ],
        ],
        returns: "Dataframe",
        doc: "Shows the weight on each source line: `file, line, self, self_pct, total_pct, source`. Shares are of the whole \
              session, and `total_pct` includes the functions called from the line. It warns if the source is newer than the binary.",
        example: "s:annotate(\"half\", {asm = true})",
        call: annotate,
    },
    Function {
        name: "sql",
        parameters: QUERY,
        options: &[],
        returns: "Dataframe",
        doc: "Runs SQL over its tables.",
        example: "s:sql(\"select symbol, sum(weight) as time from samples where module = ? group by symbol\", \"app\")",
        call: |call| {
            let (session, query, values) = (call.this::<Session>()?, call.next::<String>()?, call.rest()?);
            call.give(Object(session.sql(&query, &values)?))
        },
    },
];

const NARROWING: &[Function] = &[
    Function {
        name: "filter",
        parameters: CONDITION,
        options: &[],
        returns: "Session",
        doc: "Keeps the samples where a condition on `samples` holds.",
        example: "s:filter(\"module = ?\", \"app\"):top()",
        call: |call| narrow(call, |session, call| session.filter(&condition(call)?, &call.rest()?)),
    },
    Function {
        name: "focus",
        parameters: REGEX,
        options: &[],
        returns: "Session",
        doc: "Keeps the samples that have a matching function anywhere in their stack.",
        example: "s:focus(\"^descend$\"):top()",
        call: |call| narrow(call, |session, call| session.focus(&call.next::<String>()?, true)),
    },
    Function {
        name: "ignore",
        parameters: REGEX,
        options: &[],
        returns: "Session",
        doc: "Drops the samples that have a matching function anywhere in their stack.",
        example: "s:ignore(\"half|third\"):top()",
        call: |call| narrow(call, |session, call| session.focus(&call.next::<String>()?, false)),
    },
    Function {
        name: "hide",
        parameters: REGEX,
        options: &[],
        returns: "Session",
        doc: "Takes matching functions out of every stack. Their self weight goes to their callers.",
        example: "s:hide(\"^descend$\"):tree()",
        call: |call| narrow(call, |session, call| session.hide(&call.next::<String>()?)),
    },
    Function {
        name: "within",
        parameters: INTERVALS,
        options: &[],
        returns: "Session",
        doc: "Keeps what happened inside any of some intervals, in every table that has `time`. A wait's weight is clipped to them.",
        example: "s:within(rprof.dataframe{time = {s.info.start}, duration = {rprof.ms(100)}}):top()",
        call: |call| narrow(call, |session, call| session.within(&call.next()?, true)),
    },
    Function {
        name: "outside",
        parameters: INTERVALS,
        options: &[],
        returns: "Session",
        doc: "Keeps what `within` leaves out.",
        example: "s:outside(rprof.dataframe{time = {s.info.start}, duration = {rprof.ms(100)}}):top()",
        call: |call| narrow(call, |session, call| session.within(&call.next()?, false)),
    },
];

pub fn narrow(
    call: &mut Call<'_>,
    step: fn(&Session, &mut Call<'_>) -> Result<Session>,
) -> Result<MultiValue> {
    let narrowed = step(&call.this()?, call)?;
    call.give(Object(narrowed))
}

fn neighbours(call: &mut Call<'_>, callers: bool) -> Result<MultiValue> {
    let (session, symbol, options) = (call.this::<Session>()?, call.next::<String>()?, call.options()?);
    call.give(Object(session.neighbours(&symbol, &view(&session, &options)?, callers)?))
}

fn annotate(call: &mut Call<'_>) -> Result<MultiValue> {
    let session = call.this::<Session>()?;
    let symbol = if call.peek().is_table() { None } else { Some(call.next()?) };
    let options = call.options()?;
    let subject = match (symbol, options.get("file")?) {
        (Some(symbol), None) => Subject::Named(symbol),
        (None, Some(file)) => Subject::File(file),
        _ => {
            return Err(error!("annotate takes a function or a file")
                .help("as in s:annotate(\"main\") or s:annotate{file = \"main.c\"}"));
        }
    };
    let how = AnnotateOptions {
        event: options.get("event")?,
        fold_inlined: options.or_default("fold_inlined")?,
        assembly: options.or_default("asm")?,
        remap: options.map("remap")?,
    };
    let (table, warnings) = session.annotate(&subject, &how)?;
    warnings.iter().for_each(|warning| terminal::warn(&rprof_engine::printable(warning)));
    call.give(Object(table))
}

fn info(lua: &Lua, session: &Session) -> mlua::Result<Value> {
    let info = lua
        .to_value_with(session.info(), mlua::serde::SerializeOptions::new().serialize_none_to_null(false))?;
    let text = lua.create_function(|lua, info: Table| crate::show::contents(lua, &info, 0))?;
    info.as_table()
        .map_or(Ok(()), |info| info.set_metatable(Some(lua.create_table_from([("__tostring", text)])?)))?;
    Ok(info)
}

impl Exposed for Session {
    const CLASS: &'static Class = &CLASS;

    fn text(&self) -> Result<String> {
        Ok(format!("session {}: {}", self.path().display(), self.summary()?))
    }

    fn field(&self, lua: &Lua, key: &Value) -> Result<Option<Value>> {
        let value = match &*key.as_string().map(|key| key.to_string_lossy()).unwrap_or_default() {
            "info" => info(lua, self),
            "path" => lua.pack(self.path()),
            name if CLASS.tables().iter().any(|table| table.name == name) => {
                lua.pack(Object(self.table(name)?))
            }
            _ => return Ok(None),
        };
        value.map(Some).ours()
    }
}
