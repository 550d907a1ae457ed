//! A whole query as a polars plan: `with`, unions, subqueries and limits.
//!
//! polars can plan SQL itself, but it gives wrong answers to common joins, groups and windows.

use super::expression::Translator;
use super::scope::Scope;
use super::text::{Binder, parse, refuse, refuse_rest};
use super::{Units, unquote};
use crate::query::groups::Coder;
use crate::query::{Dataframe, named, run};
use polars::prelude::*;
use rprof_model::{Error, Result, error};
use sqlparser::ast::{
    self, LimitClause, NamedWindowDefinition, NamedWindowExpr, OrderByExpr, OrderByKind, Query, SelectItem,
    SetExpr, SetOperator, SetQuantifier, VisitMut, VisitorMut, WindowSpec, WindowType,
};
use std::mem::{replace, take};
use std::ops::ControlFlow;

pub struct Planner<'a> {
    pub binder: &'a mut Binder,
    /// The tables that `source` has.
    pub names: &'a [&'a str],
    pub source: &'a dyn Fn(&str) -> Result<Dataframe>,
    /// Those of the tables that have been used.
    pub units: Units,
    pub origin: Option<u64>,
    /// What `with` has named so far, innermost last.
    pub common: Vec<(String, LazyFrame)>,
    /// What `window` names in the `select` at hand.
    pub windows: Vec<NamedWindowDefinition>,
    /// How many columns have had each name.
    pub column_names: foldhash::HashMap<String, usize>,
}

