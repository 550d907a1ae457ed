//! SQL text into polars expressions and queries, with `?` bound to values.

mod aggregate;
mod expression;
mod from;
mod grouping;
mod join;
mod planner;
mod scope;
mod select;
mod text;
mod units;
mod window;

pub use text::Binder;
pub use units::Units;

use super::{Dataframe, Value};
use expression::Translator;
use planner::Planner;
use polars::prelude::{Expr, Schema, all};
use rprof_model::{Error, Result, Unit, error};
use scope::Scope;
use sqlparser::ast::{self, SelectItem, SetExpr, Statement};
use std::ops::ControlFlow;
use text::{parse, syntax_error};

/// SQL expressions, and the values for their `?`s in order.
#[derive(Clone, Debug, Default)]
pub struct Expressions {
    /// Each has the name for its column, unless its text gives that.
    pub items: Vec<(Option<String>, String)>,
    /// They are only ever values, never SQL.
    pub values: Vec<Value<'static>>,
}

/// An expression with the name and unit of its result.
pub struct Parsed {
    pub expr: Expr,
    /// None for `*`.
    pub name: Option<String>,
    pub unit: Option<Unit>,
}

impl Binder {
    /// Parses a list of expressions over a table. `name` names the only one.
    pub fn expressions(
        &mut self,
        name: Option<&str>,
        text: &str,
        schema: &Schema,
        units: &Units,
    ) -> Result<Vec<Parsed>> {
        let (numbered, scope) = (self.number(text)?, Scope::of(schema));
        let one = |item: SelectItem| {
            let (written, alias) = match item {
                SelectItem::UnnamedExpr(written) => (written, None),
                SelectItem::ExprWithAlias { expr, alias } => (expr, Some(unquote(&alias))),
                SelectItem::Wildcard(_) if item.to_string() == "*" => {
                    return Ok(Parsed { expr: all().as_expr(), name: None, unit: None });
                }
                other => return Err(syntax_error(text, format!("`{other}` is not an expression"))),
            };
            let mut resolved = written.clone();
            scope.resolve(&mut resolved)?;
            let expr = Translator { binder: self, schema }.translate(&resolved);
            let expr = expr.map_err(|error| error.within(format!("in `{text}`")))?;
            let name = name.map(String::from).or(alias).unwrap_or_else(|| default_name(&written));
            Ok(Parsed { expr: expr.alias(&name), name: Some(name), unit: units.of(&written) })
        };
        parse(&numbered, |parser| parser.parse_projection())?.into_iter().map(one).collect()
    }

    pub fn condition(&mut self, text: &str, schema: &Schema) -> Result<Expr> {
        let test = self.expression(text, schema, &Units::default())?;
        let mut translator = Translator { binder: self, schema };
        let marked = translator.mark(test)?;
        translator.condition(&marked, &text)
    }

    pub fn expression(&mut self, text: &str, schema: &Schema, units: &Units) -> Result<Expr> {
        match <[Parsed; 1]>::try_from(self.expressions(None, text, schema, units)?) {
            Ok([only]) => Ok(only.expr),
            Err(_) => Err(error!("`{text}` must be one expression").help("join conditions with `and`")),
        }
    }
}

fn contains(tree: &impl ast::Visit, test: impl Fn(&ast::Expr) -> bool) -> bool {
    let visit =
        |part: &ast::Expr| if test(part) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    ast::visit_expressions(tree, visit).is_break()
}

/// Changes each part of an expression, innermost first.
fn change_parts(
    whole: &mut ast::Expr,
    mut change: impl FnMut(&ast::Expr) -> Result<Option<ast::Expr>>,
) -> Result<()> {
    let visit = |part: &mut ast::Expr| replace_with(change(part), part);
    ast::visit_expressions_mut(whole, visit).break_value().map_or(Ok(()), Err)
}

fn replace_with(new: Result<Option<ast::Expr>>, part: &mut ast::Expr) -> ControlFlow<Error> {
    if let Some(new) = new.map_or_else(ControlFlow::Break, ControlFlow::Continue)? {
        *part = new;
    }
    ControlFlow::Continue(())
}

