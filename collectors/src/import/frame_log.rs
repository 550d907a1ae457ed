//! The CSV logs of MangoHud, and of PresentMon and the tools that are built on it.

use super::builder::Imported;
use super::spans::Spans;
use super::text::{Decimal, lines};
use csv::StringRecord;
use foldhash::HashMap;
use rprof_model::instruments::{Counter, Reading, RenderedFrame};
use rprof_model::{Result, error};

const FRAME_TIMES: [&str; 3] = ["msbetweenpresents", "frametime", "msbetweenappstart"];
/// Columns that say when a frame was, the power of ten that gives nanoseconds, and whether that is its end.
const CLOCKS: [(&str, i32, bool); 8] = [
    ("elapsed", 0, true),
    ("timeinseconds", 9, true),
    ("timeinms", 6, true),
    ("timeinqpc", 2, true),
    ("cpustarttime", 6, false),
    ("cpustarttimeinms", 6, false),
    ("cpustartqpctime", 6, false),
    ("cpustartqpc", 2, false),
];
/// PresentMon's times that do not start with `ms`.
const TIMES: [&str; 9] = [
    "cpubusy",
    "cpuwait",
    "gpulatency",
    "gputime",
    "gpubusy",
    "gpuwait",
    "videobusy",
    "displaylatency",
    "displayedtime",
];

/// The separator, if this is the row of column names.
fn separator(line: &str) -> Option<char> {
    [',', ';', '\t', '|'].into_iter().find(|&separator| {
        let has = |wanted: &[&str]| {
            line.split(separator).any(|name| wanted.contains(&&*name.trim_matches([' ', '"']).to_lowercase()))
        };
        has(&FRAME_TIMES) && has(&["fps", "processid", "application", "swapchainaddress"])
    })
}

pub fn claims(head: &str) -> bool {
    lines(head).take(100).any(|line| separator(line).is_some())
}

struct Columns {
    names: Vec<String>,
    frame_time: usize,
    /// The power of ten that turns it into nanoseconds.
    power: i32,
    /// Each other column that is kept: its counter, and the power of ten for it.
    counters: Vec<(usize, u32, i32)>,
}

impl Columns {
    fn find(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|known| known == name)
    }

    fn text<'r>(&self, row: &'r StringRecord, name: &str) -> Option<&'r str> {
        row.get(self.find(name)?).filter(|text| !text.is_empty())
    }

    fn new(heading: &StringRecord, rows: &[StringRecord], spans: &mut Spans) -> Result<Self> {
        let mut columns = Self {
            names: heading.iter().map(str::to_lowercase).collect(),
            frame_time: 0,
            power: 6,
            counters: Vec::new(),
        };
        columns.frame_time = FRAME_TIMES
            .iter()
            .find_map(|name| columns.find(name))
            .ok_or_else(|| error!("it has no column of frame times"))?;
        // MangoHud has changed from microseconds to milliseconds, and does not say which it wrote.
        let product = |row: &StringRecord| {
            let [rate, time] =
                ["fps", "frametime"].map(|name| Decimal::parse(columns.text(row, name)?)?.whole(3));
            rate?.checked_mul(time?).filter(|&product| product > 0)
        };
        columns.power = if rows.iter().find_map(product) > Some(30_000_000_000) { 3 } else { 6 };
        for (index, (name, lower)) in
            heading.iter().zip(&columns.names).enumerate().filter(|(index, _)| *index != columns.frame_time)
        {
            let is_time = lower.starts_with("ms") || TIMES.contains(&&**lower);
            if is_time
                || lower == "dropped"
                || columns.find("fps").is_some() && !["fps", "elapsed", ""].contains(&&**lower)
            {
                let counter = Counter {
                    name: name.into(),
                    unit: is_time.then(|| "ns".into()),
                    is_level: !is_time && lower != "dropped",
                };
                columns.counters.push((index, spans.counter(counter), if is_time { 6 } else { 0 }));
            }
        }
        Ok(columns)
    }
}

