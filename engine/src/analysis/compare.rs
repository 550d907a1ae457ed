//! Whether repeated runs of a new build cost more than those of a base, beyond noise.

use super::View;
use super::metrics::{Kind, Metric, Run};
use super::statistics::Estimate;
use crate::query::columns;
use crate::{Dataframe, Session, shorten};
use polars::prelude::*;
use regex::Regex;
use rprof_model::{Ending, Result, Unit, error};

const FEWEST_RUNS: usize = 3;
/// With fewer, the spread between batches is not known well enough to use.
const FEWEST_BATCHES: usize = 4;
/// The chance of any false alarm. Half goes to the totals and frames, and half to all the rest.
const RISK: f64 = 0.01;
/// The share of a run below which a function or a timer is not looked at.
const LEAST_SHARE: f64 = 0.01;

/// How to compare.
#[derive(Clone, Debug)]
pub struct CompareOptions {
    /// The event, and whether inlined functions count.
    pub view: View,
    /// The least change that matters, in percent.
    pub threshold: f64,
    /// A pattern for the names of metrics to leave out.
    pub ignore: Option<String>,
    /// A tag that tells the base's batches of runs apart.
    pub batch: Option<String>,
}

impl CompareOptions {
    /// Where no other is given.
    pub const THRESHOLD: f64 = 5.0;
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Regression,
    Improvement,
    Unsure,
    Added,
    Removed,
    Same,
}

impl Verdict {
    fn name(self) -> &'static str {
        ["regression", "improvement", "unsure", "added", "removed", "same"][self as usize]
    }
}

struct Change<'m> {
    metric: &'m Metric,
    base: Option<f64>,
    new: Option<f64>,
    delta: f64,
    margin: Option<f64>,
    verdict: Verdict,
}

impl Change<'_> {
    /// The change, or with a `side` of -1 or 1 an end of its interval, as a percentage of the base.
    fn percent(&self, side: f64) -> Option<f64> {
        let margin = if side == 0.0 { 0.0 } else { self.margin? };
        self.new
            .and(self.base.filter(|&base| base != 0.0))
            .map(|base| 100.0 * (self.delta + side * margin) / base.abs())
    }

    fn is_overall(&self) -> bool {
        self.metric.kind <= Kind::Frames
    }

    fn words(&self) -> String {
        let amount = Unit::named(&self.metric.unit).unwrap_or(Unit::Count).format(self.delta.abs());
        let share = self.percent(0.0).map(|percent| format!(" ({percent:+.1}%)")).unwrap_or_default();
        format!(
            "{} {}{amount}{share}",
            shorten(&self.metric.name, 70),
            if self.delta < 0.0 { '-' } else { '+' }
        )
    }
}

/// The runs of one side, in batches.
struct Runs(Vec<Vec<Run>>);

impl Runs {
    fn all(&self) -> impl Iterator<Item = &Run> + Clone {
        self.0.iter().flatten()
    }

    /// None where no run measured it. A function that was not sampled is a zero.
    fn estimate(&self, metric: &Metric) -> Option<Estimate> {
        let of = |runs: &mut dyn Iterator<Item = &Run>| {
            let value = |run: &Run| {
                let zero = run.sampled.as_ref().filter(|_| metric.kind == Kind::Function).map(|_| 0.0);
                run.values.get(metric).copied().or(zero)
            };
            Some(runs.filter_map(value).collect::<Vec<_>>())
                .filter(|values| !values.is_empty())
                .map(|values| Estimate::robust(&values))
        };
        let batches: Vec<_> = self.0.iter().filter_map(|batch| of(&mut batch.iter())).collect();
        let estimate = if batches.len() >= FEWEST_BATCHES {
            Estimate::of_batches(&batches)
        } else {
            of(&mut self.all())?
        };
        // Runs that agree to the sample still leave the part of a sample open.
        let sampled = self
            .all()
            .filter_map(|run| run.sampled.as_ref())
            .find(|(total, _)| metric.kind == Kind::Function || total == metric);
        Some(
            estimate
                .at_least(sampled.map_or(0.0, |(_, quantum)| quantum.powi(2)) / self.all().count() as f64),
        )
    }

    fn measuring(&self, metric: &Metric) -> usize {
        self.all()
            .filter(|run| {
                run.values.contains_key(metric) || metric.kind == Kind::Function && run.sampled.is_some()
            })
            .count()
    }
}

/// What amounts are divided by, so that runs of different lengths compare.
fn basis(runs: &[&Session]) -> Result<&'static str> {
    let frames = runs.iter().map(|run| run.steady_frames()?.count()).collect::<Result<Vec<_>>>()?;
    let are_whole = runs.iter().all(|run| run.info().ended == Ending::Exit);
    Ok(match frames.iter().all(|&count| count == frames[0]) {
        true if are_whole => "total",
        _ if !frames.contains(&0) => "frame",
        _ if are_whole => "total",
        _ => "second",
    })
}

