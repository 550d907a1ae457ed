//! The list of GL instruments.

use crate::Dataframe;
use crate::query::columns;
use polars::prelude::*;
use rprof_collectors::instruments::availability;
use rprof_model::Result;
use rprof_probe_shared::gl::Joining;

/// Each GL instrument, with its source on the driver of `display`, or why it has none.
pub fn gl_instruments(display: Option<&str>) -> Result<Dataframe> {
    let table = columns!(availability(display), |row|
        "name" => row.instrument.name,
        "available" => row.is_available,
        "source" => row.instrument.source.name(),
        "reason" => row.reason.clone(),
        "unit" => row.instrument.unit,
        "kind" => if row.instrument.joining == Joining::Sum { "amount" } else { "level" },
        "detail" => row.instrument.doc)?;
    Ok(Dataframe::from(table).shown_whole())
}
