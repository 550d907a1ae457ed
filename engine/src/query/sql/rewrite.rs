//! Rewrites the SQL that polars accepts and gets wrong into SQL that it gets right.

use super::default_name;
use super::text::parse;
use rprof_model::{Error, Result};
use sqlparser::ast::{
    Expr, GroupByExpr, Ident, OrderByKind, Query, Select, SelectItem, SetExpr, Value, Visit, VisitMut,
    VisitorMut, visit_expressions,
};
use std::ops::ControlFlow;

const AGGREGATES: [&str; 26] = [
    "array_agg",
    "avg",
    "corr",
    "count",
    "covar",
    "covar_pop",
    "covar_samp",
    "first",
    "group_concat",
    "last",
    "listagg",
    "max",
    "median",
    "min",
    "quantile_cont",
    "quantile_disc",
    "stddev",
    "stddev_samp",
    "stdev",
    "stdev_samp",
    "string_agg",
    "sum",
    "total",
    "var",
    "var_samp",
    "variance",
];

fn is_call_of(expr: &Expr, names: &[&str]) -> bool {
    matches!(expr, Expr::Function(function) if names.contains(&&*function.name.to_string().to_lowercase()))
}

fn is_window(expr: &Expr) -> bool {
    matches!(expr, Expr::Function(function) if function.over.is_some())
}

fn is_aggregate(expr: &Expr) -> bool {
    is_call_of(expr, &AGGREGATES) && !is_window(expr)
}

fn contains(tree: &impl Visit, test: fn(&Expr) -> bool) -> bool {
    visit_expressions(
        tree,
        |expr| if test(expr) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) },
    )
    .is_break()
}

fn quoted(name: String) -> Ident {
    Ident::with_quote('"', name)
}

/// polars would call `sum(weight)` just `weight`, and refuse two such columns.
pub fn name_columns(body: &mut SetExpr) {
    let select = match body {
        SetExpr::Select(select) => select,
        SetExpr::SetOperation { left, right, .. } => {
            return [left, right].into_iter().for_each(|side| name_columns(side));
        }
        SetExpr::Query(query) => return name_columns(&mut query.body),
        _ => return,
    };
    for item in &mut select.projection {
        if let SelectItem::UnnamedExpr(written) = item
            && !matches!(written, Expr::Identifier(_) | Expr::CompoundIdentifier(_))
        {
            *item = SelectItem::ExprWithAlias { alias: quoted(default_name(written)), expr: written.clone() };
        }
    }
}

/// Makes every correction, throughout a query or an expression.
pub fn correct(tree: &mut impl VisitMut) -> Result<()> {
    tree.visit(&mut Corrections).break_value().map_or(Ok(()), Err)
}

struct Corrections;

impl VisitorMut for Corrections {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        group_first(query).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }

    /// polars counts in 32 unsigned bits, which wrap in `count(*) * 1000000` and in a difference.
    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        const UNSIGNED: [&str; 7] =
            ["count", "row_number", "rank", "dense_rank", "length", "char_length", "strpos"];
        if let Expr::BinaryOp { left, right, .. } = expr {
            for operand in
                [left, right].into_iter().filter(|operand| is_call_of(unnested(operand), &UNSIGNED))
            {
                **operand = parse(&format!("CAST({operand} AS BIGINT)"), |parser| parser.parse_expr())
                    .map_or_else(ControlFlow::Break, ControlFlow::Continue)?;
            }
        }
        ControlFlow::Continue(())
    }
}

fn unnested(expr: &Expr) -> &Expr {
    match expr {
        Expr::Nested(inner) => unnested(inner),
        other => other,
    }
}

/// Replaces each key and aggregate by a column of an inner query.
struct Hoist {
    /// The keys, and then the aggregates that have been met.
    columns: Vec<Expr>,
    subqueries: usize,
}

fn inner_column(index: usize) -> Ident {
    quoted(format!("grouped {index}"))
}

impl VisitorMut for Hoist {
    type Break = ();

    fn pre_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.subqueries += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.subqueries -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if self.subqueries == 0 {
            if is_aggregate(expr) && !self.columns.contains(expr) {
                self.columns.push(expr.clone());
            }
            if let Some(index) = self.columns.iter().position(|column| column == expr) {
                *expr = Expr::Identifier(inner_column(index));
            }
        }
        ControlFlow::Continue(())
    }
}

