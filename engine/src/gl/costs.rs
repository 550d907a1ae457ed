//! What calls and frames cost.

use crate::page::Block;
use crate::query::named;
use crate::query::run;
use crate::{Dataframe, Session};
use polars::prelude::*;
use rprof_model::{Error, Result, Unit};

/// A sum that is null where nothing was measured.
fn measured_sum(values: Expr) -> Expr {
    when(values.clone().count().gt(0)).then(values.sum()).otherwise(lit(NULL))
}

impl Session {
    /// The cost of the GL calls by `name`, `program` or `frame`, dearest first.
    pub fn gl_cost(&self, by: &[String]) -> Result<Dataframe> {
        const KEYS: [&str; 4] = ["name", "program", "frame", "gl_thread"];
        if let Some(other) = by.iter().find(|key| !KEYS.contains(&key.as_str())) {
            return Err(Error::unknown("key for `by`", other, KEYS));
        }
        let (duration, keys) = (|| named("duration"), by.iter().map(|key| named(key)).collect::<Vec<_>>());
        let costs = self.table("gl_calls")?.lazy().group_by(&keys).agg([
            len().cast(DataType::Int64).alias("calls"),
            measured_sum(duration()).alias("total"),
            duration().mean().alias("mean"),
            duration().max().alias("max"),
            measured_sum(named("gpu_duration")).alias("gpu"),
            measured_sum(named("pixels")),
            measured_sum(named("bytes")),
        ]);
        let share =
            (named("total").cast(DataType::Float64) * lit(100.0) / named("total").sum()).alias("total_pct");
        let columns = [
            &keys[..],
            &["calls", "total"].map(named),
            &[share],
            &["mean", "max", "gpu", "pixels", "bytes"].map(named),
        ]
        .concat();
        let order = SortMultipleOptions::new()
            .with_nulls_last(true)
            .with_order_descending_multi([true, true].into_iter().chain(by.iter().map(|_| false)));
        let costs =
            costs.select(columns).sort_by_exprs([&["total", "calls"].map(named)[..], &keys].concat(), order);
        let counts = [("calls", Unit::Count), ("pixels", Unit::Count), ("bytes", Unit::Bytes)];
        Ok(Dataframe::new(costs)?
            .with_units(["total", "mean", "max", "gpu"].map(|name| (name, Unit::Duration)))
            .with_units(counts))
    }

    /// For each surface: percentiles of frame time and the 1 % low, with frame 0 apart.
    pub fn frame_stats(&self) -> Result<Dataframe> {
        let steady = || named("duration").filter(named("frame").gt(0)).drop_nulls();
        let percentile =
            |name: &str, share: f64| steady().quantile(lit(share), QuantileMethod::Linear).alias(name);
        let slowest = steady()
            .sort(SortOptions::new().with_order_descending(true))
            .slice(lit(0), (steady().count() + lit(99)).floor_div(lit(100)));
        let stats =
            self.table("frames")?.lazy().group_by_stable(["source", "surface", "pid"].map(named)).agg([
                steady().count().cast(DataType::Int64).alias("frames"),
                (lit(1e9) / steady().mean()).alias("fps"),
                (lit(1e9) / slowest.mean()).alias("low_fps"),
                percentile("p50", 0.5),
                percentile("p90", 0.9),
                percentile("p99", 0.99),
                steady().max().alias("max"),
                named("duration").filter(named("frame").eq(0)).max().alias("startup"),
            ]);
        let times = ["p50", "p90", "p99", "max", "startup"].map(|name| (name, Unit::Duration));
        Ok(Dataframe::from(run::collect(stats)?).with_units(times).with_units([("frames", Unit::Count)]))
    }

    /// The report's parts on frames and calls.
    pub(crate) fn gl_report(&self, limit: usize) -> Result<Vec<Block>> {
        let mut sections = Vec::new();
        let slowest = self.sql("select frame, duration, calls, unattributed, gpu_duration from frames where frame > 0 and duration is not null order by duration desc", &[])?;
        if slowest.count()? > 0 {
            sections.extend([
                ("Frames", self.frame_stats()?, usize::MAX),
                ("Slowest frames", slowest, limit.min(5)),
            ]);
        }
        if self.table("gl_calls")?.count()? > 0 {
            sections.extend([
                ("GL calls by name", self.gl_cost(&["name".into()])?, limit),
                ("Wasteful GL calls", self.lint(&[])?, limit),
            ]);
        }
        let blocks = sections.into_iter().map(|(title, table, limit)| Block::section(title, table, limit));
        Ok(blocks.collect::<Result<Vec<_>>>()?.concat())
    }
}
