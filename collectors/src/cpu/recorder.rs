//! A running recording: a source, the thread that drains it, and the thread that converts.

use super::convert::Converter;
use super::drain::{Drainer, Shared};
use super::options::{DEFAULT_FREQUENCY, Options, Rate, Sampling};
use super::perf::PerfSource;
use super::perf::access::Access;
use super::perf::event::{self, CPU_CLOCK, EventSpec};
use super::perf::stream::allowed_rate;
use super::record::Batch;
use super::source::{Source, Target};
use super::timer::TimerSource;
use crate::process::{Child, raise_file_limit, wait_readable};
use crate::symbols::Backing;
use crate::{now, procfs};
use rprof_model::journal::{Chunk, Journal};
use rprof_model::{Context, Diagnostics, Error, Event, EventId, Info, OFF_CPU, Result, error, interrupt};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use std::thread::JoinHandle;
use std::time::Duration;

/// With the drain's own delay, this keeps what a killed recorder loses under a second.
const JOURNAL_INTERVAL: i64 = 500_000_000;
/// Longer than this, a delay or a duration is as good as endless.
const FOREVER: Duration = Duration::from_secs(1 << 31);

/// A recording in progress.
pub struct Recorder {
    shared: Arc<Shared>,
    /// Shutting this asks for the end, and it can be read once the end has come.
    control: UnixStream,
    drainer: JoinHandle<Result<()>>,
    converter: JoinHandle<Recorded>,
}

/// A recording that is over and not yet saved.
pub struct Recorded {
    /// Holds everything that was sampled.
    pub journal: Journal,
    /// The open files of its modules, by id.
    pub backings: Vec<Backing>,
    /// What cut it short.
    pub failure: Option<Error>,
}

impl Recorder {
    /// Starts recording into `journal`. `info` has what the caller knows: the date, the machine and tags.
    pub fn start(options: &Options, info: Info, mut journal: Journal) -> Result<Self> {
        options.check()?;
        interrupt::check_before_starting()?;
        let specs = events_to_sample(options)?;
        let mut diagnostics = Diagnostics::default();
        let sampling =
            Sampling { rate: allowed_rate(options.sampling.rate, &mut diagnostics), ..options.sampling };
        let attached = options.pids.iter().map(|&pid| process_of(pid)).collect::<Result<Vec<_>>>()?;
        let (source, mut child, sampler) = open_source(options, &attached, &specs, &sampling)?;

        let events = specs
            .iter()
            .map(|spec| (&*spec.name, spec.unit()))
            .chain(sampling.wall.then_some((OFF_CPU, "ns")));
        let events: Vec<_> =
            events.map(|(name, unit)| Event { name: name.into(), unit: unit.into(), scale: 1.0 }).collect();
        let info = Info {
            pid: attached.first().copied().or(child.as_ref().map(Child::pid)),
            sampler: sampler.into(),
            ..describe(options, &sampling, info)
        };
        journal.append(&Chunk { info: info.clone(), events: events.clone(), ..Chunk::default() })?;
        let mut converter =
            Converter::new(sampling, sampling.wall.then_some(specs.len() as EventId), diagnostics);
        converter.may_see_every_process = info.system;
        let shared = Shared::new(source, info, events);

        let job = || "cannot start the recorder";
        let (control, drainers_end) = UnixStream::pair().context(job)?;
        let ((full, batches), (emptied, spare)) = (channel(), sync_channel(4));
        let convert = {
            let shared = Arc::clone(&shared);
            move || convert_all(converter, &batches, &emptied, &shared, journal)
        };
        let converter =
            std::thread::Builder::new().name("rprof-convert".into()).spawn(convert).context(job)?;
        if options.delay.is_zero() {
            shared.state().end_delay()?;
        }
        child.as_mut().map_or(Ok(()), Child::release)?;
        let begin = now() + options.delay.min(FOREVER).as_nanos() as i64;
        let drainer = Drainer {
            shared: Arc::clone(&shared),
            child,
            attached,
            begin_at: (!options.delay.is_zero()).then_some(begin),
            end_at: options.duration.map(|duration| begin + duration.min(FOREVER).as_nanos() as i64),
            control: drainers_end,
            full,
            spare,
        };
        let drainer =
            std::thread::Builder::new().name("rprof-drain".into()).spawn(|| drainer.run()).context(job)?;
        Ok(Self { shared, control, drainer, converter })
    }

    /// The process that was launched or attached to.
    pub fn pid(&self) -> Option<i32> {
        self.shared.state().info.pid
    }

    /// The samples so far.
    pub fn samples(&self) -> u64 {
        self.shared.samples.load(Relaxed)
    }

