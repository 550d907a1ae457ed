//! A GL context, and the intervals that its work is divided into.
//!
//! An interval ends at a swap or a snapshot. A context that never swaps, such as a loader's, ends
//! one when it flushes or is released, if a frame has ended or some time has passed.

use crate::arrays::Arrays;
use crate::constants::*;
use crate::control::{Control, Ticket};
use crate::draws::Draws;
use crate::driver::Gl;
use crate::lists::{Lists, SharedLists};
use crate::queries::Queries;
use crate::textures::Textures;
use crate::transfers::Buffers;
use crate::window::SWAPS;
use crate::{arena, call};
use rprof_probe_shared::gl::{Instrument, Instrument::*, InstrumentSet, Values};
use rprof_probe_shared::records::{GlInterval, Record, Stretch};
use rprof_probe_shared::{clock, now};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

const SHORTEST_FRAMELESS: i64 = 100_000_000;
/// Past so many intervals that wait for the driver, the oldest does without.
const MOST_PENDING: usize = 256;

/// What contexts share.
#[derive(Default)]
pub struct Group {
    pub lists: SharedLists,
    pub textures: Textures,
}

/// An interval that has ended, and may lack the driver's results.
struct Ended {
    interval: GlInterval,
    measured: InstrumentSet,
    ticket: Option<Ticket>,
    has_been_written: bool,
}

pub struct Context {
    pub handle: usize,
    number: u32,
    pub gl: Gl,
    pub group: Arc<Group>,
    pub arrays: Arrays,
    pub buffers: Buffers,
    pub draws: Draws,
    pub lists: Lists,
    pub queries: Queries,
    pub control: Control,
    /// Those of the interval so far.
    pub values: Values,
    start: i64,
    /// What the shell wanted when the interval began.
    wanted: InstrumentSet,
    /// That, and what the program wanted, as far as the driver has it.
    pub measured: InstrumentSet,
    /// The thread's CPU clock, up to which the interval has its time.
    cpu_time: i64,
    /// The count and the bytes of evictions when the interval began.
    evictions: Option<[f64; 2]>,
    has_swapped: bool,
    swaps_seen: u64,
    ended: VecDeque<Ended>,
}

impl Context {
    /// It has to be current.
    pub fn new(handle: usize, number: u32, group: Arc<Group>, start: i64) -> Self {
        let gl = Gl::of_current();
        let (arrays, buffers, lists, queries, control, values, wanted, measured) = Default::default();
        let mut context = Self {
            draws: Draws::new(gl.integers(GL_VIEWPORT)),
            handle,
            number,
            gl,
            group,
            arrays,
            buffers,
            lists,
            queries,
            control,
            values,
            start,
            wanted,
            measured,
            cpu_time: 0,
            evictions: None,
            has_swapped: false,
            swaps_seen: 0,
            ended: VecDeque::new(),
        };
        context.begin_interval(start);
        context
    }

    /// Counts something that is never compiled into a display list.
    #[inline]
    pub fn count_now(&mut self, instrument: Instrument, amount: f64) {
        self.values[instrument] += amount;
    }

    fn begin_interval(&mut self, start: i64) {
        let wanted =
            arena().filter(|arena| arena.wants(start)).map_or(0, |arena| arena.gl_instruments.load(Relaxed));
        (self.start, self.wanted, self.swaps_seen) = (start, InstrumentSet(wanted), SWAPS.load(Relaxed));
        self.measured =
            InstrumentSet((self.wanted | self.control.wanted()).with_inputs().0 & self.gl.available.0);
        self.values = Values::default();
        let memory = self.group.textures.bytes();
        [TextureMemoryStart, TextureMemoryMin, TextureMemoryMax]
            .into_iter()
            .for_each(|level| self.values[level] = memory);
        let reads_evictions = self.measured.has(Evictions) || self.measured.has(EvictedBytes);
        self.evictions = reads_evictions.then(|| self.evictions.unwrap_or_else(|| self.read_evictions()));
    }

    fn read_evictions(&self) -> [f64; 2] {
        let read = |name| f64::from(self.gl.integers(name)[0]);
        [read(GL_GPU_MEMORY_INFO_EVICTION_COUNT_NVX), 1024.0 * read(GL_GPU_MEMORY_INFO_EVICTED_MEMORY_NVX)]
    }

    fn add_cpu_time(&mut self) {
        let time = clock(libc::CLOCK_THREAD_CPUTIME_ID);
        self.values[CpuTime] += (time - std::mem::replace(&mut self.cpu_time, time)) as f64;
    }

