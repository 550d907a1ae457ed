//! The dataframe's verbs.

use super::{Exposed, Object};
use crate::call::{Call, read};
use crate::declare::{Class, Field, Function, field};
use crate::errors::{FromLuaError, raising};
use crate::terminal;
use mlua::{Lua, MultiValue, Table, Value};
use rprof_engine::page::Block;
use rprof_engine::{AsOf, Dataframe, Expressions, Format, Join, Rows};
use rprof_model::{Result, error};
use std::cell::Cell;
use std::path::PathBuf;

pub const VALUES: Field =
    field("...", "any", "A value for each `?`. A list fills `in ?`. A value never becomes SQL.");
pub const CONDITION: &[Field] =
    &[field("condition", "string", "SQL, such as `weight > ? and symbol like 'gl%'`."), VALUES];
pub const QUERY: &[Field] = &[field("query", "string", "A SELECT."), VALUES];
pub const INTERVALS: &[Field] = &[field(
    "intervals",
    "Dataframe",
    "Rows with `time` and `duration`, which may nest and overlap. Each holds its start, not its end.",
)];
const COLUMNS: &[Field] = &[
    field("columns", "string|table", "SQL expressions: a list, or by name in alphabetical order."),
    field("...", "any", "After text, more expressions. After a table, a value for each `?`."),
];
const ROW_COUNT: &[Field] = &[field("count?", "integer", "By default 10.")];
const FORMAT: Field = field("format?", "string", "`table`, `csv`, `json`, `parquet` or `md`.");
const OTHER: Field = field("other", "Dataframe", "A column of it whose name is taken gets `_right` added.");

pub static CLASS: Class = Class {
    name: "Dataframe",
    receiver: "df:",
    doc: "A table, or a query that runs when its rows are first needed. `#df` counts the rows, and `df[1]` is the first as a \
          Lua table, in which a null is nil. Times are plain integers of nanoseconds there.",
    fields: &[
        field("columns", "string[]", "The names of its columns."),
        field(
            "caption",
            "string?",
            "What is printed under it: the basis of a diff, or the conclusion of a comparison.",
        ),
        field(
            "outcome",
            "string?",
            "For a comparison: `regression`, `improvement`, `same` or `too few runs`.",
        ),
    ],
    functions: &[SHAPING, JOINING, READING, super::pictures::OF_DATAFRAME],
};

const SHAPING: &[Function] = &[
    Function {
        name: "filter",
        parameters: CONDITION,
        options: &[],
        returns: "Dataframe",
        doc: "Keeps the rows where a condition holds.",
        example: "s:top():filter(\"self > ?\", rprof.ms(10))",
        call: |call| step(call, |table, call| table.filter(&condition(call)?, &call.rest()?)),
    },
    Function {
        name: "select",
        parameters: COLUMNS,
        options: &[],
        returns: "Dataframe",
        doc: "Keeps or computes only these columns.",
        example: "s:top():select(\"symbol\", \"total - self as in_callees\")",
        call: |call| step(call, |table, call| table.select(&expressions(call)?)),
    },
    Function {
        name: "with",
        parameters: COLUMNS,
        options: &[],
        returns: "Dataframe",
        doc: "Adds or replaces columns.",
        example: "s:top():with({hot = \"self_pct > ?\"}, 25)",
        call: |call| step(call, |table, call| table.with(&expressions(call)?)),
    },
    Function {
        name: "group_by",
        parameters: COLUMNS,
        options: &[],
        returns: "Grouping",
        doc: "Groups the rows by some columns, for `agg`.",
        example: "s.samples:group_by(\"module\", \"symbol\"):agg{time = \"sum(weight)\"}",
        call: |call| {
            let (table, keys) = (call.this::<Dataframe>()?, expressions(call)?);
            table.check_keys(&keys)?;
            call.give(Object(Grouping { table, keys }))
        },
    },
    Function {
        name: "agg",
        parameters: COLUMNS,
        options: &[],
        returns: "Dataframe",
        doc: "Sums up all the rows in one.",
        example: "s.samples:agg{first = \"min(time)\", samples = \"count(*)\"}",
        call: |call| step(call, |table, call| table.aggregate(&Expressions::default(), &expressions(call)?)),
    },
    Function {
        name: "sort",
        parameters: &[field(
            "...",
            "string|string[]",
            "Columns or expressions. One that starts with `-` descends.",
        )],
        options: &[],
        returns: "Dataframe",
        doc: "Sorts the rows. Ties keep their order, and nulls come last.",
        example: "s:top():sort(\"-total\", \"symbol\")",
        call: |call| step(call, |table, call| table.sort(&call.rest::<Vec<String>>()?.concat())),
    },
    Function {
        name: "head",
        parameters: ROW_COUNT,
        options: &[],
        returns: "Dataframe",
        doc: "Keeps the first rows. The prompt shows all of them.",
        example: "s:top():head(3)",
        call: |call| step(call, |table, call| table.head(row_count(call)?)),
    },
    Function {
        name: "tail",
        parameters: ROW_COUNT,
        options: &[],
        returns: "Dataframe",
        doc: "Keeps the last rows.",
        example: "s.samples:tail(3)",
        call: |call| step(call, |table, call| table.tail(row_count(call)?)),
    },
    Function {
        name: "describe",
        parameters: &[],
        options: &[],
        returns: "Dataframe",
        doc: "Gives a row for each column, with its count, nulls, mean, spread and quartiles.",
        example: "s:top():describe()",
        call: |call| step(call, |table, _| table.describe()),
    },
    Function {
        name: "sql",
        parameters: QUERY,
        options: &[],
        returns: "Dataframe",
        doc: "Runs SQL in which this table is called `df`.",
        example: "s:top():sql(\"select module, max(self) from df group by module\")",
        call: |call| step(call, |table, call| table.sql(&call.next::<String>()?, &call.rest()?)),
    },
];

