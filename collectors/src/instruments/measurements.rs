//! What the counters read between one snapshot and the next, for a script to poll.

use crate::now;
use rprof_model::instruments::Counter;
use rprof_probe_shared::gl::{InstrumentSet, Values};
use rprof_probe_shared::records::GlInterval;
use std::collections::{BTreeMap, VecDeque};

/// The frames and intervals that ended between two snapshots.
#[derive(Clone, Debug, Default)]
pub struct Measurement {
    /// That of the snapshot which ended it.
    pub marker: String,
    /// When it began.
    pub time: i64,
    /// How long it lasted.
    pub duration: i64,
    /// The program's own frames, and swaps.
    frames: [i64; 2],
    counters: BTreeMap<String, f64>,
    gl: (Option<Values>, InstrumentSet),
}

impl Measurement {
    /// The frames that the program marked, or if there are none its swaps.
    pub fn frames(&self) -> i64 {
        self.frames.into_iter().find(|&count| count > 0).unwrap_or(0)
    }

    /// Each counter and instrument that was measured.
    pub fn values(&self) -> impl Iterator<Item = (&str, f64)> {
        let gl =
            self.gl.0.iter().flat_map(|values| self.gl.1.iter().map(|known| (known.name, values[known.id])));
        self.counters
            .iter()
            .map(|(name, &value)| (name.as_str(), value))
            .chain(gl)
            .filter(|(_, value)| !value.is_nan())
    }
}

/// The answer to a poll.
pub enum Poll {
    /// The oldest measurement.
    Ready(Box<Measurement>),
    /// A snapshot waits for the driver.
    Pending,
    /// Every snapshot has been polled.
    Empty,
    /// A snapshot was dropped since the last poll, because the buffer was full.
    Overflow,
}

pub struct Measurements {
    open: Measurement,
    ended: VecDeque<Measurement>,
    capacity: usize,
    has_overflowed: bool,
}

impl Measurements {
    pub fn new(capacity: usize) -> Self {
        Self {
            open: Measurement { time: now(), ..Measurement::default() },
            ended: VecDeque::new(),
            capacity,
            has_overflowed: false,
        }
    }

    fn at(&mut self, end: i64) -> &mut Measurement {
        let index = self.ended.partition_point(|ended| ended.time + ended.duration < end);
        self.ended.get_mut(index).unwrap_or(&mut self.open)
    }

    pub fn add_frame(&mut self, end: i64, is_swap: bool) {
        self.at(end).frames[usize::from(is_swap)] += 1;
    }

    pub fn add_count(&mut self, end: i64, counter: &Counter, value: f64) {
        let counters = &mut self.at(end).counters;
        match counters.get_mut(&counter.name) {
            Some(sum) => *sum = if counter.is_level { value } else { *sum + value },
            None => _ = counters.insert(counter.name.clone(), value),
        }
    }

    pub fn add_interval(&mut self, interval: &GlInterval) {
        let (values, wanted) = &mut self.at(interval.stretch.end).gl;
        Values::join(values, &interval.values);
        *wanted = *wanted | interval.wanted;
    }

    pub fn snapshot(&mut self, marker: &str, time: i64) {
        let ended = std::mem::replace(&mut self.open, Measurement { time, ..Measurement::default() });
        if self.ended.len() < self.capacity {
            self.ended.push_back(Measurement { marker: marker.into(), duration: time - ended.time, ..ended });
        } else {
            self.has_overflowed = true;
        }
    }

    pub fn poll(&mut self, complete_until: i64) -> Poll {
        if std::mem::take(&mut self.has_overflowed) {
            return Poll::Overflow;
        }
        match self.ended.pop_front_if(|oldest| oldest.time + oldest.duration < complete_until) {
            Some(oldest) => Poll::Ready(oldest.into()),
            None if self.ended.is_empty() => Poll::Empty,
            None => Poll::Pending,
        }
    }
}