fn changes<'m>(sides: &'m [Runs; 2], threshold: f64, ignored: Option<&Regex>) -> Vec<Change<'m>> {
    let metrics: PlIndexSet<&Metric> =
        sides.iter().flat_map(Runs::all).flat_map(|run| run.values.keys()).collect();
    let total = sides[0].all().find_map(|run| Some(&run.sampled.as_ref()?.0));
    let [weight, new_weight] = sides
        .each_ref()
        .map(|side| total.and_then(|total| side.estimate(total)).map_or(0.0, |total| total.value));
    let length = Estimate::robust(&sides[0].all().map(|run| run.length).collect::<Vec<_>>()).value;
    let least = |metric: &Metric| match metric.kind {
        Kind::Function => LEAST_SHARE * weight.abs(),
        Kind::Timer => LEAST_SHARE * length,
        _ => 0.0,
    };
    let measured: Vec<_> = metrics
        .into_iter()
        .filter(|metric| ignored.is_none_or(|pattern| !pattern.is_match(&metric.name)))
        .map(|metric| (metric, sides.each_ref().map(|side| side.estimate(metric))))
        .filter(|(metric, both)| both.iter().flatten().any(|estimate| estimate.value.abs() > least(metric)))
        .collect();
    let overall = measured.iter().filter(|(metric, _)| metric.kind <= Kind::Frames).count();
    let judge = |&(metric, [base, new]): &(&'m Metric, [Option<Estimate>; 2])| {
        let row = Change {
            metric,
            base: base.map(|base| base.value),
            new: new.map(|new| new.value),
            delta: 0.0,
            margin: None,
            verdict: Verdict::Same,
        };
        let (Some(base), Some(new)) = (base, new) else {
            return Change { verdict: if base.is_none() { Verdict::Added } else { Verdict::Removed }, ..row };
        };
        let (change, tests) =
            (new.minus(base), if row.is_overall() { overall } else { measured.len() - overall });
        let has_runs = sides.iter().all(|side| side.measuring(metric) >= FEWEST_RUNS);
        let margin = has_runs.then(|| change.margin(RISK / 2.0 / tests as f64));
        let scale = if metric.kind == Kind::Function { weight } else { base.value };
        let matters =
            change.value != 0.0 && change.value.abs() >= (threshold * scale.abs()).max(least(metric));
        let verdict = match margin {
            None => Verdict::Unsure,
            Some(_) if !matters => Verdict::Same,
            Some(margin) if change.value.abs() <= margin => Verdict::Unsure,
            // Cost that only moved to a new name is no regression.
            _ if metric.kind == Kind::Function
                && base.value == 0.0
                && new_weight - weight < threshold * weight =>
            {
                Verdict::Added
            }
            _ if change.value > 0.0 => Verdict::Regression,
            _ => Verdict::Improvement,
        };
        Change { delta: change.value, margin, verdict, ..row }
    };
    let mut changes: Vec<_> = measured.iter().map(judge).collect();
    changes.sort_by(|a, b| {
        let rank =
            |change: &Change<'_>| (change.metric.kind, (!change.is_overall()).then_some(change.verdict));
        let size = |change: &Change<'_>| match change.metric.kind {
            Kind::Total | Kind::Frames => 0.0,
            Kind::Counter => change.percent(0.0).unwrap_or(f64::MAX).abs(),
            _ => change.delta.abs(),
        };
        rank(a).cmp(&rank(b)).then(size(b).total_cmp(&size(a)))
    });
    changes
}

