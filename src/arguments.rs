//! The shell's own command line. A script's is the script's to read.

use crate::scripts::{self, Script};
use clap::{Arg, ArgAction, Command, value_parser};
use rprof_lua::reference;
use rprof_model::{Error, Result, nearest};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

const USAGE: &str = "\
rprof-shell [SESSION]...            the prompt; `s` is the last SESSION, else the newest
       rprof-shell -e CODE [SESSION]...    run Lua, and show its final expression
       rprof-shell SCRIPT.lua [ARGS]...    run a script
       rprof-shell COMMAND [ARGS]...       run a built-in script; each has --help";

pub enum Mode {
    Print(String),
    Script(Script, Vec<OsString>),
    /// The entries of `-e`, or with none those of the prompt or a pipe.
    Entries {
        code: Vec<String>,
        sessions: Vec<PathBuf>,
    },
}

fn command() -> Command {
    let flag = |name: &'static str, help: &'static str| {
        Arg::new(name).long(name).action(ArgAction::SetTrue).exclusive(true).help(help)
    };
    Command::new("rprof-shell")
        .about("A scriptable profiler for Linux: record, then query in Lua and SQL.")
        .version(env!("CARGO_PKG_VERSION"))
        .no_binary_name(true)
        .override_usage(USAGE)
        .arg(
            Arg::new("code")
                .short('e')
                .value_name("CODE")
                .action(ArgAction::Append)
                .allow_hyphen_values(true)
                .help("Lua to run"),
        )
        .arg(
            Arg::new("sessions")
                .value_name("SESSION")
                .action(ArgAction::Append)
                .value_parser(value_parser!(PathBuf))
                .help("A session's folder, or another tool's file"),
        )
        .arg(flag("reference", "Print the reference for the Lua API and the tables"))
        .arg(flag("lua-types", "Print the API's types, for the Lua language server"))
        .arg(
            Arg::new("source")
                .long("source")
                .value_name("COMMAND")
                .exclusive(true)
                .help("Print a built-in script"),
        )
}

pub fn parse(mut words: Vec<OsString>) -> Result<Mode> {
    if let Some(script) = words.first().and_then(|first| Script::find(first)) {
        return Ok(Mode::Script(script, words.split_off(1)));
    }
    if words.first().is_some_and(|first| first == "help") {
        words = vec!["--help".into()];
    }
    let matches = match command().after_help(scripts::list()).try_get_matches_from(words) {
        Ok(matches) => matches,
        Err(shown) if !shown.use_stderr() => return Ok(Mode::Print(shown.to_string().trim_end().into())),
        Err(wrong) => {
            let text = wrong.to_string();
            return Err(Error::new(text.lines().next().unwrap_or_default().trim_start_matches("error: "))
                .help("see --help")
                .usage());
        }
    };
    if matches.get_flag("reference") {
        return Ok(Mode::Print(reference::markdown()));
    } else if matches.get_flag("lua-types") {
        return Ok(Mode::Print(reference::lua_types()));
    } else if let Some(name) = matches.get_one::<String>("source") {
        let source = scripts::built_in(name)
            .ok_or_else(|| Error::unknown("command", name, scripts::names()).usage())?;
        return Ok(Mode::Print(source.trim_end().into()));
    }
    let code: Vec<String> = matches.get_many("code").into_iter().flatten().cloned().collect();
    let sessions: Vec<PathBuf> = matches.get_many("sessions").into_iter().flatten().cloned().collect();
    match sessions
        .first()
        .and_then(|first| first.to_str())
        .filter(|first| code.is_empty() && !Path::new(first).exists())
    {
        Some(word) if nearest(word, scripts::names()).is_some() && !word.contains('/') => {
            Err(Error::unknown("command", word, scripts::names()).usage())
        }
        _ => Ok(Mode::Entries { code, sessions }),
    }
}