/// Each column of a select with its name, unless it has a `*`.
fn named_items(select: &Select) -> Option<Vec<(Expr, Ident)>> {
    let named = |item: &SelectItem| match item {
        SelectItem::UnnamedExpr(expr) => Some((expr.clone(), quoted(default_name(expr)))),
        SelectItem::ExprWithAlias { expr, alias } => Some((expr.clone(), alias.clone())),
        _ => None,
    };
    select.projection.iter().map(named).collect()
}

/// The column of the result that a number or a name stands for, else the expression itself.
fn resolved<'a>(expr: &'a Expr, items: &'a [(Expr, Ident)]) -> &'a Expr {
    let item = match expr {
        Expr::Identifier(name) => items.iter().find(|(_, alias)| alias.value == name.value),
        Expr::Value(value) => match &value.value {
            Value::Number(digits, _) => {
                digits.parse::<usize>().ok().and_then(|number| items.get(number.checked_sub(1)?))
            }
            _ => None,
        },
        _ => None,
    };
    item.map_or(expr, |(expr, _)| expr)
}

/// In a grouped query, polars works out an aggregate in `ORDER BY` over the finished result, and
/// a window function within each group. So the grouping is done by a query of its own.
fn group_first(query: &mut Query) -> Result<()> {
    let SetExpr::Select(select) = &mut *query.body else { return Ok(()) };
    let is_grouped = !matches!(&select.group_by, GroupByExpr::Expressions(keys, _) if keys.is_empty())
        || select.projection.iter().any(|item| contains(item, is_aggregate));
    let has_window = contains(&select.projection, is_window) || contains(&select.qualify, is_window);
    let goes_wrong =
        is_grouped && (has_window || contains(&query.order_by, |expr| is_aggregate(expr) || is_window(expr)));
    let Some(items) = named_items(select).filter(|_| goes_wrong) else { return Ok(()) };
    let keys: Vec<Expr> = match &select.group_by {
        GroupByExpr::Expressions(keys, _) => keys.iter().map(|key| resolved(key, &items).clone()).collect(),
        GroupByExpr::All(_) => items
            .iter()
            .map(|(expr, _)| expr.clone())
            .filter(|expr| !contains(expr, is_aggregate) && !contains(expr, is_window))
            .collect(),
    };
    let mut outer = parse("SELECT 1 FROM (SELECT 1) AS grouped", |parser| parser.parse_select())?;
    outer.projection =
        items.iter().cloned().map(|(expr, alias)| SelectItem::ExprWithAlias { expr, alias }).collect();
    (outer.distinct, outer.qualify) = (select.distinct.take(), select.qualify.take());
    outer.named_window = std::mem::take(&mut select.named_window);
    let mut hoist = Hoist { columns: keys.clone(), subqueries: 0 };
    _ = (VisitMut::visit(&mut outer.projection, &mut hoist), VisitMut::visit(&mut outer.qualify, &mut hoist));
    if let Some(OrderByKind::Expressions(order)) = query.order_by.as_mut().map(|order| &mut order.kind) {
        for key in order.iter_mut().filter(|key| *resolved(&key.expr, &items) == key.expr) {
            _ = VisitMut::visit(&mut key.expr, &mut hoist);
        }
    }
    // HAVING may use the names of the result, which the inner query no longer has.
    if let Some(having) = &mut select.having {
        _ = VisitMut::visit(having, &mut hoist);
        _ = sqlparser::ast::visit_expressions_mut(having, |expr| {
            if let Expr::Identifier(name) = expr
                && let Some(position) = items.iter().position(|(_, alias)| alias.value == name.value)
                && let SelectItem::ExprWithAlias { expr: hoisted, .. } = &outer.projection[position]
            {
                *expr = Expr::Nested(hoisted.clone().into());
            }
            ControlFlow::<()>::Continue(())
        });
    }
    outer.selection = select.having.take();
    select.group_by = GroupByExpr::Expressions(keys, Vec::new());
    let columns = hoist.columns.into_iter().enumerate();
    select.projection =
        columns.map(|(index, expr)| SelectItem::ExprWithAlias { expr, alias: inner_column(index) }).collect();
    outer.from = vec![parse(&format!("({select}) AS grouped"), |parser| parser.parse_table_and_joins())?];
    **select = outer;
    Ok(())
}
