//! Entries from a pipe or a file, run as they come.

use crate::entry;
use rprof_lua::{Interpreter, Origin, terminal, wait_readable};
use rprof_model::{Context, ErrorKind, Result};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::fd::AsFd;
use std::time::Duration;

struct Lines {
    input: BufReader<File>,
    count: usize,
}

impl Lines {
    fn next(&mut self) -> Result<Option<String>> {
        if self.input.buffer().is_empty() {
            wait_readable(self.input.get_ref().as_fd(), None)?;
        }
        let mut line = Vec::new();
        self.input.read_until(b'\n', &mut line).context(|| "cannot read standard input")?;
        self.count += 1;
        Ok((!line.is_empty()).then(|| encoding_rs::UTF_8.decode(&line).0.into()))
    }

    /// Whether a line has already come that goes on with a chain of methods.
    fn continues_chain(&mut self) -> Result<bool> {
        let has_more = !self.input.buffer().is_empty()
            || wait_readable(self.input.get_ref().as_fd(), Some(Duration::ZERO))?;
        let next = if has_more { self.input.fill_buf().unwrap_or_default().trim_ascii_start() } else { &[] };
        Ok(matches!(next, [b':', second, ..] if *second != b':'))
    }
}

/// As at the prompt, a mistake does not stop the entries after it. The status is then 1.
pub fn run(interpreter: &Interpreter) -> Result<i32> {
    let mut lines = Lines {
        input: BufReader::new(terminal::take_input().context(|| "cannot read standard input")?),
        count: 0,
    };
    let mut status = 0;
    while let Some(mut source) = lines.next()? {
        let first_line = lines.count;
        while (entry::is_unfinished(interpreter, &source) || lines.continues_chain()?)
            && let Some(line) = lines.next()?
        {
            source += &line;
        }
        match entry::run_and_keep(
            interpreter,
            &("\n".repeat(first_line - 1) + &source),
            Origin::Named("stdin"),
        ) {
            Err(error) if error.kind == ErrorKind::Interrupted => return Err(error),
            Err(error) => {
                terminal::report(&error);
                status = 1;
            }
            Ok(()) => {}
        }
    }
    Ok(status)
}