fn is_window(expr: &ast::Expr) -> bool {
    matches!(expr, ast::Expr::Function(function) if function.over.is_some())
}

fn is_aggregate(expr: &ast::Expr) -> bool {
    let ast::Expr::Function(function) = expr else { return false };
    function.over.is_none() && aggregate::is_known(&function.name.to_string().to_lowercase())
}

/// Whether it is more than constants and operators.
fn varies(expr: &ast::Expr) -> bool {
    contains(expr, |part| {
        matches!(part, ast::Expr::Identifier(_) | ast::Expr::Function(_)) || Binder::is_mark(part)
    })
}

fn unquote(name: &ast::Ident) -> String {
    name.value.replace("\"\"", "\"")
}

/// A column keeps its name, and anything else is called by its text.
pub fn default_name(written: &ast::Expr) -> String {
    match written {
        ast::Expr::Identifier(name) => unquote(name),
        ast::Expr::CompoundIdentifier(parts) => parts.last().map(unquote).unwrap_or_default(),
        other => other.to_string().replace(['"', '\\'], ""),
    }
}

/// Runs a query over the tables that `table` gives by name.
pub fn query(
    text: &str,
    values: &[Value<'static>],
    names: &[&str],
    table: impl Fn(&str) -> Result<Dataframe>,
) -> Result<Dataframe> {
    Binder::run(values, |binder| {
        let statements = parse(&binder.number(text)?, |parser| parser.parse_statements())?;
        let Ok([Statement::Query(mut query)]) = <[Statement; 1]>::try_from(statements) else {
            return Err(syntax_error(text, "it must be one SELECT"));
        };
        name_columns(&mut query.body);
        let (units, common, windows, column_names) = Default::default();
        let mut planner =
            Planner { binder, names, source: &table, units, origin: None, common, windows, column_names };
        let result = Dataframe::new(planner.query((*query).clone())?)?;
        let (units, is_shown_whole) = (planner.units.after(&query), query.limit_clause.is_some());
        Ok(Dataframe { units, origin: planner.origin, is_shown_whole, ..result })
    })
}

/// The units of the result of a query that another engine runs, where we can read it.
pub fn units_after(text: &str, units: &Units) -> Units {
    let named = |mut query: Box<ast::Query>| {
        name_columns(&mut query.body);
        units.after(&query)
    };
    parse(text, |parser| parser.parse_query()).map(named).unwrap_or_default()
}

/// Gives each computed column of the result its name, by which its unit is known.
fn name_columns(body: &mut SetExpr) {
    let select = match body {
        SetExpr::Select(select) => select,
        SetExpr::SetOperation { left, .. } => return name_columns(left),
        SetExpr::Query(query) => return name_columns(&mut query.body),
        _ => return,
    };
    for item in &mut select.projection {
        if let SelectItem::UnnamedExpr(written) = item
            && !matches!(written, ast::Expr::Identifier(_) | ast::Expr::CompoundIdentifier(_))
        {
            let alias = ast::Ident::with_quote('"', default_name(written));
            *item = SelectItem::ExprWithAlias { alias, expr: written.clone() };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bound_text_is_never_sql() {
        let mut random = fastrand::Rng::with_seed(4);
        let pieces = ["'", "''", "\\", "\"", "?", "--", "/*", " or 1=1", "\n", "é", "$$", ")", ";", "\0"];
        for _ in 0..300 {
            let text: String = (0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let values = [Value::Text(text.into()), Value::Integer(-random.i64(1..9))];
            let result =
                query("select ? as a, 0-? as b, '?''\\' as c", &values, &[], |_| unreachable!()).unwrap();
            let rows = result.rows(None).unwrap();
            let row: Vec<_> = rows.row(0).map(|(_, value)| value).collect();
            assert_eq!((&row[0], row[1].number()), (&values[0], values[1].number().map(|n| -n)));
            assert_eq!(row[2], Value::Text("?'\\".into()));
        }
    }
}
