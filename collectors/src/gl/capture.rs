//! Drives `apitrace trace`, and ends the program at a frame so that the trace is whole.

use super::call_log::{CallLog, Setup};
use super::functions::SWAPS;
use super::trace::{self, Trace, input};
use crate::process::{Child, Command, find_installed};
use crate::symbols::binary::{map, open_regular};
use rprof_model::{Context, Error, Result, error, interrupt};
use rprof_probe_shared::replay::ENDS_FRAME;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::Path;
use std::time::{Duration, Instant};

/// How long a program has to come to the end of a frame, and then to exit.
const GRACE: Duration = Duration::from_secs(5);

/// What to trace.
#[derive(Clone, Debug)]
pub struct CaptureOptions {
    /// The program.
    pub command: Command,
    /// `gl` or `egl`. By default, what the program is linked to.
    pub api: Option<String>,
    /// Ends it after so many frames.
    pub frames: Option<usize>,
    /// Ends it after so long.
    pub duration: Option<Duration>,
}

/// By the names in the program's file, which it either imports or looks up.
fn guess_api(program: &Path) -> &'static str {
    let bytes = open_regular(program).as_ref().and_then(map);
    let mentions =
        |name: &[u8]| bytes.as_ref().is_some_and(|bytes| memchr::memmem::find(bytes, name).is_some());
    if mentions(b"eglSwapBuffers") && !mentions(b"glXSwapBuffers") { "egl" } else { "gl" }
}

/// Traces a program into `path`, which must not exist, and reads the trace.
pub fn capture(options: &CaptureOptions, path: &Path, report: &mut dyn FnMut(String)) -> Result<Trace> {
    let name = options.command.program();
    find_installed("apitrace").ok_or_else(|| {
        error!("cannot trace '{name}': apitrace is not installed").help("install the apitrace package")
    })?;
    let folder = options.command.folder.clone().unwrap_or_default();
    let program = if name.contains('/') {
        Some(folder.join(&name)).filter(|path| path.is_file())
    } else {
        find_installed(&name)
    };
    let program = program.ok_or_else(|| error!("cannot run '{name}': command not found"))?;
    let api = options.api.as_deref().unwrap_or_else(|| guess_api(&program));
    if !["gl", "egl"].contains(&api) {
        return Err(Error::unknown("API", api, ["gl", "egl"]));
    } else if options.frames == Some(0) {
        return Err(error!("the number of frames must be at least 1"));
    }
    let job = || format!("cannot write {}", path.display());
    let absolute = std::path::absolute(path).context(job)?;
    absolute
        .parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| File::create_new(path))
        .context(job)?;

    let traced = run(options, api, &absolute, report).and_then(|was_ended| {
        if path.metadata().context(job)?.len() == 0 {
            let other = if api == "gl" { "egl" } else { "gl" };
            return Err(error!("'{name}' made no {} call", api.to_uppercase())
                .help(format!("if it did run, try api = \"{other}\"")));
        }
        let trace = trace::read(path)?;
        let kept = options.frames.unwrap_or(usize::MAX).min(trace.frame_ends.len());
        match kept.checked_sub(1).filter(|_| was_ended || kept < trace.frame_ends.len()) {
            Some(last) => cut(path, trace.frame_ends[last]).context(job).and_then(|()| trace::read(path)),
            None => Ok(trace),
        }
    });
    traced.inspect_err(|_| {
        _ = path.metadata().is_ok_and(|file| file.len() <= 2).then(|| std::fs::remove_file(path))
    })
}

/// Tells whether we ended the program.
fn run(options: &CaptureOptions, api: &str, path: &Path, report: &mut dyn FnMut(String)) -> Result<bool> {
    let functions = SWAPS.map(|name| (name, ENDS_FRAME));
    let log = CallLog::new(&Setup {
        functions: &functions,
        frame_limit: options.frames,
        is_under_tracer: true,
        ..Setup::default()
    })?;
    let mut command = log.instrument(&Command { in_background: true, ..options.command.clone() })?;
    command.words.splice(
        0..0,
        [
            "apitrace".into(),
            "trace".into(),
            "--api".into(),
            api.into(),
            "--output".into(),
            path.into(),
            "--".into(),
        ],
    );
    let (mut child, started, mut asked_at) = (Child::spawn(&command)?, Instant::now(), None::<Instant>);
    while asked_at.is_none_or(|at| at.elapsed() < GRACE) {
        report(format!("{} frames", log.frames()));
        let waited = child.wait(Some(Duration::from_millis(20)));
        interrupt::absorb();
        match waited {
            Ok(Some(_)) => break,
            Ok(None)
                if !log.has_reached_limit()
                    && options.duration.is_none_or(|duration| started.elapsed() < duration) => {}
            _ => {
                log.end_at_next_frame();
                asked_at.get_or_insert_with(Instant::now);
            }
        }
    }
    // The tracer writes out what it has on SIGTERM too, unless it was just writing.
    child.stop();
    Ok(asked_at.is_some() || log.has_reached_limit())
}

/// Shortens a trace in Snappy's container to so many unpacked bytes.
fn cut(path: &Path, mut length: u64) -> std::io::Result<()> {
    let (mut file, mut packed) = (File::options().read(true).write(true).open(path)?, Vec::new());
    let mut start = file.seek(SeekFrom::Start(input::SNAPPY_MAGIC.len() as u64))?;
    loop {
        input::read_packed_block(&mut file, &mut packed)?;
        let size = snap::raw::decompress_len(&packed)? as u64;
        if size >= length || size == 0 {
            break;
        }
        (length, start) = (length - size, file.stream_position()?);
    }
    let block = snap::raw::Decoder::new().decompress_vec(&packed)?;
    let packed = snap::raw::Encoder::new().compress_vec(&block[..length as usize])?;
    file.seek(SeekFrom::Start(start))?;
    file.write_all(&[&(packed.len() as u32).to_le_bytes()[..], &packed].concat())?;
    file.set_len(start + 4 + packed.len() as u64)
}
