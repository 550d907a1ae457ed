//! One `select`, from its rows to its result.

use super::aggregate::sorting;
use super::from::Relation;
use super::grouping::{Grouping, column_name, unnested};
use super::planner::Planner;
use super::scope::{Item, Scope};
use super::text::{refuse, refuse_rest};
use super::{contains, default_name, is_aggregate, is_window, unquote, varies};
use crate::query::{groups, named};
use polars::prelude::*;
use rprof_model::{Result, error};
use sqlparser::ast::{
    self, Distinct, ExcludeSelectItem, FunctionArg, FunctionArgExpr, FunctionArguments, GroupByExpr, Ident,
    OrderByExpr, OrderByOptions, Select, SelectItem, SelectItemQualifiedWildcardKind,
    WildcardAdditionalOptions,
};
use std::mem::{replace, take};

/// What a `select` computes for each row, or each group, with its names resolved.
struct Computed {
    items: Vec<Item>,
    having: Option<ast::Expr>,
    qualify: Option<ast::Expr>,
    order: Vec<(ast::Expr, OrderByOptions)>,
    distinct_on: Vec<ast::Expr>,
}

impl Computed {
    fn all(&mut self) -> impl Iterator<Item = &mut ast::Expr> {
        let (items, order) = (self.items.iter_mut(), self.order.iter_mut());
        let conditions = self.having.iter_mut().chain(&mut self.qualify);
        items
            .map(|item| &mut item.expr)
            .chain(conditions)
            .chain(order.map(|(key, _)| key))
            .chain(&mut self.distinct_on)
    }
}

/// The argument of `unnest(…)`.
fn to_unnest(expr: &ast::Expr) -> Option<&ast::Expr> {
    let ast::Expr::Function(ast::Function { name, args: FunctionArguments::List(list), .. }) = expr else {
        return None;
    };
    match &list.args[..] {
        [FunctionArg::Unnamed(FunctionArgExpr::Expr(lists))] if name.to_string() == "unnest" => Some(lists),
        _ => None,
    }
}

fn each_once(names: &[PlSmallStr]) -> Selector {
    cols(names.iter().cloned().collect::<std::collections::BTreeSet<_>>())
}

fn wildcard(
    scope: &Scope,
    table: Option<&Ident>,
    mut options: WildcardAdditionalOptions,
) -> Result<Vec<Item>> {
    let left_out = match options.opt_exclude.take() {
        Some(ExcludeSelectItem::Single(name)) => vec![name],
        Some(ExcludeSelectItem::Multiple(names)) => names,
        None => Vec::new(),
    };
    refuse_rest(&options, "")?;
    let mut fields = scope.visible(table)?;
    for name in left_out.iter().filter_map(|name| name.0.last()?.as_ident()) {
        let column = &scope.field(table, name)?.column;
        fields.retain(|field| field.column != *column);
    }
    Ok(fields.into_iter().map(|field| Item { name: field.name.clone(), expr: field.expr() }).collect())
}

