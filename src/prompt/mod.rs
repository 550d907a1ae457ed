//! The interactive prompt.

mod highlight;

use crate::{complete, entry};
use rprof_lua::{Interpreter, Origin, signals, terminal};
use rprof_model::{Context, Result};
use rustyline::completion::{Completer, Pair};
use rustyline::error::ReadlineError;
use rustyline::hint::{Hinter, HistoryHinter};
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{ColorMode, CompletionType, Config, Editor};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

const PROMPT: &str = "rprof> ";
const HISTORY_LENGTH: usize = 5000;

/// What the line editor asks about the line.
struct Helper<'a> {
    interpreter: &'a Interpreter,
    is_styled: bool,
}

impl rustyline::Helper for Helper<'_> {}

impl Completer for Helper<'_> {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        position: usize,
        _: &rustyline::Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        Ok(complete::at(self.interpreter, &line[..position]))
    }
}

impl Validator for Helper<'_> {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        let is_unfinished = entry::is_unfinished(self.interpreter, context.input());
        Ok(if is_unfinished { ValidationResult::Incomplete } else { ValidationResult::Valid(None) })
    }
}

impl Hinter for Helper<'_> {
    type Hint = String;

    /// The rest of a line from the history. Without colour it could not be told from what was typed.
    fn hint(&self, line: &str, position: usize, context: &rustyline::Context<'_>) -> Option<String> {
        HistoryHinter::new()
            .hint(line, position, context)
            .filter(|hint| self.is_styled && !hint.contains('\n'))
    }
}

fn history_file() -> Option<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".local/state")))?;
    let folder = state.join("rprof-shell");
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
    Some(folder.join("history"))
}

pub fn run(interpreter: &Interpreter) -> Result<()> {
    let (is_styled, job) = (terminal::is_styled(&std::io::stdout()), || "cannot use the terminal");
    let config = Config::builder()
        .max_history_size(HISTORY_LENGTH)
        .context(job)?
        .completion_type(CompletionType::List)
        .color_mode(if is_styled { ColorMode::Enabled } else { ColorMode::Disabled });
    let mut editor: Editor<Helper<'_>, FileHistory> = Editor::with_config(config.build()).context(job)?;
    editor.set_helper(Some(Helper { interpreter, is_styled }));
    // The prompt works without a history, as on a read-only home.
    let history = history_file();
    history.iter().for_each(|file| _ = editor.load_history(file));

    terminal::print(format!("rprof-shell {}. Type help() to begin.", env!("CARGO_PKG_VERSION")))?;
    if let Err(error) =
        entry::run(interpreter, "if s then print('s is ' .. tostring(s)) end", Origin::Unnamed)
    {
        terminal::report(&error);
    }
    // A notebook of these entries has to start from the same session.
    if let Some(path) =
        interpreter.evaluate("s and ('%q'):format(s.path)").as_ref().and_then(|path| path.as_string())
    {
        interpreter.remember(&format!("s = rprof.open({})", path.to_string_lossy()));
    }
    while signals::termination().is_none() {
        signals::begin_entry();
        _ = terminal::flush();
        let read = editor.readline(PROMPT);
        signals::begin_entry();
        let line = match read {
            Ok(line) if ["exit", "quit"].contains(&line.trim()) => break,
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            Err(cause) => return Err(cause).context(job),
        };
        if editor.add_history_entry(&line).unwrap_or(false) {
            history.iter().for_each(|file| _ = editor.append_history(file));
        }
        let source = if line.trim() == "help" { "help()" } else { &line };
        if let Err(error) = entry::run_and_keep(
            interpreter,
            source,
            if line.contains('\n') { Origin::Named("entry") } else { Origin::Unnamed },
        ) {
            terminal::report(&error);
        }
    }
    Ok(())
}
