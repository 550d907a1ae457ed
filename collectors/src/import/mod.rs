//! Files of other tools. The format is told from the content. A new one is one file and one line here.

mod builder;
mod callgrind;
mod cursor;
mod folded;
mod frame_log;
pub(crate) mod glretrace;
mod gmon;
mod gprof;
mod json;
mod listing;
mod opreport;
mod perf_data;
mod perf_script;
pub mod pprof;
mod source;
mod spans;
mod syscap;
mod sysprof;
pub mod text;

pub use builder::{Builder, Imported, NO_TIME, Stamp};
pub use folded::SEMICOLON_IN_NAME;
pub use json::chrome::categories;
pub use source::{Source, Unpacked};

use crate::gl::trace;
use rprof_model::{Context, Result, error};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// How a format is told from the start of a file, and read.
enum Reader {
    Binary(fn(&[u8]) -> bool, fn(&Source<'_>) -> Result<Imported>),
    Text(fn(&str) -> bool, fn(&str) -> Result<Imported>),
}

use Reader::{Binary, Text};

/// The name of apitrace's own format.
pub const TRACE: &str = "apitrace trace";

/// The first that claims a file reads it.
const FORMATS: &[(&str, Reader)] = &[
    ("perf.data", Binary(perf_data::claims, perf_data::read)),
    ("gmon.out", Binary(gmon::claims, gmon::read)),
    ("Sysprof capture", Binary(syscap::claims, syscap::read)),
    ("pprof", Binary(pprof::claims, pprof::read)),
    ("speedscope", Text(json::speedscope::claims, json::speedscope::read)),
    ("Firefox Profiler", Text(json::firefox::claims, json::firefox::read)),
    ("Chrome trace events", Text(json::chrome::claims, json::chrome::read)),
    ("Sysprof XML", Text(sysprof::claims, sysprof::read)),
    ("callgrind", Text(callgrind::claims, callgrind::read)),
    ("gprof report", Text(gprof::claims, gprof::read)),
    ("opreport", Text(opreport::claims, opreport::read)),
    ("MangoHud or PresentMon log", Text(frame_log::claims, frame_log::read)),
    (
        "glretrace profile",
        Text(
            |head| text::any_line(head, glretrace::is_header),
            |text| glretrace::read(text).map(Imported::from),
        ),
    ),
    (
        "GL call listing",
        Text(|head| text::any_line(head, listing::is_call), |text| listing::read(text).map(Imported::from)),
    ),
    ("perf script", Text(perf_script::claims, perf_script::read)),
    ("folded stacks", Text(folded::claims, folded::read)),
];

/// The name of each format that [`read_as`] takes.
pub fn format_names() -> impl Iterator<Item = &'static str> {
    FORMATS.iter().map(|(name, _)| *name).chain([TRACE])
}

/// The format of a file that starts with these bytes, once it is unpacked.
pub fn format_of(head: &[u8]) -> Result<&'static str> {
    let text = text::decode(head);
    let claims = |(_, reader): &&(&str, Reader)| match reader {
        Binary(claims, _) => claims(head),
        Text(claims, _) => !text.contains('\0') && claims(&text),
    };
    FORMATS.iter().find(claims).map(|(name, _)| *name).ok_or_else(|| {
        let formats = format_names().collect::<Vec<_>>().join(", ");
        error!("{}", if text.trim().is_empty() { "it is empty" } else { "it is in no format that is known" })
            .help(format!(
                "give a session's folder, or one of: {formats}. rprof.read takes other CSV, JSON and Parquet"
            ))
    })
}

fn of_trace(trace: trace::Trace) -> Imported {
    let mut imported = Imported::from(trace.log);
    imported.info.command = trace.program;
    imported
}

/// Reads some bytes in the format of this name.
pub fn read_as(format: &'static str, source: &Source<'_>) -> Result<Imported> {
    let imported = match FORMATS.iter().find(|(name, _)| *name == format) {
        Some((_, Binary(_, read))) => read(source),
        Some((_, Text(_, read))) => read(&text::decode(source.bytes)),
        None => trace::read_from(std::io::Cursor::new(source.bytes.to_vec())).map(of_trace),
    };
    imported?.finished(format)
}

/// Reads a file in any format that we know. `binary` is the program that a `gmon.out` is of.
pub fn import(path: &Path, binary: Option<&Path>) -> Result<Imported> {
    let file = File::open(path).context(|| format!("cannot open {}", path.display()))?;
    let mut head = [0; 64];
    let length = file.read_at(&mut head, 0).unwrap_or(0);
    // A trace that is empty or damaged still has its first bytes, and gets the error that fits it.
    let is_snappy =
        head.starts_with(trace::input::SNAPPY_MAGIC) && (length == 2 || head[..length].contains(&0));
    if path.is_file() && (is_snappy || File::open(path).is_ok_and(trace::is_trace)) {
        return of_trace(trace::read(path)?).finished(TRACE);
    }
    let read = || {
        let unpacked = Unpacked::of(file, &|head| format_of(head).map(drop))?;
        let source = Source { path: Some(path), binary, ..unpacked.source() };
        let mut imported = read_as(format_of(source.head())?, &source)?;
        imported.count_cut(unpacked.is_cut);
        Result::<_>::Ok(imported)
    };
    read().map_err(|error| error.within(path.display()))
}
