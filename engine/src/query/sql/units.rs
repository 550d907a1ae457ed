//! Follows units through SQL, so that `sum(duration)` is still shown as a time.

use super::default_name;
use foldhash::HashMap;
use rprof_model::Unit;
use sqlparser::ast::{
    BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Query, SelectItem, SetExpr,
    TableFactor,
};

/// The functions whose result has the unit of their first argument.
const KEEPING: [&str; 22] = [
    "abs",
    "avg",
    "ceil",
    "coalesce",
    "first",
    "first_value",
    "floor",
    "greatest",
    "ifnull",
    "lag",
    "last",
    "last_value",
    "lead",
    "least",
    "max",
    "median",
    "min",
    "nullif",
    "quantile_cont",
    "quantile_disc",
    "round",
    "sum",
];

/// The unit of each column that has one.
#[derive(Clone, Debug, Default)]
pub struct Units(HashMap<String, Unit>);

impl Units {
    /// A name that ends in `_pct` is a share, whoever made it.
    pub fn get(&self, column: &str) -> Option<Unit> {
        self.0.get(column).copied().or(column.ends_with("_pct").then_some(Unit::Percent))
    }

    pub fn set(&mut self, column: &str, unit: Option<Unit>) {
        match unit {
            Some(unit) => self.0.insert(column.into(), unit),
            None => self.0.remove(column),
        };
    }

    pub fn add_missing(&mut self, other: &Self) {
        for (column, unit) in &other.0 {
            self.0.entry(column.clone()).or_insert(*unit);
        }
    }

    pub fn of(&self, expr: &Expr) -> Option<Unit> {
        match expr {
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) => self.get(&default_name(expr)),
            Expr::Nested(inner) | Expr::UnaryOp { expr: inner, .. } | Expr::Cast { expr: inner, .. } => {
                self.of(inner)
            }
            Expr::Case { conditions, else_result, .. } => conditions
                .iter()
                .map(|when| &when.result)
                .chain(else_result.as_deref())
                .find_map(|result| self.of(result)),
            Expr::BinaryOp { left, op, right } => match (self.of(left), op, self.of(right)) {
                (Some(Unit::Timestamp), BinaryOperator::Minus, Some(Unit::Timestamp)) => Some(Unit::Duration),
                (Some(Unit::Duration), BinaryOperator::Plus, Some(Unit::Timestamp)) => Some(Unit::Timestamp),
                (left, BinaryOperator::Plus | BinaryOperator::Minus, right) => left.or(right),
                (Some(Unit::Count), BinaryOperator::Divide, Some(Unit::Count)) => None,
                // A constant factor may be a change of unit, as in `duration / 1e6`, so it gives none.
                (left, BinaryOperator::Divide, Some(Unit::Count)) => left,
                _ => None,
            },
            Expr::Function(function) => {
                let name = function.name.to_string().to_lowercase();
                let FunctionArguments::List(arguments) = &function.args else { return None };
                let first = match arguments.args.first() {
                    Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(first))) => self.of(first),
                    _ => None,
                };
                match first {
                    _ if name == "count" => Some(Unit::Count),
                    Some(Unit::Timestamp) if name.starts_with("stddev") => Some(Unit::Duration),
                    unit => unit.filter(|_| KEEPING.contains(&&*name) || name.starts_with("stddev")),
                }
            }
            _ => None,
        }
    }

    /// The units of a query's result, given these for the columns of its tables.
    pub fn after(&self, query: &Query) -> Self {
        let mut scope = self.clone();
        for common in query.with.iter().flat_map(|with| &with.cte_tables) {
            scope = scope.after(&common.query);
        }
        scope.after_body(&query.body)
    }

    fn after_body(mut self, body: &SetExpr) -> Self {
        let select = match body {
            SetExpr::Select(select) => select,
            SetExpr::Query(query) => return self.after(query),
            SetExpr::SetOperation { left, .. } => return self.after_body(left),
            _ => return Self::default(),
        };
        for source in select
            .from
            .iter()
            .flat_map(|from| from.joins.iter().map(|join| &join.relation).chain([&from.relation]))
        {
            if let TableFactor::Derived { subquery, .. } = source {
                self = self.after(subquery);
            }
        }
        let mut result = self.clone();
        for item in &select.projection {
            if let SelectItem::ExprWithAlias { expr, alias } = item {
                result.set(&alias.value, self.of(expr));
            }
        }
        result
    }
}