const JOINING: &[Function] = &[
    Function {
        name: "join",
        parameters: &[
            OTHER,
            field("options", "string|table", "The key column, or the options."),
            field("how?", "string", "As the option."),
        ],
        options: &[&[
            field("[integer]", "string", "The same as `on`."),
            field("on", "string|string[]", "The key columns."),
            field("left_on", "string|string[]", "The keys on this side, where their names differ."),
            field("right_on", "string|string[]", "Those on the other."),
            field(
                "how",
                "string",
                "`inner` (the default), `left`, `right`, `full`, `semi`, `anti` or `cross`.",
            ),
        ]],
        returns: "Dataframe",
        doc: "Joins by equal keys. Stack and location ids of two sessions do not match, and are refused.",
        example: "s:top():join(s.modules, {on = \"module\", how = \"left\"})",
        call: |call| {
            step(call, |table, call| {
                let (other, options) = (call.next()?, key_or_options(call)?);
                let on = [options.listed()?, options.or_default::<Vec<String>>("on")?].concat();
                let (left_on, right_on) =
                    (options.get("left_on")?.unwrap_or(on.clone()), options.get("right_on")?.unwrap_or(on));
                let how = call.next::<Option<String>>()?.or(options.get("how")?).unwrap_or("inner".into());
                table.join(&other, &Join { left_on, right_on, how })
            })
        },
    },
    Function {
        name: "join_asof",
        parameters: &[OTHER, field("options?", "string|table", "The key column, or the options.")],
        options: &[&[
            field("on", "string", "The column to compare. By default `time`."),
            field("by", "string|string[]", "Columns that must be equal."),
            field(
                "strategy",
                "string",
                "`backward` (the default) for the last row at or before, `forward` or `nearest`.",
            ),
            field("tolerance", "number", "The furthest that a match may be."),
        ]],
        returns: "Dataframe",
        doc: "Gives each row the other table's row with the nearest key. The result is in the order of the key.",
        example: "s.samples:join_asof(rprof.dataframe{time = {s.info.start}, phase = {\"start\"}})",
        call: |call| {
            step(call, |table, call| {
                let (other, options) = (call.next()?, key_or_options(call)?);
                let join = AsOf {
                    on: options.get("on")?.unwrap_or("time".into()),
                    by: options.or_default("by")?,
                    strategy: options.get("strategy")?.unwrap_or("backward".into()),
                    tolerance: options.get("tolerance")?,
                };
                table.join_asof(&other, &join)
            })
        },
    },
    Function {
        name: "within",
        parameters: INTERVALS,
        options: &[],
        returns: "Dataframe",
        doc: "Keeps the rows whose `time` is inside any of some intervals, each once.",
        example: "#s.samples:within(rprof.dataframe{time = {s.info.start}, duration = {rprof.ms(100)}})",
        call: |call| step(call, |table, call| table.within(&call.next()?, true)),
    },
    Function {
        name: "outside",
        parameters: INTERVALS,
        options: &[],
        returns: "Dataframe",
        doc: "Keeps the rows whose `time` is inside none of some intervals.",
        example: "#s.samples:outside(rprof.dataframe{time = {s.info.start}, duration = {rprof.ms(100)}})",
        call: |call| step(call, |table, call| table.within(&call.next()?, false)),
    },
    Function {
        name: "during",
        parameters: INTERVALS,
        options: &[],
        returns: "Dataframe",
        doc: "Adds the columns of the innermost, that is the shortest, interval that each row's `time` is in, or nulls. \
              A name that is taken gets `_right` added.",
        example: "local phases = rprof.dataframe{{phase = \"start\", time = s.info.start, duration = rprof.ms(100)}}\n\
                  s.samples:during(phases):group_by(\"phase\"):agg{samples = \"count(*)\"}",
        call: |call| step(call, |table, call| table.during(&call.next()?)),
    },
];

