//! An arena's definitions, and the values that the shell reads from them: counters' totals, tallies
//! of runs with no span, and complaints.

use super::decode::Decoder;
use foldhash::{HashMap, HashSet};
use rprof_model::instruments::{Counter, FrameId, Reading, Timer};
use rprof_probe_shared::arena::{Arena, Defined, Meaning};
use rprof_probe_shared::records::Stretch;
use rprof_probe_shared::tally::Tally;

/// A process that has ended no frame in this time has its counters written at each drain.
const PATIENCE_FOR_FRAMES: i64 = 5_000_000_000;

struct Cell {
    id: u32,
    defined: Defined,
    /// Of its counter, or for an overflow of its timer.
    target: u32,
    /// What has been written, and up to when. A count is 0 before the first.
    written: (Tally, Option<i64>),
    /// Changes that no frame has covered yet: from when, until when, and the total.
    held: Vec<(i64, i64, i64)>,
}

#[derive(Default)]
pub struct Cells {
    last_seen: u32,
    /// Definitions that were not yet whole.
    unready: Vec<u32>,
    /// The decoder's ids for timers and functions.
    names: HashMap<(u32, u32), u32>,
    cells: Vec<Cell>,
    indexes: HashMap<u32, usize>,
    /// The processes whose frames divide their counters.
    framed: HashSet<i32>,
    last_drain: i64,
}

impl Cell {
    fn write(
        &mut self,
        decoder: &mut Decoder,
        (start, end): (i64, i64),
        amount: i64,
        total: i64,
        frame: Option<FrameId>,
    ) {
        let value = if self.defined.meaning == Meaning::Level { total } else { amount };
        decoder.add_reading(Reading {
            context: Some(self.defined.context.clone()),
            pid: Some(self.defined.pid.into()),
            tid: None,
            time: start,
            duration: Some((end - start).max(0)),
            frame,
            values: vec![(self.target, value as f64)],
        });
        self.written = (Tally { count: total, ..Tally::default() }, Some(end));
    }

    fn take_total(
        &mut self,
        decoder: &mut Decoder,
        total: i64,
        (last, time): (i64, i64),
        is_framed: bool,
        settles: bool,
    ) {
        let is_new_level =
            self.defined.meaning == Meaning::Level && self.written.1.is_none() && self.held.is_empty();
        if is_framed {
            // What no frame has ended is written only at the end.
            self.held.clear();
            let start = self.written.1.unwrap_or(last);
            self.held.extend(
                (settles && total != self.written.0.count && start <= time).then_some((start, time, total)),
            );
        } else if is_new_level || total != self.held.last().map_or(self.written.0.count, |held| held.2) {
            self.held.push((last, time, total));
        }
        let has_waited = self.written.1.is_some()
            || self.held.first().is_some_and(|held| time - held.0 > PATIENCE_FOR_FRAMES);
        if settles || has_waited {
            for (start, end, total) in std::mem::take(&mut self.held) {
                self.write(decoder, (start, end), total.wrapping_sub(self.written.0.count), total, None);
            }
        }
    }
}

impl Cells {
    /// Reads the definitions that are new.
    pub fn scan(&mut self, arena: &Arena, decoder: &mut Decoder) {
        let last = arena.last_defined().max(self.last_seen);
        for id in std::mem::take(&mut self.unready)
            .into_iter()
            .chain(std::mem::replace(&mut self.last_seen, last) + 1..=last)
        {
            let Some(defined) = arena.definition(id).read() else {
                self.unready.push(id);
                continue;
            };
            let (meaning, parent) = (defined.meaning, self.name(Meaning::Timer, defined.parent));
            let target = match meaning {
                Meaning::Timer => decoder.timer(Timer {
                    parent,
                    context: Some(defined.context.clone()),
                    name: defined.name.clone(),
                }),
                Meaning::Function => decoder.function(&defined.name),
                Meaning::Amount | Meaning::Level => decoder.counter(Counter {
                    name: defined.name.clone(),
                    unit: Some("count".into()),
                    is_level: meaning == Meaning::Level,
                }),
                Meaning::Overflow => match parent {
                    Some(timer) => timer,
                    None => continue,
                },
                Meaning::Note => 0,
            };
            if matches!(meaning, Meaning::Timer | Meaning::Function) {
                self.names.insert((meaning as u32, id), target);
            } else {
                self.indexes.insert(id, self.cells.len());
                self.cells.push(Cell { id, defined, target, written: Default::default(), held: Vec::new() });
            }
        }
    }

    /// The decoder's id for a timer or a function.
    #[inline]
    pub fn name(&self, meaning: Meaning, id: u32) -> Option<u32> {
        self.names.get(&(meaning as u32, id)).copied()
    }

    /// What each cell holds now. A counter's total is in the place of the count.
    pub fn totals(&self, arena: &Arena) -> Vec<Tally> {
        self.cells.iter().map(|cell| Tally::load(&arena.definition(cell.id).values)).collect()
    }

    pub fn take_totals(
        &mut self,
        totals: &[Tally],
        decoder: &mut Decoder,
        time: i64,
        is_on: bool,
        settles: bool,
    ) {
        let last = std::mem::replace(&mut self.last_drain, time);
        for (cell, &now) in self.cells.iter_mut().zip(totals) {
            let before = cell.written.0;
            let more = now.count.saturating_sub(before.count).max(0);
            match cell.defined.meaning {
                _ if !is_on => (cell.written, cell.held) = ((now, None), Vec::new()),
                Meaning::Overflow if more > 0 => {
                    let (total, own) =
                        (now.total.wrapping_sub(before.total), now.own.wrapping_sub(before.own));
                    decoder.log.tallies.push((cell.target, Tally { count: more, total, own, ..now }.words()));
                    let message = "runs of timers came too fast to keep: `timers` counts them, but `spans` and `within` lack them";
                    decoder.log.diagnostics.add("lost-spans", more as u64, message);
                    cell.written.0 = now;
                }
                Meaning::Note => {
                    decoder.log.diagnostics.add("unbalanced-timers", more as u64, &cell.defined.name);
                    cell.written.0 = now;
                }
                Meaning::Amount | Meaning::Level => {
                    let is_framed = self.framed.contains(&cell.defined.pid);
                    cell.take_total(
                        decoder,
                        now.count,
                        (last, time),
                        is_framed,
                        settles && (!is_framed || decoder.is_ending),
                    );
                }
                _ => {}
            }
        }
    }

    /// A frame has divided a counter.
    pub fn take_count(
        &mut self,
        decoder: &mut Decoder,
        id: u32,
        stretch: Stretch,
        frame: Option<FrameId>,
        amount: i64,
        total: i64,
    ) {
        let Some(cell) = self.indexes.get(&id).map(|&index| &mut self.cells[index]) else { return };
        if matches!(cell.defined.meaning, Meaning::Amount | Meaning::Level) {
            self.framed.insert(cell.defined.pid);
            // Some of a long first frame may have been written already.
            let written = cell.written.1.filter(|&until| until > stretch.start);
            let amount = if written.is_some() { total.wrapping_sub(cell.written.0.count) } else { amount };
            cell.write(decoder, (written.unwrap_or(stretch.start), stretch.end), amount, total, frame);
        }
    }
}
