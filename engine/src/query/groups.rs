//! Groups rows. A key that is looked up, such as `symbol`, is grouped as a number, and named afterwards.

use super::looked_up_in;
use polars::prelude::*;
use rprof_model::Result;

/// A column as numbers of type `u32`, and the value that each stands for.
pub struct Coded {
    pub codes: Expr,
    pub values: Column,
}

/// Gives that form of a table's column, if it has one.
pub type Coder = Arc<dyn Fn(&str) -> Result<Option<Coded>> + Send + Sync>;

/// Each key has an alias.
pub fn grouped(
    rows: LazyFrame,
    mut keys: Vec<Expr>,
    aggregates: Vec<Expr>,
    coder: Option<&Coder>,
) -> Result<LazyFrame> {
    let mut named = Vec::new();
    for key in &mut keys {
        if let (Expr::Alias(inner, name), Some(coder)) = (key.clone(), coder)
            && let Expr::Column(column) = &*inner
            && let Some(Coded { codes, values }) = coder(column)?
        {
            named.push(looked_up_in(&name, values.with_name(name.clone())));
            *key = codes.alias(name);
        }
    }
    Ok(rows.group_by(keys).agg(aggregates).with_columns(named))
}
