//! SQL text into polars expressions and queries, with `?` bound to values.

use super::run::{self, Checked};
use super::{Dataframe, Units, Value};
use polars::prelude::{Expr, Schema, all};
use polars::sql::{SQLContext, sql_expr};
use rprof_model::{Error, Result, Unit, error};
use sqlparser::ast::{self, SelectItem, SetExpr, Statement};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserError, ParserOptions};
use sqlparser::tokenizer::{Token, Tokenizer};
use std::ops::ControlFlow;

/// Chains of operators are walked by recursion, here and in polars.
const MOST_OPERATORS: usize = 1000;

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

fn syntax_error(text: &str, cause: impl std::fmt::Display) -> Error {
    let cause = cause.to_string().replace("sql parser error: ", "").replace("Line: 1, Column:", "column");
    error!("cannot read the SQL `{}`: {cause}", crate::shorten(text, 80))
}

/// The tokens of `text`. Quoted text is left as it was written, so that it prints back the same.
fn tokenize(text: &str) -> Result<Vec<Token>> {
    let tokens = Tokenizer::new(&GenericDialect, text)
        .with_unescape(false)
        .tokenize()
        .map_err(|e| syntax_error(text, e))?;
    let is_operand = |token: &&Token| {
        matches!(
            token,
            Token::Whitespace(_)
                | Token::Comma
                | Token::Number(..)
                | Token::SingleQuotedString(_)
                | Token::Placeholder(_)
        ) || matches!(token, Token::Word(word) if word.keyword == sqlparser::keywords::Keyword::NoKeyword)
    };
    if tokens.len() - tokens.iter().filter(is_operand).count() > MOST_OPERATORS {
        return Err(syntax_error(text, format!("it has over {MOST_OPERATORS} operators and keywords")));
    }
    Ok(tokens)
}

fn parse<T>(text: &str, read: impl FnOnce(&mut Parser<'_>) -> Result<T, ParserError>) -> Result<T> {
    // `in ?` is short for `in (?)`.
    let (mut spelled_out, mut follows_in) = (String::new(), false);
    for token in tokenize(text)? {
        let written = token.to_string();
        spelled_out += if follows_in && written == "?" { "(?)" } else { &written };
        follows_in =
            written.eq_ignore_ascii_case("in") || follows_in && matches!(token, Token::Whitespace(_));
    }
    let options = ParserOptions::new().with_unescape(false).with_trailing_commas(true);
    let parsed = Parser::new(&GenericDialect).with_options(options).try_with_sql(&spelled_out).and_then(
        |mut parser| {
            let parsed = read(&mut parser)?;
            parser.expect_token(&Token::EOF).map(|_| parsed)
        },
    );
    parsed.map_err(|cause| syntax_error(text, cause))
}

fn literal(value: &Value<'_>) -> String {
    match value {
        Value::Null => "NULL".into(),
        Value::Boolean(value) => value.to_string(),
        Value::Integer(i64::MIN) => format!("({} - 1)", i64::MIN + 1),
        Value::Integer(value) => value.to_string(),
        Value::Float(value) if !value.is_finite() => format!("CAST('{value}' AS DOUBLE)"),
        Value::Float(value) if value.fract() == 0.0 => format!("{value:.1}"),
        Value::Float(value) => value.to_string(),
        Value::Text(text) => format!("'{}'", text.replace('\'', "''")),
        Value::List(items) if items.is_empty() => "NULL".into(),
        Value::List(items) => items.iter().map(literal).collect::<Vec<_>>().join(", "),
    }
}

/// Hands out the values for `?`s, and checks that none is missing or left over.
pub struct Binder<'a> {
    values: &'a [Value<'static>],
    used: usize,
}

impl<'a> Binder<'a> {
    pub fn run<T>(values: &'a [Value<'static>], bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut binder = Self { values, used: 0 };
        let bound = bind(&mut binder)?;
        match binder.used {
            used if used < values.len() => Err(error!("{} values were given for {used} `?`", values.len())),
            _ => Ok(bound),
        }
    }

    /// The text with each `?` token replaced by a literal token.
    fn bind(&mut self, text: &str) -> Result<String> {
        let mut bound = String::new();
        for token in tokenize(text)? {
            bound += &match token {
                Token::Placeholder(mark) if mark == "?" => {
                    self.used += 1;
                    let missing = || error!("no value was given for `?` number {} in `{text}`", self.used);
                    format!(" {} ", literal(self.values.get(self.used - 1).ok_or_else(missing)?))
                }
                // polars does not read exponents.
                Token::Number(digits, _) if digits.contains(['e', 'E']) => {
                    digits.parse().map_or(digits, |n| literal(&Value::Float(n)))
                }
                other => other.to_string(),
            };
        }
        Ok(bound)
    }

    /// Parses a list of expressions over a table. `name` names the only one.
    pub fn expressions(
        &mut self,
        name: Option<&str>,
        text: &str,
        schema: &Schema,
        units: &Units,
    ) -> Result<Vec<Parsed>> {
        let mut one = |item: SelectItem| {
            let (written, alias) = match item {
                SelectItem::UnnamedExpr(written) => (written, None),
                SelectItem::ExprWithAlias { expr, alias } => (expr, Some(unquote(&alias))),
                SelectItem::Wildcard(_) if item.to_string() == "*" => {
                    return Ok(Parsed { expr: all().as_expr(), name: None, unit: None });
                }
                other => return Err(syntax_error(text, format!("`{other}` is not an expression"))),
            };
            let bound = format!("({})", self.bind(&written.to_string())?);
            let expr =
                run::guarded(|| sql_expr(bound)).map_err(|error| error.within(format!("in `{text}`")))?;
            if let Some(unknown) = expr.clone().meta().root_names().iter().find(|name| !schema.contains(name))
            {
                return Err(unknown_column(unknown, text, schema));
            }
            let name = name.map(String::from).or(alias).unwrap_or_else(|| default_name(&written));
            Ok(Parsed { expr: expr.alias(&name), name: Some(name), unit: units.of(&written) })
        };
        parse(text, |parser| parser.parse_projection())?.into_iter().map(&mut one).collect()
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
    let statements = parse(text, |parser| parser.parse_statements())?;
    let Ok([Statement::Query(mut query)]) = <[Statement; 1]>::try_from(statements) else {
        return Err(syntax_error(text, "it must be one SELECT"));
    };
    let (mut context, mut units, mut origin, mut mentioned) =
        (SQLContext::new(), Units::default(), None, Vec::new());
    _ = ast::visit_relations(&query, |relation| {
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
    // polars would call `sum(weight)` just `weight`, and refuse two such columns.
    if let SetExpr::Select(select) = &mut *query.body {
        for item in &mut select.projection {
            if let SelectItem::UnnamedExpr(written) = item
                && !matches!(written, ast::Expr::Identifier(_) | ast::Expr::CompoundIdentifier(_))
            {
                *item = SelectItem::ExprWithAlias {
                    alias: ast::Ident::with_quote('"', default_name(written)),
                    expr: written.clone(),
                };
            }
        }
    }
    let bound = Binder::run(values, |binder| binder.bind(&query.to_string()))?;
    let plan = run::guarded(|| Ok(context.execute(&bound)))?.checked().map_err(|error| {
        let missing =
            mentioned.iter().find(|name| error.message.contains(&format!("relation '{name}' was not found")));
        missing.map_or(error, |name| Error::unknown("table", name, names))
    })?;
    let is_shown_whole = query.limit_clause.is_some();
    Ok(Dataframe { units: units.after(&query), origin, is_shown_whole, ..Dataframe::new(plan)? })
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
