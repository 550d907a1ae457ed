//! The shell: arguments, scripts, the prompt, notebooks and the Jupyter kernel.

mod arguments;
mod complete;
mod entry;
mod highlight;
mod kernel;
mod lexer;
mod notebook;
mod piped;
mod prompt;
mod scripts;

use arguments::Mode;
use rprof_lua::{Interpreter, Origin, terminal};
use rprof_model::{ErrorKind, Result};
use std::io::IsTerminal;
use std::path::PathBuf;

fn main() {
    rprof_lua::run_if_keeper();
    let interpreter = Interpreter::new().unwrap_or_else(|error| {
        terminal::report(&error);
        std::process::exit(1)
    });
    let status = run(&interpreter).unwrap_or_else(|error| match error.kind {
        // The status is the signal's.
        ErrorKind::Interrupted => 1,
        kind => {
            terminal::report(&error);
            if kind == ErrorKind::Usage { 2 } else { 1 }
        }
    });
    interpreter.exit(status)
}

fn run(interpreter: &Interpreter) -> Result<i32> {
    match arguments::parse(std::env::args_os().skip(1).collect())? {
        Mode::Print(text) => terminal::print(text).map(|()| 0),
        Mode::Script(script, arguments) => script.run(interpreter, &arguments).map(|()| 0),
        Mode::Notebook(path, arguments) => notebook::run(interpreter, &path, arguments).map(|()| 0),
        Mode::InstallKernel(prefix) => terminal::print(format!(
            "installed the kernel in {}",
            kernel::install(prefix.as_deref())?.display()
        ))
        .map(|()| 0),
        Mode::Kernel(connection) => kernel::run(interpreter, &connection).map(|()| 0),
        Mode::Entries { code, sessions } => {
            open_sessions(interpreter, &sessions)?;
            if !code.is_empty() {
                let origin = |code: &str| {
                    if code.trim().contains('\n') { Origin::Named("-e") } else { Origin::Unnamed }
                };
                code.iter().try_for_each(|code| entry::run(interpreter, code, origin(code))).map(|()| 0)
            } else if std::io::stdin().is_terminal() {
                prompt::run(interpreter).map(|()| 0)
            } else {
                piped::run(interpreter)
            }
        }
    }
}

/// Opens each, so that a wrong name is an error, and leaves the last as `s`.
fn open_sessions(interpreter: &Interpreter, sessions: &[PathBuf]) -> Result<()> {
    if sessions.is_empty() {
        return interpreter.set_session(None);
    }
    sessions.iter().try_for_each(|path| interpreter.set_session(Some(path)))
}
