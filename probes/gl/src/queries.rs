//! The driver's counts, by queries that give way to the program's own.
//!
//! A target has one query at a time. When the program begins one, ours is ended, the program's
//! result is added when it comes, and ours begins again at the next draw. A result is asked for
//! only after the program has flushed it, since asking earlier makes the driver flush.

use crate::constants::*;
use crate::context::Context;
use crate::driver::Gl;
use foldhash::HashMap;
use rprof_probe_shared::gl::{Instrument, Instrument::*, InstrumentSet, Values};
use std::collections::VecDeque;

const TARGETS: [(Instrument, u32); 7] = [
    (Vertices, GL_VERTICES_SUBMITTED),
    (Primitives, GL_PRIMITIVES_SUBMITTED),
    (ClipInput, GL_CLIPPING_INPUT_PRIMITIVES),
    (ClipOutput, GL_CLIPPING_OUTPUT_PRIMITIVES),
    (Fragments, GL_FRAGMENT_SHADER_INVOCATIONS),
    (SamplesPassed, GL_SAMPLES_PASSED),
    (GpuTime, GL_TIMESTAMP),
];
const OCCLUSION: usize = 5;
const STAMPS: usize = 6;

#[derive(Clone, Copy, Default, PartialEq)]
enum Holder {
    #[default]
    Nobody,
    Us(u32),
    /// A query of the program's, whose result can be added.
    Program(u32),
    /// One whose result is of no use, or one in a display list.
    Opaque,
}

/// A query that has ended, and counts towards an interval.
#[derive(Clone, Copy)]
struct Part {
    slot: usize,
    id: u32,
    /// For GPU time: the stamp at the start, or else the time then.
    since: Option<u32>,
    base: u64,
    is_ours: bool,
    /// The flushes that there had been when it ended.
    flushes: u64,
}

#[derive(Default)]
struct Sums {
    /// By slot. NaN where a part was lost.
    values: [f64; TARGETS.len()],
    parts: VecDeque<Part>,
}

#[derive(Default)]
pub struct Queries {
    holders: [Holder; TARGETS.len()],
    /// Whether a draw has nothing to begin.
    is_running: bool,
    /// The GPU's time at the first draw, if no stamp was taken there.
    started_at: Option<u64>,
    open: Sums,
    ended: VecDeque<Sums>,
    /// The sequence number of the open interval.
    sequence: u64,
    flushes: u64,
    /// The program's queries whose results are wanted: for which interval, and the part.
    borrowed: HashMap<u32, (u64, Part)>,
    /// By slot, since a query keeps the target that it was first used for.
    spare: [Vec<u32>; TARGETS.len()],
    owned: HashMap<u32, usize>,
    /// Whether we have taken word of a break in the GPU's clock, which the driver gives only once.
    owes_disjoint: bool,
}

fn slot_of(target: u32) -> Option<usize> {
    match target {
        GL_ANY_SAMPLES_PASSED | GL_ANY_SAMPLES_PASSED_CONSERVATIVE => Some(OCCLUSION),
        _ => TARGETS[..STAMPS].iter().position(|&(_, known)| known == target),
    }
}

impl Queries {
    /// Those that come from queries.
    pub fn instruments() -> InstrumentSet {
        TARGETS.iter().map(|&(instrument, _)| instrument).collect()
    }

    /// The query that an instrument is read by.
    pub fn target(instrument: Instrument) -> Option<u32> {
        TARGETS.iter().find(|&&(known, _)| known == instrument).map(|&(_, target)| target)
    }

    /// The GPU's clock broke at some time since we last asked.
    fn lose_times(&mut self) {
        self.ended.iter_mut().chain([&mut self.open]).for_each(|sums| sums.values[STAMPS] = f64::NAN);
    }

    fn name(&mut self, gl: &Gl, slot: usize) -> u32 {
        self.spare[slot].pop().unwrap_or_else(|| {
            let id = gl.new_query();
            self.owned.insert(id, slot);
            id
        })
    }

    fn start(&mut self, gl: &Gl, measured: InstrumentSet) {
        self.is_running = true;
        for (slot, &(instrument, target)) in TARGETS.iter().enumerate() {
            match self.holders[slot] {
                Holder::Nobody if measured.has(instrument) => {
                    let id = self.name(gl, slot);
                    if slot == STAMPS {
                        self.started_at = gl.time_in_place_of_stamp();
                        self.started_at.is_none().then(|| gl.stamp(id));
                    } else {
                        gl.begin_query(target, id)
                    }
                    self.holders[slot] = Holder::Us(id);
                }
                Holder::Opaque => self.open.values[slot] = f64::NAN,
                _ => {}
            }
        }
    }

