//! The report: what stands out, and where the time went by process, thread, module and symbol.

use super::weights::{View, WALL};
use crate::page::{Block, Page};
use crate::text::printable;
use crate::{Expressions, PlotOptions, Session};
use rprof_model::{Ending, OFF_CPU, Result, Unit, with_separators};

impl Session {
    /// One line on what it holds.
    pub fn summary(&self) -> Result<String> {
        let info = self.info();
        let subject = match (&info.command, info.pid) {
            _ if info.format.is_none() && info.trace.is_some() => format!(
                "a replay of {}",
                info.trace.as_deref().and_then(|path| path.rsplit('/').next()).unwrap_or_default()
            ),
            (None, None) if !info.system => info.format.clone().unwrap_or_default(),
            (Some(command), _) if info.system => format!("the whole system, running {command}"),
            _ if info.system => "the whole system".into(),
            (Some(command), _) => command.clone(),
            (None, pid) => format!("pid {}", pid.unwrap_or_default()),
        };
        let stored = || Ok(self.events()?.iter().map(|(_, samples)| samples).sum());
        let samples = if self.is_narrowed() {
            self.table("samples")?.count().map(|count| count as i64)
        } else {
            stored()
        }?;
        let narrowed = if self.is_narrowed() { ", narrowed" } else { "" };
        let mut counts = Vec::new();
        for (table, what) in [("gl_calls", "GL calls"), ("frames", "frames"), ("spans", "spans")]
            .into_iter()
            .filter(|(table, _)| self.has(table))
        {
            counts.push(format!("{} {what}", with_separators(self.table(table)?.count()? as i64)));
        }
        counts.extend((!self.events()?.is_empty()).then(|| {
            format!("{} {}", with_separators(samples), if info.edges_only { "rows" } else { "samples" })
        }));
        let is_timed = info.duration > 0 || info.format.is_none() && !self.events()?.is_empty();
        let duration = if is_timed {
            format!(" in {}", Unit::Duration.format(info.duration as f64))
        } else {
            String::new()
        };
        Ok(format!("{}{duration} of {}{narrowed}", counts.join(", "), printable(&subject)))
    }

    /// Each diagnostic as a sentence.
    pub fn warnings(&self) -> Result<Vec<String>> {
        let sentence = |row: &rprof_model::Diagnostic| {
            // A message that counts things starts with their name, in the plural.
            let is_counted = row.count > 1
                || row.message.split(' ').next().is_some_and(|word| word.ends_with('s') && word != "buffers");
            let count = match row.count {
                1 if is_counted => "in one case, ".into(),
                count if is_counted => with_separators(count) + " ",
                _ => String::new(),
            };
            printable(&format!("{count}{}", row.message)).into()
        };
        Ok(self.diagnostics()?.0.iter().map(sentence).collect())
    }

    fn heading(&self) -> Result<Vec<String>> {
        let info = self.info();
        let rate = info.freq.map(|freq| format!("{freq} Hz, ")).unwrap_or_default();
        let mut lines =
            vec![format!("Session   {}", self.path().display()), format!("Recorded  {}", self.summary()?)];
        if let Some(format) = &info.format {
            lines.push(format!("Format    {format}"));
            return Ok(lines);
        }
        lines.push(format!(
            "When      {} on {} (Linux {}, {}, {} CPUs)",
            info.date, info.host, info.kernel, info.arch, info.cpus
        ));
        lines.extend(
            (!info.sampler.is_empty())
                .then(|| format!("Sampler   {}, {rate}unwinding by {}", info.sampler, info.unwind)),
        );
        lines.push(match (info.exit_status, info.signal, info.ended) {
            (_, Some(signal), _) => format!("Ended     the command was killed by signal {signal}"),
            (Some(status), ..) => format!("Ended     the command exited with status {status}"),
            (.., Ending::Exit) => "Ended     the process exited".into(),
            (.., Ending::Duration) => "Ended     the time was up".into(),
            (.., Ending::Stop) => "Ended     it was stopped".into(),
            (.., Ending::CutShort) => "Ended     it was cut short".into(),
        });
        lines.extend(
            info.idle_pct
                .map(|idle| format!("Idle      {idle:.1}% of CPU time, which the shares below leave out")),
        );
        lines.extend(info.tags.iter().map(|(name, value)| format!("Tag       {name}={value}")));
        Ok(lines)
    }