const READING: &[Function] = &[
    Function {
        name: "rows",
        parameters: &[],
        options: &[],
        returns: "fun(): table<string, any>?",
        doc: "Iterates over the rows, as Lua tables.",
        example: "for row in s:top():head(3):rows() do print(row.symbol, row.self_pct) end",
        call: |call| {
            let (rows, next) = (call.this::<Dataframe>()?.rows(None)?, Cell::new(0));
            let iterate = move |lua: &Lua, _| {
                lua.pack_multi(row(lua, &rows, next.replace(next.get() + 1)).ours()?).ours()
            };
            call.give(raising(call.lua, iterate).ours()?)
        },
    },
    Function {
        name: "column",
        parameters: &[field("name", "string", "")],
        options: &[],
        returns: "table",
        doc: "Gives a column as a list. Its length is in `n`, since a null is nil.",
        example: "table.concat(s:top():head(3):column(\"symbol\"), \", \")",
        call: |call| {
            let rows = call.this::<Dataframe>()?.column(&call.next::<String>()?)?;
            call.give(list(call.lua, rows.column(0), rows.count()).ours()?)
        },
    },
    Function {
        name: "write",
        parameters: &[field("file", "string", "Its extension gives the format."), FORMAT],
        options: &[],
        returns: "string",
        doc: "Writes every row to a file, and gives the file's name. In CSV, text that a spreadsheet would run as a formula \
              gets an apostrophe in front.",
        example: "s:top():write(\"top.csv\")",
        call: |call| {
            let (table, file) = (call.this::<Dataframe>()?, call.next::<PathBuf>()?);
            table.write(&file, format(call)?)?;
            call.give(file)
        },
    },
    Function {
        name: "print",
        parameters: &[FORMAT],
        options: &[],
        returns: "",
        doc: "Prints every row, as a table unless told otherwise.",
        example: "s:top():head(3):print(\"json\")",
        call: |call| {
            let (table, format) = (call.this::<Dataframe>()?, format(call)?);
            let busy = crate::progress::Busy::with("running the query");
            table.rows(None)?;
            drop(busy);
            let whole = || Block::Table(table.clone().shown_whole(), None);
            if format.is_none_or(|format| format == Format::Table) && crate::display::offer(call.lua, whole)?
            {
                return call.give(());
            }
            _ = terminal::flush();
            table.write_to(&mut std::io::stdout(), format.unwrap_or(Format::Table), terminal::layout())?;
            call.give(())
        },
    },
];

fn step(call: &mut Call<'_>, next: fn(&Dataframe, &mut Call<'_>) -> Result<Dataframe>) -> Result<MultiValue> {
    let table = next(&call.this()?, call)?;
    call.give(Object(table))
}

fn row_count(call: &mut Call<'_>) -> Result<u32> {
    Ok(call.next::<Option<u64>>()?.unwrap_or(10).try_into().unwrap_or(u32::MAX))
}

fn format(call: &mut Call<'_>) -> Result<Option<Format>> {
    call.next::<Option<String>>()?.as_deref().map(Format::named).transpose()
}

pub fn condition(call: &mut Call<'_>) -> Result<String> {
    match call.peek() {
        Value::Boolean(_) | Value::Function(_) => {
            Err(error!("filter takes its condition as SQL text, not as a Lua {}", call.peek().type_name())
                .help("put it in quotes, with ? for values: filter(\"symbol = ?\", name)"))
        }
        _ => call.next(),
    }
}

/// Options, for which the name of the key column may stand.
fn key_or_options(call: &mut Call<'_>) -> Result<crate::call::Options> {
    if let Some(key) = call.arguments.front_mut().filter(|first| first.is_string()) {
        *key = Value::Table(call.lua.create_table_from([("on", key.clone())]).ours()?);
    }
    call.options()
}

