//! Summary statistics of each column.

use super::run::{self, Checked};
use super::{Dataframe, named};
use polars::prelude::*;
use rprof_model::{Result, Unit};

type Statistic = (&'static str, fn(Expr) -> Expr);

const STATISTICS: [Statistic; 7] = [
    ("mean", Expr::mean),
    ("stddev", |values| values.std(1)),
    ("min", Expr::min),
    ("p25", |values| values.quantile(lit(0.25), QuantileMethod::Linear)),
    ("median", Expr::median),
    ("p75", |values| values.quantile(lit(0.75), QuantileMethod::Linear)),
    ("max", Expr::max),
];

impl Dataframe {
    /// A row for each column, with its count, nulls, mean, spread and quartiles.
    pub fn describe(&self) -> Result<Self> {
        let mut rows = DataFrame::empty();
        // A column at a time, so that a huge table is never all in memory.
        for (name, kind) in self.schema.iter() {
            let numbers = kind.is_primitive_numeric().then(|| named(name).cast(DataType::Float64));
            let unit = self.units.get(name).and_then(Unit::name).map_or(lit(NULL), lit);
            let mut row = vec![
                lit(name.clone()).alias("column"),
                unit.cast(DataType::String).alias("unit"),
                named(name).count().cast(DataType::Int64).alias("count"),
                named(name).null_count().cast(DataType::Int64).alias("nulls"),
            ];
            row.extend(STATISTICS.map(|(label, of)| {
                numbers.clone().map_or(lit(NULL), of).cast(DataType::Float64).alias(label)
            }));
            rows.vstack_mut_owned(run::collect(self.repeatable()?.select(row))?).checked()?;
        }
        let units = STATISTICS
            .map(|(label, _)| (label, Unit::PerRow))
            .into_iter()
            .chain([("count", Unit::Count), ("nulls", Unit::Count)]);
        Ok(Self::from(rows).with_units(units).shown_whole())
    }
}