impl Planner<'_> {
    pub(super) fn translator<'t>(&'t mut self, schema: &'t Schema) -> Translator<'t> {
        Translator { binder: self.binder, schema }
    }

    /// A name that no other column has. It is like the one given, since polars' messages show it.
    pub(super) fn new_name(&mut self, like: &str) -> String {
        let plain = like.replace(|c: char| !c.is_alphanumeric(), "_");
        match *self.column_names.entry(plain.clone()).and_modify(|count| *count += 1).or_insert(1) {
            1 => plain,
            count => format!("{plain} ({count})"),
        }
    }

    pub(super) fn table(&mut self, name: &str) -> Result<(LazyFrame, Option<Coder>)> {
        if let Some((_, rows)) = self.common.iter().rfind(|(known, _)| known.eq_ignore_ascii_case(name)) {
            return Ok((rows.clone(), None));
        }
        let Some(known) = self.names.iter().find(|known| known.eq_ignore_ascii_case(name)) else {
            let common = self.common.iter().map(|(name, _)| &**name);
            return Err(Error::unknown("table", name, self.names.iter().copied().chain(common)));
        };
        let table = (self.source)(known)?;
        self.units.add_missing(&table.units);
        self.origin = self.origin.or(table.origin);
        Ok((table.lazy(), table.coder))
    }

    pub fn query(&mut self, mut query: Query) -> Result<LazyFrame> {
        let outer_count = self.common.len();
        if let Some(with) = query.with.take_if(|with| !with.recursive) {
            for common in with.cte_tables {
                let rows = Self::renamed(self.query(*common.query)?, &common.alias)?;
                self.common.push((unquote(&common.alias.name), rows));
            }
        }
        let order = match query.order_by.take().map(|order| order.kind) {
            Some(OrderByKind::Expressions(keys)) => keys,
            Some(OrderByKind::All(options)) => {
                vec![OrderByExpr { expr: ast::Expr::Identifier("all".into()), options, with_fill: None }]
            }
            None => Vec::new(),
        };
        let (offset, limit) = match query.limit_clause.take() {
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) if limit_by.is_empty() => {
                (offset.map(|offset| offset.value), limit)
            }
            Some(other) => return Err(refuse(other)),
            None => (None, None),
        };
        let limit = query
            .fetch
            .take_if(|fetch| !fetch.percent && !fetch.with_ties && fetch.quantity.is_some())
            .map_or(limit, |fetch| fetch.quantity);
        let all = parse("SELECT *", |parser| parser.parse_select())?;
        let body = replace(&mut *query.body, SetExpr::Select(all.clone().into()));
        refuse_rest(&query, "SELECT *")?;
        let rows = match body {
            SetExpr::Select(select) => self.select(*select, None, order)?,
            other => {
                let rows = self.body(other)?;
                let relation = self.relation(rows, None, None)?;
                self.select(all, Some(relation), order)?
            }
        };
        self.common.truncate(outer_count);
        let no_columns = Schema::default();
        let translator = self.translator(&no_columns);
        let [offset, limit] =
            [offset, limit].map(|count| count.map(|count| translator.count(&count)).transpose());
        Ok(match (offset?, limit?) {
            (None, None) => rows,
            (offset, limit) => rows.slice(
                offset.unwrap_or(0),
                limit.and_then(|limit| limit.try_into().ok()).unwrap_or(IdxSize::MAX),
            ),
        })
    }

    fn body(&mut self, body: SetExpr) -> Result<LazyFrame> {
        match body {
            SetExpr::Select(select) => self.select(*select, None, Vec::new()),
            SetExpr::Query(query) => self.query(*query),
            SetExpr::Values(values) => {
                let mut select = parse("SELECT 1", |parser| parser.parse_select())?;
                let row = |row: ast::Parens<Vec<ast::Expr>>| {
                    let item = |(index, expr)| SelectItem::ExprWithAlias {
                        expr,
                        alias: format!("col{index}").as_str().into(),
                    };
                    select.projection = row.content.into_iter().enumerate().map(item).collect();
                    self.select(select.clone(), None, Vec::new())
                };
                stacked(values.rows.into_iter().map(row).collect::<Result<_>>()?)
            }
            SetExpr::SetOperation { mut left, op, set_quantifier, right } => {
                // A chain of unions is one step of the plan.
                let mut sides = vec![*right];
                while let SetExpr::SetOperation {
                    left: first,
                    op: SetOperator::Union,
                    set_quantifier: own,
                    right,
                } = &*left
                    && (op, *own) == (SetOperator::Union, set_quantifier)
                {
                    sides.push((**right).clone());
                    left = first.clone();
                }
                let sides = sides.into_iter().chain([*left]).rev().map(|side| self.body(side));
                combined(sides.collect::<Result<_>>()?, op, set_quantifier)
            }
            other => Err(refuse(other)),
        }
    }

    /// With its subqueries run, its windows spelled out, and its names replaced by what they stand for.
    pub(super) fn resolve(&mut self, written: &ast::Expr, scope: &Scope) -> Result<ast::Expr> {
        let mut expr = written.clone();
        expr.visit(self).break_value().map_or(Ok(()), Err)?;
        scope.resolve(&mut expr).map(|()| expr)
    }

    fn run(&mut self, subquery: &Query, limit: IdxSize) -> Result<DataFrame> {
        let rows = self.query(subquery.clone());
        let rows =
            rows.map_err(|error| error.within("in a subquery, which cannot refer to the query around it"))?;
        run::collect(rows.limit(limit))
    }

    fn one_column(&mut self, subquery: &Query, limit: IdxSize) -> Result<Series> {
        match self.run(subquery, limit)?.columns() {
            [only] => Ok(only.as_materialized_series().rechunk()),
            _ => Err(error!("the subquery `{subquery}` must give one column")),
        }
    }

    fn spell_out(&self, over: &mut WindowType) {
        let mut window = match over.clone() {
            WindowType::NamedWindow(name) => WindowSpec {
                window_name: Some(name),
                partition_by: Vec::new(),
                order_by: Vec::new(),
                window_frame: None,
            },
            WindowType::WindowSpec(window) => window,
        };
        // A window builds on an earlier one.
        for NamedWindowDefinition(name, definition) in self.windows.iter().rev() {
            if let NamedWindowExpr::WindowSpec(base) = definition
                && window.window_name.as_ref() == Some(name)
            {
                window.window_name.clone_from(&base.window_name);
                window.partition_by.extend(base.partition_by.clone());
                window.order_by = [base.order_by.clone(), take(&mut window.order_by)].concat();
                window.window_frame = window.window_frame.or(base.window_frame.clone());
            }
        }
        *over = WindowType::WindowSpec(window);
    }

    fn prepare(&mut self, expr: &mut ast::Expr) -> Result<()> {
        match expr {
            ast::Expr::Subquery(subquery) => {
                let values = self.one_column(subquery, 2)?;
                if values.len() > 1 {
                    return Err(error!("the subquery `{subquery}` must give one value"));
                }
                *expr = self.binder.mark(lit(values.first()), values.dtype().clone());
            }
            ast::Expr::Exists { subquery, negated } => {
                let has_rows = self.run(subquery, 1)?.height() > 0;
                *expr = self.binder.mark(lit(has_rows != *negated), DataType::Boolean);
            }
            ast::Expr::InSubquery { expr: value, subquery, negated } => {
                let values = self.one_column(subquery, IdxSize::MAX)?;
                let kind = DataType::List(values.dtype().clone().into());
                let array_expr =
                    self.binder.mark(lit(Scalar::new(kind.clone(), AnyValue::List(values))), kind).into();
                *expr = ast::Expr::InUnnest { expr: value.clone(), array_expr, negated: *negated };
            }
            ast::Expr::Function(function) => {
                // So that it is the same expression wherever it is repeated.
                function.name = ast::Ident::new(function.name.to_string().to_lowercase()).into();
                function.over.iter_mut().for_each(|over| self.spell_out(over));
            }
            _ => {}
        }
        Ok(())
    }
}