/// The rows from the column names on, and the number of the line before those.
fn rows(text: &str) -> Result<(Vec<StringRecord>, u64)> {
    let (heading, separator) = lines(text)
        .find_map(|line| Some((line, separator(line)?)))
        .ok_or_else(|| error!("it has no row of column names"))?;
    let (before, table) = text.split_at(heading.as_ptr() as usize - text.as_ptr() as usize);
    let reader = csv::ReaderBuilder::new()
        .delimiter(separator as u8)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(table.as_bytes());
    let rows =
        reader.into_records().filter(|row| !row.as_ref().is_ok_and(|row| row.iter().all(str::is_empty)));
    Ok((
        rows.collect::<Result<_, _>>().map_err(|cause| error!("{cause}"))?,
        before.matches('\n').count() as u64,
    ))
}

pub fn read(text: &str) -> Result<Imported> {
    let ((mut rows, skipped), mut spans, mut imported) = (rows(text)?, Spans::default(), Imported::default());
    if rows.len() > 2
        && !text.ends_with(['\n', '\r'])
        && rows[rows.len() - 1].len() < rows[rows.len() - 2].len().min(rows[rows.len() - 3].len())
    {
        imported.count_cut(rows.pop().is_some());
    }
    let (heading, rows) = rows.split_first().ok_or_else(|| error!("it has no rows"))?;
    let columns = Columns::new(heading, rows, &mut spans)?;
    let source = if columns.find("fps").is_some() { "MangoHud" } else { "PresentMon" };
    let clock = CLOCKS.iter().find_map(|&(name, power, is_end)| Some((columns.find(name)?, power, is_end)));
    // By process and swap chain: the next frame's number, and when the last ended.
    let mut surfaces = HashMap::<_, (i64, i64)>::default();
    for row in rows.iter().filter(|&row| row != heading) {
        let number = |index: usize, power: i32| Decimal::parse(row.get(index)?)?.whole(power);
        let (duration, written) = (
            number(columns.frame_time, columns.power).filter(|&time| time >= 0),
            row.get(columns.frame_time),
        );
        let line = skipped + row.position().map_or(0, csv::Position::line);
        if columns.find("processid").is_some() && columns.text(row, "processid").is_none() {
            return Err(
                error!("line {line} has no process id, so it is no frame").help("take out any row of totals")
            );
        } else if duration.is_none()
            && !written.is_some_and(|text| ["", "na", "n/a", "nan"].contains(&&*text.to_lowercase()))
        {
            return Err(error!("line {line}: '{}' is not a frame time", written.unwrap_or_default()));
        }
        let pid = columns.text(row, "processid").and_then(|pid| pid.parse().ok());
        let names: Vec<_> =
            ["application", "swapchainaddress"].iter().filter_map(|name| columns.text(row, name)).collect();
        let surface = (!names.is_empty()).then(|| names.join(" "));
        let (frame, last_end) = surfaces.entry((pid, surface.clone())).or_default();
        let stated = clock.and_then(|(index, power, is_end)| {
            Some(number(index, power)?.saturating_sub(duration.filter(|_| is_end).unwrap_or(0)))
        });
        let (time, id) = (stated.unwrap_or(*last_end), (*frame, surface));
        (*frame, *last_end) = (*frame + 1, time.saturating_add(duration.unwrap_or(0)));
        let value = |&(index, counter, power): &(usize, u32, i32)| {
            (counter, number(index, power + 6).map_or(f64::NAN, |value| value as f64 / 1e6))
        };
        let values = columns.counters.iter().map(value).collect();
        spans.log.readings.push(Reading {
            context: Some(source.into()),
            pid,
            tid: None,
            time,
            duration,
            frame: Some(id.clone()),
            values,
        });
        spans.log.frames.push(RenderedFrame { id, source: source.into(), pid, tid: None, time, duration });
    }
    let frames = &spans.log.frames;
    let covered: f64 = frames.iter().filter_map(|frame| frame.duration).map(|duration| duration as f64).sum();
    let length =
        frames.first().zip(frames.last()).map_or(0.0, |(first, last)| last.time as f64 - first.time as f64);
    let message = "the log has a row for each interval, so its frames are only some of those that were drawn";
    imported.profile.diagnostics.add(
        "sampled-frames",
        (source == "MangoHud" && covered < 0.8 * length).into(),
        message,
    );
    imported.info.command = rows
        .first()
        .and_then(|row| columns.text(row, "application"))
        .filter(|_| surfaces.len() == 1)
        .map(String::from);
    Ok(Imported { log: spans.nested(), ..imported })
}
