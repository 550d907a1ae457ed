//! The verbs that give a session with fewer samples or frames, or with better names.

use super::{Names, Session, save};
use crate::query::{Dataframe, Value, named};
use foldhash::HashMap;
use polars::prelude::*;
use regex::Regex;
use rprof_collectors::symbols::{Search, name_again};
use rprof_model::{Frame, Info, Result, Symbols, error, schema};

pub fn pattern(text: &str) -> Result<Regex> {
    Regex::new(text).map_err(|cause| {
        let cause = cause.to_string();
        error!(
            "`{text}` is not a regular expression: {}",
            cause.lines().last().unwrap_or_default().trim_start_matches("error: ")
        )
        .help("put a backslash before ( ) [ ] + and *, as in [[operator\\(\\)]]")
    })
}

/// Tests each distinct name once.
fn matcher(pattern: &Regex) -> impl FnMut(&Frame) -> bool {
    let mut known = HashMap::default();
    move |frame| *known.entry(frame.symbol.as_ptr()).or_insert_with(|| pattern.is_match(&frame.symbol))
}

pub fn without(symbols: &Symbols, pattern: &Regex) -> Symbols {
    let mut matches = matcher(pattern);
    symbols
        .iter()
        .map(|frames| frames.iter().filter(|frame| !matches(frame)).cloned().collect::<Vec<_>>())
        .collect()
}

impl Session {
    fn keeping(&self, samples: LazyFrame) -> Self {
        let stored: Vec<_> = schema::SAMPLES.stored().map(|column| named(column.name)).collect();
        Self { narrowed: Some(samples.select(stored)), ..self.clone() }
    }

    /// The samples where a condition holds.
    pub fn filter(&self, condition: &str, values: &[Value<'static>]) -> Result<Self> {
        let kept = self.table("samples")?.filter(condition, values)?.lazy();
        let shifted = (named("weight") * lit(self.shift())).round(0, RoundMode::default());
        Ok(self.keeping(if self.info().decimals == 0 {
            kept
        } else {
            kept.with_column(shifted.cast(DataType::Int64))
        }))
    }

    /// The samples with a matching function anywhere in their stack, or with `keep` false the others.
    pub fn focus(&self, regex: &str, keep: bool) -> Result<Self> {
        self.require_stacks("tell what ran under a function")?;
        let pattern = pattern(regex)?;
        let mut matches = matcher(&pattern);
        let at_location: Vec<bool> =
            self.symbols()?.iter().map(|frames| frames.iter().any(&mut matches)).collect();
        let in_stack =
            self.profile()?.stacks.inherit(false, |above, location| above || at_location[location as usize]);
        let test = move |stacks: Column| {
            let has_match =
                |stack: Option<i64>| stack.and_then(|stack| in_stack.get(stack as usize)) == Some(&true);
            let kept: BooleanChunked =
                stacks.i64()?.iter().map(|stack| has_match(stack) == keep).collect_ca("kept".into());
            Ok(kept.into_column())
        };
        let test = named("stack").map(test, |_, field| Ok(Field::new(field.name.clone(), DataType::Boolean)));
        Ok(self.keeping(self.stored_samples()?.filter(test)))
    }

    /// With matching functions taken out of every stack, so that their weight goes to their callers.
    pub fn hide(&self, regex: &str) -> Result<Self> {
        self.require_stacks("give a function's weight to its callers")?;
        let hidden = self.names.hidden.iter().cloned().chain([pattern(regex)?]).collect();
        Ok(Self {
            names: Arc::new(Names { hidden, renamed: self.names.renamed.clone(), ..Names::default() }),
            ..self.clone()
        })
    }

    /// What happened inside any of the intervals, or with `inside` false in none.
    pub fn within(&self, intervals: &Dataframe, inside: bool) -> Result<Self> {
        self.require_times("narrow by time")?;
        let set = intervals.time_set(inside)?;
        let window =
            Arc::new(self.window.as_ref().map_or_else(|| set.clone(), |before| before.intersection(&set)));
        let mut samples = self.stored_samples()?;
        let is_instant = named("duration").is_null();
        let is_kept = crate::query::time_is_in(Arc::clone(&window));
        if self.events()?.iter().all(|(event, _)| event.name != rprof_model::OFF_CPU) {
            return Ok(Self { window: Some(window), ..self.keeping(samples.filter(is_kept)) });
        }
        let set = Arc::clone(&window);
        let clip = move |columns: &mut [Column]| {
            let rows = columns[0].i64()?.iter().zip(columns[1].i64()?.iter()).zip(columns[2].i64()?.iter());
            let clipped = rows.map(|((weight, time), duration)| match time.zip(duration) {
                Some((time, duration)) => weight.min(Some(set.overlap(time..time.saturating_add(duration)))),
                None => weight,
            });
            Ok(clipped.collect::<Int64Chunked>().with_name("weight".into()).into_column())
        };
        let clipped = named("weight")
            .map_many(clip, &[named("time"), named("duration")], |_, fields| Ok(fields[0].clone()));
        samples = samples
            .with_column(clipped)
            .filter(when(is_instant).then(is_kept).otherwise(named("weight").gt(0)));
        Ok(Self { window: Some(window), ..self.keeping(samples) })
    }

    /// Fails if there are no times to `verb`.
    pub(crate) fn require_times(&self, verb: &str) -> Result<()> {
        match self.info() {
            Info { format: Some(format), start: None, .. } => {
                Err(error!("cannot {verb}: this {format} file has no times"))
            }
            _ => Ok(()),
        }
    }

    /// Whether `within` or `outside` has narrowed it.
    pub(crate) fn is_a_slice(&self) -> bool {
        self.window.is_some()
    }

    /// The part of some time that is between the ends of what `within` has left.
    pub(crate) fn clipped(&self, (start, end): (i64, i64)) -> (i64, i64) {
        let hull = self.window.as_ref().and_then(|window| window.hull()).unwrap_or(start..end);
        (start.max(hull.start), end.min(hull.end))
    }

    /// The nanoseconds of the recording that are left.
    pub(crate) fn covered(&self) -> i64 {
        let (start, duration) = (self.info().start.unwrap_or(0), self.info().duration);
        self.window.as_ref().map_or(duration, |window| window.overlap(start..start.saturating_add(duration)))
    }

    /// With the sum of squares of the samples behind each weight in its place, divided by `scale`.
    pub(crate) fn squared(&self, scale: f64) -> Result<Self> {
        let weight = || named("weight").cast(DataType::Float64);
        let squares = weight() * weight() / named("count").cast(DataType::Float64) / lit(scale) + lit(0.5);
        Ok(self.keeping(self.stored_samples()?.with_column(squares.cast(DataType::Int64).fill_null(0))))
    }

    /// With the names, lines and inlined frames that more debug info gives.
    pub fn symbolize(&self, search: &Search) -> Result<Self> {
        let profile = self.profile()?;
        let symbols = name_again(profile, self.all_symbols()?, self.info(), search)?;
        let counts =
            self.sum_by(self.store.scan(&schema::SAMPLES)?, "stack", "count", profile.stacks.len())?;
        let mut diagnostics = self.diagnostics()?.clone();
        save::count_missing_symbols(&mut diagnostics, profile, &symbols, &counts);
        let names = Names {
            renamed: Some((symbols.into(), diagnostics)),
            hidden: self.names.hidden.clone(),
            ..Names::default()
        };
        Ok(Self { names: names.into(), ..self.clone() })
    }
}
