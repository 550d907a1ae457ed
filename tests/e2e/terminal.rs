//! A real terminal to type into.

use crate::sandbox::{Sandbox, wait_until};

pub const WIDTH: usize = 80;

/// A tmux server of the test's own, with the shell in it.
pub struct Terminal<'a>(&'a Sandbox);

impl<'a> Terminal<'a> {
    /// Runs a command that gives the prompt.
    pub fn open(sandbox: &'a Sandbox, command: &str) -> Self {
        Self::showing(sandbox, command, "rprof>")
    }

    pub fn showing(sandbox: &'a Sandbox, command: &str, text: &str) -> Self {
        sandbox.ok(&format!("tmux -S tmux -u -f /dev/null new-session -d -x {WIDTH} -y 60 '{command}; echo status $?; sleep 600' > /dev/null 2>&1"));
        let terminal = Self(sandbox);
        terminal.expect(text);
        terminal
    }

    pub fn screen(&self, flags: &str) -> String {
        self.0.ok(&format!("tmux -S tmux capture-pane -p {flags}"))
    }

    pub fn keys(&self, keys: &str) {
        self.0.ok(&format!("tmux -S tmux send-keys {keys}"));
    }

    pub fn text(&self, text: &str) {
        self.keys(&format!("-l -- '{}'", text.replace('\'', r"'\''")));
    }

    /// Types a line on a clear screen.
    pub fn enter(&self, line: &str) {
        self.clear();
        self.text(line);
        self.keys("Enter");
    }

    pub fn clear(&self) {
        wait_until("the prompt is back", || {
            self.screen("").lines().last().is_some_and(|line| line.starts_with("rprof>"))
        });
        self.keys("C-u C-l");
        wait_until("the screen is clear", || self.screen("") == "rprof>");
    }

    #[track_caller]
    pub fn expect(&self, text: &str) -> String {
        let mut screen = String::new();
        for _ in 0..1500 {
            screen = self.screen("");
            if screen.contains(text) {
                return screen;
            }
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        panic!("{text:?} never came:\n{screen}");
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.0.run("tmux -S tmux kill-server");
    }
}