    fn stop(&mut self, gl: &Gl, slot: usize) {
        self.is_running = false;
        let Holder::Us(first) = self.holders[slot] else { return };
        let base = self.started_at.filter(|_| slot == STAMPS);
        let (id, since) =
            if slot == STAMPS && base.is_none() { (self.name(gl, slot), Some(first)) } else { (first, None) };
        if slot == STAMPS {
            gl.stamp(id)
        } else {
            gl.end_query(TARGETS[slot].1)
        }
        self.holders[slot] = Holder::Nobody;
        self.open.parts.push_back(Part {
            slot,
            id,
            since,
            base: base.unwrap_or(0),
            is_ours: true,
            flushes: self.flushes,
        });
    }

    /// Ends the open interval, and gives its sequence number.
    pub fn end_interval(&mut self) -> u64 {
        let mut next = Sums::default();
        // A query that runs on cannot be divided between the two.
        for slot in (0..TARGETS.len())
            .filter(|&slot| matches!(self.holders[slot], Holder::Us(_) | Holder::Program(_)))
        {
            (self.open.values[slot], next.values[slot]) = (f64::NAN, f64::NAN);
        }
        self.ended.push_back(std::mem::replace(&mut self.open, next));
        self.sequence += 1;
        self.sequence - 1
    }

    pub fn note_flush(&mut self) {
        self.flushes += 1;
    }

    fn sums_of(&mut self, sequence: u64) -> Option<&mut Sums> {
        match (self.sequence - sequence) as usize {
            0 => Some(&mut self.open),
            age => self.ended.len().checked_sub(age).map(|index| &mut self.ended[index]),
        }
    }

    /// Takes the oldest interval's results into `values`, if they have all come. With `gives_up`,
    /// those that have not are unknown.
    pub fn take_oldest(&mut self, gl: &Gl, values: &mut Values, waits: bool, gives_up: bool) -> bool {
        let sequence = self.sequence - self.ended.len() as u64;
        let Some(sums) = self.ended.front_mut() else { return true };
        while let Some(&part) = sums.parts.front() {
            let is_ours = |id| self.owned.contains_key(&id);
            let is_borrowed =
                !part.is_ours && self.borrowed.get(&part.id).is_some_and(|(of, _)| *of == sequence);
            if part.is_ours && !(is_ours(part.id) && part.since.is_none_or(is_ours)) {
                sums.values[part.slot] = f64::NAN;
            } else if part.is_ours || is_borrowed {
                let read =
                    |id| (waits || part.flushes < self.flushes).then(|| gl.result(id, waits)).flatten();
                let result = read(part.id)
                    .and_then(|end| Some(end.checked_sub(part.since.map_or(Some(part.base), read)?)));
                if result.is_none() && !gives_up {
                    return false;
                }
                sums.values[part.slot] += result.flatten().map_or(f64::NAN, |result| result as f64);
                if part.is_ours {
                    self.spare[part.slot].extend([part.id].into_iter().chain(part.since));
                } else {
                    self.borrowed.remove(&part.id);
                }
            }
            sums.parts.pop_front();
        }
        if sums.values[STAMPS] != 0.0 && gl.take_disjoint() {
            self.owes_disjoint = true;
            self.lose_times();
        }
        let sums = self.ended.pop_front().unwrap_or_default();
        TARGETS.iter().zip(sums.values).for_each(|(&(instrument, _), value)| values[instrument] = value);
        true
    }

    /// Adds the result of a query of the program's if it has come. With `is_last_chance`, it is otherwise lost.
    fn settle(&mut self, gl: &Gl, id: u32, may_ask: bool, is_last_chance: bool) {
        let Some(&(sequence, part)) = self.borrowed.get(&id) else { return };
        let may_ask = may_ask && (!is_last_chance || part.flushes < self.flushes);
        let result = may_ask.then(|| gl.result(id, false)).flatten();
        if result.is_some() || is_last_chance {
            self.borrowed.remove(&id);
            if let Some(sums) = self.sums_of(sequence) {
                sums.values[part.slot] += result.map_or(f64::NAN, |result| result as f64);
            }
        }
    }
}

impl Context {
    /// While a list is compiled, our calls would go into it.
    fn may_query(&self) -> bool {
        !self.lists.is_compiling() && !self.draws.is_in_block()
    }

    #[inline]
    pub fn start_queries(&mut self) {
        if !self.queries.is_running && self.may_query() {
            self.queries.start(&self.gl, self.measured);
        }
    }

