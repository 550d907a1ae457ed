//! Subqueries that stand for one value, which polars lacks. Each is run first, and its value takes its place.

use super::text::{Binder, parse};
use crate::query::{Dataframe, Value};
use rprof_model::{Error, Result, error};
use sqlparser::ast::{Cte, Expr, Query, visit_expressions_mut};
use std::ops::ControlFlow;

/// `run` is given queries that have no such subquery left.
pub fn replace(
    query: &mut Query,
    binder: &mut Binder,
    run: &impl Fn(&Query, &Binder) -> Result<Dataframe>,
) -> Result<()> {
    let mut with = query.with.take();
    let named = with.as_mut().map_or(&mut [][..], |with| &mut with.cte_tables);
    for index in 0..named.len() {
        let (earlier, rest) = named.split_at_mut(index);
        replace_in(&mut rest[0].query, earlier, binder, run)?;
    }
    replace_in(query, named, binder, run)?;
    query.with = with;
    Ok(())
}

fn replace_in(
    query: &mut Query,
    named: &[Cte],
    binder: &mut Binder,
    run: &impl Fn(&Query, &Binder) -> Result<Dataframe>,
) -> Result<()> {
    let with: Vec<_> = named.iter().map(ToString::to_string).collect();
    let with = if with.is_empty() { String::new() } else { format!("WITH {}", with.join(", ")) };
    let mut value_of = |subquery: &Query| {
        let whole = parse(&format!("{with} SELECT * FROM ({subquery}) AS inner_query LIMIT 2"), |parser| {
            parser.parse_query()
        })?;
        let rows = run(&whole, binder)
            .map_err(|error| error.within("in a subquery, which cannot refer to the query around it"))?
            .rows(None)?;
        if rows.count() > 1 || rows.width() != 1 {
            return Err(error!("the subquery `{subquery}` must give one value"));
        }
        let value = rows.column(0).next().map_or(Value::Null, Value::into_owned);
        parse(&binder.add(value), |parser| parser.parse_expr())
    };
    let visited = visit_expressions_mut(query, |expr| {
        if let Expr::Subquery(subquery) = expr {
            *expr = value_of(subquery).map_or_else(ControlFlow::<Error, _>::Break, ControlFlow::Continue)?;
        }
        ControlFlow::Continue(())
    });
    visited.break_value().map_or(Ok(()), Err)
}
