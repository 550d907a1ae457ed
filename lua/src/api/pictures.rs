//! The methods that draw, and the picture that they give.

use super::session::{EVENT, INLINE, view};
use super::{Exposed, Object};
use crate::call::{Call, Options};
use crate::declare::{Class, Field, Function, OPTIONS, field};
use crate::display;
use mlua::MultiValue;
use rprof_engine::page::Block;
use rprof_engine::{
    CallGraphOptions, Dataframe, FlameGraphOptions, Picture, PlotOptions, Session, TimelineOptions,
};
use rprof_model::Result;
use std::path::PathBuf;

const FILE: &[Field] = &[
    field(
        "file?",
        "string|table",
        "An `.svg` or a `.png` to write. Without it, the picture itself is the result.",
    ),
    OPTIONS,
];
const TITLE: Field = field("title", "string", "Its heading.");
const OUT: Field = field("out", "string", "The same as `file`.");
const FLAME_GRAPH: &[Field] =
    &[TITLE, field("min_pct", "number", "Leaves out narrower frames. By default 0.01."), OUT];

pub const FLAME_GRAPH_OF_STACKS: Function = Function {
    name: "flamegraph",
    parameters: FILE,
    options: &[
        EVENT,
        INLINE,
        &[field(
            "by",
            "string|string[]",
            "Columns of `samples` to put at the root. By default `process`, if there are several.",
        )],
        FLAME_GRAPH,
    ],
    returns: "Picture|string",
    doc: "Draws a flame graph. As SVG or in a page, it zooms and searches.",
    example: "s:flamegraph(\"flame.svg\", {by = \"thread\"})",
    call: |call| draw(call, flame_graph),
};

pub const OF_SESSION: &[Function] = &[
    FLAME_GRAPH_OF_STACKS,
    Function {
        name: "callgraph",
        parameters: FILE,
        options: &[
            EVENT,
            INLINE,
            &[
                field(
                    "node_pct",
                    "number",
                    "Leaves out functions with a smaller total share. By default 0.5.",
                ),
                field("edge_pct", "number", "Leaves out calls with a smaller share. By default 0.1."),
                field("max_nodes", "integer", "The most functions to draw. By default 50."),
                OUT,
            ],
        ],
        returns: "Picture|string",
        doc: "Draws the call graph, coloured by cost. The file may also be a `.dot`, for xdot. Graphviz is not needed.",
        example: "s:callgraph(\"calls.png\", {node_pct = 2})",
        call: |call| {
            draw(call, |session: &Session, options| {
                let usual = CallGraphOptions::default();
                let how = CallGraphOptions {
                    node_pct: options.get("node_pct")?.unwrap_or(usual.node_pct),
                    edge_pct: options.get("edge_pct")?.unwrap_or(usual.edge_pct),
                    max_nodes: options.get("max_nodes")?.unwrap_or(usual.max_nodes),
                };
                session.callgraph(&view(session, options)?, &how)
            })
        },
    },
    Function {
        name: "timeline",
        parameters: FILE,
        options: &[&[
            TITLE,
            field("width", "integer", "In pixels. By default 1200."),
            field(
                "counters",
                "string|string[]",
                "The counters to draw. By default the first eight that vary.",
            ),
            OUT,
        ]],
        returns: "Picture|string",
        doc: "Draws frames, GL calls, spans, threads and counters on one time axis. To look closer, narrow it with `within`.",
        example: "s:timeline(\"timeline.png\")",
        call: |call| {
            draw(call, |session: &Session, options| {
                session.timeline(&TimelineOptions {
                    title: options.get("title")?,
                    width: options.get("width")?,
                    counters: options.get("counters")?,
                })
            })
        },
    },
];