    /// Ends the interval and begins the next. `ticket` is for the program's own measurement.
    pub fn cut(&mut self, swap: Option<Stretch>, ticket: Option<Ticket>) -> i64 {
        self.stop_queries();
        self.add_cpu_time();
        let end = swap.map_or_else(now, |swap| swap.end).max(self.start);
        self.values[WallTime] = (end - self.start) as f64;
        self.values[ViewportPixels] = self.draws.take_area();
        self.note_texture_memory();
        if let Some(before) = self.evictions {
            let after = *self.evictions.insert(self.read_evictions());
            (self.values[Evictions], self.values[EvictedBytes]) =
                (after[0] - before[0], after[1] - before[1]);
        }
        let stretch = Stretch {
            start: self.start,
            end,
            frame: swap.and_then(|swap| swap.frame),
            surface: swap.map_or(0, |swap| swap.surface),
        };
        let (sequence, values) = (self.queries.end_interval(), self.values.clone());
        let interval = GlInterval { sequence, stretch, wanted: self.wanted, is_pending: true, values };
        self.ended.push_back(Ended { interval, measured: self.measured, ticket, has_been_written: false });
        self.begin_interval(end);
        end
    }

    /// Passes on the intervals whose results have come, and tells the shell what is known of the others.
    pub fn collect(&mut self, waits: bool) {
        let query_buffer = self.buffers.query;
        // With one bound, results would be written into it.
        if query_buffer != 0 {
            self.gl.bind_buffer(GL_QUERY_BUFFER, 0);
        }
        while let is_overdue = self.ended.len() > MOST_PENDING
            && let Some(oldest) = self.ended.front_mut()
            && self.queries.take_oldest(&self.gl, &mut oldest.interval.values, waits, is_overdue)
            && let Some(Ended { mut interval, measured, ticket, .. }) = self.ended.pop_front()
        {
            interval.is_pending = false;
            self.write(&mut interval, measured);
            ticket.inspect(|&ticket| self.control.take(ticket, &interval.values));
        }
        if query_buffer != 0 {
            self.gl.bind_buffer(GL_QUERY_BUFFER, query_buffer);
        }
        self.write_pending();
    }

    /// The program may crash before the driver answers.
    fn write_pending(&mut self) {
        let unwritten = self.ended.iter().rev().take_while(|ended| !ended.has_been_written).count();
        for index in self.ended.len() - unwritten..self.ended.len() {
            self.ended[index].has_been_written = true;
            let Ended { interval, measured, .. } = &self.ended[index];
            self.write(&mut interval.clone(), measured.with(Queries::instruments(), false));
        }
    }

    fn write(&self, interval: &mut GlInterval, measured: InstrumentSet) {
        interval.values.keep(measured);
        interval.values.derive();
        if interval.wanted != InstrumentSet::default() {
            call::write(&Record::Gl { context: self.number, interval: interval.clone() });
        }
    }

    /// Tells the shell of the program's marker.
    pub fn write_marker(&self, time: i64, marker: i64) {
        call::write(&Record::Marker { context: self.number, time, marker });
    }

    /// Whether a measurement of the program's waits for the driver.
    pub fn awaits_marker(&self) -> bool {
        self.ended.iter().any(|ended| ended.ticket.is_some_and(|ticket| ticket.marker.is_some()))
    }

    pub fn after_swap(&mut self, swap: Stretch) {
        self.has_swapped = true;
        self.count_now(Swaps, 1.0);
        self.cut(Some(swap), self.control.ticket(None));
        self.after_flush();
    }

    pub fn before_flush(&mut self) {
        if self.has_swapped || self.lists.is_compiling() || self.draws.is_in_block() {
            return;
        }
        // This may be its last flush, and a query that ends later could never be read.
        self.stop_queries();
        if SWAPS.load(Relaxed) != self.swaps_seen || now() - self.start >= SHORTEST_FRAMELESS {
            self.cut(None, self.control.ticket(None));
        }
    }

    pub fn after_flush(&mut self) {
        self.queries.note_flush();
        self.collect(false);
    }

    pub fn before_release(&mut self) {
        self.stop_queries();
        self.add_cpu_time();
        // It may never be current again. Before the first frame, it may yet be the one that swaps.
        if !self.has_swapped
            && (SWAPS.load(Relaxed) > 0 || self.values[DrawCalls] + self.values[BytesSent] > 0.0)
        {
            self.cut(None, self.control.ticket(None));
        }
        self.collect(false);
    }

    pub fn after_bind(&mut self) {
        self.cpu_time = clock(libc::CLOCK_THREAD_CPUTIME_ID);
        // Its release flushed it.
        self.queries.note_flush();
    }

    /// Gives the shell the work that no frame ended. The driver may be gone, so it is not called.
    pub fn report_at_exit(&mut self) {
        if self.has_swapped {
            return;
        }
        self.add_cpu_time();
        self.note_texture_memory();
        let stretch = Stretch { start: self.start, end: now(), frame: None, surface: 0 };
        self.values[WallTime] = (stretch.end - stretch.start) as f64;
        let unread = Queries::instruments() | [Evictions, EvictedBytes, ViewportPixels].into_iter().collect();
        let mut interval = GlInterval {
            sequence: u64::MAX,
            stretch,
            wanted: self.wanted,
            is_pending: true,
            values: self.values.clone(),
        };
        if self.values[DrawCalls] + self.values[BytesSent] + self.values[BytesRead] != 0.0 {
            self.write(&mut interval, self.measured.with(unread, false));
        }
    }
}
