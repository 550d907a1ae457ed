//! Many sessions as one, and comparisons between two sides.

use super::dataframe::{QUERY, VALUES, condition};
use super::pictures::{FLAME_GRAPH_OF_STACKS, draw, flame_graph};
use super::session::{BY, EVENT, INLINE, view};
use super::{Exposed, Object, object};
use crate::call::{Argument, Call, read};
use crate::declare::{Class, Field, Function, OPTIONS, field};
use crate::errors::FromLuaError;
use crate::progress::Busy;
use crate::terminal;
use mlua::{Lua, Value};
use rprof_engine::{CompareOptions, Session, Sessions};
use rprof_model::schema::SESSIONS;
use rprof_model::{Result, error};
use std::path::PathBuf;

const ANY_SESSIONS: &str = "Session|Sessions|Session[]|string|string[]";
const SIDES: &[Field] = &[
    field("base", ANY_SESSIONS, "A session, many sessions, or what `rprof.sessions` takes."),
    field("new", ANY_SESSIONS, "The same."),
    OPTIONS,
];

fn find(paths: &[PathBuf], spark: Option<&str>) -> Result<Sessions> {
    let _busy = Busy::with("opening the sessions");
    let (sessions, warnings) = Sessions::find(paths, spark)?;
    warnings.iter().for_each(|warning| terminal::warn(&rprof_engine::printable(warning)));
    Ok(sessions)
}

/// Whichever way some sessions were given.
fn sessions_of(value: &Value, spark: Option<&str>) -> Result<Sessions> {
    match (object(value), Vec::<Session>::read(value)) {
        (Some(sessions), _) if spark.is_none() => Ok(sessions),
        (_, Some(each)) if spark.is_none() => Ok(each.into()),
        _ => find(&read::<Vec<PathBuf>>(value, || "what is not a session".into())?, spark),
    }
}

fn sides(call: &mut Call<'_>) -> Result<[Vec<Session>; 2]> {
    let mut side = || match sessions_of(&call.next()?, None)?.each()? {
        [] => Err(error!("a side has no session")),
        each => Ok(each.to_vec()),
    };
    Ok([side()?, side()?])
}

pub const FUNCTIONS: &[Function] = &[
    Function {
        name: "sessions",
        parameters: &[
            field(
                "path?",
                ANY_SESSIONS,
                "Folders to search, patterns such as `nightly/2027-*`, or one dataset. By default `./rprof_data`.",
            ),
            OPTIONS,
        ],
        options: &[&[field(
            "spark",
            "string",
            "For a dataset: the Spark master to run its queries on, such as `spark://HOST:7077`.",
        )]],
        returns: "Sessions",
        doc: "Gives many sessions as one, oldest first. Nothing but their manifests is read until a query needs it.",
        example: "rprof.sessions(\"rprof_data\"):sql(\"select session, date, sum(weight) from samples group by 1, 2\")",
        call: |call| {
            let (paths, spark) = (call.next::<Value>()?, call.options()?.get::<String>("spark")?);
            let paths = if paths.is_nil() { call.lua.pack(Session::DEFAULT_PARENT).ours()? } else { paths };
            call.give(Object(sessions_of(&paths, spark.as_deref())?))
        },
    },
    Function {
        name: "diff",
        parameters: SIDES,
        options: &[
            EVENT,
            BY,
            INLINE,
            &[field(
                "basis",
                "\"total\"|\"share\"|\"second\"|\"frame\"",
                "What weights are divided by. By default `frame` where both sides have frames, `second` for other slices of time, and else `total`.",
            )],
        ],
        returns: "Dataframe",
        doc: "Lists each function's self weight on two sides, greatest change first: `base, new, delta`, and `low, high`, the 95 % \
              interval of `delta`. That allows for sampling error, and with several runs on a side for the noise between them. \
              The basis is printed under it. Per frame, frame 0 is left out.",
        example: "rprof.diff(s:ignore(\"half\"), s, {basis = \"share\"})",
        call: |call| {
            let ([base, new], options) = (sides(call)?, call.options()?);
            let _busy = Busy::with("comparing");
            call.give(Object(Session::diff(
                &base,
                &new,
                &view(&base[0], &options)?,
                options.get::<String>("basis")?.as_deref(),
            )?))
        },
    },
    Function {
        name: "compare",
        parameters: SIDES,
        options: &[
            EVENT,
            INLINE,
            &[
                field("threshold", "number", "The least change that matters, in percent. By default 5."),
                field("ignore", "string", "A regular expression for the metrics to leave out."),
                field(
                    "batch",
                    "string",
                    "A tag that tells the base's nights or machines apart, so that the drift between them counts as noise.",
                ),
            ],
        ],
        returns: "Dataframe",
        doc: "Compares repeated runs: wall and CPU time, frame times, timers, counters and functions. A row for each has `kind, metric, \
              base, new, change_pct`, the interval `low_pct, high_pct`, and a `verdict`. The result's `outcome` and `caption` sum them up.",
        example: "local function runs(seconds)\n  local each = {}\n  for run = 1, 3 do each[run] = rprof.record{\"./app\", seconds, quiet = true} end\n  return each\nend\n\
                  rprof.compare(runs(0.1), runs(0.2))",
        call: |call| {
            let ([base, new], options) = (sides(call)?, call.options()?);
            let how = CompareOptions {
                view: view(&base[0], &options)?,
                threshold: options.get("threshold")?.unwrap_or(CompareOptions::THRESHOLD),
                ignore: options.get("ignore")?,
                batch: options.get("batch")?,
            };
            let _busy = Busy::with("comparing");
            call.give(Object(Session::compare(&base, &new, &how)?))
        },
    },
];

