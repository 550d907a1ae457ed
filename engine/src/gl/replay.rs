//! From a trace to a saved session: the sampled run, any further runs, and the GPU pass.

use super::tables;
use crate::session::{Additions, Claim, Ended, count_lost};
use crate::{Recording, Session};
use rprof_collectors::cpu::{Options, Sampling};
use rprof_collectors::gl::{self, Pass, Replay, ReplayOptions};
use rprof_collectors::instruments::{self, GlOptions, InstrumentSet, Instruments};
use rprof_collectors::symbols::Search;
use rprof_model::gl::Times;
use rprof_model::instruments::RenderedFrame;
use rprof_model::journal::Journal;
use rprof_model::{Diagnostics, Ending, Error, Info, Result, error, interrupt};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// What to measure of a trace.
pub struct ReplaySettings {
    /// How to run glretrace.
    pub options: ReplayOptions,
    /// How to sample the first run, if at all.
    pub sampling: Option<Sampling>,
    /// The GL instruments to read in the first run.
    pub instruments: Option<InstrumentSet>,
    /// How often to time the CPU.
    pub runs: usize,
    /// Whether to time the GPU.
    pub gpu: bool,
    /// The session's folder.
    pub out: Option<PathBuf>,
    /// The user's labels.
    pub tags: BTreeMap<String, String>,
    /// Where debug info is.
    pub search: Search,
}

enum Folder {
    Sampled(Ended),
    Plain(Claim, Journal, Option<Error>),
}

fn first_run(
    pass: &mut Pass<'_>,
    name: &str,
    settings: &ReplaySettings,
    report: &mut dyn FnMut(String),
) -> Result<(Folder, Info)> {
    let (claim, journal) = Claim::of_or_default(settings.out.as_deref(), name)?;
    let info =
        Info { command: Some(pass.command.quoted()), ..crate::session::info_of_now(settings.tags.clone()) };
    let gl = settings.instruments.map(|instruments| GlOptions { instruments, calls: false });
    let probes = instruments::Options { gl, ..Default::default() };
    let Some(sampling) = settings.sampling else {
        let instruments =
            Instruments::start(&probes, Some(&mut pass.command), &[], Default::default(), &claim.path)?;
        let exit_status = pass.run(report)?;
        let info = Info {
            exit_status,
            ended: if exit_status.is_some() { Ending::Exit } else { Ending::Stop },
            ..info
        };
        return Ok((Folder::Plain(claim, journal, instruments.stop()), info));
    };
    let options = Options { command: Some(pass.command.clone()), sampling, ..Options::default() };
    let recording = Recording::start_in(claim, journal, &options, &probes, info, settings.search.clone())?;
    while matches!(recording.recorder.wait(Duration::from_millis(200)), Ok(false)) && !pass.watch(report) {}
    let ended = recording.end()?;
    let info = ended.info()?;
    Ok((Folder::Sampled(ended), info))
}

/// Notes the least, median and most of each row's durations in `first` and the `others`.
fn add_spread(first: &mut Times, others: &[&Times], rows: usize) {
    let mut values = Vec::new();
    for row in 0..rows {
        values.clear();
        values.extend(
            others.iter().map(|run| &run.duration).chain([&first.duration]).filter_map(|run| run.get(row)),
        );
        values.sort_unstable();
        if let [least, .., most] = values[..] {
            let median = values[values.len() / 2].midpoint(values[(values.len() - 1) / 2]);
            first
                .spread
                .iter_mut()
                .zip([least, median, most])
                .for_each(|(figures, value)| figures.set(row, value));
        }
    }
}

