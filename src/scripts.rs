//! The scripts that are built in as subcommands, and those in files.

use rprof_lua::{Interpreter, Origin};
use rprof_model::{Context, Result};
use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::path::{Path, PathBuf};

macro_rules! embedded {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../scripts/", $name, ".lua")))),*] };
}

/// Each subcommand's name and source. Its first line is a comment that says what it does.
const BUILT_IN: &[(&str, &str)] = embedded![
    "record",
    "live",
    "replay",
    "slow_frames",
    "report",
    "sql",
    "sessions",
    "diff",
    "check",
    "ab",
    "nightly",
    "annotate",
    "export",
    "stat",
    "events",
    "doctor",
    "sdk",
    "glxgears",
    "hacks",
    "callgrind",
    "gprof"
];

pub fn names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().map(|(name, _)| *name)
}

pub fn built_in(name: &str) -> Option<&'static str> {
    BUILT_IN.iter().find(|(known, _)| *known == name).map(|(_, source)| *source)
}

/// The subcommands, for `--help`.
pub fn list() -> String {
    let line = |(name, source): &(&str, &str)| {
        format!("\n  {name:13}{}", source.lines().next().unwrap_or_default().trim_start_matches("-- "))
    };
    BUILT_IN.iter().map(line).fold("Commands:".into(), |text: String, line| text + &line)
}

pub enum Script {
    BuiltIn { name: String, source: &'static str },
    File(PathBuf),
}

impl Script {
    /// The script that the first word of the command line names, if it names one.
    pub fn find(word: &OsStr) -> Option<Self> {
        let path = Path::new(word);
        if let Some((name, source)) = word.to_str().and_then(|name| Some((name.into(), built_in(name)?))) {
            return Some(Self::BuiltIn { name, source });
        }
        let starts_with_shebang = || {
            let mut start = [0; 2];
            path.is_file()
                && std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
                && start == *b"#!"
        };
        let is_lua =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("lua")) && !path.is_dir();
        (is_lua || starts_with_shebang()).then(|| Self::File(path.into()))
    }

    pub fn run(&self, interpreter: &Interpreter, arguments: &[OsString]) -> Result<()> {
        match self {
            Self::BuiltIn { name, source } => {
                interpreter.set_script(name, None, arguments)?;
                interpreter.run(source.as_bytes(), Origin::Unnamed).map(drop)
            }
            Self::File(path) => {
                let name = path.display().to_string();
                let bytes = std::fs::read(path).context(|| format!("cannot read {name}"))?;
                let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
                // A script that reads no arguments must not start its work when asked for help.
                if arguments.first().is_some_and(|first| first == "--help")
                    && !crate::lexer::reads_arguments(&text)
                {
                    return rprof_lua::terminal::print(format!(
                        "Usage: rprof-shell {name}\n\nIt declares no options."
                    ));
                }
                let source = if text.starts_with("#!") { format!("--{text}") } else { text.into() };
                interpreter.set_script(&name, Some(path), arguments)?;
                interpreter.run(source.as_bytes(), Origin::Named(&name)).map(drop)
            }
        }
    }
}
