//! An X display for programs that need one, where the machine has none.

use crate::process::{Child, Command, Output, wait_readable};
use rprof_model::{Result, error};
use std::io::{BufRead, BufReader};
use std::os::fd::AsFd;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(30);

/// An Xvfb that runs until this is dropped.
pub struct VirtualDisplay {
    /// The value for `DISPLAY`.
    pub name: String,
    _server: Child,
}

impl VirtualDisplay {
    /// Starts Xvfb on a free display number, and waits until it takes clients.
    pub fn start() -> Result<Self> {
        // Without -noreset it restarts when its last client leaves, and can refuse the next.
        let words =
            ["Xvfb", "-displayfd", "1", "-noreset", "-nolisten", "tcp", "-screen", "0", "1280x1024x24"];
        let command = Command {
            words: words.map(Into::into).into(),
            stdout: Output::Pipe,
            stderr: Output::Discard,
            in_background: true,
            ..Command::default()
        };
        let mut server =
            Child::spawn(&command).map_err(|error| error.help("install the xvfb package, or set DISPLAY"))?;
        let mut number = String::new();
        if let Some(output) = server.take_output()
            && wait_readable(output.as_fd(), Some(PATIENCE))?
        {
            _ = BufReader::new(output).read_line(&mut number);
        }
        match number.trim() {
            "" => Err(error!("Xvfb did not start").help("run `Xvfb -displayfd 1` to see why")),
            number => Ok(Self { name: format!(":{number}"), _server: server }),
        }
    }
}
