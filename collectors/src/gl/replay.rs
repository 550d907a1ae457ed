//! Drives glretrace, and times each call that it makes.

use super::align::Plan;
use super::call_log::{CallLog, Setup};
use crate::process::{Child, Command, Exit, Output, is_installed};
use rprof_model::gl::{GlLog, Times};
use rprof_model::{Context, Diagnostics, Result, error, interrupt};
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;

/// How to replay.
#[derive(Clone, Debug)]
pub struct ReplayOptions {
    /// The frames to keep. Those before them are replayed too, and those after are not.
    pub frames: Option<Range<usize>>,
    /// How long a replay may go without finishing a call.
    pub patience: Duration,
    /// Variables for glretrace, `DISPLAY` among them.
    pub environment: Vec<(std::ffi::OsString, Option<std::ffi::OsString>)>,
}

/// The means to replay one trace.
pub struct Replay<'t> {
    pub(super) log: &'t GlLog,
    path: &'t Path,
    options: &'t ReplayOptions,
    program: &'static str,
    plan: Plan<'t>,
}

/// One run of glretrace.
pub struct Pass<'r> {
    /// What to run.
    pub command: Command,
    replay: &'r Replay<'r>,
    calls: CallLog,
    pub(super) output: NamedTempFile,
    errors: NamedTempFile,
    progress: (usize, Instant),
    has_hung: bool,
}

impl<'t> Replay<'t> {
    /// Fails if there is no glretrace, or the trace lacks the frames.
    pub fn new(path: &'t Path, log: &'t GlLog, options: &'t ReplayOptions) -> Result<Self> {
        let program = if log.invocations.iter().any(|call| call.name.starts_with("egl")) {
            "eglretrace"
        } else {
            "glretrace"
        };
        if !is_installed(program) {
            return Err(error!("cannot replay {}: {program} is not installed", path.display())
                .help("install the apitrace package"));
        }
        match &options.frames {
            Some(frames) if frames.is_empty() || frames.start >= log.frames.len() => Err(error!(
                "{} has {} frames, counted from 0, and none is in that range",
                path.display(),
                log.frames.len()
            )),
            _ => Ok(Self { log, path, options, program, plan: Plan::new(log) }),
        }
    }

    /// A run that times the CPU.
    pub fn cpu_pass(&self) -> Result<Pass<'_>> {
        self.pass(&[], 2 * self.log.calls.len() + (1 << 16))
    }

    pub(super) fn pass(&self, flags: &[&str], capacity: usize) -> Result<Pass<'_>> {
        let frame_limit = self.options.frames.as_ref().map(|frames| frames.end);
        let calls = CallLog::new(&Setup {
            functions: &self.plan.functions,
            copies: &self.plan.copies,
            capacity,
            frame_limit,
            is_under_tracer: false,
        })?;
        let scratch = || NamedTempFile::new().context(|| "cannot make a temporary file");
        let (output, errors) = (scratch()?, scratch()?);
        // Waiting for the display's refresh would hide what each frame costs.
        let unsynced = ["vblank_mode", "__GL_SYNC_TO_VBLANK"]
            .into_iter()
            .filter(|name| std::env::var_os(name).is_none());
        let command = Command {
            words: [self.program, "--benchmark"]
                .iter()
                .chain(flags)
                .map(Into::into)
                .chain([Path::new(".").join(self.path).into()])
                .collect(),
            environment: unsynced
                .map(|name| (name.into(), Some("0".into())))
                .chain(self.options.environment.clone())
                .collect(),
            stdout: Output::File(output.path().into()),
            stderr: Output::File(errors.path().into()),
            in_background: true,
            folder: None,
        };
        Ok(Pass {
            command: calls.instrument(&command)?,
            replay: self,
            calls,
            output,
            errors,
            progress: (0, Instant::now()),
            has_hung: false,
        })
    }
}

