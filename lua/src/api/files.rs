//! What scripts need of files, and Lua lacks.

use crate::declare::{Function, field};
use crate::errors::FromLuaError;
use mlua::{LuaString, Value};
use rprof_engine::page::fenced;
use rprof_engine::write_bytes;
use rprof_model::{Context, error, interrupt};
use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// The entries at the prompt that have worked, and the files that they have been saved in.
#[derive(Default)]
pub struct Transcript {
    pub entries: Vec<String>,
    saved: Vec<PathBuf>,
}

/// Each entry is a cell, but one that is only comments is prose.
fn as_notebook(title: &str, entries: &[String]) -> String {
    let part = |entry: &String| {
        let prose = entry
            .lines()
            .map(|line| line.trim().strip_prefix("--").filter(|text| !text.starts_with('[')).map(str::trim));
        let text =
            prose.collect::<Option<Vec<_>>>().map_or_else(|| fenced("lua", entry), |lines| lines.join("\n"));
        format!("\n{text}\n")
    };
    entries.iter().map(part).fold(format!("# {title}\n"), |text, part| text + &part)
}

pub const FUNCTIONS: &[Function] = &[
    Function {
        name: "cwd",
        parameters: &[],
        options: &[],
        returns: "string",
        doc: "Gives the current folder.",
        example: "rprof.cwd()",
        call: |call| call.give(std::env::current_dir().context(|| "cannot tell the current folder")?),
    },
    Function {
        name: "list",
        parameters: &[field("folder", "string", "")],
        options: &[],
        returns: "string[]",
        doc: "Gives the names in a folder, sorted. A folder that is not there has none.",
        example: "rprof.list(\".\")",
        call: |call| {
            let folder: PathBuf = call.next()?;
            let entries = folder
                .exists()
                .then(|| folder.read_dir())
                .transpose()
                .context(|| format!("cannot list {}", folder.display()))?;
            let mut names: Vec<_> =
                entries.into_iter().flatten().flatten().map(|entry| entry.file_name()).collect();
            names.sort();
            call.give(names)
        },
    },
    Function {
        name: "write",
        parameters: &[field("file", "string", ""), field("text", "string", "")],
        options: &[],
        returns: "string",
        doc: "Writes a file whole or not at all, with any folders that it needs, and gives its name.",
        example: "rprof.write(\"notes/hottest.txt\", s:top()[1].symbol)",
        call: |call| {
            let (file, text) = (call.next::<PathBuf>()?, call.next::<LuaString>()?);
            write_bytes(&file, &text.as_bytes())?;
            call.give(file)
        },
    },
    Function {
        name: "json",
        parameters: &[field(
            "value",
            "any",
            "Tables, text, numbers and booleans. A dataframe gives its rows.",
        )],
        options: &[],
        returns: "string",
        doc: "Gives a value as JSON.",
        example: "rprof.json{host = s.info.host, hottest = s:top():head(1)}",
        call: |call| {
            let json = as_json(&call.next()?, 0)?;
            call.give(format!("{json:#}"))
        },
    },
    Function {
        name: "lock",
        parameters: &[
            field("file", "string", "It is made if it is not there."),
            field("seconds?", "number", "The longest to wait. By default there is no limit."),
        ],
        options: &[],
        returns: "boolean",
        doc: "Waits for a lock that lasts until the shell exits, however it does, and tells whether it got it.",
        example: "assert(rprof.lock(\"job.lock\", 10), \"another run is still going\")",
        call: |call| {
            let (path, patience, started) =
                (call.next::<PathBuf>()?, call.next::<Option<Duration>>()?, Instant::now());
            let job = || format!("cannot lock {}", path.display());
            path.parent().map_or(Ok(()), std::fs::create_dir_all).context(job)?;
            let file = File::options().append(true).create(true).open(&path).context(job)?;
            loop {
                match file.try_lock() {
                    Err(TryLockError::WouldBlock)
                        if patience.is_some_and(|most| started.elapsed() >= most) =>
                    {
                        return call.give(false);
                    }
                    Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(50)),
                    locked => break locked.context(job)?,
                }
                interrupt::check()?;
            }
            std::mem::forget(file);
            call.give(true)
        },
    },
    Function {
        name: "notebook",
        parameters: &[field("file", "string", "A new `.md` file.")],
        options: &[],
        returns: "string",
        doc: "Saves the entries that have worked at the prompt as a notebook. One that is only a comment becomes prose.",
        example: "rprof.notebook(\"so-far.md\")",
        call: |call| {
            let file = call.next::<PathBuf>()?;
            let mut transcript =
                call.lua.app_data_mut::<Transcript>().ok_or_else(|| error!("nothing has been typed"))?;
            if file.exists() && !transcript.saved.contains(&file) {
                return Err(error!("{} exists", file.display()).help("choose another name"));
            }
            write_bytes(
                &file,
                as_notebook(&file.file_stem().unwrap_or_default().to_string_lossy(), &transcript.entries)
                    .as_bytes(),
            )?;
            transcript.saved.push(file.clone());
            drop(transcript);
            call.give(file)
        },
    },
];

fn as_json(value: &Value, depth: usize) -> rprof_model::Result<serde_json::Value> {
    const DEEPEST: usize = 64;
    if let Some(table) = super::object::<rprof_engine::Dataframe>(value) {
        let mut text = Vec::new();
        table.write_to(&mut text, rprof_engine::Format::Json, rprof_engine::Layout::UNLIMITED)?;
        return serde_json::from_slice(&text).context(|| "cannot make JSON of the dataframe");
    }
    match value {
        Value::Table(_) if depth > DEEPEST => {
            Err(error!("a table is nested over {DEEPEST} deep, or contains itself"))
        }
        Value::Table(list) if list.pairs::<Value, Value>().count() == list.raw_len() => {
            list.sequence_values().map(|item| as_json(&item.ours()?, depth + 1)).collect()
        }
        Value::Table(table) => {
            let entry = |pair: mlua::Result<(String, Value)>| {
                pair.ours().and_then(|(key, value)| Ok((key, as_json(&value, depth + 1)?)))
            };
            Ok(table
                .pairs()
                .map(entry)
                .collect::<rprof_model::Result<std::collections::BTreeMap<_, _>>>()?
                .into_iter()
                .collect())
        }
        Value::String(text) => Ok(text.to_string_lossy().into()),
        other => serde_json::to_value(other).context(|| "cannot make JSON"),
    }
}
