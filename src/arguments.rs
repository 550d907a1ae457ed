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
       rprof-shell NOTEBOOK.md [ARGS]...   run a notebook; --out FILE.html makes a page
       rprof-shell kernel install          add the Jupyter kernel
       rprof-shell COMMAND [ARGS]...       run a built-in script; each has --help";

pub enum Mode {
    Print(String),
    Script(Script, Vec<OsString>),
    Notebook(PathBuf, Vec<OsString>),
    /// With a prefix, or else for the user.
    InstallKernel(Option<PathBuf>),
    /// With its connection file.
    Kernel(PathBuf),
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

fn kernel_command() -> Command {
    let path = |name: &'static str| Arg::new(name).value_parser(value_parser!(PathBuf));
    let prefix = path("prefix")
        .long("prefix")
        .value_name("DIR")
        .help("Under DIR/share/jupyter, as for a virtual environment");
    let user = Arg::new("user")
        .long("user")
        .action(ArgAction::SetTrue)
        .conflicts_with("prefix")
        .help("For this user, as is the default");
    Command::new("rprof-shell kernel")
        .no_binary_name(true)
        .about("The Jupyter kernel.")
        .subcommand_required(true)
        .subcommand(Command::new("install").about("Tells Jupyter about the kernel").args([prefix, user]))
        .subcommand(
            Command::new("run")
                .about("Serves a client, as Jupyter has it do")
                .arg(path("connection").required(true)),
        )
}

/// The help that was asked for, or the mistake.
fn unparsed(outcome: clap::Error) -> Result<Mode> {
    let text = outcome.to_string();
    if !outcome.use_stderr() {
        return Ok(Mode::Print(text.trim_end().into()));
    }
    Err(Error::new(text.lines().next().unwrap_or_default().trim_start_matches("error: "))
        .help("see --help")
        .usage())
}

pub fn parse(mut words: Vec<OsString>) -> Result<Mode> {
    if let Some(script) = words.first().and_then(|first| Script::find(first)) {
        return Ok(Mode::Script(script, words.split_off(1)));
    }
    let first = PathBuf::from(words.first().cloned().unwrap_or_default());
    if first.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md")) && !first.is_dir() {
        return Ok(Mode::Notebook(first, words.split_off(1)));
    } else if first.as_os_str() == "kernel" {
        return kernel_command().try_get_matches_from(&words[1..]).map_or_else(unparsed, |matches| {
            let path = |command, name| matches.subcommand_matches(command)?.get_one::<PathBuf>(name).cloned();
            Ok(path("run", "connection")
                .map_or_else(|| Mode::InstallKernel(path("install", "prefix")), Mode::Kernel))
        });
    } else if first.as_os_str() == "help" {
        words = vec!["--help".into()];
    }
    let matches = match command().after_help(scripts::list()).try_get_matches_from(words) {
        Ok(matches) => matches,
        Err(outcome) => return unparsed(outcome),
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