impl Session {
    /// Replays a trace and saves what was measured, even if the replay fails part of the way.
    pub fn replay(trace: &Path, settings: &ReplaySettings, report: &mut dyn FnMut(String)) -> Result<Self> {
        if settings.runs == 0 {
            return Err(error!("the number of runs must be at least 1"));
        }
        interrupt::check_before_starting()?;
        report("reading the trace".into());
        let mut log = gl::read_trace(trace)?.log;
        let (replay, mut diagnostics) =
            (Replay::new(trace, &log, &settings.options)?, log.diagnostics.clone());
        let mut pass = replay.cpu_pass()?;
        let name = trace.file_stem().unwrap_or_default().to_string_lossy();
        let (folder, info) =
            first_run(&mut pass, &name, settings, &mut |place| report(format!("replaying {place}")))?;
        let (mut calls, mut frames) = pass.times(info.exit_status, &mut diagnostics);
        drop(pass);

        let goes_on = |diagnostics: &Diagnostics| {
            interrupt::received().is_none() && diagnostics.0.iter().all(|row| row.kind != "replay-failed")
        };
        let mut others = Vec::new();
        let mut measure_more = || {
            while others.len() + 1 < settings.runs && goes_on(&diagnostics) {
                let (mut pass, mut noted) = (replay.cpu_pass()?, Diagnostics::default());
                let status = pass.run(&mut |place| {
                    report(format!("run {} of {}: {place}", others.len() + 2, settings.runs))
                })?;
                others.push(pass.times(status, &mut noted));
                noted.0.retain(|row| !diagnostics.0.contains(row));
                diagnostics.merge(&noted);
            }
            if settings.gpu && goes_on(&diagnostics) {
                replay.measure_gpu(&mut calls, &mut diagnostics, &mut |place| {
                    report(format!("timing the GPU: {place}"))
                })?;
            }
            Result::<()>::Ok(())
        };
        if let Err(error) = measure_more() {
            diagnostics.add("replay-failed", 1, format!("a later run could not be made: {}", error.message));
        }
        interrupt::absorb();
        if !others.is_empty() {
            add_spread(&mut calls, &others.iter().map(|run| &run.0).collect::<Vec<_>>(), log.calls.len());
            add_spread(&mut frames, &others.iter().map(|run| &run.1).collect::<Vec<_>>(), log.frames.len());
        }
        drop(replay);

        report("naming functions and saving".into());
        let wanted = settings.options.frames.as_ref();
        let timed =
            wanted.cloned().unwrap_or(0..log.frames.len()).take(log.frames.len()).filter_map(|frame| {
                Some(RenderedFrame {
                    time: frames.start.get(frame)?,
                    duration: Some(frames.duration.get(frame)?),
                    id: (frame as i64, log.frames[frame].surface.as_deref().map(String::from)),
                    source: "swap".into(),
                    pid: None,
                    tid: None,
                })
            });
        let timed: Vec<_> = timed.collect();
        let span = timed
            .first()
            .zip(timed.last())
            .map(|(first, last)| first.time..last.time + last.duration.unwrap_or(0));
        (log.call_times, log.frame_times) = (calls, frames);
        let mut additions = Additions {
            frames: Some(timed),
            tables: tables::of(&log, wanted, info.pid)?,
            diagnostics,
            trace: Some(std::path::absolute(trace).unwrap_or(trace.into()).display().to_string()),
            window: span.clone().filter(|_| wanted.is_some()),
        };
        match folder {
            Folder::Sampled(ended) => ended.save(additions),
            Folder::Plain(claim, journal, lost) => {
                let Additions { tables, diagnostics, frames, .. } = &mut additions;
                crate::instruments::tables::hold(
                    &|visit| journal.instruments(visit),
                    frames.as_deref(),
                    tables,
                    diagnostics,
                )?;
                count_lost(diagnostics, lost);
                let (start, duration) =
                    (span.as_ref().map(|span| span.start), span.map_or(0, |span| span.end - span.start));
                let info = Info { start, duration, trace: additions.trace, ..info };
                Self::held(&claim.path, info, additions.tables, additions.diagnostics)?
                    .save_in(claim, journal)
            }
        }
    }
}
