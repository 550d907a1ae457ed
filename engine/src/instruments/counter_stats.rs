//! Each counter's usual amount in a frame. A polars group for each frame of each would take a gigabyte a minute.

use crate::query::run::{self, Checked};
use crate::query::{columns, named};
use crate::{Dataframe, Session};
use polars::prelude::*;
use rprof_model::{Result, Unit};

/// A counter's name, unit and kind, and then the surface and process of its frames.
type Series = ([Option<String>; 4], Option<i64>);

/// For each series, its frames and their values, of which NaN is a null.
type Readings = PlIndexMap<Series, Vec<(i64, f64)>>;

/// Equal for two rows of an array only if their texts are, and much quicker to compare than those.
#[inline]
fn identity(texts: &<StringType as PolarsDataType>::Array, row: usize) -> u128 {
    texts.get(row).map_or(u128::MAX, |_| texts.views()[row].as_u128())
}

fn add(all: &mut Readings, mut batch: DataFrame) -> Result<()> {
    batch.rechunk_mut();
    let mut texts = Vec::new();
    for name in ["name", "unit", "kind", "surface"] {
        texts.push(batch.column(name).and_then(Column::str).checked()?.downcast_as_array());
    }
    let integers =
        |name| batch.column(name).and_then(Column::i64).map(|all| all.downcast_as_array().iter()).checked();
    let values = batch.column("value").and_then(Column::f64).checked()?.downcast_as_array().iter();
    let (mut indexes, mut next) = (PlIndexMap::default(), 0);
    for (row, ((pid, frame), value)) in integers("pid")?.zip(integers("frame")?).zip(values).enumerate() {
        let text = |index: usize| identity(texts[index], row);
        // A tuple, since arrays are compared by a call that takes longer than all the rest.
        let series = (text(0), text(1), text(2), text(3), pid);
        // Each frame has its counters in the same order.
        if indexes.get_index(next).is_none_or(|(expected, _)| *expected != series) {
            let entry = indexes.entry(series);
            next = entry.index();
            entry.or_insert_with(|| {
                let entry = all.entry((
                    std::array::from_fn(|index| texts[index].get(row).map(String::from)),
                    pid.copied(),
                ));
                let index = entry.index();
                entry.or_default();
                index
            });
        }
        all[indexes[next]].push((frame.copied().unwrap_or_default(), value.copied().unwrap_or(f64::NAN)));
        next += 1;
    }
    Ok(())
}

struct Stats {
    frames: i64,
    sum: f64,
    least: f64,
    most: f64,
}

impl Session {
    /// Each counter over the frames after the first: its mean, least and most.
    pub fn counter_stats(&self) -> Result<Dataframe> {
        let columns = ["name", "unit", "kind", "surface", "pid", "frame", "value"].map(named);
        let steady = self.table("counters")?.lazy().filter(named("frame").gt(0)).select(columns);
        let mut by_counter = PlIndexMap::default();
        for (([name, unit, kind, _], _), mut readings) in run::fold(steady, Readings::default(), add)? {
            readings.sort_by_key(|(frame, _)| *frame);
            // The contexts of a process add up in each of its frames, and one null makes the sum a null.
            let combine = if kind.as_deref() == Some("level") { f64::max } else { |a, b| a + b };
            let in_frames = readings
                .chunk_by(|a, b| a.0 == b.0)
                .filter_map(|frame| frame.iter().map(|(_, value)| *value).reduce(combine));
            let none = Stats { frames: 0, sum: 0.0, least: f64::INFINITY, most: f64::NEG_INFINITY };
            let stats = by_counter.entry([name, unit, kind]).or_insert(none);
            for value in in_frames.filter(|value| !value.is_nan()) {
                (stats.frames, stats.sum) = (stats.frames + 1, stats.sum + value);
                (stats.least, stats.most) = (stats.least.min(value), stats.most.max(value));
            }
        }
        let stats = columns!(by_counter, |([name, unit, kind], stats)|
            "name" => name.as_deref(),
            "per_frame" => (stats.frames > 0).then(|| stats.sum / stats.frames as f64),
            "min" => (stats.frames > 0).then_some(stats.least),
            "max" => (stats.frames > 0).then_some(stats.most),
            "frames" => stats.frames,
            "unit" => unit.as_deref(),
            "kind" => kind.as_deref())?;
        Ok(Dataframe::from(stats)
            .with_units(["per_frame", "min", "max"].map(|name| (name, Unit::PerRow)))
            .with_units([("frames", Unit::Count)])
            .shown_whole())
    }
}
