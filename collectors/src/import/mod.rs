//! Files of other tools. The format is told from the content. A new one is one file and one line here.

pub(crate) mod glretrace;
mod listing;

use crate::gl::trace;
use rprof_model::gl::GlLog;
use rprof_model::{Context, Result, error};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

/// The text that a format is told from.
const HEAD: u64 = 256 << 10;
/// A line of shader source is long, but not this long.
const LONGEST_LINE: u64 = 64 << 20;

/// What a file held.
pub struct Imported {
    /// The name of its format.
    pub format: &'static str,
    /// The program that it is of, where it says.
    pub command: Option<String>,
    /// Its calls and frames.
    pub log: GlLog,
}

struct TextFormat {
    name: &'static str,
    /// Whether one of the first lines shows that a file is in it.
    claims: fn(&str) -> bool,
    read: fn(&mut dyn BufRead) -> Result<GlLog>,
}

/// The name of apitrace's own format.
pub const TRACE: &str = "apitrace trace";
const TEXT_FORMATS: &[TextFormat] = &[
    TextFormat { name: "glretrace profile", claims: glretrace::is_header, read: glretrace::read },
    TextFormat { name: "GL call listing", claims: listing::is_call, read: listing::read },
];

/// A file as UTF-8, whatever its byte order mark says that it is.
pub(crate) fn text(file: File) -> impl BufRead {
    BufReader::with_capacity(
        256 << 10,
        encoding_rs_io::DecodeReaderBytesBuilder::new().bom_override(true).strip_bom(true).build(file),
    )
}

/// Passes each line that is not blank to `take`, with whether it has its newline. An error gains the line's number.
fn for_each_line(input: &mut dyn BufRead, mut take: impl FnMut(&str, bool) -> Result<()>) -> Result<()> {
    let mut line = Vec::new();
    for number in 1u64.. {
        line.clear();
        match input.take(LONGEST_LINE).read_until(b'\n', &mut line).context(|| "cannot read it")? as u64 {
            0 => break,
            LONGEST_LINE => return Err(error!("line {number} is longer than {} MB", LONGEST_LINE >> 20)),
            _ => {
                let text = String::from_utf8_lossy(&line);
                for part in text.split_inclusive('\r').filter(|part| !part.trim().is_empty()) {
                    take(part.trim(), part.ends_with(['\r', '\n']))
                        .map_err(|error| error.within(format!("line {number}")))?;
                }
            }
        }
        rprof_model::interrupt::check()?;
    }
    Ok(())
}

/// Reads a file in any format that we know.
pub fn import(path: &Path) -> Result<Imported> {
    let open = || File::open(path).context(|| format!("cannot open {}", path.display()));
    let mut head = Vec::new();
    _ = text(open()?).take(HEAD).read_to_end(&mut head);
    let lines = String::from_utf8_lossy(&head);
    // A trace that is empty or damaged still has its first bytes, and gets the error that fits it.
    let is_snappy = head.starts_with(trace::input::SNAPPY_MAGIC) && (head.len() == 2 || head.contains(&0));
    if is_snappy || trace::is_trace(open()?) {
        return trace::read(path).map(|trace| Imported {
            format: TRACE,
            command: trace.program,
            log: trace.log,
        });
    }
    let Some(format) =
        TEXT_FORMATS.iter().find(|format| lines.split(['\r', '\n']).any(|line| (format.claims)(line.trim())))
    else {
        let names: Vec<_> =
            [TRACE].into_iter().chain(TEXT_FORMATS.iter().map(|format| format.name)).collect();
        let cause = if head.is_empty() { "is empty" } else { "is in no format that is known" };
        return Err(error!("{} {cause}", path.display())
            .help(format!("give a session's folder, or one of: {}", names.join(", "))));
    };
    let log = (format.read)(&mut text(open()?)).map_err(|error| error.within(path.display()))?;
    Ok(Imported { format: format.name, command: None, log })
}