    /// Stops or resumes sampling. The program runs on.
    pub fn set_paused(&self, is_paused: bool) -> Result<()> {
        self.shared.state().set_paused(is_paused)
    }

    /// Waits up to `timeout` for the recording to end by itself, and tells whether it has.
    pub fn wait(&self, timeout: Duration) -> Result<bool> {
        wait_readable(self.control.as_fd(), Some(timeout))
    }

    /// Ends the recording, and the command if one was launched.
    pub fn stop(self) -> Result<Recorded> {
        _ = self.control.shutdown(std::net::Shutdown::Write);
        let crashed =
            |_| error!("the recorder crashed").help("open the session's folder to get what it had sampled");
        let (drained, recorded) = (self.drainer.join(), self.converter.join());
        let (drained, recorded) = (drained.map_err(crashed)?, recorded.map_err(crashed)?);
        Ok(Recorded { failure: recorded.failure.or(drained.err()), ..recorded })
    }
}

fn events_to_sample(options: &Options) -> Result<Vec<EventSpec>> {
    let mut specs = event::parse_all(&options.events)?;
    if specs.is_empty() || options.sampling.wall && !specs.iter().any(EventSpec::is_clock) {
        specs.push(EventSpec::parse(CPU_CLOCK)?);
    }
    Ok(specs)
}

/// The process of a pid that the user gave, which may be that of a thread.
fn process_of(pid: i32) -> Result<i32> {
    procfs::status(pid, "Tgid")
        .filter(|&pid| procfs::is_alive(pid))
        .ok_or_else(|| error!("no such process: pid {pid}"))
}

/// The best source that this user may have, the command held before its exec, and the source's name.
fn open_source(
    options: &Options,
    attached: &[i32],
    specs: &[EventSpec],
    sampling: &Sampling,
) -> Result<(Box<dyn Source>, Option<Child>, &'static str)> {
    raise_file_limit();
    let access = Access::probe();
    if options.system {
        access.require(Access::System, "sample the whole system")?;
    } else if let Some(pid) = attached.first() {
        access.require(Access::User, &format!("attach to process {pid}"))?;
    } else if let Some(other) = specs.iter().find(|spec| !spec.is_clock()).or(specs.get(1)) {
        access.require(Access::User, &format!("sample event '{}'", other.name))?;
    }
    if let (Access::None, Some(command)) = (access, &options.command) {
        let source = TimerSource::new(sampling)?;
        let child = Child::prepare(&source.instrument(command)?)?;
        return Ok((Box::new(source), Some(child), "timer"));
    }
    let child = options.command.as_ref().map(Child::prepare).transpose()?;
    let target = match &child {
        _ if options.system => Target::System,
        Some(child) if attached.is_empty() => {
            Target::Launched { pid: child.pid(), at_once: options.delay.is_zero() }
        }
        _ => Target::Processes(attached.into()),
    };
    Ok((Box::new(PerfSource::open(&target, specs, sampling, access)?), child, "perf"))
}

fn describe(options: &Options, sampling: &Sampling, info: Info) -> Info {
    Info {
        command: options.command.as_ref().map(|command| command.quoted()),
        system: options.system,
        freq: match sampling.rate {
            None => Some(DEFAULT_FREQUENCY),
            Some(Rate::Frequency(frequency)) => Some(frequency),
            Some(_) => None,
        },
        unwind: sampling.unwind.name().into(),
        ..info
    }
}

fn convert_all(
    mut converter: Converter,
    batches: &Receiver<Batch>,
    emptied: &SyncSender<Batch>,
    shared: &Shared,
    mut journal: Journal,
) -> Recorded {
    let mut write = |converter: &mut Converter, time| {
        let (info, events) = {
            let state = shared.state();
            (state.info_at(time), state.events.clone())
        };
        journal.append(&Chunk { info, events, ..converter.take_chunk(time) })
    };
    let (mut written_at, mut horizon) = (now(), None);
    let converted = batches.iter().try_for_each(|mut batch| {
        let size = batch.size();
        converter.convert(&mut batch);
        shared.backlog.fetch_sub(size, Relaxed);
        shared.samples.store(converter.count, Relaxed);
        let time = *horizon.insert(batch.horizon);
        batch.clear();
        _ = emptied.try_send(batch);
        if time - written_at < JOURNAL_INTERVAL {
            return Ok(());
        }
        written_at = time;
        write(&mut converter, time)
    });
    let failure = converted.and_then(|()| horizon.map_or(Ok(()), |time| write(&mut converter, time))).err();
    shared.has_failed.store(failure.is_some(), Relaxed);
    Recorded { journal, backings: converter.into_backings(), failure }
}
