//! Takes what the shell and its programs write to standard output and error, for a notebook.

use crate::terminal;
use rprof_model::{Context, Result, with_separators};
use std::fs::File;
use std::io::Write;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;

/// The most bytes of each stream that one cell shows.
const MOST: u64 = 1 << 20;

/// A file, not a pipe, so that no writer ever waits for us.
struct Stream {
    file: File,
    original: File,
    read: u64,
    shown: u64,
    skipped: u64,
    decoder: encoding_rs::Decoder,
}

impl Stream {
    fn of(stream: BorrowedFd<'_>) -> std::io::Result<Self> {
        let file = tempfile::Builder::new().append(true).tempfile()?.into_file();
        let original = terminal::replace(stream, &file)?;
        Ok(Self {
            file,
            original,
            read: 0,
            shown: 0,
            skipped: 0,
            decoder: encoding_rs::UTF_8.new_decoder_without_bom_handling(),
        })
    }

    fn take(&mut self) -> String {
        let new = self.file.metadata().map_or(0, |status| status.len().saturating_sub(self.read));
        let mut bytes = vec![0; new.min(MOST - self.shown) as usize];
        _ = self.file.read_exact_at(&mut bytes, self.read);
        _ = rustix::fs::fallocate(
            &self.file,
            rustix::fs::FallocateFlags::PUNCH_HOLE | rustix::fs::FallocateFlags::KEEP_SIZE,
            self.read,
            new.max(1) - 1,
        );
        (self.read, self.shown, self.skipped) =
            (self.read + new, self.shown + bytes.len() as u64, self.skipped + new - bytes.len() as u64);
        let mut text = String::with_capacity(bytes.len() * 3 + 4);
        _ = self.decoder.decode_to_string(&bytes, &mut text, false);
        text
    }
}

/// The two streams, until it is dropped.
pub struct Capture([Stream; 2]);

impl Capture {
    /// Starts taking them.
    pub fn start() -> Result<Self> {
        let both = || Ok([Stream::of(std::io::stderr().as_fd())?, Stream::of(std::io::stdout().as_fd())?]);
        std::io::Result::map(both(), Self).context(|| "cannot capture the output")
    }

    /// What is new on `stderr` and on `stdout`. At the end of a cell, it says what was too much to show.
    pub fn take(&mut self, is_end: bool) -> impl Iterator<Item = (&'static str, String)> + use<> {
        _ = terminal::flush().and(std::io::stdout().flush());
        let texts = self.0.each_mut().map(|stream| {
            let mut text = stream.take();
            if is_end {
                let skipped = std::mem::take(&mut stream.skipped);
                text.extend(
                    (skipped > 0)
                        .then(|| format!("\n… and {} more bytes\n", with_separators(skipped as i64))),
                );
                stream.shown = 0;
            }
            text
        });
        ["stderr", "stdout"].into_iter().zip(texts).filter(|(_, text)| !text.is_empty())
    }

    /// Where standard error went before.
    pub fn real_errors(&self) -> &File {
        &self.0[0].original
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        _ = terminal::replace(std::io::stderr().as_fd(), &self.0[0].original);
        _ = terminal::replace(std::io::stdout().as_fd(), &self.0[1].original);
    }
}
