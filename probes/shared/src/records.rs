//! What is written to an arena's chunks. A record is a head word and then its body.
//! Times are nanoseconds on `CLOCK_MONOTONIC`.

use crate::gl::{INSTRUMENTS, InstrumentSet, Values};

/// One run of a timer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Run {
    /// When it began.
    pub start: i64,
    /// How long it lasted.
    pub duration: i64,
    /// The part of that during which it was suspended.
    pub suspended: i64,
    /// The rest, less the timers inside it.
    pub own: i64,
    /// How many runs enclose it.
    pub depth: u16,
    /// Whether one of those is of the same timer.
    pub is_recursive: bool,
}

/// A frame, or the stretch of time that a reading covers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stretch {
    /// When it began.
    pub start: i64,
    /// When it ended.
    pub end: i64,
    /// The number of the frame that ended with it.
    pub frame: Option<u32>,
    /// The drawable that was swapped, or 0 for the program's own frames.
    pub surface: u64,
}

/// What one GL context did in a stretch of time.
#[derive(Clone, Debug, PartialEq)]
pub struct GlInterval {
    /// Counts a context's intervals.
    pub sequence: u64,
    /// When it was.
    pub stretch: Stretch,
    /// The instruments that were asked for.
    pub wanted: InstrumentSet,
    /// Whether it will be written again, with the driver's results.
    pub is_pending: bool,
    /// What they read.
    pub values: Values,
}

/// One record.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the variants explain their fields")]
#[expect(clippy::large_enum_variant, reason = "a probe must not allocate")]
pub enum Record {
    /// A timer, by its definition, has stopped.
    Span { timer: u32, run: Run },
    /// A frame has ended.
    Frame(Stretch),
    /// A counter's amount in a frame, and its total at the frame's end.
    Count { counter: u32, stretch: Stretch, amount: i64, total: i64 },
    /// An interval of a GL context, by its number in the process, has ended.
    Gl { context: u32, interval: GlInterval },
    /// The program has marked the end of its last interval.
    Marker { context: u32, time: i64, marker: i64 },
    /// A GL function, by its definition, has returned.
    Call { function: u32, start: i64, duration: i64 },
}

/// The words of a GL interval before its values.
const GL_PREFIX: usize = 6;

impl Stretch {
    fn words(self) -> [i64; 4] {
        [self.start, self.end, self.frame.map_or(-1, i64::from), self.surface as i64]
    }

    fn of(words: &[i64]) -> Option<Self> {
        let &[start, end, frame, surface] = words.first_chunk()?;
        (0 <= start && start <= end).then(|| Self {
            start,
            end,
            frame: frame.try_into().ok(),
            surface: surface as u64,
        })
    }
}

impl Record {
    /// Whether a program can make millions of its kind in a second.
    #[inline(always)]
    pub fn is_plentiful(&self) -> bool {
        matches!(self, Self::Span { .. } | Self::Call { .. })
    }

    /// When what it tells of began.
    #[inline]
    pub fn start(&self) -> i64 {
        match self {
            Self::Span { run, .. } => run.start,
            Self::Frame(stretch) | Self::Count { stretch, .. } => stretch.start,
            Self::Gl { interval, .. } => interval.stretch.start,
            Self::Marker { time, .. } | Self::Call { start: time, .. } => *time,
        }
    }

    /// Passes its head and its body to `write`.
    #[inline(always)]
    pub fn encode<T>(&self, write: impl FnOnce(i64, &[i64]) -> T) -> T {
        let put = |kind: i64, id: u32, flags: u32, body: &[i64]| {
            write(
                kind | (body.len() as i64) << 8 | i64::from(id & 0xff_ffff) << 16 | i64::from(flags) << 40,
                body,
            )
        };
        match *self {
            Self::Span { timer, run } => {
                let flags = u32::from(run.depth) | u32::from(run.is_recursive) << 16;
                put(1, timer, flags, &[run.start, run.duration, run.suspended, run.own])
            }
            Self::Frame(stretch) => put(2, 0, 0, &stretch.words()),
            Self::Count { counter, stretch, amount, total } => {
                let [start, end, frame, surface] = stretch.words();
                put(3, counter, 0, &[start, end, frame, surface, amount, total])
            }
            Self::Gl { context, ref interval } => {
                let mut body = [0; GL_PREFIX + INSTRUMENTS.len()];
                body[..4].copy_from_slice(&interval.stretch.words());
                body[4..GL_PREFIX].copy_from_slice(&[interval.sequence as i64, interval.wanted.0 as i64]);
                body[GL_PREFIX..].copy_from_slice(&interval.values.0.map(|value| value.to_bits() as i64));
                put(4, context, interval.is_pending.into(), &body)
            }
            Self::Marker { context, time, marker } => put(5, context, 0, &[time, marker]),
            Self::Call { function, start, duration } => put(6, function, 0, &[start, duration]),
        }
    }

