//! What one side does that another does not, function by function.

use super::statistics::Estimate;
use super::tables::{for_keys, key_names};
use super::weights::FRAME_KEYS;
use super::{CallTree, View};
use crate::query::columns;
use crate::query::run::Checked;
use crate::{Dataframe, Session};
use polars::prelude::*;
use rprof_model::{Error, Result, Unit, error};

/// The chance at each end of a 95 % interval.
const RISK: f64 = 0.025;
const BASES: [&str; 4] = ["total", "share", "second", "frame"];

/// One run or several, and the frames or seconds of them all.
pub struct Side {
    runs: Vec<Session>,
    amount: f64,
}

impl Side {
    /// As one session, with what puts its stored weights on the common basis.
    pub fn as_one(&self) -> Result<(Session, f64)> {
        let session =
            if let [only] = &self.runs[..] { only.clone() } else { crate::many::merge(&self.runs)? };
        let factor = 1.0 / (self.amount * session.shift());
        Ok((session, factor))
    }
}

/// Two sides that are being compared.
pub struct Comparison {
    pub base: Side,
    pub new: Side,
    pub view: View,
    pub unit: Unit,
    /// Says what the basis is.
    pub subject: String,
}

/// The values of the sample keys, and the symbol, module, file and line.
type Row = (Vec<String>, [Option<String>; 3], Option<u32>);

/// A run's self weights, and for each the variance that sampling gives it.
struct Measured {
    own: PlHashMap<Row, (f64, f64)>,
    /// The weight of an average sample.
    quantum: f64,
    total: f64,
    unit: Unit,
}

impl Session {
    /// What its stored weights have been multiplied by.
    pub(crate) fn shift(&self) -> f64 {
        10f64.powi(self.info().decimals.into())
    }

    /// Its frames, less the start-up unless that is all there is. Those of several surfaces are no basis.
    pub(super) fn steady_frames(&self) -> Result<Dataframe> {
        let timed = self.table("frames")?.filter("duration is not null", &[])?;
        if !self.has("frames") {
            return Ok(timed);
        }
        let timed = timed.select(&crate::Expressions {
            items: vec![(None, "frame, pid, source, surface, time, duration".into())],
            values: Vec::new(),
        })?;
        let timed = Dataframe::from(timed.collect()?.clone());
        let steady = timed.filter("frame > 0", &[])?;
        let frames = if steady.count()? > 0 { steady } else { timed };
        if frames.sql("select distinct pid, source, surface from df", &[])?.count()? > 1 {
            frames.head(0)
        } else {
            Ok(frames)
        }
    }

    /// The part of it that a basis is of, and the frames or seconds of that part.
    pub(super) fn on_basis(&self, basis: &str, frames: &Dataframe) -> Result<(Self, f64)> {
        Ok(match basis {
            "frame" => (self.within(frames, true)?, frames.count()? as f64),
            "second" => (self.clone(), self.covered() as f64 / 1e9),
            _ => (self.clone(), 1.0),
        })
    }

    fn measured(&self, view: &View, keys: &[&str]) -> Result<Measured> {
        let (tree, shift) = (self.call_tree(view, keys)?, self.shift());
        let stored: i64 = self.events()?.iter().map(|(_, samples)| samples).sum();
        // Samples arrive at random, so a sum of weights has the sum of their squares as its variance.
        // The scale only keeps that sum within 64 bits.
        let scale = (tree.total as f64 / stored.max(1) as f64).max(1.0);
        let squared = self.squared(scale)?;
        let squares = squared.call_tree(view, keys)?;
        let quantum = if tree.total == 0 { 0.0 } else { squares.total as f64 * scale / tree.total as f64 };
        let costs = |tree: &CallTree<'_>| tree.costs(|_, node| Some((node.group, node.key)));
        let variances: PlHashMap<_, _> = costs(&squares)
            .into_iter()
            .map(|((group, key), cost)| ((group, squares.key(key)), cost.own as f64 * scale))
            .collect();
        let own = costs(&tree).into_iter().filter(|(_, cost)| cost.own != 0).map(|((group, key), cost)| {
            let key = tree.key(key);
            let variance = variances.get(&(group, key)).copied().unwrap_or(0.0);
            let names = [key.symbol, key.module, key.file].map(|name| name.map(String::from));
            ((tree.group_labels(group), names, key.line), (cost.own as f64 / shift, variance / shift.powi(2)))
        });
        Ok(Measured {
            own: own.collect(),
            quantum: quantum / shift,
            total: tree.total as f64 / shift,
            unit: tree.weights.unit,
        })
    }

