//! SQL text into polars expressions and queries, with `?` bound to values.

mod rewrite;
mod subquery;
mod text;
mod units;

pub use text::Binder;
pub use units::Units;

use super::{Dataframe, Value, run};
use polars::prelude::{Expr, Schema, all};
use polars::sql::{SQLContext, sql_expr};
use rprof_model::{Error, Result, Unit, error};
use sqlparser::ast::{self, SelectItem, Statement};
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
        let numbered = self.number(text)?;
        let one = |item: SelectItem| {
            let (written, alias) = match item {
                SelectItem::UnnamedExpr(written) => (written, None),
                SelectItem::ExprWithAlias { expr, alias } => (expr, Some(unquote(&alias))),
                SelectItem::Wildcard(_) if item.to_string() == "*" => {
                    return Ok(Parsed { expr: all().as_expr(), name: None, unit: None });
                }
                other => return Err(syntax_error(text, format!("`{other}` is not an expression"))),
            };
            let mut corrected = written.clone();
            rewrite::correct(&mut corrected)?;
            let bound = format!("({})", self.bind(&corrected.to_string())?);
            let expr =
                run::guarded(|| sql_expr(bound)).map_err(|error| error.within(format!("in `{text}`")))?;
            if let Some(unknown) = expr.clone().meta().root_names().iter().find(|name| !schema.contains(name))
            {
                return Err(unknown_column(unknown, text, schema));
            }
            let name = name.map(String::from).or(alias).unwrap_or_else(|| default_name(&written));
            Ok(Parsed { expr: expr.alias(&name), name: Some(name), unit: units.of(&written) })
        };
        parse(&numbered, |parser| parser.parse_projection())?.into_iter().map(one).collect()
    }

    pub fn expression(&mut self, text: &str, schema: &Schema, units: &Units) -> Result<Expr> {
        match <[Parsed; 1]>::try_from(self.expressions(None, text, schema, units)?) {
            Ok([only]) => Ok(only.expr),
            Err(_) => Err(error!("`{text}` must be one expression").help("join conditions with `and`")),
        }
    }
}

fn unknown_column(name: &str, text: &str, schema: &Schema) -> Error {
    let error = Error::unknown("column", name, schema.iter_names());
    match text.contains(&format!("\"{name}\"")) {
        true => error.help(format!("text takes single quotes in SQL: '{name}'")),
        false => error,
    }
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
        let run = |query: &ast::Query, binder: &Binder| plan(query, binder, names, &table);
        rewrite::name_columns(&mut query.body);
        subquery::replace(&mut query, binder, &run)?;
        run(&query, binder)
    })
}

/// The units of the result of a query that another engine runs, where we can read it.
pub fn units_after(text: &str, units: &Units) -> Units {
    let named = |mut query: Box<ast::Query>| {
        rewrite::name_columns(&mut query.body);
        units.after(&query)
    };
    parse(text, |parser| parser.parse_query()).map(named).unwrap_or_default()
}

fn plan(
    query: &ast::Query,
    binder: &Binder,
    names: &[&str],
    table: impl Fn(&str) -> Result<Dataframe>,
) -> Result<Dataframe> {
    let (mut context, mut units, mut origin, mut mentioned) =
        (SQLContext::new(), Units::default(), None, Vec::new());
    _ = ast::visit_relations(query, |relation| {
        mentioned.extend(relation.0.last().and_then(|part| part.as_ident()).map(unquote));
        ControlFlow::<()>::Continue(())
    });
    for name in &mentioned {
        if let Some(known) = names.iter().find(|known| known.eq_ignore_ascii_case(name)) {
            let table = table(known)?;
            context.register(name, table.lazy());
            units.add_missing(&table.units);
            origin = origin.or(table.origin);
        }
    }
    let mut corrected = query.clone();
    rewrite::correct(&mut corrected)?;
    let bound = binder.bind(&corrected.to_string())?;
    let plan = run::guarded(|| context.execute(&bound)).map_err(|error| {
        let missing =
            mentioned.iter().find(|name| error.message.contains(&format!("relation '{name}' was not found")));
        missing.map_or(error, |name| Error::unknown("table", name, names))
    })?;
    let is_shown_whole = query.limit_clause.is_some();
    Ok(Dataframe { units: units.after(query), origin, is_shown_whole, ..Dataframe::new(plan)? })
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