pub static CLASS: Class = Class {
    name: "Sessions",
    receiver: "all:",
    doc: "Many sessions as one. Each table starts with `session`, `host`, `date`, `day` and a column for each tag. A tag that has \
          the name of another column gets `tag_` in front. `#all` counts them, and `all[1]` is the oldest.",
    fields: &[field(
        "sessions",
        "Dataframe",
        "A row for each, with `command`, `duration`, `samples`, `exit_status`, `kernel` and `arch`.",
    )],
    functions: &[&[
        Function {
            name: "sql",
            parameters: QUERY,
            options: &[],
            returns: "Dataframe",
            doc: "Runs SQL over their tables. On Spark it is Spark's SQL.",
            example: "rprof.sessions():sql(\"select host, symbol, sum(weight) as time from samples group by 1, 2\")",
            call: |call| {
                let (all, query, values) = (call.this::<Sessions>()?, call.next::<String>()?, call.rest()?);
                call.give(Object(all.sql(&query, &values)?))
            },
        },
        Function {
            name: "filter",
            parameters: &[
                field("condition", "string", "SQL on `session`, `host`, `date`, `day` and the tags."),
                VALUES,
            ],
            options: &[],
            returns: "Sessions",
            doc: "Keeps the sessions where a condition holds.",
            example: "rprof.sessions():filter(\"day >= ?\", \"2027-01-01\")",
            call: |call| {
                let (all, condition, values) = (call.this::<Sessions>()?, condition(call)?, call.rest()?);
                call.give(Object(all.filter(&condition, &values)?))
            },
        },
        Function {
            name: "merge",
            parameters: &[],
            options: &[],
            returns: "Session",
            doc: "Adds up their stacks in one session, which has no times and knows threads only by name.",
            example: "rprof.sessions():merge():callers(\"half\")",
            call: |call| call.this::<Sessions>().and_then(|all| call.give(Object(all.merge()?))),
        },
        Function {
            name: "top",
            parameters: &[OPTIONS],
            options: &[EVENT, BY, INLINE],
            returns: "Dataframe",
            doc: "The same as `merge():top()`.",
            example: "rprof.sessions():top():head(3)",
            call: |call| {
                let (all, options) = (call.this::<Sessions>()?, call.options()?);
                let merged = all.merge()?;
                call.give(Object(merged.top(&view(&merged, &options)?)?))
            },
        },
        Function {
            doc: "The same as `merge():flamegraph()`.",
            example: "rprof.sessions():flamegraph(\"all.svg\")",
            call: |call| draw(call, |all: &Sessions, options| flame_graph(&all.merge()?, options)),
            ..FLAME_GRAPH_OF_STACKS
        },
        Function {
            name: "export",
            parameters: &[field("folder", "string", "A dataset, or a new or empty folder.")],
            options: &[],
            returns: "integer",
            doc: "Adds them to a partitioned Parquet dataset, and tells how many it did not have.",
            example: "rprof.sessions():export(\"fleet\")\nrprof.sessions(\"fleet\"):top()",
            call: |call| {
                let (all, folder) = (call.this::<Sessions>()?, call.next::<PathBuf>()?);
                call.give(all.export(&folder)?)
            },
        },
    ]],
};

impl Exposed for Sessions {
    const CLASS: &'static Class = &CLASS;

    fn text(&self) -> Result<String> {
        self.table(SESSIONS.name)?.render(terminal::layout())
    }

    fn field(&self, lua: &Lua, key: &Value) -> Result<Option<Value>> {
        let value = match (usize::read(key), String::read(key)) {
            (Some(number), _) => lua.pack(self.each()?.get(number.wrapping_sub(1)).cloned().map(Object)),
            (_, Some(name)) if CLASS.field_names().any(|known| known == name) => {
                lua.pack(Object(self.table(&name)?))
            }
            _ => return Ok(None),
        };
        value.map(Some).ours()
    }

    fn length(&self) -> Result<usize> {
        self.count()
    }
}
