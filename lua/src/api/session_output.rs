//! The methods of a session that write something.

use super::recording::{SEARCH, search};
use super::session::{EVENT, INLINE, narrow, view};
use crate::call::{Call, Options};
use crate::declare::{Field, Function, OPTIONS, field};
use crate::terminal;
use mlua::MultiValue;
use rprof_engine::{CallGraphOptions, FlameGraphOptions, Layout, Session, write_bytes};
use rprof_model::Result;
use std::path::{Path, PathBuf};

pub const FLAME_GRAPH: &[Field] = &[
    field("title", "string", "Its heading."),
    field("min_pct", "number", "Leaves out narrower frames. By default 0.01."),
];

pub fn flame_graph(options: &Options) -> Result<FlameGraphOptions> {
    Ok(FlameGraphOptions { title: options.get("title")?, min_pct: options.get("min_pct")?.unwrap_or(0.01) })
}

pub const FUNCTIONS: &[Function] = &[
    Function {
        name: "report",
        parameters: &[OPTIONS],
        options: &[
            EVENT,
            &[
                field("limit", "integer", "The most rows in each table. By default 30."),
                field("out", "string", "A file to write it to, with every name whole."),
            ],
        ],
        returns: "string",
        doc: "Says where the time went, by process, thread, module and symbol, for each event. It ends with the diagnostics.",
        example: "s:report{limit = 5}",
        call: |call| {
            let (session, options) = (call.this::<Session>()?, call.options()?);
            let (event, out): (Option<String>, Option<PathBuf>) =
                (options.get("event")?, options.get("out")?);
            let layout = if out.is_some() { Layout::UNLIMITED } else { terminal::layout() };
            let text = session.report(event.as_deref(), options.get("limit")?.unwrap_or(30), layout)?;
            out.map_or(Ok(()), |out| write_bytes(&out, format!("{text}\n").as_bytes()))?;
            call.give(text)
        },
    },
    Function {
        name: "flamegraph",
        parameters: &[
            field("file", "string", "An `.svg`, which zooms and searches in a browser, or a `.png`."),
            OPTIONS,
        ],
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
        returns: "string",
        doc: "Draws a flame graph, and gives the file's name.",
        example: "s:flamegraph(\"flame.svg\", {by = \"thread\"})",
        call: |call| {
            write_file(call, |session, file, options| {
                session.flamegraph(file, &view(session, options)?, &flame_graph(options)?)
            })
        },
    },
    Function {
        name: "callgraph",
        parameters: &[
            field("file", "string", "A `.dot` for xdot, an `.svg` or a `.png`. Graphviz is not needed."),
            OPTIONS,
        ],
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
            ],
        ],
        returns: "string",
        doc: "Draws the call graph, coloured by cost, and gives the file's name.",
        example: "s:callgraph(\"calls.png\", {node_pct = 2})",
        call: |call| {
            write_file(call, |session, file, options| {
                let how = CallGraphOptions {
                    node_pct: options.get("node_pct")?.unwrap_or(0.5),
                    edge_pct: options.get("edge_pct")?.unwrap_or(0.1),
                    max_nodes: options.get("max_nodes")?.unwrap_or(50),
                };
                session.callgraph(file, &view(session, options)?, &how)
            })
        },
    },
    Function {
        name: "export",
        parameters: &[
            field(
                "file",
                "string",
                "`NAME.pb.gz`, `.folded`, `.callgrind`, `.speedscope.json`, `.firefox.json`, or `.json` for Perfetto.",
            ),
            OPTIONS,
        ],
        options: &[
            EVENT,
            INLINE,
            &[
                field(
                    "format",
                    "string",
                    "`pprof`, `folded`, `callgrind`, `speedscope`, `firefox` or `chrome`, where the name does not give it.",
                ),
                field("by", "string|string[]", "For folded stacks, columns of `samples` to put at the root."),
            ],
        ],
        returns: "string",
        doc: "Writes what is left of the session for another viewer, and gives the file's name.",
        example: "s:export(\"app.callgrind\")",
        call: |call| {
            write_file(call, |session, file, options| {
                session.export(file, options.get::<String>("format")?.as_deref(), &view(session, options)?)
            })
        },
    },
    Function {
        name: "save",
        parameters: &[field("folder", "string", "A new or empty folder.")],
        options: &[],
        returns: "Session",
        doc: "Saves what is left of the session. Threads, stacks and names that no sample uses are left out.",
        example: "s:focus(\"half\"):save(\"only-half\")",
        call: |call| narrow(call, |session, call| session.save(&call.next::<PathBuf>()?)),
    },
    Function {
        name: "symbolize",
        parameters: &[OPTIONS],
        options: &[&[field("[integer]", "string|string[]", "The same as `symbols`.")], SEARCH],
        returns: "Session",
        doc: "Gives the session with the names, lines and inlined frames that more debug info has. It looks in the usual \
              places too, and uses a file only if its build id matches. `save` keeps the result.",
        example: "s:symbolize{\".\"}:save(\"with-symbols\")",
        call: |call| {
            narrow(call, |session, call| {
                let options = call.options()?;
                let mut search = search(&options)?;
                search.paths.extend(options.listed()?);
                session.symbolize(&search)
            })
        },
    },
];

fn write_file(call: &mut Call<'_>, write: fn(&Session, &Path, &Options) -> Result<()>) -> Result<MultiValue> {
    let (session, file, options) = (call.this()?, call.next::<PathBuf>()?, call.options()?);
    write(&session, &file, &options)?;
    call.give(file)
}
