//! Joins on any condition, of two frames that have no column name in common.

use crate::query::{named, run};
use polars::prelude::*;
use rprof_model::Result;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Inner,
    Left,
    Right,
    Full,
    /// The left's rows that have a match.
    Semi,
    /// Those that have none.
    Anti,
}

/// Pairs of a left and a right expression that are equal.
type Keys = (Vec<Expr>, Vec<Expr>);

fn by_keys(left: LazyFrame, right: LazyFrame, keys: Keys, how: JoinType, nulls_match: bool) -> LazyFrame {
    let join = left.join_builder().with(right).left_on(keys.0).right_on(keys.1).how(how);
    join.join_nulls(nulls_match).coalesce(JoinCoalesce::KeepColumns).finish()
}

fn inner(left: LazyFrame, right: LazyFrame, keys: Keys, others: Vec<Expr>) -> LazyFrame {
    // polars makes a range join of a cross join and comparisons.
    let pairs = if keys.0.is_empty() {
        left.cross_join(right, None)
    } else {
        by_keys(left, right, keys, JoinType::Inner, false)
    };
    others.into_iter().fold(pairs, LazyFrame::filter)
}

pub fn join(
    mut left: LazyFrame,
    mut right: LazyFrame,
    kind: Kind,
    conditions: Vec<Expr>,
) -> Result<LazyFrame> {
    let how = match kind {
        Kind::Right => return join(right, left, Kind::Left, conditions),
        Kind::Inner => JoinType::Inner,
        Kind::Left => JoinType::Left,
        Kind::Full => JoinType::Full,
        Kind::Semi => JoinType::Semi,
        Kind::Anti => JoinType::Anti,
    };
    let schemas = [run::guarded(|| left.collect_schema())?, run::guarded(|| right.collect_schema())?];
    let used = |side: usize, exprs: &[Expr]| -> Vec<PlSmallStr> {
        let all: Vec<_> = exprs.iter().flat_map(|expr| expr.clone().meta().root_names()).collect();
        schemas[side].iter_names().filter(|name| all.contains(name)).cloned().collect()
    };
    // The type of an expression that uses one side alone.
    let type_on = |side: usize, expr: &Expr| {
        let uses = |side| !used(side, std::slice::from_ref(expr)).is_empty();
        Some(expr.to_field(&schemas[side]).ok().filter(|_| uses(side) && !uses(1 - side))?.dtype)
    };
    let (mut keys, mut others) = (Keys::default(), Vec::new());
    for condition in &conditions {
        let pair = match condition {
            Expr::BinaryExpr { left: a, op: Operator::Eq, right: b } => [(&**a, &**b), (&**b, &**a)]
                .into_iter()
                .find(|(a, b)| type_on(0, a).is_some_and(|kind| Some(kind) == type_on(1, b))),
            _ => None,
        };
        match pair {
            Some((a, b)) if !keys.0.contains(a) && !keys.1.contains(b) => {
                keys.extend([(a.clone(), b.clone())])
            }
            None if kind != Kind::Full && type_on(1, condition).is_some() => {
                right = right.filter(condition.clone())
            }
            _ => others.push(condition.clone()),
        }
    }
    if kind == Kind::Inner {
        return Ok(inner(left, right, keys, others));
    }
    if others.is_empty() && !keys.0.is_empty() {
        return Ok(by_keys(left, right, keys, how, false));
    }

    // Whether a row has a match depends only on the columns that the conditions use. So the matches of their
    // distinct values are found, and are joined back by those values. One column is always among them.
    let [of_left, of_right] = [0, 1].map(|side| match used(side, &conditions) {
        names if names.is_empty() => schemas[side].iter_names().take(1).cloned().collect(),
        names => names,
    });
    let columns = |names: &[PlSmallStr]| names.iter().map(|name| named(name)).collect::<Vec<_>>();
    let copies: Vec<PlSmallStr> = of_left.iter().map(|name| format!("{name} matched").into()).collect();
    let distinct = left.clone().select(columns(&of_left)).unique(None, UniqueKeepStrategy::Any);
    let matches = inner(distinct, right.clone(), keys, others).rename(&of_left, &copies, true);
    let back = (columns(&of_left), columns(&copies));
    if matches!(kind, Kind::Semi | Kind::Anti) {
        return Ok(by_keys(left, matches, back, how, true));
    }
    let joined = by_keys(left, matches.clone(), back, JoinType::Left, true).drop(cols(copies));
    if kind == Kind::Left {
        return Ok(joined);
    }
    let unmatched = by_keys(right, matches, (columns(&of_right), columns(&of_right)), JoinType::Anti, true);
    run::guarded(|| concat_lf_diagonal([joined, unmatched], UnionArgs::default()))
}
