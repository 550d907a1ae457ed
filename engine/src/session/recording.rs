//! From a running recorder, or from the journal of a dead one, to a saved session.

use super::folder::Claim;
use super::save::{Counts, SessionWriter, count_missing_symbols, remove_tables};
use super::{Session, columns, manifest};
use crate::gl::tables::Tables;
use crate::instruments::{Live, tables};
use rprof_collectors::cpu::{Options, Recorded, Recorder};
use rprof_collectors::instruments::{self, Instruments};
use rprof_collectors::symbols::{Backing, Names, Search, name_recording};
use rprof_model::instruments::RenderedFrame;
use rprof_model::journal::Journal;
use rprof_model::{
    Context, Diagnostics, Ending, Error, Info, Location, ModuleKind, OFF_CPU, Profile, Result, Sample,
    interrupt,
};
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// A recording in progress, and the folder that it will be saved in.
pub struct Recording {
    /// For pausing, waiting and progress.
    pub recorder: Recorder,
    /// For snapshots and polls.
    pub instruments: Instruments,
    folder: PathBuf,
    search: Search,
}

impl Recording {
    /// Starts recording into `out`, or by default into a new folder under `./rprof_data`.
    pub fn start(
        options: &Options,
        probes: &instruments::Options,
        out: Option<&Path>,
        tags: BTreeMap<String, String>,
        search: Search,
    ) -> Result<Self> {
        let name = match (&options.command, options.pids.first()) {
            (_, Some(pid)) => format!("pid{pid}"),
            (Some(command), _) => command.program(),
            (None, None) => "system".into(),
        };
        let (claim, journal) = Claim::of_or_default(out, &name)?;
        Self::start_in(claim, journal, options, probes, info_of_now(tags), search)
    }

    pub(crate) fn start_in(
        claim: Claim,
        journal: Journal,
        options: &Options,
        probes: &instruments::Options,
        info: Info,
        search: Search,
    ) -> Result<Self> {
        search.check()?;
        let (mut options, window) = (options.clone(), (options.delay, options.duration));
        let instruments =
            Instruments::start(probes, options.command.as_mut(), &options.pids, window, &claim.path)?;
        Ok(Self {
            recorder: Recorder::start(&options, info, journal)?,
            instruments,
            folder: claim.keep(),
            search,
        })
    }

    /// Stops or resumes the samples and the instruments. The program runs on.
    pub fn set_paused(&self, is_paused: bool) -> Result<()> {
        self.instruments.set_paused(is_paused);
        self.recorder.set_paused(is_paused)
    }

    /// A means to follow it as it grows.
    pub fn live(&self) -> Live {
        Live::of(&self.folder)
    }

    /// Ends the recording, names its code and saves it. A signal only ends it sooner.
    pub fn stop(self) -> Result<Session> {
        self.end()?.save(Additions::default())
    }

    pub(crate) fn end(self) -> Result<Ended> {
        let (lost, recorded) = (self.instruments.stop(), self.recorder.stop()?);
        Ok(Ended { recorded, lost, folder: self.folder, search: self.search })
    }
}

/// The date, the machine and the user's labels.
pub fn info_of_now(tags: BTreeMap<String, String>) -> Info {
    let date = jiff::ZonedDateTime::now().strftime("%Y-%m-%dT%H:%M:%S%:z").to_string();
    Info { date, tags, ..rprof_collectors::machine() }
}

/// A recording that is over and not yet saved.
pub struct Ended {
    recorded: Recorded,
    /// What cut the instruments' journal short.
    lost: Option<Error>,
    folder: PathBuf,
    search: Search,
}

/// What another collector measured during a recording.
#[derive(Default)]
pub struct Additions {
    pub tables: Tables,
    pub diagnostics: Diagnostics,
    pub trace: Option<String>,
    /// The only time that is of interest.
    pub window: Option<Range<i64>>,
    /// The frames of `tables`, which GL instruments are to go by.
    pub frames: Option<Vec<RenderedFrame>>,
}

/// Counts the failure of the instruments' journal.
pub fn count_lost(diagnostics: &mut Diagnostics, lost: Option<Error>) {
    lost.inspect(|lost| {
        diagnostics.add("cut-short", 1, format!("the timers and counters were cut short: {}", lost.message))
    });
}

impl Ended {
    pub fn info(&self) -> Result<Info> {
        Ok(self.recorded.journal.profile()?.0)
    }

    pub fn save(self, mut additions: Additions) -> Result<Session> {
        let Self { recorded, lost, folder, search } = self;
        count_lost(&mut additions.diagnostics, lost);
        let cause = recorded.failure.as_ref().map(|failure| failure.message.as_str());
        let saved = finish(&recorded.journal, Some(recorded.backings), &search, cause, &folder, additions);
        interrupt::absorb();
        if let Err(error) = saved {
            remove_tables(&folder);
            let help = format!("the samples are safe in {}, which will open as a session", folder.display());
            return Err(recorded.failure.unwrap_or(error).help(help));
        }
        recorded.journal.remove()?;
        Session::open(&folder)
    }
}

