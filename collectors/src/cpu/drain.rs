//! The thread that keeps time and empties the source. It does nothing slow, so that the kernel
//! always has room.

use super::record::{Batch, Record};
use super::source::Source;
use crate::process::{Child, poll};
use crate::{now, procfs};
use rprof_model::{Ending, Event, Info, Result};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// The bytes that may wait for the converter. Past this the kernel drops samples, and counts them.
const BACKLOG_LIMIT: usize = 64 << 20;

/// What the recorder's threads and its owner share.
pub struct Shared {
    state: Mutex<State>,
    pub samples: AtomicU64,
    pub backlog: AtomicUsize,
    /// Set when the journal cannot be written.
    pub has_failed: AtomicBool,
}

pub struct State {
    pub info: Info,
    pub events: Vec<Event>,
    /// None once the recording is over.
    source: Option<Box<dyn Source>>,
    is_delayed: bool,
    is_paused: bool,
    /// When sampling was last enabled, and the idle and total ticks then.
    enabled_at: Option<(i64, Option<(u64, u64)>)>,
    idle_and_total: (u64, u64),
    marks: Vec<(i64, Record)>,
}

impl Shared {
    pub fn new(source: Box<dyn Source>, info: Info, events: Vec<Event>) -> Arc<Self> {
        let state = State {
            info,
            events,
            source: Some(source),
            is_delayed: true,
            is_paused: false,
            enabled_at: None,
            idle_and_total: (0, 0),
            marks: Vec::new(),
        };
        Arc::new(Self {
            state: Mutex::new(state),
            samples: 0.into(),
            backlog: 0.into(),
            has_failed: false.into(),
        })
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    pub fn end_delay(&mut self) -> Result<()> {
        self.is_delayed = false;
        self.update()
    }

    pub fn set_paused(&mut self, is_paused: bool) -> Result<()> {
        self.is_paused = is_paused;
        self.update()
    }

    /// The facts, with the duration as it stands at `time`.
    pub fn info_at(&self, time: i64) -> Info {
        let running = self.enabled_at.map_or(0, |(since, _)| (time - since).max(0));
        Info { duration: self.info.duration + running, ..self.info.clone() }
    }

    fn update(&mut self) -> Result<()> {
        let Some(source) = &mut self.source else { return Ok(()) };
        let ticks = || self.info.system.then(procfs::idle_and_total_ticks).flatten();
        match (self.enabled_at, !self.is_delayed && !self.is_paused) {
            (None, true) => {
                let (ticks, time) = (ticks(), now());
                self.enabled_at = Some((time, ticks));
                self.info.start.get_or_insert(time);
                self.marks.push((time, Record::Start));
                source.set_enabled(true)
            }
            (Some((since, before)), false) => {
                let (disabled, time) = (source.set_enabled(false), now());
                if let (Some(before), Some(after)) = (before, ticks()) {
                    let (idle, total) = &mut self.idle_and_total;
                    *idle += after.0.saturating_sub(before.0);
                    *total += after.1.saturating_sub(before.1);
                    self.info.idle_pct = (*total > 0).then(|| 100.0 * *idle as f64 / *total as f64);
                }
                self.enabled_at = None;
                self.info.duration += time - since;
                self.marks.push((time, Record::Pause));
                disabled
            }
            _ => Ok(()),
        }
    }

    /// Fills a batch, and tells how long the next may be left.
    fn drain(&mut self, batch: &mut Batch) -> Duration {
        batch.horizon = now();
        self.source.iter_mut().for_each(|source| source.drain(batch));
        batch.records.append(&mut self.marks);
        self.source.as_ref().map_or(Duration::ZERO, |source| source.patience())
    }
}

pub struct Drainer {
    pub shared: Arc<Shared>,
    pub child: Option<Child>,
    /// Processes whose end is the end of the recording.
    pub attached: Vec<i32>,
    /// When the delay ends, unless it has.
    pub begin_at: Option<i64>,
    pub end_at: Option<i64>,
    /// Can be read once the owner asks for the end.
    pub control: UnixStream,
    pub full: Sender<Batch>,
    pub spare: Receiver<Batch>,
}

impl Drainer {
    pub fn run(mut self) -> Result<()> {
        // Where we may, run ahead of the load that is being measured.
        _ = rustix::process::setpriority_process(Some(rustix::thread::gettid()), -10);
        let ending = self.drain_until_the_end();
        let mut state = self.shared.state();
        let paused = state.set_paused(true);
        let mut batch = Batch::default();
        state.drain(&mut batch);
        let mut source = state.source.take();
        source.iter_mut().for_each(|source| source.finish(&mut batch, &mut state.events));
        if let Some(exit) = self.child.as_mut().and_then(Child::poll) {
            (state.info.exit_status, state.info.signal) = (Some(exit.status), exit.signal);
        }
        let ending = ending.map(|ending| state.info.ended = ending);
        drop(state);
        self.send(batch);
        // The command goes first: it may still be using the source's shared memory.
        drop((self.child.take(), source));
        ending.and(paused)
    }

    fn drain_until_the_end(&mut self) -> Result<Ending> {
        let own = |fd: BorrowedFd<'_>| fd.try_clone_to_owned().ok();
        let wakers: Vec<_> =
            self.shared.state().source.iter().flat_map(|source| source.wakers()).filter_map(own).collect();
        loop {
            let mut batch = self.spare.try_recv().unwrap_or_default();
            let patience = self.shared.state().drain(&mut batch);
            self.send(batch);
            let deadline = self.begin_at.or(self.end_at);
            let timeout = deadline
                .map_or(patience, |at| patience.min(Duration::from_nanos((at - now()).max(0) as u64)));
            let mut fds = vec![self.control.as_fd()];
            fds.extend(self.child.as_ref().map(Child::exit_notice));
            fds.extend(wakers.iter().map(AsFd::as_fd));
            let ready = poll(&fds, timeout);
            if self.begin_at.take_if(|at| *at <= now()).is_some() {
                self.shared.state().end_delay()?;
            }
            let has_exited = ready.contains(&1) && self.child.is_some();
            if has_exited
                || !self.attached.is_empty() && !self.attached.iter().any(|&pid| procfs::is_alive(pid))
            {
                return Ok(Ending::Exit);
            } else if ready.contains(&0) {
                return Ok(Ending::Stop);
            } else if self.end_at.is_some_and(|at| at <= now()) {
                return Ok(Ending::Duration);
            } else if self.shared.has_failed.load(Relaxed) {
                return Ok(Ending::CutShort);
            }
        }
    }

    fn send(&self, batch: Batch) {
        while self.shared.backlog.load(Relaxed) > BACKLOG_LIMIT && !self.shared.has_failed.load(Relaxed) {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.shared.backlog.fetch_add(batch.size(), Relaxed);
        if self.full.send(batch).is_err() {
            self.shared.has_failed.store(true, Relaxed);
        }
    }
}