fn expressions(call: &mut Call<'_>) -> Result<Expressions> {
    if !call.peek().is_table() {
        let texts = [vec![call.next::<String>()?], call.rest()?].concat();
        return Ok(Expressions {
            items: texts.into_iter().map(|text| (None, text)).collect(),
            values: Vec::new(),
        });
    }
    let mut entries = Vec::new();
    for pair in call.next::<Table>()?.pairs::<Value, Value>() {
        let (key, text) = pair.ours()?;
        let name: Option<String> =
            if key.is_integer() { None } else { read(&key, || "a column's name".into())? };
        entries.push((name, key.as_integer(), read::<String>(&text, || "each SQL expression".into())?));
    }
    entries.sort();
    Ok(Expressions {
        items: entries.into_iter().map(|(name, _, text)| (name, text)).collect(),
        values: call.rest()?,
    })
}

pub fn to_lua(lua: &Lua, value: rprof_engine::Value<'_>) -> mlua::Result<Value> {
    use rprof_engine::Value as Cell;
    match value {
        Cell::Null => Ok(Value::Nil),
        Cell::Boolean(value) => Ok(Value::Boolean(value)),
        Cell::Integer(value) => Ok(Value::Integer(value)),
        Cell::Float(value) => Ok(Value::Number(value)),
        Cell::Text(text) => lua.pack(&*text),
        Cell::List(items) => list(lua, items.iter().cloned(), items.len()).map(Value::Table),
    }
}

fn list<'a>(
    lua: &Lua,
    values: impl Iterator<Item = rprof_engine::Value<'a>>,
    length: usize,
) -> mlua::Result<Table> {
    let list = lua.create_table_with_capacity(length, 1)?;
    values.zip(1..).try_for_each(|(value, index)| list.raw_seti(index, to_lua(lua, value)?))?;
    list.raw_set("n", length).map(|()| list)
}

fn row(lua: &Lua, rows: &Rows, index: usize) -> mlua::Result<Option<Table>> {
    if index >= rows.count() {
        return Ok(None);
    }
    let table = lua.create_table_with_capacity(0, rows.width())?;
    rows.row(index)
        .try_for_each(|(name, value)| table.raw_set(name, to_lua(lua, value)?))
        .map(|()| Some(table))
}

impl Exposed for Dataframe {
    const CLASS: &'static Class = &CLASS;

    fn text(&self) -> Result<String> {
        self.render(terminal::layout())
    }

    fn field(&self, lua: &Lua, key: &Value) -> Result<Option<Value>> {
        let value = match (
            <i64 as crate::call::Argument>::read(key),
            key.as_string().map(|key| key.to_string_lossy()),
        ) {
            (Some(..=0), _) => Ok(Value::Nil),
            (Some(number), _) => {
                lua.pack(row(lua, &self.rows(Some(number as usize))?, number as usize - 1).ours()?)
            }
            (_, Some(name)) if name == "columns" => lua.pack(self.columns()),
            (_, Some(name)) if name == "caption" => lua.pack(self.caption()),
            (_, Some(name)) if name == "outcome" => lua.pack(self.outcome()),
            (_, Some(name)) if self.columns().contains(&name) => {
                return Err(error!("'{name}' is a column, not a field")
                    .help(format!("use df:column(\"{name}\") or df[1].{name}")));
            }
            _ => return Ok(None),
        };
        value.map(Some).ours()
    }

    fn length(&self) -> Result<usize> {
        self.count()
    }
}

/// A dataframe and the keys to group it by.
#[derive(Clone)]
pub struct Grouping {
    pub table: Dataframe,
    keys: Expressions,
}

pub static GROUPING: Class = Class {
    name: "Grouping",
    receiver: "groups:",
    doc: "What `df:group_by` gives.",
    fields: &[],
    functions: &[&[Function {
        name: "agg",
        parameters: COLUMNS,
        options: &[],
        returns: "Dataframe",
        doc: "Gives a row for each group, in the order of the keys. It takes `count`, `sum`, `avg`, `min`, `max`, `median`, \
              `stddev`, `quantile_cont(x, 0.99)` and more.",
        example: "s.samples:group_by(\"symbol\"):agg{\"sum(weight) as time\", \"count(*) as samples\"}:sort(\"-time\")",
        call: |call| {
            let (Grouping { table, keys }, aggregates) = (call.this()?, expressions(call)?);
            call.give(Object(table.aggregate(&keys, &aggregates)?))
        },
    }]],
};

impl Exposed for Grouping {
    const CLASS: &'static Class = &GROUPING;

    fn text(&self) -> Result<String> {
        Ok("groups of rows; add :agg{total = \"sum(weight)\"} to get a table".into())
    }
}