    /// The record at the start of `words`, and the words after it. None if it is not a valid one.
    pub fn decode(words: &[i64]) -> Option<(Self, &[i64])> {
        let (&head, rest) = words.split_first()?;
        let (body, rest) = rest.split_at_checked(usize::from((head >> 8) as u8))?;
        let (id, flags) = ((head >> 16) as u32 & 0xff_ffff, (head >> 40) as u32);
        let is_interval =
            |start: i64, duration: i64| start >= 0 && duration >= 0 && start.checked_add(duration).is_some();
        let record = match (head as u8, body) {
            (1, &[start, duration, suspended, own])
                if is_interval(start, duration) && (0..=duration).contains(&suspended) =>
            {
                let (depth, is_recursive) = (flags as u16, flags >> 16 != 0);
                Self::Span { timer: id, run: Run { start, duration, suspended, own, depth, is_recursive } }
            }
            (2, _) => Self::Frame(Stretch::of(body)?),
            (3, &[_, _, _, _, amount, total]) => {
                Self::Count { counter: id, stretch: Stretch::of(body)?, amount, total }
            }
            (4, &[_, _, _, _, sequence, wanted, ref values @ ..]) => {
                let values = <[i64; INSTRUMENTS.len()]>::try_from(values).ok()?;
                let interval = GlInterval {
                    sequence: sequence as u64,
                    stretch: Stretch::of(body)?,
                    wanted: InstrumentSet(wanted as u64),
                    is_pending: flags != 0,
                    values: Values(values.map(|bits| f64::from_bits(bits as u64))),
                };
                Self::Gl { context: id, interval }
            }
            (5, &[time, marker]) => Self::Marker { context: id, time, marker },
            (6, &[start, duration]) if is_interval(start, duration) => {
                Self::Call { function: id, start, duration }
            }
            _ => return None,
        };
        Some((record, rest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_back_as_they_were_and_any_words_are_safe() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2000 {
            let (id, start, duration) =
                (random.u32(..1 << 24), random.i64(0..1 << 60), random.i64(0..1 << 60));
            let frame = random.bool().then(|| random.u32(..));
            let stretch = Stretch { start, end: start + duration, frame, surface: random.u64(..) };
            let (depth, is_recursive) = (random.u16(..), random.bool());
            let run =
                Run { start, duration, suspended: duration / 3, own: duration / 2, depth, is_recursive };
            let (wanted, values) =
                (InstrumentSet(random.u64(..)), Values(std::array::from_fn(|_| random.f64())));
            let interval =
                GlInterval { sequence: random.u64(..), stretch, wanted, is_pending: random.bool(), values };
            for record in [
                Record::Span { timer: id, run },
                Record::Frame(stretch),
                Record::Count { counter: id, stretch, amount: random.i64(..), total: random.i64(..) },
                Record::Gl { context: id, interval },
                Record::Marker { context: id, time: start, marker: random.i64(..) },
                Record::Call { function: id, start, duration },
            ] {
                let mut words = record.encode(|head, body| [&[head], body, &[7]].concat());
                assert_eq!(Record::decode(&words), Some((record, &[7][..])));
                assert_eq!(Record::decode(&words[..words.len() - 2]), None);
                let damaged = random.usize(..words.len());
                words[damaged] ^= 1 << random.u32(..64);
                Record::decode(&words);
            }
        }
    }
}
