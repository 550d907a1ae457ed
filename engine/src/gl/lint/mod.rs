//! Ranks the calls that break each rule by what they cost.

mod effects;
mod rules;

use crate::query::columns;
use crate::query::run::{self, Checked};
use crate::{Dataframe, Session};
use polars::prelude::*;
use rprof_model::{Result, Unit, interrupt};
use rules::{Call, Checker, RULES};
use std::cmp::Reverse;

const CALLS_NAMED: usize = 3;

/// A rule of the user's.
pub struct Rule {
    /// A short name.
    pub name: String,
    /// What to do about it.
    pub remedy: String,
    /// The rows of `gl_calls` that break it.
    pub calls: Dataframe,
}

/// The calls of one function that break one rule.
#[derive(Default)]
struct Finding {
    count: i64,
    cost: Option<i64>,
    /// The dearest: their durations, numbers and frames.
    worst: Vec<(Option<i64>, i64, Option<i64>)>,
}

impl Finding {
    fn add(&mut self, call: &Call<'_>, cost: Option<i64>) {
        self.count += 1;
        self.cost = cost.map(|cost| cost.saturating_add(self.cost.unwrap_or(0))).or(self.cost);
        let place = self.worst.partition_point(|worse| worse.0 >= call.duration);
        if place < CALLS_NAMED {
            self.worst.insert(place, (call.duration, call.number, call.frame));
            self.worst.truncate(CALLS_NAMED);
        }
    }
}

fn collected(calls: &Dataframe) -> Result<DataFrame> {
    let names =
        ["call", "frame", "duration", "bytes", "digest", "gl_thread", "name", "args", "result", "note"];
    let mut rows = run::collect(calls.lazy().select(names.map(crate::query::named)))?;
    rows.rechunk_mut_par();
    Ok(rows)
}

fn calls_in(rows: &DataFrame) -> Result<impl Iterator<Item = Call<'_>>> {
    let [number, frame, duration, bytes, digest, thread] =
        [0, 1, 2, 3, 4, 5].map(|index| rows.columns()[index].i64().checked());
    let [name, args, result, note] = [6, 7, 8, 9].map(|index| rows.columns()[index].str().checked());
    let (numbers, texts) =
        ([number?, frame?, duration?, bytes?, digest?, thread?], [name?, args?, result?, note?]);
    let (mut numbers, mut texts) = (numbers.map(|column| column.iter()), texts.map(|column| column.iter()));
    Ok((0..rows.height()).map(move |_| {
        let [number, frame, duration, bytes, digest, thread] =
            numbers.each_mut().map(|column| column.next().flatten());
        let [name, args, result, note] =
            texts.each_mut().map(|column| column.next().flatten().unwrap_or_default());
        Call {
            number: number.unwrap_or_default(),
            frame,
            duration,
            data: bytes.zip(digest),
            thread,
            name,
            args,
            result,
            is_made_up: note == "fake" && name != "memcpy",
        }
    }))
}

impl Session {
    /// What the calls do that wastes time, by our rules and by `more`, dearest first.
    pub fn lint(&self, more: &[Rule]) -> Result<Dataframe> {
        let rows = collected(&self.table("gl_calls")?)?;
        let of_rule = |rule: &Rule| {
            collected(&rule.calls).map_err(|error| {
                error.within(format!("rule '{}'", rule.name)).help("a rule gives whole rows of gl_calls")
            })
        };
        let others = more.iter().map(of_rule).collect::<Result<Vec<_>>>()?;
        let (mut checker, mut findings) =
            (Checker::default(), PlIndexMap::<(&str, &str, &str), Finding>::default());
        for call in calls_in(&rows)? {
            interrupt::check()?;
            // The time of a call is saved only once, however many rules it breaks.
            let mut cost = call.duration;
            checker.check(&call, &mut |rule| {
                if call.is_made_up {
                    return;
                }
                let (name, remedy) = RULES[rule as usize];
                findings.entry((name, remedy, call.name)).or_default().add(&call, cost);
                cost = cost.and(Some(0));
            });
        }
        for (rule, rows) in more.iter().zip(&others) {
            calls_in(rows)?.for_each(|call| {
                findings.entry((&rule.name, &rule.remedy, call.name)).or_default().add(&call, call.duration)
            });
        }
        let mut findings: Vec<_> = findings.into_iter().collect();
        findings.sort_by_key(|(_, finding)| Reverse((finding.cost, finding.count)));
        let table = columns!(findings, |((rule, remedy, name), finding)|
            "rule" => *rule,
            "name" => *name,
            "cost" => finding.cost,
            "count" => finding.count,
            "frame" => finding.worst[0].2,
            "calls" => finding.worst.iter().map(|(_, number, _)| number.to_string()).collect::<Vec<_>>().join(" "),
            "remedy" => *remedy)?;
        Ok(Dataframe::from(table).with_units([("cost", Unit::Duration), ("count", Unit::Count)]))
    }
}