    pub fn stop_queries(&mut self) {
        if self.may_query() {
            (0..TARGETS.len()).for_each(|slot| self.queries.stop(&self.gl, slot));
        }
    }

    /// Something was drawn that no occlusion query of ours saw.
    pub fn lose_samples_passed(&mut self) {
        self.queries.open.values[OCCLUSION] = f64::NAN;
    }

    /// A display list with queries in it is about to run.
    pub fn yield_all_targets(&mut self) {
        self.stop_queries();
        self.queries.open.values[..STAMPS].fill(f64::NAN);
        std::mem::take(&mut self.queries.borrowed).into_values().for_each(|(sequence, part)| {
            self.queries.sums_of(sequence).into_iter().for_each(|sums| sums.values[part.slot] = f64::NAN);
        });
    }

    /// It has run, and may have begun or ended any.
    pub fn find_holders(&mut self) {
        let has_any = self.gl.available.has(SamplesPassed) && self.gl.available.has(GpuTime);
        for (slot, &(instrument, target)) in TARGETS[..STAMPS].iter().enumerate() {
            let targets =
                [target].into_iter().chain((slot == OCCLUSION && has_any).then_some(GL_ANY_SAMPLES_PASSED));
            let mut targets = targets.filter(|_| self.gl.available.has(instrument));
            let is_held = targets.any(|target| self.gl.target_parameter(target, GL_CURRENT_QUERY) != 0);
            self.queries.holders[slot] = if is_held { Holder::Opaque } else { Holder::Nobody };
        }
    }

    /// The program is about to use a target, or to ask about it.
    pub fn yield_target(&mut self, target: u32) {
        if let Some(slot) = slot_of(target).filter(|_| self.may_query()) {
            self.queries.stop(&self.gl, slot);
        }
    }

    /// The program is about to reuse or delete a name.
    pub fn before_use_of_query(&mut self, id: u32) {
        self.queries.settle(&self.gl, id, self.buffers.query == 0, true);
        if let Some(slot) = self.queries.holders.iter().position(|&holder| holder == Holder::Program(id)) {
            (self.queries.holders[slot], self.queries.open.values[slot]) = (Holder::Opaque, f64::NAN);
        }
        // Old GL lets a program pick names without asking, and it has picked one of ours.
        if let Some(&slot) = self.queries.owned.get(&id).filter(|_| self.may_query()) {
            self.queries.stop(&self.gl, slot);
            self.queries.owned.remove(&id);
            self.queries.spare[slot].retain(|&spare| spare != id);
            self.gl.delete_query(id);
        }
    }

    pub fn before_begin_query(&mut self, target: u32, id: u32) {
        self.yield_target(target);
        self.before_use_of_query(id);
    }

    pub fn after_begin_query(&mut self, target: u32, id: u32) {
        let Some(slot) = slot_of(target).filter(|_| !self.lists.note_query()) else { return };
        if self.queries.holders[slot] == Holder::Nobody {
            // A begin that failed must not lead us to ask for its result.
            let counts = target == TARGETS[slot].1
                && self.measured.has(TARGETS[slot].0)
                && id != 0
                && self.gl.target_parameter(target, GL_CURRENT_QUERY) as u32 == id;
            self.queries.holders[slot] = if counts { Holder::Program(id) } else { Holder::Opaque };
        }
    }

    pub fn after_end_query(&mut self, target: u32) {
        let Some(slot) = slot_of(target).filter(|_| !self.lists.note_query()) else { return };
        let queries = &mut self.queries;
        if let Holder::Program(id) = std::mem::take(&mut queries.holders[slot]) {
            let part = Part { slot, id, since: None, base: 0, is_ours: false, flushes: queries.flushes };
            queries.borrowed.insert(id, (queries.sequence, part));
            queries.open.parts.push_back(part);
        }
    }

    /// The program has asked about a query, so any flush that this takes has been made.
    pub fn after_reading_query(&mut self, id: u32) {
        self.queries.settle(&self.gl, id, self.buffers.query == 0, false);
    }

    /// The program has asked whether the GPU's clock broke. Whoever of us heard of it tells the other.
    pub fn share_disjoint<T: From<u8> + PartialEq>(&mut self, answer: &mut T) {
        if self.gl.has_disjoint && *answer != 0.into() {
            self.queries.lose_times();
        }
        if std::mem::take(&mut self.queries.owes_disjoint) {
            *answer = 1.into();
        }
    }

    pub fn owns_query(&self, id: u32) -> bool {
        self.queries.owned.contains_key(&id)
    }
}
