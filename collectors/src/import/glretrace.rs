//! What glretrace prints with `--pcpu`, `--pgpu` and `--ppd`, or with `--pcalls` and `--pframes`.

use super::text::for_each_line;
use crate::gl::functions::draws;
use foldhash::HashMap;
use rprof_model::gl::{Figures, GlCall, GlFrame, GlLog, Invocation, Times};
use rprof_model::{Result, error};

#[derive(Clone, Copy, PartialEq)]
enum Column {
    Number,
    Name,
    Program,
    Start,
    Duration,
    GpuStart,
    GpuDuration,
    Pixels,
    Other,
}

/// The columns after the row's kind, if the line is a header.
fn header(line: &str) -> Option<Vec<Column>> {
    let names = line.strip_prefix('#')?.trim().to_lowercase();
    let names: Vec<_> = match names.strip_prefix("call no ") {
        Some(rest) if !rest.contains('\t') => {
            ["call no"].into_iter().chain(rest.split_whitespace()).collect()
        }
        _ => names.split('\t').map(str::trim).collect(),
    };
    let column = |name: &&str| match *name {
        "call no" => Column::Number,
        "name" => Column::Name,
        "program" => Column::Program,
        "cpu_start" | "cpu start" => Column::Start,
        "cpu_dura" | "cpu duration" => Column::Duration,
        "gpu_start" | "gpu start" => Column::GpuStart,
        "gpu_dura" | "gpu duration" => Column::GpuDuration,
        "pixels" | "pixels drawn" => Column::Pixels,
        _ => Column::Other,
    };
    Some(names.iter().map(column).collect::<Vec<_>>())
        .filter(|columns| columns.iter().any(|column| *column != Column::Other))
}

pub fn is_header(line: &str) -> bool {
    header(line).is_some_and(|columns| columns.len() > 1 || columns != [Column::Name])
}

fn figures(times: &mut Times, column: Column) -> Option<&mut Figures> {
    match column {
        Column::Start => Some(&mut times.start),
        Column::Duration => Some(&mut times.duration),
        Column::GpuStart => Some(&mut times.gpu_start),
        Column::GpuDuration => Some(&mut times.gpu_duration),
        Column::Pixels => Some(&mut times.pixels),
        _ => None,
    }
}

#[derive(Default)]
struct Reader {
    log: GlLog,
    columns: Vec<Column>,
    known: HashMap<(String, Option<u32>), u32>,
    frame_rows: usize,
    /// From its last line.
    rendered: Option<usize>,
}

impl Reader {
    fn row(&mut self, is_call: bool, fields: &[&str]) -> Result<()> {
        if fields.len() != self.columns.len() {
            return Err(error!(
                "it has {} fields, and the header names {}",
                fields.len(),
                self.columns.len()
            ));
        }
        let field =
            |wanted| self.columns.iter().position(|column| *column == wanted).map(|index| fields[index]);
        let number = |text: &str| text.parse::<i64>().map_err(|_| error!("'{text}' is not a whole number"));
        // A metric that does not apply to a call is written as a dash.
        let values = self
            .columns
            .iter()
            .zip(fields)
            .filter(|(column, text)| ![Column::Name, Column::Other].contains(column) && **text != "-");
        let values = values.map(|(&column, text)| Ok((column, number(text)?))).collect::<Result<Vec<_>>>()?;
        let value = |wanted| {
            values
                .iter()
                .find(|(column, _)| *column == wanted)
                .and_then(|&(_, value)| u32::try_from(value).ok())
        };
        let is_draw = field(Column::Name).is_none_or(draws);
        let (times, row) = if is_call {
            let (number, name) = value(Column::Number)
                .zip(field(Column::Name))
                .ok_or_else(|| error!("it has no call number or no name"))?;
            let program = value(Column::Program).filter(|_| is_draw);
            let invocation = *self.known.entry((name.into(), program)).or_insert_with(|| {
                self.log.invocations.push(Invocation { name: name.into(), program, ..Invocation::default() });
                self.log.invocations.len() as u32 - 1
            });
            self.log.calls.push(GlCall { number, invocation });
            (&mut self.log.call_times, self.log.calls.len() - 1)
        } else {
            self.frame_rows += 1;
            (&mut self.log.frame_times, self.frame_rows - 1)
        };
        for (column, value) in values
            .into_iter()
            .filter(|(column, _)| is_draw || [Column::Start, Column::Duration].contains(column))
        {
            figures(times, column)
                .filter(|_| value >= 0 || column == Column::Start)
                .into_iter()
                .for_each(|figures| figures.set(row, value));
        }
        Ok(())
    }