    /// The self weight of each function on two sides, with the greatest change first. Several runs give their mean.
    pub fn diff(base: &[Self], new: &[Self], view: &View, basis: Option<&str>) -> Result<Dataframe> {
        let (Some(first), false) = (base.first(), new.is_empty()) else {
            return Err(error!("a side has no session"));
        };
        let frames = base.iter().chain(new).map(Self::steady_frames).collect::<Result<Vec<_>>>()?;
        let counts = frames.iter().map(Dataframe::count).collect::<Result<Vec<_>>>()?;
        let basis = match basis {
            Some("frame") if counts.contains(&0) => {
                return Err(error!("a side has no timed frames, or has those of several surfaces")
                    .help("narrow it with `within` to one surface's frames, or use basis = \"second\""));
            }
            Some(basis) if BASES.contains(&basis) => basis,
            Some(other) => return Err(Error::unknown("basis", other, BASES)),
            None if !counts.contains(&0) => "frame",
            None if base.iter().chain(new).any(Self::is_a_slice) => "second",
            None => "total",
        };
        let keys = view.keys(if view.is_wall() { &["thread", "symbol"] } else { &["symbol"] })?;
        let (_, event) = first.choose_events(view)?;
        let view = View { event: Some(event.clone()), ..for_keys(view, &keys) };
        let measure = |runs: &[Self], frames: &[Dataframe], name: &str| {
            let (mut side, mut measures) = (Side { runs: Vec::new(), amount: 0.0 }, Vec::new());
            for (run, frames) in runs.iter().zip(frames) {
                let (part, amount) = run.on_basis(basis, frames)?;
                let measured = part
                    .uncached()
                    .measured(&view, &keys)
                    .map_err(|error| error.within(run.path().display()))?;
                let amount = if basis == "share" { measured.total / 100.0 } else { amount };
                if amount <= 0.0 {
                    return Err(error!("the {name} side is empty, so there is nothing per {basis}"));
                }
                side.runs.push(part);
                side.amount += amount;
                measures.push((measured, amount));
            }
            Ok((side, measures))
        };
        let ((base, before), (new, after)) =
            (measure(base, &frames, "base")?, measure(new, &frames[base.len()..], "new")?);
        let unit = match before[0].0.unit {
            _ if basis == "share" => Unit::Percent,
            Unit::Shifted(_) => Unit::Count,
            unit => unit,
        };
        let mut subject = match basis {
            "frame" => format!("{event} per frame, over {} frames and {}", base.amount, new.amount),
            "second" => format!("{event} per second, over {:.3} s and {:.3} s", base.amount, new.amount),
            "share" => format!("shares of {event}"),
            _ => format!("total {event}"),
        };
        subject.extend(
            (counts.len() > 2).then(|| format!("; the means of {} and {} runs", before.len(), after.len())),
        );
        let mut table = Dataframe::from(changes([&before, &after], &keys)?)
            .with_units(["base", "new", "delta", "low", "high"].map(|name| (name, unit)));
        table.caption = Some(subject.as_str().into());
        table.comparison = Some(Arc::new(Comparison { base, new, view, unit, subject }));
        Ok(table)
    }
}

/// Each side has its runs, each with its frames or seconds.
fn changes(sides: [&[(Measured, f64)]; 2], keys: &[&str]) -> Result<DataFrame> {
    let all = || sides.into_iter().flatten().map(|(run, _)| run);
    let usual_quantum = all().map(|run| run.quantum).fold(0.0, f64::max);
    let estimate = |runs: &[(Measured, f64)], row: &Row| {
        let (values, variances): (Vec<f64>, Vec<f64>) = runs
            .iter()
            .map(|(run, amount)| {
                // A function that a run never sampled may still have run there, for about one sample's time.
                let quantum = if run.own.is_empty() { usual_quantum } else { run.quantum };
                let (weight, variance) = run.own.get(row).copied().unwrap_or((0.0, quantum.powi(2)));
                (weight / amount, variance / amount.powi(2))
            })
            .unzip();
        Estimate::mean(&values).at_least(variances.iter().sum::<f64>() / (runs.len() as f64).powi(2))
    };
    let change = |row| {
        let [base, new] = sides.map(|runs| estimate(runs, row));
        (row, base.value, new.value, new.minus(base).margin(RISK))
    };
    let mut rows: Vec<_> =
        all().flat_map(|run| run.own.keys()).collect::<PlHashSet<_>>().into_iter().map(change).collect();
    rows.sort_by(|a, b| (b.2 - b.1).abs().total_cmp(&(a.2 - a.1).abs()).then(a.0.cmp(b.0)));
    let of_samples = keys.iter().filter(|key| !FRAME_KEYS.contains(key)).enumerate();
    let labels = of_samples.map(|(index, &name)| {
        Column::new(name.into(), rows.iter().map(|row| &*row.0.0[index]).collect::<Vec<_>>())
    });
    let rest = columns!(rows, |&((_, [symbol, module, file], line), base, new, margin)|
        "symbol" => symbol.as_deref(), "module" => module.as_deref(), "file" => file.as_deref(), "line" => line.map(i64::from),
        "base" => base, "new" => new, "delta" => new - base, "low" => new - base - margin, "high" => new - base + margin)?;
    let shown = key_names(keys);
    let is_wanted = |name: &str| !FRAME_KEYS.contains(&name) || shown.contains(&name);
    let all =
        labels.chain(rest.into_columns().into_iter().filter(|column| is_wanted(column.name()))).collect();
    DataFrame::new(rows.len(), all).checked()
}
