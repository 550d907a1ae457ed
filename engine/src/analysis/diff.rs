//! What one session does that another does not, function by function.

use super::tables::{for_keys, key_names};
use super::weights::FRAME_KEYS;
use super::{CallTree, Key, View};
use crate::query::columns;
use crate::query::run::Checked;
use crate::{Dataframe, Session};
use polars::prelude::*;
use rprof_model::{Error, Result, Unit, error};

/// 95 % of a normal distribution is within so many standard deviations.
const CONFIDENCE: f64 = 1.96;
const BASES: [&str; 4] = ["total", "share", "second", "frame"];

/// One of two sessions, and what puts its weights on the common basis.
pub struct Side {
    pub session: Session,
    pub factor: f64,
}

/// Two sessions that are being compared.
pub struct Comparison {
    pub base: Side,
    pub new: Side,
    pub view: View,
    pub unit: Unit,
    /// Says what the basis is.
    pub caption: String,
}

/// The values of the sample keys, and the function.
type Row<'s> = (Vec<String>, Key<'s>);

/// A session's weights, and for each the variance that sampling gives it.
struct Measured<'s> {
    tree: CallTree<'s>,
    own: Vec<(Row<'s>, (f64, f64))>,
    /// The weight of an average sample.
    quantum: f64,
}

impl Session {
    /// Its frames, less the start-up unless that is all there is. Those of several surfaces are no basis.
    fn steady_frames(&self) -> Result<Dataframe> {
        let timed = self.table("frames")?.filter("duration is not null", &[])?;
        let steady = timed.filter("frame > 0", &[])?;
        let frames = if steady.count()? > 0 { steady } else { timed };
        if frames.sql("select distinct pid, source, surface from df", &[])?.count()? > 1 {
            frames.head(0)
        } else {
            Ok(frames)
        }
    }

    fn measured(&self, view: &View, keys: &[&str]) -> Result<Measured<'_>> {
        let tree = self.call_tree(view, keys)?;
        let samples: i64 = self.weights(view, &[], "count")?.stacks.iter().map(|row| row.weight).sum();
        let quantum = if samples == 0 { 0.0 } else { tree.total as f64 / samples as f64 };
        // Samples arrive at random, so a sum of weights has the sum of their squares as its variance.
        let squared = self.squared(quantum.max(1.0))?;
        let squares = squared.call_tree(view, keys)?;
        let costs = |tree: &CallTree<'_>| tree.costs(|_, node| Some((node.group, node.key)));
        let variances: PlHashMap<_, _> = costs(&squares)
            .into_iter()
            .map(|((group, key), cost)| ((group, squares.key(key)), cost.own as f64 * quantum.max(1.0)))
            .collect();
        let own = costs(&tree).into_iter().filter(|(_, cost)| cost.own != 0).map(|((group, key), cost)| {
            let variance = variances.get(&(group, tree.key(key))).copied().unwrap_or(0.0);
            ((tree.group_labels(group), tree.key(key)), (cost.own as f64, variance))
        });
        Ok(Measured { own: own.collect(), tree, quantum })
    }

    /// The self weight of each function here and in `new`, with the greatest change first.
    pub fn diff(&self, new: &Self, view: &View, basis: Option<&str>) -> Result<Dataframe> {
        let frames = [self.steady_frames()?, new.steady_frames()?];
        let counts = [frames[0].count()?, frames[1].count()?];
        let basis = match basis {
            Some("frame") if counts.contains(&0) => {
                return Err(error!("a side has no timed frames, or has those of several surfaces")
                    .help("narrow it with `within` to one surface's frames, or use basis = \"second\""));
            }
            Some(basis) if BASES.contains(&basis) => basis,
            Some(other) => return Err(Error::unknown("basis", other, BASES)),
            None if !counts.contains(&0) => "frame",
            None if self.is_a_slice() || new.is_a_slice() => "second",
            None => "total",
        };
        let side = |session: &Self, frames| {
            if basis == "frame" { session.within(frames, true) } else { Ok(session.clone()) }
        };
        let sessions = [side(self, &frames[0])?, side(new, &frames[1])?];
        let keys = view.keys(if view.is_wall() { &["thread", "symbol"] } else { &["symbol"] })?;
        let (_, event) = sessions[0].choose_events(view)?;
        let view = View { event: Some(event.clone()), ..for_keys(view, &keys) };
        let sides = [sessions[0].measured(&view, &keys)?, sessions[1].measured(&view, &keys)?];
        let shift = |side: usize| 10f64.powi(sessions[side].info().decimals.into());
        let amounts = [0, 1].map(|side| match basis {
            "frame" => counts[side] as f64,
            "second" => sessions[side].covered() as f64 / 1e9,
            "share" => sides[side].tree.total as f64 / 100.0,
            _ => 1.0,
        });
        if let Some(side) = amounts.iter().position(|&amount| amount <= 0.0) {
            return Err(error!(
                "the {} side is empty, so there is nothing per {basis}",
                ["base", "new"][side]
            ));
        }
        let unit = match sides[0].tree.weights.unit {
            _ if basis == "share" => Unit::Percent,
            Unit::Shifted(_) => Unit::Count,
            unit => unit,
        };
        let caption = match basis {
            "frame" => format!("{event} per frame, over {} frames and {}", counts[0], counts[1]),
            "second" => format!("{event} per second, over {:.3} s and {:.3} s", amounts[0], amounts[1]),
            "share" => format!("shares of {event}"),
            _ => format!("total {event}"),
        };
        let amounts = [0, 1].map(|side| amounts[side] * if basis == "share" { 1.0 } else { shift(side) });
        let mut table = Dataframe::from(changes(&sides, amounts, &keys)?)
            .with_units(["base", "new", "delta", "low", "high"].map(|name| (name, unit)));
        let [base, new] =
            [0, 1].map(|side| Side { session: sessions[side].clone(), factor: 1.0 / amounts[side] });
        table.comparison = Some(Arc::new(Comparison { base, new, view, unit, caption }));
        Ok(table)
    }
}