/// The outcome, and the same in a sentence or two.
fn conclusion(changes: &[Change<'_>], runs: [usize; 2], threshold: f64) -> (&'static str, String) {
    let listed = |wanted: &dyn Fn(&Change<'_>) -> bool| {
        let found: Vec<_> = changes.iter().filter(|change| wanted(change)).collect();
        let more = found.len().checked_sub(6).map(|more| format!("{} more", more + 1));
        found.iter().take(5).map(|change| change.words()).chain(more).collect::<Vec<_>>().join(", ")
    };
    let is_function = |change: &Change<'_>| change.metric.kind == Kind::Function;
    let is_headline =
        |change: &Change<'_>| change.metric.kind == Kind::Total || change.metric.name == "frame p50";
    let doubtful = listed(&|change| {
        change.verdict == Verdict::Unsure
            && is_headline(change)
            && change.percent(0.0) >= Some(2.0 * threshold)
    });
    let better = listed(&|change| change.verdict == Verdict::Improvement);
    if runs.iter().any(|&count| count < FEWEST_RUNS) {
        (
            "too few runs",
            format!("There are too few runs to tell: each side needs {FEWEST_RUNS}, and ten is better."),
        )
    } else if changes.iter().any(|change| change.verdict == Verdict::Regression) {
        let growth: f64 =
            changes.iter().filter(|change| is_function(change)).map(|change| change.delta.max(0.0)).sum();
        let has_cost_grown = changes.iter().any(|change| {
            change.verdict == Verdict::Regression
                && change.metric.kind == Kind::Total
                && change.metric.name != "wall"
        });
        let functions = listed(&|change| {
            is_function(change)
                && (change.verdict == Verdict::Regression || has_cost_grown && change.delta >= 0.25 * growth)
        });
        let others = listed(&|change| change.verdict == Verdict::Regression && !is_function(change));
        (
            "regression",
            match (others.is_empty(), functions.is_empty()) {
                (false, false) => format!("Regression: {others}. Responsible: {functions}."),
                _ => format!("Regression: {others}{functions}."),
            },
        )
    } else if !doubtful.is_empty() {
        ("too few runs", format!("There are too few runs to tell: {doubtful} may be noise."))
    } else if changes.iter().all(|change| change.margin.is_none()) {
        ("too few runs", "There are too few runs to tell: the sides have no metric in common.".into())
    } else {
        let widest = changes
            .iter()
            .filter(|change| is_headline(change))
            .filter_map(|change| change.percent(1.0))
            .reduce(f64::max);
        let hidden = widest
            .filter(|&most| most > threshold)
            .map(|most| format!(" Noise could hide one of up to {most:.0}%."));
        let gain = (!better.is_empty()).then(|| format!(" Better: {better}."));
        (
            if gain.is_some() { "improvement" } else { "same" },
            ["No regression.".into()].into_iter().chain(hidden).chain(gain).collect(),
        )
    }
}

impl Session {
    /// A row for each metric with its change, its interval and a verdict. The caption sums them up.
    pub fn compare(base: &[Self], new: &[Self], options: &CompareOptions) -> Result<Dataframe> {
        if !(0.0..=1000.0).contains(&options.threshold) {
            return Err(error!("the threshold must be a percentage from 0 to 1000"));
        }
        let ignored = options.ignore.as_deref().map(crate::session::pattern).transpose()?;
        let is_whole = |run: &&Self| run.info().ended != Ending::CutShort;
        let whole = [base, new].map(|runs| runs.iter().filter(is_whole).collect::<Vec<_>>());
        let (all, counts) = (whole.concat(), whole.each_ref().map(Vec::len));
        if counts.contains(&0) {
            return Err(error!("a side has no session that was recorded to its end"));
        }
        // A run that fails early would pass for a fast one.
        let status = |run: &Self| run.info().exit_status.unwrap_or(0);
        if let Some(odd) = all.iter().find(|run| status(run) != status(all[0])) {
            let [odd, first] =
                [odd, &all[0]].map(|run| format!("{} with status {}", run.path().display(), status(run)));
            return Err(error!("the runs did not end alike: {odd}, and {first}"));
        }
        let event = all[0].choose_events(&options.view).ok().map(|(_, event)| event);
        let (basis, view) =
            (basis(&all)?, View { event: options.view.event.clone().or(event), ..options.view.clone() });
        let measure = |runs: &[&Self], tag: Option<&String>| {
            let mut batches = PlIndexMap::<_, Vec<Run>>::default();
            for run in runs {
                let metrics = run
                    .uncached()
                    .metrics(&view, basis)
                    .map_err(|error| error.within(run.path().display()))?;
                batches.entry(tag.and_then(|tag| run.info().tags.get(tag))).or_default().push(metrics);
            }
            Result::Ok(Runs(batches.into_values().collect()))
        };
        let sides = [measure(&whole[0], options.batch.as_ref())?, measure(&whole[1], None)?];
        let changes = changes(&sides, options.threshold / 100.0, ignored.as_ref());
        let (outcome, mut caption) = conclusion(&changes, counts, options.threshold);
        caption += &format!(
            " From {} and {} runs, with a threshold of {}%.",
            counts[0], counts[1], options.threshold
        );
        caption.extend((basis != "total").then(|| format!(" Amounts are per {basis}.")));
        let cut = base.len() + new.len() - all.len();
        caption.extend((cut > 0).then(|| format!(" Left out as cut short: {cut}.")));
        let lossy = all
            .iter()
            .filter(|run| {
                run.diagnostics().is_ok_and(|found| found.0.iter().any(|row| row.kind == "lost-samples"))
            })
            .count();
        caption.extend((lossy > 0).then(|| format!(" Runs that lost samples: {lossy}.")));

        let table = columns!(changes, |change|
            "kind" => change.metric.kind.name(), "metric" => &*change.metric.name,
            "base" => change.base, "new" => change.new,
            "change_pct" => change.percent(0.0), "low_pct" => change.percent(-1.0), "high_pct" => change.percent(1.0),
            "verdict" => change.verdict.name(), "scope" => change.metric.scope.as_deref(), "unit" => &*change.metric.unit)?;
        let mut table = Dataframe::from(table).with_units([("base", Unit::PerRow), ("new", Unit::PerRow)]);
        (table.caption, table.outcome) = (Some(caption.into()), Some(outcome));
        Ok(table)
    }
}