    /// Whichever pictures it has the data for.
    fn pictures(&self, view: &View) -> Result<Vec<Block>> {
        let mut pictures = Vec::new();
        let frames = self.sql("select frame, duration, concat_ws(' ', source, cast(pid as text), surface) as series from frames where frame > 0 and duration is not null", &[])?;
        if frames.count()? > 1 {
            let by =
                (frames.sql("select distinct series from df", &[])?.count()? > 1).then(|| "series".into());
            let (x, y, title) =
                (Some("frame".into()), vec!["duration".into()], Some("Frame times, after the first".into()));
            pictures.push((
                "Frame times",
                frames.plot(&PlotOptions {
                    x,
                    y,
                    by,
                    title,
                    width: Some(1200),
                    height: Some(320),
                    ..PlotOptions::default()
                })?,
            ));
        }
        // A file may have no times, or no stacks.
        pictures.extend(self.timeline(&Default::default()).ok().map(|picture| ("Timeline", picture)));
        pictures
            .extend(self.flamegraph(view, &Default::default()).ok().map(|picture| ("Flame graph", picture)));
        let waits = View { event: Some(OFF_CPU.into()), by: Some(vec!["thread".into()]), ..view.clone() };
        let waits = view.event.is_none().then(|| self.flamegraph(&waits, &Default::default()).ok()).flatten();
        pictures.extend(waits.map(|picture| ("Waits", picture)));
        pictures
            .extend(self.callgraph(view, &Default::default()).ok().map(|picture| ("Call graph", picture)));
        rprof_model::interrupt::check()?;
        Ok(pictures
            .into_iter()
            .flat_map(|(title, picture)| [Block::Heading(title.into()), Block::Picture(picture)])
            .collect())
    }

    /// The report on one event, or on each. No table has more than `limit` rows.
    pub fn report(&self, event: Option<&str>, limit: usize, has_pictures: bool) -> Result<Page> {
        let heading: Vec<String> = self.heading()?.iter().map(|line| printable(line).into()).collect();
        let (mut parts, view) = (
            vec![Block::Lines(heading.join("\n"))],
            View { event: event.map(String::from), by: None, inline: self.info().inline },
        );
        let listed = |title: &str, items: Vec<String>| {
            (!items.is_empty())
                .then(|| [Block::Heading(title.into()), Block::List(items)])
                .into_iter()
                .flatten()
        };
        parts.extend(listed("Findings", self.findings(&view)?));
        if has_pictures {
            parts.extend(self.pictures(&view)?);
        }
        parts.extend(self.gl_report(limit)?);
        parts.extend(self.instruments_report()?);
        let stored =
            self.events()?.iter().map(|(event, _)| if event.name == OFF_CPU { WALL } else { &event.name });
        for event in event.map_or_else(|| stored.collect(), |event| vec![event]) {
            let top = |by: &[&str]| {
                let by = Some(by.iter().map(ToString::to_string).collect());
                self.top_with_samples(&View { event: Some(event.into()), by, inline: self.info().inline })
            };
            let mut section = |by: &[&str], table: crate::Dataframe, extra: &str| {
                let waiting = if event == WALL { "waiting," } else { "" };
                let samples = if self.info().edges_only { "" } else { "samples," };
                let columns = format!("self_pct, self, {waiting} {samples} {extra} {}", by.join(", "));
                let table = table
                    .filter("self <> 0", &[])?
                    .select(&Expressions { items: vec![(None, columns)], values: Vec::new() })?;
                let subject =
                    by.iter().rfind(|key| !["pid", "tid", "process"].contains(key)).unwrap_or(&"process");
                parts.extend([
                    Block::Heading(format!("{event} by {subject}")),
                    Block::Table(table, Some(limit)),
                ]);
                Result::<()>::Ok(())
            };
            let (processes, threads) = (top(&["process"])?, top(&["process", "thread", "tid"])?);
            let has_processes = processes.count()? > 1;
            if event == WALL {
                section(&["process", "thread", "tid"], threads, "")?;
                let busy = top(&["thread", "tid", "symbol"])?.filter("self_pct >= 1", &[])?;
                section(&["thread", "tid", "module", "symbol"], busy, "")?;
                continue;
            }
            let threads_say_more = threads.count()? > processes.count()?;
            let profile = self.profile()?;
            if profile.tasks.iter().any(|task| !task.process.is_empty()) {
                section(&["process"], processes, "")?;
            }
            if threads_say_more {
                section(&["process", "thread", "tid"], threads, "")?;
            }
            if !profile.modules.is_empty() {
                section(
                    &["module"],
                    top(&["module"])?,
                    if self.info().edges_only { "" } else { "total_pct," },
                )?;
            }
            if self.info().edges_only {
                let functions = self.top(&View { event: Some(event.into()), ..View::default() })?;
                section(&["module", "symbol"], functions, "total_pct, calls,")?;
                continue;
            }
            let by = &["process", "module", "symbol"][usize::from(!has_processes)..];
            section(by, top(by)?, "total_pct,")?;
        }
        parts.extend(listed("Diagnostics", self.warnings()?));
        let subject = self
            .info()
            .command
            .clone()
            .unwrap_or_else(|| self.path().file_name().unwrap_or_default().display().to_string());
        Ok(Page { title: format!("Profile of {}", crate::shorten(&subject, 80)), blocks: parts })
    }
}
