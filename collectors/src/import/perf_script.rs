//! The text of `perf script`: a heading for each sample, and then its frames, innermost first.

use super::builder::{Builder, Imported, NO_TIME, Stamp};
use super::text::{Decimal, for_each_line, is_digits, last_word, lines, word};
use foldhash::HashMap;
use rprof_model::{Frame, LocationId, Result, Task, TaskId, error};

/// Any of its fields may be left out.
#[derive(Default)]
struct Heading<'t> {
    command: &'t str,
    /// `tid` or `pid/tid`.
    ids: &'t str,
    cpu: Option<u32>,
    time: Option<i64>,
    period: Option<i64>,
    event: Option<&'t str>,
    /// With no call chain, the frame.
    rest: &'t str,
}

fn are_ids(text: &str) -> bool {
    text.split('/').all(|id| is_digits(id) || id == "-1")
}

fn heading(line: &str) -> Option<Heading<'_>> {
    // A command's name may have spaces and digits, so the fields are found back from a word that ends in a colon.
    let mut colons = memchr::memchr_iter(b':', line.as_bytes())
        .filter(|&colon| line.as_bytes().get(colon + 1).is_none_or(u8::is_ascii_whitespace));
    colons.by_ref().take(3).find_map(|colon| {
        let ((anchor, mut before), after) = (last_word(&line[..colon]), &line[colon + 1..]);
        let mut take = |test: &dyn Fn(&str, &str) -> bool| {
            let (field, rest) = last_word(before);
            test(field, rest).then(|| (field, before = rest).0)
        };
        let mut heading =
            Heading { event: Some(anchor), rest: after.trim_ascii_start(), ..Heading::default() };
        let is_cpu = |field: &str| field.starts_with('[') && field.ends_with(']');
        if anchor.split_once('.').is_some_and(|(whole, fraction)| is_digits(whole) && is_digits(fraction)) {
            heading.time = Decimal::parse(anchor)?.whole(9);
            let (period, rest) = word(after);
            // With no event after it, a number that is followed by a symbol is an address.
            heading.period = period.parse().ok().filter(|_| rest.is_empty() || word(rest).0.ends_with(':'));
            heading.rest = if heading.period.is_some() { rest } else { heading.rest };
            let (event, rest) = word(heading.rest);
            heading.event = event.strip_suffix(':');
            heading.rest = if heading.event.is_some() { rest } else { heading.rest };
        } else {
            let follows_ids = |rest: &str| {
                is_cpu(last_word(rest).0) || are_ids(last_word(rest).0) && !last_word(rest).1.is_empty()
            };
            heading.period = take(&|field, rest| is_digits(field) && follows_ids(rest))
                .and_then(|period| period.parse().ok());
        }
        heading.cpu = take(&|field, _| is_cpu(field)).and_then(|cpu| cpu[1..cpu.len() - 1].parse().ok());
        heading.ids = take(&|field, _| are_ids(field)).unwrap_or_default();
        heading.command = before.trim_ascii_start();
        (heading.time.is_some() || !heading.ids.is_empty() && !heading.command.is_empty()).then_some(heading)
    })
}

/// An address, a symbol and a module.
fn frame(line: &str) -> Option<(u64, &str, Option<&str>)> {
    let (address, rest) = word(line);
    let address = u64::from_str_radix(address, 16).ok()?;
    let rest = rest.strip_suffix(" (deleted))").map_or(rest.strip_suffix(')').ok_or(rest), Ok);
    let (symbol, module) = match rest {
        // A path may have parentheses of its own.
        Ok(open) => match open.rfind(" (/").or_else(|| open.rfind(" (")) {
            Some(space) => (&open[..space], Some(&open[space + 2..])),
            None => open.strip_prefix('(').map_or((word(line).1, None), |module| ("", Some(module))),
        },
        Err(symbol) => (symbol, None),
    };
    let is_offset = |(_, digits): &(&str, &str)| digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    let symbol =
        symbol.rsplit_once("+0x").filter(is_offset).map_or(symbol, |(name, _)| name).trim_ascii_end();
    Some((
        address,
        if symbol.is_empty() { "[unknown]" } else { symbol },
        module.filter(|&module| module != "[unknown]" && module != "unknown"),
    ))
}

pub fn claims(head: &str) -> bool {
    let first: Vec<_> = lines(head).filter(|line| !line.starts_with('#')).take(200).collect();
    let has_frame = |(index, line): (usize, &&str)| {
        heading(line).is_some_and(|heading| {
            let frames = [heading.rest].into_iter().chain(first.get(index + 1).copied());
            heading.time.is_some() && heading.event.is_some()
                || frames.filter_map(frame).any(|(.., module)| module.is_some() || heading.time.is_some())
        })
    };
    first.iter().enumerate().any(has_frame)
}

