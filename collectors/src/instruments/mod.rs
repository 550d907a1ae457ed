//! Timers, counters and GL instruments: a thread that empties the probes' arenas into a journal.

mod arenas;
mod catalogue;
mod cells;
mod decode;
mod measurements;
mod sdk;

pub use catalogue::{Availability, availability};
pub use measurements::{Measurement, Poll};
pub use rprof_probe_shared::gl::InstrumentSet;
pub use sdk::write_sdk;

use crate::process::Command;
use crate::{now, probes};
use arenas::Source;
use decode::Decoder;
use rprof_model::chunks::Chunks;
use rprof_model::instruments::{Log, Mark};
use rprof_model::{Context, Error, Result, error};
use rprof_probe_shared::arena::VARIABLE;
use rprof_probe_shared::gl::{INSTRUMENTS, Instrument};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

const DRAIN_INTERVAL: Duration = Duration::from_millis(100);

/// What the GL layer is to measure.
#[derive(Clone, Copy, Debug)]
pub struct GlOptions {
    /// The instruments that are enabled at the start.
    pub instruments: InstrumentSet,
    /// Whether every call is timed.
    pub calls: bool,
}

/// What to collect, besides the timers and counters that a program has.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// None for no GL layer.
    pub gl: Option<GlOptions>,
    /// The snapshots that may wait to be polled.
    pub buffer: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { gl: None, buffer: 1024 }
    }
}

/// The GL instruments with these names.
pub fn gl_instruments(names: &[String]) -> Result<InstrumentSet> {
    let known = || INSTRUMENTS.iter().map(|known| known.name);
    names
        .iter()
        .map(|name| Instrument::named(name).ok_or_else(|| Error::unknown("instrument", name, known())))
        .collect()
}

struct State {
    sources: Vec<Source>,
    decoder: Decoder,
    gl: Option<GlOptions>,
    folder: PathBuf,
    /// Made when there is something to write.
    journal: Option<Chunks<Log>>,
    failure: Option<Error>,
    window: std::ops::Range<i64>,
    is_paused: bool,
    is_on: bool,
    is_over: bool,
}

/// The instruments' side of a recording.
pub struct Instruments {
    shared: Arc<(Mutex<State>, Condvar)>,
    thread: Option<JoinHandle<()>>,
}

impl State {
    fn drain(&mut self, settles: bool) {
        let time = now();
        self.sources.iter_mut().for_each(|source| source.drain(&mut self.decoder, time, self.is_on, settles));
        self.write();
    }

    fn write(&mut self) {
        let log = std::mem::take(&mut self.decoder.log);
        if self.failure.is_none() && log != Log::default() {
            let journal = self.journal.take().map_or_else(|| Chunks::create(&self.folder), Ok);
            self.failure = journal.and_then(|journal| self.journal.insert(journal).append(&log)).err();
        }
    }

    /// Tells the probes what is wanted now.
    fn update(&mut self) {
        let is_on = !self.is_paused && !self.is_over && self.window.contains(&now());
        for source in &self.sources {
            source.arena().gl_instruments.store(self.gl.map_or(0, |gl| gl.instruments.0), Relaxed);
        }
        if is_on && !self.is_on {
            self.drain(false);
            self.sources.iter_mut().for_each(Source::switch_on);
        } else if self.is_on && !is_on {
            self.sources.iter().for_each(Source::switch_off);
            self.decoder.is_ending = true;
            self.drain(true);
            self.decoder.is_ending = false;
        }
        self.is_on = is_on;
    }
}