impl Pass<'_> {
    /// Tells `report` how far it has come, and gives whether it has hung.
    pub fn watch(&mut self, report: &mut dyn FnMut(String)) -> bool {
        report(format!("frame {} of {}", self.calls.frames(), self.replay.log.frames.len()));
        if self.calls.count() != self.progress.0 {
            self.progress = (self.calls.count(), Instant::now());
        }
        self.has_hung = self.progress.1.elapsed() > self.replay.options.patience;
        self.has_hung
    }

    /// Runs it to its end, and gives its status unless it had to be stopped.
    pub fn run(&mut self, report: &mut dyn FnMut(String)) -> Result<Option<i32>> {
        let mut child = Child::spawn(&self.command)?;
        loop {
            match child.wait(Some(Duration::from_millis(200))) {
                Ok(None) if !self.watch(report) => {}
                ended => return Ok(ended.ok().flatten().map(|Exit { status, .. }| status)),
            }
        }
    }

    /// Why it did not reach its end, given its status.
    pub(super) fn failure(&self, status: Option<i32>) -> Option<String> {
        let said = [&self.errors, &self.output].map(|file| std::fs::read(file.path()).unwrap_or_default());
        let said = said.each_ref().map(|bytes| String::from_utf8_lossy(bytes));
        let complaint = said
            .iter()
            .flat_map(|text| text.lines())
            .find(|line| line.contains("error"))
            .or(said[0].lines().last());
        let (program, complaint) =
            (self.replay.program, complaint.map(|line| format!(" ({})", line.trim())).unwrap_or_default());
        match status {
            _ if self.calls.has_reached_limit() => None,
            Some(0) => None,
            Some(status @ 129..=192) => {
                Some(format!("{program} was killed by signal {}{complaint}", status - 128))
            }
            Some(status) => Some(format!("{program} failed with status {status}{complaint}")),
            None if self.has_hung => Some(format!(
                "{program} finished no call in {:?}, and was stopped",
                self.replay.options.patience
            )),
            None if interrupt::received().is_some() => Some("it was interrupted".into()),
            None => Some(format!("{program} was stopped")),
        }
    }

    /// The times of the calls and of the frames, given the status that it ended with.
    pub fn times(&self, status: Option<i32>, diagnostics: &mut Diagnostics) -> (Times, Times) {
        let (log, entries) = (self.replay.log, self.calls.entries());
        let (mut calls, mut frames, mut last) = (Times::default(), Times::default(), None);
        let is_complete = status == Some(0) && !self.calls.has_reached_limit();
        let missed = self.replay.plan.align(log, entries, is_complete, |index, entry| {
            calls.start.set(index, entry.start);
            calls.duration.set(index, entry.end - entry.start);
            last = Some(index);
        });
        let mut start = (0..log.calls.len()).find_map(|index| calls.start.get(index));
        for frame in 0..log.frames.len() {
            let Some(end) = log
                .calls_of(frame)
                .rev()
                .find_map(|index| Some(calls.start.get(index)? + calls.duration.get(index)?))
            else {
                continue;
            };
            // A frame that the replay ended in has no length.
            let is_whole = last >= Some(log.frames[frame].end - 1) || is_complete;
            if let Some(start) = start.replace(end).filter(|_| is_whole) {
                frames.start.set(frame, start);
                frames.duration.set(frame, end - start);
            }
        }
        diagnostics.add(
            "not-replayed",
            missed,
            "calls that change something were left out by the replay, and have no time",
        );
        diagnostics.add(
            "lost-records",
            (self.calls.count() - entries.len()) as u64,
            "calls of the replay did not fit the log, and have no time",
        );
        let place = last.map_or("before its first call".into(), |index| {
            format!("after call {} ({})", log.calls[index].number, log.invocation(index).name)
        });
        let failure = self.failure(status).or(last.is_none().then(|| "no call was timed".into()));
        diagnostics.add(
            "replay-failed",
            failure.is_some().into(),
            format!("the replay ended {place}: {}", failure.unwrap_or_default()),
        );
        (calls, frames)
    }
}
