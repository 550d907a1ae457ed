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

fn add(all: &mut Readings, batch: DataFrame) -> Result<()> {
    let mut texts = Vec::new();
    for name in ["name", "unit", "kind", "surface"] {
        texts.push(batch.column(name).and_then(Column::str).checked()?.iter());
    }
    let integers = |name| batch.column(name).and_then(Column::i64).map(ChunkedArray::iter).checked();
    let values = batch.column("value").and_then(Column::f64).checked()?.iter();
    let mut of_batch = PlIndexMap::<_, Vec<_>>::default();
    let mut next = 0;
    for ((pid, frame), value) in integers("pid")?.zip(integers("frame")?).zip(values) {
        let series = (std::array::from_fn::<_, 4, _>(|index| texts[index].next().flatten()), pid);
        // Each frame has its counters in the same order.
        if of_batch.get_index(next).is_none_or(|(expected, _)| *expected != series) {
            let entry = of_batch.entry(series);
            next = entry.index();
            entry.or_default();
        }
        of_batch[next].push((frame.unwrap_or_default(), value.unwrap_or(f64::NAN)));
        next += 1;
    }
    for ((texts, pid), mut readings) in of_batch {
        all.entry((texts.map(|text| text.map(String::from)), pid)).or_default().append(&mut readings);
    }
    Ok(())
}

impl Session {
    /// Each counter over the frames after the first: its mean, least and most.
    pub fn counter_stats(&self) -> Result<Dataframe> {
        let columns = ["name", "unit", "kind", "surface", "pid", "frame", "value"].map(named);
        let steady = self.table("counters")?.lazy().filter(named("frame").gt(0)).select(columns);
        let mut by_counter = PlIndexMap::<_, Vec<f64>>::default();
        for (([name, unit, kind, _], _), mut readings) in run::fold(steady, Readings::default(), add)? {
            readings.sort_by_key(|(frame, _)| *frame);
            // The contexts of a process add up in each of its frames, and one null makes the sum a null.
            let combine = if kind.as_deref() == Some("level") { f64::max } else { |a, b| a + b };
            let in_frames = readings
                .chunk_by(|a, b| a.0 == b.0)
                .filter_map(|frame| frame.iter().map(|(_, value)| *value).reduce(combine));
            by_counter
                .entry([name, unit, kind])
                .or_default()
                .extend(in_frames.filter(|value| !value.is_nan()));
        }
        let stats = columns!(by_counter, |([name, unit, kind], values)|
            "name" => name.as_deref(),
            "per_frame" => (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64),
            "min" => values.iter().copied().reduce(f64::min),
            "max" => values.iter().copied().reduce(f64::max),
            "frames" => values.len() as i64,
            "unit" => unit.as_deref(),
            "kind" => kind.as_deref())?;
        Ok(Dataframe::from(stats)
            .with_units(["per_frame", "min", "max"].map(|name| (name, Unit::PerRow)))
            .with_units([("frames", Unit::Count)])
            .shown_whole())
    }
}