impl VisitorMut for Planner<'_> {
    type Break = Error;

    fn pre_visit_expr(&mut self, expr: &mut ast::Expr) -> ControlFlow<Error> {
        self.prepare(expr).map_or_else(ControlFlow::Break, ControlFlow::Continue)
    }
}

fn names(rows: &mut LazyFrame) -> Result<Vec<PlSmallStr>> {
    Ok(run::guarded(|| rows.collect_schema())?.iter_names_cloned().collect())
}

/// One below another, under the column names of the first.
fn stacked(mut parts: Vec<LazyFrame>) -> Result<LazyFrame> {
    let first = parts.first_mut().map(names).transpose()?.unwrap_or_default();
    for part in &mut parts {
        let own = names(part)?;
        if own.len() != first.len() {
            return Err(error!(
                "rows of {} and of {} columns cannot be put together",
                first.len(),
                own.len()
            ));
        }
        let renamed = own.iter().zip(&first).map(|(own, name)| named(own).alias(name.clone()));
        *part = take(part).select(renamed.collect::<Vec<_>>());
    }
    run::guarded(|| concat(parts, UnionArgs { to_supertypes: true, ..UnionArgs::default() }))
}

fn combined(
    mut sides: Vec<LazyFrame>,
    operator: SetOperator,
    quantifier: SetQuantifier,
) -> Result<LazyFrame> {
    const IS_RIGHT: &str = " is right";
    let distinct = |rows: LazyFrame| rows.unique_stable(None, UniqueKeepStrategy::Any);
    let by_name = |sides| {
        run::guarded(|| concat_lf_diagonal(sides, UnionArgs { to_supertypes: true, ..UnionArgs::default() }))
    };
    match (operator, quantifier) {
        (SetOperator::Union, SetQuantifier::All) => stacked(sides),
        (SetOperator::Union, SetQuantifier::AllByName) => by_name(sides),
        (SetOperator::Union, SetQuantifier::None | SetQuantifier::Distinct) => stacked(sides).map(distinct),
        (SetOperator::Union, _) => by_name(sides).map(distinct),
        (_, SetQuantifier::None | SetQuantifier::Distinct) => {
            let columns: Vec<_> = names(&mut sides[0])?.iter().map(|name| named(name)).collect();
            let marked =
                sides.into_iter().zip([0, 1]).map(|(rows, side)| rows.with_column(lit(side).alias(IS_RIGHT)));
            let is_in_left = named(IS_RIGHT).min().eq(0);
            let is_kept =
                is_in_left.and(named(IS_RIGHT).max().eq(i32::from(operator == SetOperator::Intersect)));
            let groups = stacked(marked.collect())?.group_by_stable(&columns).agg([is_kept.alias(IS_RIGHT)]);
            Ok(groups.filter(named(IS_RIGHT)).select(columns))
        }
        _ => Err(refuse(format!("{operator} {quantifier}"))),
    }
}