impl Instruments {
    /// Sets up `command`, if there is one, and attaches to those of `pids` that have a probe.
    /// It collects for `duration` after `delay`, into a journal in `folder`.
    pub fn start(
        options: &Options,
        command: Option<&mut Command>,
        pids: &[i32],
        (delay, duration): (Duration, Option<Duration>),
        folder: &Path,
    ) -> Result<Self> {
        let (mut sources, mut decoder) = (Vec::new(), Decoder::new(options.buffer));
        for &pid in pids {
            sources.extend(Source::of_process(pid, &mut decoder.log.diagnostics));
        }
        match (command, options.gl) {
            (Some(command), Some(gl)) => {
                let source = Source::for_command(command, VARIABLE)?;
                source.arena().times_calls.store(gl.calls.into(), Relaxed);
                probes::GL.preload_into(command)?;
                sources.push(source);
            }
            (Some(command), None) => match Source::for_command(command, VARIABLE) {
                Ok(source) => sources.push(source),
                Err(error) => decoder.log.diagnostics.add(
                    "no-timers",
                    1,
                    format!("the program's timers are not recorded: {}", error.message),
                ),
            },
            (None, Some(_)) if !sources.iter().any(Source::has_seen_gl) => {
                return Err(error!("the GL layer cannot be loaded into a program that is already running")
                    .help("give the command to launch"));
            }
            (None, _) => {}
        }
        let after =
            |time: i64, wait: Duration| time.saturating_add(wait.as_nanos().try_into().unwrap_or(i64::MAX));
        let begin = after(now(), delay);
        let mut state = State {
            sources,
            decoder,
            gl: options.gl,
            folder: folder.into(),
            journal: None,
            failure: None,
            window: begin..duration.map_or(i64::MAX, |duration| after(begin, duration)),
            is_paused: false,
            is_on: false,
            is_over: false,
        };
        state.update();
        let shared = Arc::new((Mutex::new(state), Condvar::new()));
        let run = {
            let shared = Arc::clone(&shared);
            move || collect(&shared)
        };
        let thread = std::thread::Builder::new()
            .name("rprof-probes".into())
            .spawn(run)
            .context(|| "cannot start the recorder")?;
        Ok(Self { shared, thread: Some(thread) })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Stops or resumes collecting.
    pub fn set_paused(&self, is_paused: bool) {
        let mut state = self.state();
        state.is_paused = is_paused;
        state.update();
    }

    /// Enables or disables GL instruments, from each context's next interval on.
    pub fn set_enabled(&self, instruments: InstrumentSet, is_enabled: bool) -> Result<()> {
        let mut state = self.state();
        let gl = state
            .gl
            .as_mut()
            .ok_or_else(|| error!("the recording has no GL layer").help("start it with `gl = true`"))?;
        gl.instruments = gl.instruments.with(instruments, is_enabled);
        state.update();
        Ok(())
    }

    /// Ends the measurement that the last snapshot began.
    pub fn snapshot(&self, marker: &str) {
        let mut state = self.state();
        state.drain(true);
        let time = now();
        state.decoder.measurements.snapshot(marker, time);
        state.decoder.log.marks.push(Mark { time, owner: None, text: marker.into() });
    }

    /// The oldest measurement, if all of it has come. With `is_last`, no more will.
    pub fn poll(&self, is_last: bool) -> Poll {
        let mut state = self.state();
        state.drain(false);
        if is_last {
            state.decoder.give_up_pending();
        }
        let complete_until = state.decoder.complete_until();
        state.decoder.measurements.poll(complete_until)
    }

    /// Ends the collection, and gives what kept its journal from being whole.
    pub fn stop(mut self) -> Option<Error> {
        self.end_thread();
        let mut state = self.state();
        state.drain(false);
        state.decoder.give_up_pending();
        let is_missed = state.gl.is_some() && !state.sources.iter().any(Source::has_seen_gl);
        let message = "the GL layer saw no context: the program made none, or is static or setuid";
        state.decoder.log.diagnostics.add("no-gl", is_missed.into(), message);
        state.write();
        state.failure.take()
    }

    fn end_thread(&mut self) {
        let mut state = self.state();
        state.is_over = true;
        state.update();
        drop(state);
        self.shared.1.notify_one();
        self.thread.take().map(JoinHandle::join);
    }
}

impl Drop for Instruments {
    fn drop(&mut self) {
        self.end_thread();
    }
}

fn collect((state, wake): &(Mutex<State>, Condvar)) {
    let mut state = state.lock().unwrap_or_else(PoisonError::into_inner);
    while !state.is_over && !state.sources.is_empty() {
        let time = now();
        let next =
            [state.window.start, state.window.end].into_iter().find(|&edge| edge > time).unwrap_or(i64::MAX);
        let patience = DRAIN_INTERVAL.min(Duration::from_nanos((next - time) as u64));
        state = wake.wait_timeout(state, patience).unwrap_or_else(PoisonError::into_inner).0;
        state.update();
        state.drain(false);
    }
}
