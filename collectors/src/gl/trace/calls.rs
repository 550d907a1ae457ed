//! Puts a trace's events together into calls and frames, keeping each distinct call once.

use super::input::Input;
use super::repeats::Repeats;
use super::values::Data;
use crate::gl::functions;
use foldhash::HashMap;
use foldhash::fast::FixedState;
use rprof_model::Text;
use rprof_model::gl::{GlCall, GlFrame, GlLog, Invocation};
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Range;

/// A call that has begun. Its output arguments and its result come when it returns.
#[derive(Default)]
pub struct OpenCall {
    pub number: u32,
    pub thread: u32,
    pub is_fake: bool,
    /// The values, in the order in which they were read.
    pub text: String,
    pub data: Data,
    /// Where its first event is in the trace.
    pub entry: Range<u64>,
    function: u32,
    arguments: Vec<Option<Range<usize>>>,
    result: Option<Range<usize>>,
}

impl OpenCall {
    /// Notes that the text from `start` on is an argument, or with no index the result.
    pub fn place(&mut self, index: Option<usize>, start: usize) {
        if let Some(slot) = index.map_or(Some(&mut self.result), |index| self.arguments.get_mut(index)) {
            *slot = Some(start..self.text.len());
        }
    }

    fn value(&self, place: &Option<Range<usize>>) -> Option<&str> {
        place.clone().map(|range| &self.text[range])
    }
}

struct Function {
    name: Text,
    parameters: Vec<String>,
    ends_frame: bool,
    draws: bool,
    uses_program: bool,
    makes_current: bool,
}

#[derive(Default)]
pub struct Calls {
    /// Boxed, since each moves in and out of here.
    #[allow(clippy::vec_box)]
    pub open: Vec<Box<OpenCall>>,
    spare: Option<Box<OpenCall>>,
    functions: Vec<Function>,
    log: GlLog,
    frame_ends: Vec<u64>,
    /// Invocations by a 128-bit hash, so that their text is kept only once.
    known: HashMap<[u64; 2], u32>,
    contexts: HashMap<u32, String>,
    programs: HashMap<String, u32>,
    repeats: Repeats,
}

impl Calls {
    pub fn define(&mut self, name: String, parameters: Vec<String>) -> u32 {
        self.functions.push(Function {
            ends_frame: functions::ends_frame(&name),
            draws: functions::draws(&name),
            uses_program: functions::uses_program(&name),
            makes_current: functions::makes_current(&name),
            name: name.into(),
            parameters,
        });
        self.functions.len() as u32 - 1
    }

    pub fn begin(&mut self, number: u32, function: u32, thread: u32) -> Box<OpenCall> {
        let mut call = self.spare.take().unwrap_or_default();
        (call.number, call.function, call.thread) = (number, function, thread);
        (call.is_fake, call.data, call.result) = (false, None, None);
        call.text.clear();
        call.arguments.clear();
        call.arguments.resize(self.functions[function as usize].parameters.len(), None);
        call
    }

    fn context(&self, thread: u32) -> &str {
        self.contexts.get(&thread).map_or("", String::as_str)
    }

    fn program(&self, thread: u32) -> u32 {
        self.programs.get(self.context(thread)).copied().unwrap_or(0)
    }

    /// Takes the next call whole, if it is the one that the last frame leads us to expect.
    #[inline]
    pub fn take_repeat(&mut self, input: &mut Input, number: u32) -> bool {
        let Some(&GlCall { invocation, .. }) = self.log.calls.get(self.repeats.expected) else {
            return false;
        };
        let Invocation { program, thread, .. } = self.log.invocations[invocation as usize];
        let is_repeat = number < u32::MAX
            && program.zip(thread).is_none_or(|(program, thread)| program == self.program(thread))
            && self.repeats.skip(input, invocation, number);
        self.log.calls.extend(is_repeat.then_some(GlCall { number, invocation }));
        is_repeat
    }

    /// Ends a call at a position in the trace, or with none as one that never returned. `events` has
    /// its bytes before and after its number, if nothing came between them.
    pub fn end(&mut self, call: Box<OpenCall>, position: Option<u64>, events: Option<[&[u8]; 2]>) {
        let function = &self.functions[call.function as usize];
        let program = function.draws.then(|| self.program(call.thread));
        let note = if position.is_none() { Some("incomplete") } else { call.is_fake.then_some("fake") };
        let key = [1, 2].map(|seed| {
            let mut hasher = FixedState::with_seed(seed).build_hasher();
            (call.function, call.thread, program, call.data, note.map(str::len)).hash(&mut hasher);
            call.arguments
                .iter()
                .chain([&call.result])
                .for_each(|place| hasher.write_u32(place.as_ref().map_or(0, |at| at.end as u32)));
            hasher.write(call.text.as_bytes());
            hasher.finish()
        });
        let invocation = *self.known.entry(key).or_insert_with(|| {
            let mut args = String::with_capacity(
                call.text.len() + function.parameters.iter().map(|name| name.len() + 5).sum::<usize>(),
            );
            for (name, place) in function.parameters.iter().zip(&call.arguments) {
                args.extend([
                    if args.is_empty() { "" } else { ", " },
                    name,
                    " = ",
                    call.value(place).unwrap_or("?"),
                ]);
            }
            self.log.invocations.push(Invocation {
                name: function.name.clone(),
                args: Some(args.into()),
                result: call.value(&call.result).map(Box::from),
                data: call.data.map(|(size, crc)| (size, Some(crc))),
                thread: Some(call.thread),
                program,
                note,
            });
            self.log.invocations.len() as u32 - 1
        });
        self.log.calls.push(GlCall { number: call.number, invocation });
        let is_followed = function.uses_program || function.makes_current || function.ends_frame;
        self.repeats.learn(invocation, self.log.calls.len(), events.filter(|_| !is_followed));
        let last_argument = || call.arguments.last().and_then(|place| call.value(place)).unwrap_or_default();
        if function.uses_program {
            self.programs.insert(self.context(call.thread).into(), last_argument().parse().unwrap_or(0));
        } else if function.makes_current {
            self.contexts.insert(call.thread, last_argument().into());
        } else if let (true, Some(position)) = (function.ends_frame, position) {
            let surface =
                call.arguments.get(1).or(call.arguments.first()).and_then(|place| call.value(place));
            self.log.frames.push(GlFrame { end: self.log.calls.len(), surface: surface.map(Text::from) });
            self.frame_ends.push(position);
            self.repeats.end_frame(self.log.calls.len());
        }
        self.spare = Some(call);
    }

    pub fn finish(mut self) -> (GlLog, Vec<u64>) {
        let unfinished = std::mem::take(&mut self.open);
        self.log.diagnostics.add(
            "incomplete-calls",
            unfinished.len() as u64,
            "calls never returned, so the program was ended or crashed in them",
        );
        unfinished.into_iter().for_each(|call| self.end(call, None, None));
        (self.log, self.frame_ends)
    }
}
