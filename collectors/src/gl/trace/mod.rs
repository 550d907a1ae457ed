//! Reads apitrace's binary format. It streams: blobs are measured and dropped.

mod calls;
pub mod input;
mod partial;
mod repeats;
#[cfg(test)]
mod tests;
mod values;

use calls::{Calls, OpenCall};
use input::{Input, Parsed, Stop, damaged};
use rprof_model::gl::GlLog;
use rprof_model::{Context, Result, error, interrupt};
use std::io::Read;
use std::path::Path;
use values::{Signatures, Values, list};

const NEWEST_VERSION: u64 = 6;
/// One for each thread, and the real limit is far lower.
const MOST_OPEN_CALLS: usize = 1 << 12;

/// A trace that has been read.
pub struct Trace {
    /// Its calls and frames.
    pub log: GlLog,
    /// The program that was traced, where the trace says.
    pub program: Option<String>,
    /// For each frame, the unpacked bytes up to its end.
    pub(crate) frame_ends: Vec<u64>,
}

/// Whether a file starts as a trace does.
pub fn is_trace(file: impl Read + 'static) -> bool {
    let starts_with_a_call = |mut input: Input| {
        let (version, _) = header(&mut input)?;
        let is_entry = input.byte()? == 0 && (version < 4 || input.uint().is_ok()) && input.uint().is_ok();
        Parsed::Ok(is_entry && input.name()?.chars().next().is_some_and(|first| first.is_ascii_alphabetic()))
    };
    Input::new(file).is_ok_and(|input| starts_with_a_call(input).unwrap_or(false))
}

/// Reads a trace as far as it is whole. One with no calls is an error.
pub fn read(path: &Path) -> Result<Trace> {
    let file = std::fs::File::open(path).context(|| format!("cannot open {}", path.display()))?;
    read_from(file).map_err(|error| error.within(path.display()))
}

pub(crate) fn read_from(file: impl Read + 'static) -> Result<Trace> {
    let mut input = Input::new(file).context(|| "cannot read it")?;
    let (mut calls, mut program, mut whole_until) = (Calls::default(), None, 0);
    let Err(stop) = header(&mut input).and_then(|(version, name)| {
        program = name;
        Events::new(version, &mut input, &mut calls).read_all(&mut whole_until)
    });
    interrupt::check()?;
    let (mut log, frame_ends) = calls.finish();
    let place = format!("at unpacked byte {}", input.position());
    match (*stop, log.calls.len()) {
        (Stop::End, 0) => {
            return Err(error!("the trace is empty")
                .help("a traced program that is killed leaves such a file; rprof.trace ends it safely"));
        }
        (Stop::Damaged(cause), 0) => {
            return Err(error!("the trace is damaged, or is not apitrace's: {cause}, {place}"));
        }
        (Stop::Damaged(cause), count) => {
            log.diagnostics.add(
                "damaged-trace",
                1,
                format!("the trace is damaged after {count} calls, which are kept: {cause}, {place}"),
            );
        }
        (Stop::End, count) => {
            let is_cut = input.is_cut || whole_until < input.position();
            log.diagnostics.add(
                "cut-short",
                is_cut.into(),
                format!("the trace is cut short after {count} calls, which are kept"),
            );
        }
    }
    Ok(Trace { log, program, frame_ends })
}

/// The version, and the program's name.
fn header(input: &mut Input) -> Parsed<(u64, Option<String>)> {
    let (version, mut program) = (input.uint()?, None);
    if version > NEWEST_VERSION {
        return damaged(format!(
            "its version is {version}, and the newest that is known is {NEWEST_VERSION}"
        ));
    }
    if version >= 6 {
        input.uint()?;
        while let name = input.name()?
            && !name.is_empty()
        {
            let value = input.name()?;
            program = program.or((name == "process.name").then_some(value));
        }
    }
    Ok((version, program))
}

struct Events<'a> {
    version: u64,
    input: &'a mut Input,
    calls: &'a mut Calls,
    values: Values,
    /// Each function's index in `calls`.
    functions: Signatures<u32>,
    stack_frames: Signatures<()>,
    next_number: u32,
}

impl<'a> Events<'a> {
    fn new(version: u64, input: &'a mut Input, calls: &'a mut Calls) -> Self {
        let (functions, stack_frames) = Default::default();
        Self { version, input, calls, values: Values::new(version), functions, stack_frames, next_number: 0 }
    }

    /// `whole_until` follows the end of the last whole event.
    fn read_all(mut self, whole_until: &mut u64) -> Parsed<std::convert::Infallible> {
        loop {
            while self.calls.take_repeat(self.input, self.next_number) {
                self.next_number += 1;
            }
            *whole_until = self.input.position();
            match self.input.byte()? {
                0 => self.enter()?,
                1 => self.leave()?,
                other => return damaged(format!("an event has the unknown type {other}")),
            }
        }
    }

    fn enter(&mut self) -> Parsed<()> {
        if self.calls.open.len() > MOST_OPEN_CALLS
            || self.next_number == u32::MAX
            || interrupt::check().is_err()
        {
            return damaged("it has too many calls");
        }
        let start = self.input.position() - 1;
        let thread = if self.version >= 4 { self.input.uint()? as u32 } else { 0 };
        let define = |input: &mut Input| Ok(self.calls.define(input.name()?, list(input, Input::name)?));
        let (_, &function) = self.functions.read(self.input, define)?;
        let mut call = self.calls.begin(self.next_number, function, thread);
        self.next_number += 1;
        self.details(&mut call)?;
        call.entry = start..self.input.position();
        self.calls.open.push(call);
        Ok(())
    }

    fn leave(&mut self) -> Parsed<()> {
        let (start, number, details) = (self.input.position(), self.input.uint()?, self.input.position());
        let Some(index) = self.calls.open.iter().rposition(|call| u64::from(call.number) == number) else {
            // A trace that was trimmed can have the end of a call and not its start.
            return self.details(&mut Box::default());
        };
        let mut call = self.calls.open.remove(index);
        self.details(&mut call)?;
        let (input, end) = (&*self.input, self.input.position());
        let entry = input.between(call.entry.start, start).filter(|_| call.entry.end + 1 == start);
        self.calls.end(call, Some(end), entry.zip(input.between(details, end)).map(Into::into));
        Ok(())
    }

    fn details(&mut self, call: &mut OpenCall) -> Parsed<()> {
        const FAKE: u64 = 1;
        loop {
            let slot = match self.input.byte()? {
                0 => return Ok(()),
                1 => Some(self.input.bounded(values::MOST_SIGNATURES, "an argument's index")?),
                2 => None,
                3 => {
                    call.thread = self.input.uint()? as u32;
                    continue;
                }
                4 => {
                    (0..self.input.uint()?)
                        .try_for_each(|_| self.stack_frames.read(self.input, skip_stack_frame).map(drop))?;
                    continue;
                }
                5 => {
                    call.is_fake |= self.input.uint()? & FAKE != 0;
                    continue;
                }
                other => return damaged(format!("a call has the unknown detail {other}")),
            };
            let start = call.text.len();
            self.values.read(self.input, &mut call.text, &mut call.data, 0)?;
            call.place(slot, start);
        }
    }
}

fn skip_stack_frame(input: &mut Input) -> Parsed<()> {
    loop {
        match input.byte()? {
            0 => return Ok(()),
            1..=3 => input.uint().and_then(|length| input.pieces(length, |_| ()))?,
            4 | 5 => _ = input.uint()?,
            other => return damaged(format!("a backtrace has the unknown detail {other}")),
        }
    }
}