impl Planner<'_> {
    fn items(&mut self, projection: Vec<SelectItem>, scope: &Scope) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        for item in projection {
            match item {
                SelectItem::UnnamedExpr(written) => {
                    let expr = self.resolve(&written, scope)?;
                    let field = scope.fields.iter().find(|field| field.expr() == expr);
                    let name = field.map_or_else(|| default_name(&written), |field| field.name.clone());
                    items.push(Item { name, expr });
                }
                SelectItem::ExprWithAlias { expr, alias } => {
                    items.push(Item { name: unquote(&alias), expr: self.resolve(&expr, scope)? });
                }
                SelectItem::Wildcard(options) => items.extend(wildcard(scope, None, options)?),
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(table),
                    options,
                ) => {
                    items.extend(wildcard(scope, table.0.last().and_then(|part| part.as_ident()), options)?);
                }
                other => return Err(refuse(other)),
            }
        }
        if items.is_empty() {
            return Err(error!("the query selects no column"));
        }
        let mut taken = foldhash::HashSet::default();
        for item in &mut items {
            let name = item.name.clone();
            while !taken.insert(item.name.clone()) {
                item.name =
                    if item.name == name { format!("{name}_right") } else { format!("{}_", item.name) };
            }
        }
        Ok(items)
    }

    /// A key of `group by`, or of `order by`, where an item's name comes before a column's.
    fn key(&mut self, written: &ast::Expr, scope: &Scope, is_order: bool) -> Result<ast::Expr> {
        match written {
            ast::Expr::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. }) => {
                let item =
                    digits.parse::<usize>().ok().and_then(|number| scope.items.get(number.checked_sub(1)?));
                item.map(|item| item.expr.clone()).ok_or_else(|| error!("the result has no column {digits}"))
            }
            ast::Expr::Identifier(name) if is_order && let Some(item) = scope.item(name) => {
                Ok(item.expr.clone())
            }
            _ => self.resolve(written, scope),
        }
    }

    fn order(&mut self, keys: Vec<OrderByExpr>, scope: &Scope) -> Result<Vec<(ast::Expr, OrderByOptions)>> {
        match &keys[..] {
            [only] if only.expr.to_string().eq_ignore_ascii_case("all") => {
                Ok(scope.items.iter().map(|item| (item.expr.clone(), only.options)).collect())
            }
            _ => keys.iter().map(|key| Ok((self.key(&key.expr, scope, true)?, key.options))).collect(),
        }
    }

    /// `rows` stands in for its `from`, if it is given.
    pub(super) fn select(
        &mut self,
        mut select: Select,
        rows: Option<Relation>,
        order: Vec<OrderByExpr>,
    ) -> Result<LazyFrame> {
        let mut relation = rows.map_or_else(|| self.from(take(&mut select.from)), Ok)?;
        let outer_windows = replace(&mut self.windows, take(&mut select.named_window));
        relation.scope.items = self.items(take(&mut select.projection), &relation.scope)?;
        if let Some(condition) = select.selection.take() {
            relation = self.filtered(relation, condition)?;
        }
        let scope = &relation.scope;
        let (distinct, items) = (select.distinct.take(), scope.items.clone());
        let on = if let Some(Distinct::On(keys)) = &distinct { &keys[..] } else { &[] };
        let mut computed = Computed {
            items,
            having: select.having.take().map(|test| self.resolve(&test, scope)).transpose()?,
            qualify: select.qualify.take().map(|test| self.resolve(&test, scope)).transpose()?,
            order: self.order(order, scope)?,
            distinct_on: on.iter().map(|key| self.key(key, scope, true)).collect::<Result<_>>()?,
        };
        let is_plain = |expr: &ast::Expr| !contains(expr, is_aggregate) && !contains(expr, is_window);
        let keys: Vec<_> =
            match replace(&mut select.group_by, GroupByExpr::Expressions(Vec::new(), Vec::new())) {
                GroupByExpr::Expressions(keys, more) if more.is_empty() => {
                    keys.iter().map(|key| self.key(key, scope, false)).collect::<Result<_>>()?
                }
                GroupByExpr::All(more) if more.is_empty() => scope
                    .items
                    .iter()
                    .map(|item| item.expr.clone())
                    .filter(|expr| is_plain(expr) && varies(expr))
                    .collect(),
                other => return Err(refuse(other)),
            };
        if !keys.iter().all(is_plain) {
            return Err(error!("`group by` cannot have an aggregate or a window"));
        }
        refuse_rest(&select, "SELECT")?;
        self.windows = outer_windows;
        if !keys.is_empty()
            || computed.having.is_some()
            || computed.all().any(|expr| contains(expr, is_aggregate))
        {
            relation.rows = self.grouped(&mut relation, keys, &mut computed)?;
        }
        self.result(relation, computed, distinct == Some(Distinct::Distinct))
    }

    fn grouped(
        &mut self,
        relation: &mut Relation,
        keys: Vec<ast::Expr>,
        computed: &mut Computed,
    ) -> Result<LazyFrame> {
        let (schema, key_count, item_count) = (relation.schema()?, keys.len(), computed.items.len());
        let mut grouping = Grouping { columns: keys, scope: &relation.scope, sees_items: false };
        let mut translator = self.translator(&schema);
        for (index, expr) in computed.all().enumerate() {
            grouping.sees_items = index >= item_count;
            let written = expr.clone();
            // A column outside any aggregate may be inside a function that we do not know, which is the cause to give.
            grouping.refer(expr).map_err(|error| translator.translate(&written).err().unwrap_or(error))?;
        }
        let column = |(index, expr)| Ok(translator.translate(expr)?.alias(column_name(index)));
        let mut keys = grouping.columns.iter().enumerate().map(column).collect::<Result<Vec<_>>>()?;
        let (aggregates, rows) = (keys.split_off(key_count), relation.rows.clone());
        Ok(match (key_count, aggregates.len()) {
            (0, 0) => rows.select([len()]),
            // In just this form, polars takes it from a file's footer.
            (0, 1) if aggregates[0] == len().cast(DataType::Int64).alias(column_name(0)) => {
                rows.select([len().alias(column_name(0))])
            }
            (0, _) => rows.select(aggregates),
            _ => groups::grouped(rows, keys, aggregates, relation.coder.as_ref())?,
        })
    }

    fn result(&mut self, mut relation: Relation, computed: Computed, is_distinct: bool) -> Result<LazyFrame> {
        let schema = relation.schema()?;
        let (mut translator, mut rows) = (self.translator(&schema), relation.rows);
        if let Some(test) = &computed.having {
            rows = rows.filter(translator.condition(test, &"having")?);
        }
        let qualify = computed.qualify.map(|test| translator.condition(&test, &"qualify")).transpose()?;

        // Everything is computed in one step, so that each window sees every row.
        let mut columns: Vec<(&ast::Expr, Expr)> = Vec::new();
        let mut column = |written| -> Result<PlSmallStr> {
            let known = columns.iter().position(|(known, _)| *known == unnested(written));
            let name = PlSmallStr::from(format!(" result {}", known.unwrap_or(columns.len())));
            if known.is_none() {
                let expr = translator.translate(to_unnest(written).unwrap_or(written))?;
                columns.push((unnested(written), expr.alias(name.clone())));
            }
            Ok(name)
        };
        let shown = computed.items.iter().map(|item| column(&item.expr)).collect::<Result<Vec<_>>>()?;
        let order = computed.order.iter().map(|(key, how)| Ok((named(&column(key)?), *how)));
        let (mut order, mut seen) = (order.collect::<Result<Vec<_>>>()?, foldhash::HashSet::default());
        order.retain(|(key, _)| seen.insert(key.clone()));
        let (keys, options) = sorting(&order);
        let distinct_on = computed.distinct_on.iter().map(&mut column).collect::<Result<Vec<_>>>()?;
        let lists = computed.items.iter().zip(&shown).filter(|(item, _)| to_unnest(&item.expr).is_some());
        let lists: Vec<_> = lists.map(|(_, name)| name.clone()).collect();
        let mut columns: Vec<_> = columns.into_iter().map(|(_, expr)| expr).collect();
        columns.extend(qualify.clone().map(|test| test.alias(" qualifies")));
        rows = rows.with_columns(columns);

        if qualify.is_some() {
            rows = rows.filter(named(" qualifies"));
        }
        if !lists.is_empty() {
            rows =
                rows.explode(each_once(&lists), ExplodeOptions { empty_as_null: false, keep_nulls: false });
        }
        if is_distinct {
            rows = rows.unique_stable(Some(each_once(&shown)), UniqueKeepStrategy::Any);
        }
        if !keys.is_empty() {
            rows = rows.sort_by_exprs(keys, options);
        }
        if !distinct_on.is_empty() {
            rows = rows.unique_stable(Some(each_once(&distinct_on)), UniqueKeepStrategy::First);
        }
        let shown = shown.iter().zip(&computed.items).map(|(column, item)| named(column).alias(&item.name));
        Ok(rows.select(shown.collect::<Vec<_>>()))
    }
}
