//! The methods of a session that write something.

use super::recording::{SEARCH, search};
use super::session::{EVENT, INLINE, narrow, view};
use crate::declare::{Function, OPTIONS, field};
use crate::terminal;
use rprof_engine::page::Page;
use rprof_engine::{Layout, Session, write_bytes};
use std::path::PathBuf;

pub const FUNCTIONS: &[Function] = &[
    Function {
        name: "report",
        parameters: &[OPTIONS],
        options: &[
            EVENT,
            &[
                field("limit", "integer", "The most rows in each table. By default 30."),
                field(
                    "out",
                    "string",
                    "A file to write it to, with every name whole. An `.html` or `.md` page has pictures too.",
                ),
            ],
        ],
        returns: "string",
        doc: "Says what stands out, and where the time went by process, thread, module and symbol, for each event. It ends with the diagnostics.",
        example: "s:report{limit = 5}",
        call: |call| {
            let (session, options) = (call.this::<Session>()?, call.options()?);
            let (event, out): (Option<String>, Option<PathBuf>) =
                (options.get("event")?, options.get("out")?);
            let has_pictures = out.as_deref().is_some_and(Page::has_pictures_in);
            let page = session.report(event.as_deref(), options.get("limit")?.unwrap_or(30), has_pictures)?;
            let text = page.text(if out.is_some() { Layout::UNLIMITED } else { terminal::layout() })?;
            out.map_or(Ok(()), |out| {
                if has_pictures {
                    page.write(&out)
                } else {
                    write_bytes(&out, format!("{text}\n").as_bytes())
                }
            })?;
            call.give(text)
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
            let (session, file, options) =
                (call.this::<Session>()?, call.next::<PathBuf>()?, call.options()?);
            session.export(&file, options.get::<String>("format")?.as_deref(), &view(&session, &options)?)?;
            call.give(file)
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
        name: "delete",
        parameters: &[],
        options: &[],
        returns: "",
        doc: "Deletes the session's files, and its folder unless that has others.",
        example: "s:save(\"spare\"):delete()",
        call: |call| call.this::<Session>()?.delete().and_then(|()| call.give(())),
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