#[derive(Default)]
struct Reader<'t> {
    builder: Builder,
    /// By a frame's line: its address and its location, and if it is marked as inlined, that form of it too.
    locations: HashMap<&'t str, (u64, LocationId, Option<LocationId>)>,
    tasks: HashMap<(&'t str, &'t str), TaskId>,
    /// The names of processes, from their first threads.
    processes: HashMap<i64, &'t str>,
    open: Option<(Stamp, i64, &'t str)>,
    frames: Vec<LocationId>,
    /// The address and the inlined form of the last frame.
    inlined: Option<(u64, LocationId)>,
}

impl<'t> Reader<'t> {
    #[inline]
    fn add_frame(&mut self, line: &'t str) -> Option<()> {
        let (address, location, inlined) = match self.locations.get(line) {
            Some(&known) => known,
            None => {
                let (address, symbol, module) = frame(line)?;
                let (symbol, is_inlined) = (self.builder.text(symbol), module == Some("inlined"));
                let module = module.filter(|_| !is_inlined).map(|path| self.builder.module(path));
                let mut add = |inlined| {
                    self.builder.location(
                        module,
                        address,
                        [Frame { inlined, ..Frame::named(symbol.clone()) }],
                    )
                };
                *self.locations.entry(line).or_insert((address, add(false), is_inlined.then(|| add(true))))
            }
        };
        // perf can mark every function at an address as inlined. The outermost is not.
        if let (Some((_, inner)), Some(last)) =
            (self.inlined.filter(|&(at, _)| at == address), self.frames.last_mut())
        {
            *last = inner;
        }
        self.inlined = inlined.map(|inlined| (address, inlined));
        self.frames.push(location);
        Some(())
    }

    fn close(&mut self) -> Result<()> {
        let Some((stamp, weight, rest)) = self.open.take() else { return Ok(()) };
        if self.frames.is_empty() && rest.ends_with(')') {
            self.add_frame(rest);
        }
        let stack = self.builder.stack(&self.frames);
        (self.inlined, _) = (None, self.frames.clear());
        self.builder.sample(stamp, stack, weight.into(), Some(1))
    }

    fn begin(&mut self, heading: &Heading<'t>) -> Result<()> {
        self.close()?;
        if heading.rest.starts_with("PERF_RECORD_")
            || heading.event.is_some_and(|name| name.starts_with("PERF_RECORD_"))
        {
            let lost = heading
                .rest
                .strip_prefix("PERF_RECORD_LOST lost ")
                .and_then(|count| count.parse::<u32>().ok());
            self.builder.out.profile.diagnostics.add(
                "lost-samples",
                lost.unwrap_or(0).into(),
                "samples were dropped while perf recorded",
            );
            return Ok(());
        }
        let name = heading.event.unwrap_or("samples");
        let is_time =
            heading.period.is_some() && (name.starts_with("cpu-clock") || name.starts_with("task-clock"));
        let event = self.builder.event(name, if is_time { "ns" } else { "count" })?;
        let task = *self.tasks.entry((heading.command, heading.ids)).or_insert_with(|| {
            let mut ids = heading.ids.rsplit('/').map(|id| id.parse::<i64>().ok().filter(|&id| id >= 0));
            let (tid, pid) = (ids.next().flatten(), ids.next().flatten());
            self.processes.extend(pid.filter(|_| pid == tid).map(|pid| (pid, heading.command)));
            self.builder.task(Task {
                pid,
                tid,
                process: heading.command.into(),
                thread: heading.command.into(),
                labels: None,
            })
        });
        self.open = Some((
            Stamp { event, task, time: heading.time.unwrap_or(NO_TIME), cpu: heading.cpu },
            heading.period.unwrap_or(1),
            heading.rest,
        ));
        Ok(())
    }

    #[inline]
    fn line(&mut self, line: &'t str, is_whole: bool) -> Result<()> {
        if !is_whole && !line.ends_with(')') && (self.open.is_some() || !line.ends_with(':')) {
            self.builder.out.count_cut(true);
            return Ok(());
        }
        let is_known_frame =
            line.starts_with('\t') || self.locations.contains_key(line) && !self.frames.is_empty();
        if is_known_frame && self.open.is_some() && self.add_frame(line).is_some() || line.starts_with('#') {
            return Ok(());
        }
        match heading(line) {
            Some(heading) => self.begin(&heading),
            // Under a heading, `-F +srcline` and others print lines of their own.
            None if self.open.is_none()
                || self.add_frame(line).is_some()
                || line.starts_with([' ', '\t']) =>
            {
                Ok(())
            }
            None => Err(error!("it is neither a sample's heading nor a frame")),
        }
    }
}

pub fn read(text: &str) -> Result<Imported> {
    let mut reader = Reader::default();
    for_each_line(text, |line, is_whole| reader.line(line, is_whole))?;
    reader.close()?;
    for task in reader.builder.out.profile.tasks.iter_mut().filter(|task| task.pid != task.tid) {
        task.pid.and_then(|pid| reader.processes.get(&pid)).inspect(|name| task.process = name.to_string());
    }
    Ok(reader.builder.out)
}
