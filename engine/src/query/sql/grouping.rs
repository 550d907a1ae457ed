//! `group by`: what is computed in each group, and how the rest of a query refers to it.

use super::scope::{Scope, column};
use super::{contains, is_aggregate, is_window, replace_with, varies};
use rprof_model::{Error, Result, error};
use sqlparser::ast::{Expr, Ident, VisitMut, VisitorMut};
use std::ops::ControlFlow;

pub struct Grouping<'a> {
    /// The keys, and then the aggregates that have been met.
    pub columns: Vec<Expr>,
    pub scope: &'a Scope,
    /// Whether a name that is both a column's and an item's may mean the item, as in `having weight > 5`.
    pub sees_items: bool,
}

pub fn column_name(index: usize) -> String {
    format!("grouped {index}")
}

pub fn unnested(expr: &Expr) -> &Expr {
    match expr {
        Expr::Nested(inner) => unnested(inner),
        other => other,
    }
}

impl Grouping<'_> {
    /// Replaces each key and aggregate by its column of the groups.
    pub fn refer(&mut self, expr: &mut Expr) -> Result<()> {
        expr.visit(self).break_value().map_or(Ok(()), Err)
    }

    fn replacement(&mut self, expr: &Expr) -> Result<Option<Expr>> {
        if is_aggregate(expr) && !self.columns.contains(expr) {
            if contains(expr, |part| part != expr && is_aggregate(part) || is_window(part)) {
                return Err(
                    error!("an aggregate cannot have another, or a window, inside it").help("use a subquery")
                );
            }
            self.columns.push(expr.clone());
        }
        if let Some(index) =
            self.columns.iter().position(|known| unnested(known) == expr).filter(|_| varies(expr))
        {
            return Ok(Some(column(&column_name(index))));
        }
        let Some(field) = self.scope.fields.iter().find(|field| field.expr() == *expr) else {
            return Ok(None);
        };
        let Some(item) = self.scope.item(&Ident::new(&field.name)).filter(|_| self.sees_items) else {
            return Err(error!("column '{}' must be in `group by`, or inside an aggregate", field.name));
        };
        let mut meaning = item.expr.clone();
        self.sees_items = false;
        self.refer(&mut meaning)?;
        self.sees_items = true;
        Ok(Some(Expr::Nested(meaning.into())))
    }
}

impl VisitorMut for Grouping<'_> {
    type Break = Error;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        replace_with(self.replacement(expr), expr)
    }
}