/// Makes a session of the journal in `folder`: in place, or else in the folder that is returned.
pub fn recover(folder: &Path) -> Result<Option<TempDir>> {
    let journal = Journal::open(folder)?;
    let finish_in =
        |destination| finish(&journal, None, &Search::default(), None, destination, Additions::default());
    // Another process may have done it while we waited for the journal.
    if folder.join(manifest::FILE_NAME).exists() {
        return Ok(None);
    }
    journal.profile()?;
    if finish_in(folder).is_ok() {
        return journal.remove().map(|()| None);
    }
    remove_tables(folder);
    let temporary = tempfile::tempdir().context(|| format!("cannot recover {}", folder.display()))?;
    finish_in(temporary.path())?;
    Ok(Some(temporary))
}

/// Names a journal's code and writes it out. With no `backings`, its modules are opened again.
fn finish(
    journal: &Journal,
    backings: Option<Vec<Backing>>,
    search: &Search,
    failure: Option<&str>,
    folder: &Path,
    Additions { tables, diagnostics: mut others, trace, window, frames }: Additions,
) -> Result<()> {
    let (mut info, mut profile) = journal.profile()?;
    let backings = backings
        .unwrap_or_else(|| profile.modules.iter().map(|module| Backing::reopen(module, &info)).collect());
    let mut names = name_recording(&mut profile, &backings, &info, search);
    drop(backings);

    let mut counts = Counts {
        stacks: Vec::new(),
        tasks: vec![0; profile.tasks.len()],
        events: vec![0; profile.events.len()],
    };
    journal.samples(|mut samples| {
        window.iter().for_each(|window| clip(&mut samples, window, &profile));
        settle_stacks(&mut samples, &mut profile, &mut names);
        counts.stacks.resize(profile.stacks.len(), 0);
        for sample in samples {
            counts.stacks[sample.stack as usize] += 1;
            counts.tasks[sample.task as usize] += 1;
            counts.events[sample.event as usize] += 1;
        }
        Ok(())
    })?;
    let mut diagnostics = std::mem::take(&mut profile.diagnostics);
    count_missing_symbols(&mut diagnostics, &profile, &names.symbols, &counts.stacks);
    let unknown_waits = profile.stacks.iter().zip(&counts.stacks).filter(|((_, location), _)| {
        profile.locations[*location as usize] == Location::Marker(rprof_model::Marker::UnknownWait)
    });
    let message =
        "waits have no stack and show as [unknown wait]; with access to the kernel nearly every wait has one";
    diagnostics.add("unknown-waits", unknown_waits.map(|(_, &count)| count as u64).sum(), message);
    let message = format!(
        "the recording was cut short, and may lack its last second: {}",
        failure.unwrap_or("the recorder did not finish")
    );
    diagnostics.add("cut-short", (info.ended == Ending::CutShort).into(), message);

    others.merge(&diagnostics);

    let mut writer = SessionWriter::begin(folder, &profile, &names.symbols, &counts)?;
    let mut sink = |table, rows| writer.add_rows(table, rows);
    others.merge(&tables::write(&|visit| journal.instruments(visit), frames.as_deref(), &mut sink)?);
    tables.into_iter().try_for_each(|(table, rows)| writer.add_table(table, rows))?;
    journal.samples(|mut samples| {
        window.iter().for_each(|window| clip(&mut samples, window, &profile));
        settle_stacks(&mut samples, &mut profile, &mut names);
        writer.add_samples(columns::of_samples(&samples, &profile)?)
    })?;
    if let Some(window) = window {
        (info.start, info.duration) = (Some(window.start), window.end - window.start);
    }
    writer.finish(Info { trace, ..info }, &others)
}

/// Keeps the samples in a window, and the part of each wait that is.
fn clip(samples: &mut Vec<Sample>, window: &Range<i64>, profile: &Profile) {
    samples.retain_mut(|sample| {
        if profile.events[sample.event as usize].name != OFF_CPU {
            return window.contains(&sample.time);
        }
        let end = window.end.min(sample.time + sample.weight);
        sample.time = sample.time.max(window.start);
        sample.weight = end - sample.time;
        sample.weight > 0
    });
}

/// Makes the changes to stacks that need names: JIT code by its time, and waits by what they wait for.
fn settle_stacks(samples: &mut [Sample], profile: &mut Profile, names: &mut Names) {
    // Every wait ends in these, which would take all of its self weight.
    const SCHEDULER: [&str; 7] =
        ["perf_", "__perf_", "__schedule", "schedule", "preempt_schedule", "io_schedule", "__cond_resched"];
    let waits = profile.events.iter().position(|event| event.name == OFF_CPU);
    for sample in samples {
        sample.stack = names.reused.stack_at(&mut profile.stacks, sample.stack, sample.time);
        let is_scheduler = |location| {
            matches!(profile.locations[location as usize], Location::Code { module, .. } if profile.modules[module as usize].kind == ModuleKind::Kernel)
                && SCHEDULER.iter().any(|prefix| names.symbols.of(location)[0].symbol.starts_with(prefix))
        };
        while Some(usize::from(sample.event)) == waits
            && is_scheduler(profile.stacks.location(sample.stack))
            && let Some(caller) = profile.stacks.parent(sample.stack)
        {
            sample.stack = caller;
        }
    }
}