pub const OF_DATAFRAME: &[Function] = &[
    Function {
        name: "plot",
        parameters: FILE,
        options: &[&[
            field(
                "kind",
                "string",
                "`line`, `scatter`, `bar`, `area` (stacked), `histogram`, `cdf`, `box` or `heatmap`. By default `bar` if `x` is text, else `line`.",
            ),
            field(
                "x",
                "string",
                "The column across. By default `time`, or the first. For `histogram` and `cdf`, the values.",
            ),
            field(
                "y",
                "string|string[]",
                "The columns upwards. By default `value`, `weight`, `self`, `duration`, or the first of numbers.",
            ),
            field("by", "string", "A column that gives a series for each of its values."),
            field(
                "value",
                "string",
                "For `heatmap`, the column to add up in each cell. By default rows are counted.",
            ),
            field("log_x", "boolean", "A logarithmic scale across."),
            field("log_y", "boolean", "The same upwards."),
            field(
                "bins",
                "integer",
                "The most bins of a `histogram`, an `area` or a `heatmap`. Their edges are round numbers.",
            ),
            TITLE,
            field("width", "integer", "In pixels. By default 960."),
            field("height", "integer", "By default 480."),
            OUT,
        ]],
        returns: "Picture|string",
        doc: "Plots the rows, with units on the axes. However many there are, every spike is drawn.",
        example: "s.samples:plot{kind = \"area\", x = \"time\", y = \"weight\", by = \"symbol\"}\ns:top():head(3):plot(\"top.svg\", {x = \"symbol\", y = \"self\"})",
        call: |call| {
            draw(call, |table: &Dataframe, options| {
                table.plot(&PlotOptions {
                    kind: options.get("kind")?,
                    x: options.get("x")?,
                    y: options.or_default("y")?,
                    by: options.get("by")?,
                    value: options.get("value")?,
                    title: options.get("title")?,
                    log_x: options.or_default("log_x")?,
                    log_y: options.or_default("log_y")?,
                    bins: options.get("bins")?,
                    width: options.get("width")?,
                    height: options.get("height")?,
                })
            })
        },
    },
    Function {
        name: "flamegraph",
        parameters: FILE,
        options: &[FLAME_GRAPH],
        returns: "Picture|string",
        doc: "For the result of `rprof.diff`: draws all of the new side, red where it has grown and blue where it has shrunk.",
        example: "rprof.diff(s:ignore(\"half\"), s):flamegraph(\"change.svg\")",
        call: |call| {
            draw(call, |table: &Dataframe, options| table.flamegraph(&flame_graph_options(options)?))
        },
    },
];

fn flame_graph_options(options: &Options) -> Result<FlameGraphOptions> {
    let min_pct = options.get("min_pct")?.unwrap_or(FlameGraphOptions::default().min_pct);
    Ok(FlameGraphOptions { title: options.get("title")?, min_pct })
}

pub fn flame_graph(session: &Session, options: &Options) -> Result<Picture> {
    session.flamegraph(&view(session, options)?, &flame_graph_options(options)?)
}

/// Gives the picture, or with a file saves it and gives the file's name. A notebook then shows it too.
pub fn draw<T: Clone + 'static>(
    call: &mut Call<'_>,
    picture: fn(&T, &Options) -> Result<Picture>,
) -> Result<MultiValue> {
    let this = call.this()?;
    if call.peek().is_table() {
        call.arguments.push_front(mlua::Nil);
    }
    let (file, options) = (call.next::<Option<PathBuf>>()?, call.options()?);
    let picture = picture(&this, &options)?;
    let Some(file) = file.or(options.get("out")?) else { return call.give(Object(picture)) };
    picture.save(&file)?;
    display::offer(call.lua, || Block::Picture(picture))?;
    call.give(file)
}

pub static CLASS: Class = Class {
    name: "Picture",
    receiver: "picture:",
    doc: "A plot, timeline, flame graph or call graph. A notebook shows it, and so does the prompt: as an image where \
          the terminal has those, else in text.",
    fields: &[],
    functions: &[&[Function {
        name: "save",
        parameters: &[field("file", "string", "An `.svg` or a `.png`, or for a call graph a `.dot`.")],
        options: &[],
        returns: "string",
        doc: "Writes it to a file, and gives the file's name.",
        example: "s:timeline():save(\"timeline.svg\")",
        call: |call| {
            let (picture, file) = (call.this::<Picture>()?, call.next::<PathBuf>()?);
            picture.save(&file)?;
            call.give(file)
        },
    }]],
};

impl Exposed for Picture {
    const CLASS: &'static Class = &CLASS;

    fn text(&self) -> Result<String> {
        display::for_terminal(self)
    }
}