    fn line(&mut self, line: &str, is_whole: bool) -> Result<()> {
        let mut fields: Vec<_> = line.split_whitespace().collect();
        let Some(first) = fields.first_mut() else { return Ok(()) };
        *first = ["call", "frame", "frame_end"]
            .into_iter()
            .find(|kind| kind.eq_ignore_ascii_case(first))
            .unwrap_or(first);
        match fields[..] {
            ["frame_end"] => self.log.frames.push(GlFrame { end: self.log.calls.len(), surface: None }),
            ["Rendered", count, "frames", ..] => self.rendered = count.parse().ok(),
            [kind @ ("call" | "frame"), ref rest @ ..] if !self.columns.is_empty() => match self
                .row(kind == "call", rest)
            {
                Err(_) if !is_whole => {
                    self.log.diagnostics.add("cut-short", 1, "the last line is cut short, and is left out")
                }
                row => row?,
            },
            [kind, ref rest @ ..]
                if rest.len() == self.columns.len()
                    && rest.len() > 1
                    && rest[..2].iter().all(|field| field.parse::<i64>().is_ok()) =>
            {
                return Err(error!("a row starts with '{kind}', and not with call or frame"));
            }
            // Anything else is a message of glretrace's or of the driver's.
            _ => self.columns = header(line).unwrap_or_else(|| std::mem::take(&mut self.columns)),
        }
        Ok(())
    }
}

pub fn read(input: &str) -> Result<GlLog> {
    let mut reader = Reader::default();
    for_each_line(input, |line, is_whole| reader.line(line.trim_start(), is_whole))?;
    let mut log = reader.log;
    for times in [&mut log.call_times, &mut log.frame_times] {
        [
            &mut times.start,
            &mut times.duration,
            &mut times.gpu_start,
            &mut times.gpu_duration,
            &mut times.pixels,
        ]
        .into_iter()
        .for_each(Figures::forget_if_all_zero);
    }
    if log.frames.is_empty() {
        // `--pframes` has a row for what follows the last swap too.
        log.frames.resize(reader.rendered.unwrap_or(usize::MAX).min(reader.frame_rows), GlFrame::default());
    }
    if reader.frame_rows == 0 {
        time_frames(&mut log);
    }
    forget_impossible_gpu_times(&mut log);
    Ok(log)
}

/// The swap is not timed, so a frame lasts from its first call to the next frame's.
fn time_frames(log: &mut GlLog) {
    let Times { start, duration, .. } = &log.call_times;
    for frame in 0..log.frames.len() {
        let calls = log.calls_of(frame);
        let next = start
            .get(calls.end)
            .filter(|_| frame + 1 == log.frames.len() || !log.calls_of(frame + 1).is_empty());
        if let (Some(first), Some(next)) = (start.get(calls.start).filter(|_| !calls.is_empty()), next) {
            log.frame_times.start.set(frame, first);
            log.frame_times.duration.set(frame, next - first);
        } else if let Some(first) =
            calls.clone().find_map(|call| start.get(call).filter(|_| duration.get(call).is_some()))
        {
            log.frame_times.start.set(frame, first);
        }
    }
}

/// llvmpipe gives its uptime for a query in which it drew nothing.
fn forget_impossible_gpu_times(log: &mut GlLog) {
    const ALLOWANCE: i64 = 10_000_000_000;
    let Times { gpu_start, gpu_duration, .. } = &mut log.call_times;
    let Some(last_start) = (0..log.calls.len()).filter_map(|call| gpu_start.get(call)).max() else { return };
    let mut possible = Figures::default();
    for (call, duration) in (0..log.calls.len()).filter_map(|call| Some((call, gpu_duration.get(call)?))) {
        match duration > last_start.saturating_add(ALLOWANCE) {
            true => log.diagnostics.add(
                "no-gpu-figures",
                1,
                "draws were given a GPU time longer than the whole replay, and have none",
            ),
            false => possible.set(call, duration),
        }
    }
    *gpu_duration = possible;
}
