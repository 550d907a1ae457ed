//! Standard output and error, and what kind of thing each is.

use rprof_engine::Layout;
use rprof_model::Error;
use std::fs::File;
use std::io::{IsTerminal, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

/// Rows of a table that a terminal shows unless asked for more.
const SCREEN_ROWS: usize = 30;
/// The same for a pipe or a file.
const PIPED_ROWS: usize = 10_000;

/// Whether colour may be written to a stream.
pub fn is_styled(stream: &impl IsTerminal) -> bool {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    stream.is_terminal() && !is_set("NO_COLOR") && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

/// The room on standard output.
pub fn layout() -> Layout {
    match std::io::stdout() {
        out if out.is_terminal() => Layout {
            width: terminal_size::terminal_size_of(&out).map_or(80, |(width, _)| width.0.into()),
            rows: SCREEN_ROWS,
            is_styled: is_styled(&out),
        },
        _ => Layout { rows: PIPED_ROWS, ..Layout::UNLIMITED },
    }
}

/// Writes out what Lua's `io.write` has buffered, so that whatever follows comes after it.
pub fn flush() -> std::io::Result<()> {
    // SAFETY: a null stream means all of them.
    if unsafe { libc::fflush(std::ptr::null_mut()) } == 0 {
        Ok(())
    } else {
        Err(std::io::Error::last_os_error())
    }
}

/// Gives standard input and leaves an empty one in its place, so that a program which an entry
/// launches cannot read the entries that follow.
pub fn take_input() -> std::io::Result<File> {
    replace(std::io::stdin().as_fd(), &File::open("/dev/null")?)
}

/// Has a standard stream be a file from now on, and gives what it was.
pub(crate) fn replace(stream: BorrowedFd<'_>, file: &File) -> std::io::Result<File> {
    let original = stream.try_clone_to_owned()?;
    // SAFETY: both descriptors are open, and nothing holds on to what a standard stream was.
    if unsafe { libc::dup2(file.as_raw_fd(), stream.as_raw_fd()) } < 0 {
        Err(std::io::Error::last_os_error())
    } else {
        Ok(original.into())
    }
}

/// Prints a result and a newline.
pub fn print(text: impl AsRef<[u8]>) -> rprof_model::Result<()> {
    let mut out = std::io::stdout().lock();
    let written = flush().and_then(|()| out.write_all(&[text.as_ref(), b"\n"].concat()));
    rprof_model::interrupt::check()
        .and(rprof_model::Context::context(written, || "cannot write to standard output"))
}

/// Prints a line on standard error, after a coloured label if there is one.
pub(crate) fn tell(label: &str, colour: u8, text: &str) {
    _ = flush();
    let label = match label {
        "" => String::new(),
        _ if is_styled(&std::io::stderr()) => format!("\x1b[1;{colour}m{label}:\x1b[0m "),
        _ => format!("{label}: "),
    };
    crate::progress::above(|| _ = writeln!(std::io::stderr(), "{label}{text}"));
}

pub(crate) fn warn(text: &str) {
    tell("warning", 33, text);
}

/// Prints an error. Names in it stay text.
pub fn report(error: &Error) {
    let text = error.to_string();
    tell(
        "error",
        31,
        &text
            .lines()
            .map(|line| rprof_engine::printable(&line.replace('\t', "  ")).into_owned())
            .collect::<Vec<_>>()
            .join("\n"),
    );
}
