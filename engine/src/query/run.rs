//! Runs polars queries so that Ctrl-C stops them and their errors read like ours.

use polars::prelude::*;
use polars_error::abort::{QueryAborted, catch_polars_abort, register_polars_abort_mechanism};
use regex::Regex;
use rprof_model::{Error, Result, error, interrupt};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};

/// Lets SIGINT stop a running query. Call it once, after the panic hook is set.
pub fn stop_queries_on_ctrl_c() {
    register_polars_abort_mechanism();
}

pub trait Checked<T> {
    /// With polars' error as a short one of ours.
    fn checked(self) -> Result<T>;
}

impl<T> Checked<T> for PolarsResult<T> {
    fn checked(self) -> Result<T> {
        self.map_err(|error| translate(&error))
    }
}

fn translate(error: &PolarsError) -> Error {
    let text = match error {
        PolarsError::Context { error, .. } | PolarsError::ExprContext { error, .. } => {
            return translate(error);
        }
        other => other.to_string(),
    };
    // The lines after the first are the query plan, and advice for Python.
    let first = text.lines().next().unwrap_or_default();
    let quoted = |text| {
        Regex::new(r#""((?:[^"\\]|\\.)*)""#)
            .map(|quoted| quoted.captures_iter(text).map(|c| c[1].to_string()).collect())
    };
    match (error, quoted(first).unwrap_or_else(|_| Vec::new()).split_first()) {
        (PolarsError::ColumnNotFound(_), Some((name, known))) => Error::unknown("column", name, known),
        // Sums and products are worked out in 128 bits.
        _ if first.contains("from `i128` to `i64` failed") => {
            error!("a sum or a product of whole numbers is too large")
                .help("make one of them a float, as in `1e9`")
        }
        _ => Error::new(
            first.trim_start_matches("sql parser error: ").split(" (os error ").next().unwrap_or(first),
        ),
    }
}

/// Calls into polars, which panics on Ctrl-C and on some queries that it cannot do.
pub fn guarded<T>(call: impl FnOnce() -> PolarsResult<T>) -> Result<T> {
    interrupt::check()?;
    match catch_unwind(AssertUnwindSafe(|| catch_polars_abort(AssertUnwindSafe(call)))) {
        Ok(Ok(result)) => interrupt::check().and(result.checked()),
        Ok(Err(QueryAborted::KeyboardInterrupt)) => Err(Error::interrupted()),
        Ok(Err(QueryAborted::OocOutOfDisk)) => Err(error!("the query ran out of disk space")),
        Err(panic) => {
            interrupt::check()?;
            let cause =
                panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(error!(
                "the query failed: {}",
                cause.and_then(|cause| cause.lines().next()).unwrap_or("no cause given")
            ))
        }
    }
}

pub fn collect(plan: LazyFrame) -> Result<DataFrame> {
    guarded(|| plan.collect_with_engine(Engine::Streaming).map(|result| result.unwrap_single()))
}

/// Passes a query's rows to `step` a batch at a time and in order, so that they are never all in memory.
pub fn fold<S: Send + 'static>(
    plan: LazyFrame,
    state: S,
    step: impl Fn(&mut S, DataFrame) -> Result<()> + Send + Sync + 'static,
) -> Result<S> {
    let shared = Arc::new(Mutex::new(Some(Ok(state))));
    let for_sink = Arc::clone(&shared);
    let take_batch = move |batch| {
        let mut slot = for_sink.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(Ok(state)) = &mut *slot
            && let Err(error) = step(state, batch)
        {
            *slot = Some(Err(error));
        }
        let should_stop = !matches!(*slot, Some(Ok(_)));
        Ok(should_stop)
    };
    collect(plan.sink_batches(PlanCallback::new(take_batch), true, None).checked()?)?;
    let state = shared.lock().unwrap_or_else(PoisonError::into_inner).take();
    state.expect("the state is taken only here")
}