fn changes(sides: &[Measured<'_>; 2], amounts: [f64; 2], keys: &[&str]) -> Result<DataFrame> {
    // A function that a side never sampled may still have run there, for about one sample's time.
    let unseen = [0, 1].map(|side| {
        (
            0.0,
            (sides[side].quantum.max(if sides[side].own.is_empty() { sides[1 - side].quantum } else { 0.0 })
                / amounts[side])
                .powi(2),
        )
    });
    let mut paired = PlIndexMap::<_, [(f64, f64); 2]>::default();
    for (side, amount) in amounts.into_iter().enumerate() {
        for (key, (weight, variance)) in &sides[side].own {
            paired.entry(key).or_insert(unseen)[side] = (weight / amount, variance / amount.powi(2));
        }
    }
    let mut rows: Vec<_> = paired
        .into_iter()
        .map(|(key, [base, new])| (key, base.0, new.0, CONFIDENCE * (base.1 + new.1).sqrt()))
        .collect();
    rows.sort_by(|a, b| (b.2 - b.1).abs().total_cmp(&(a.2 - a.1).abs()).then(a.0.cmp(b.0)));
    let of_samples = keys.iter().filter(|key| !FRAME_KEYS.contains(key)).enumerate();
    let labels = of_samples.map(|(index, &name)| {
        Column::new(name.into(), rows.iter().map(|row| &*row.0.0[index]).collect::<Vec<_>>())
    });
    let rest = columns!(rows, |&((_, key), base, new, margin)|
        "symbol" => key.symbol, "module" => key.module, "file" => key.file, "line" => key.line.map(i64::from),
        "base" => base, "new" => new, "delta" => new - base, "low" => new - base - margin, "high" => new - base + margin)?;
    let shown = key_names(keys);
    let is_wanted = |name: &str| !FRAME_KEYS.contains(&name) || shown.contains(&name);
    let all =
        labels.chain(rest.into_columns().into_iter().filter(|column| is_wanted(column.name()))).collect();
    DataFrame::new(rows.len(), all).checked()
}
