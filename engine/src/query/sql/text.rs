//! SQL text into syntax trees and back, with `?` bound to values on the way back.

use crate::query::Value;
use polars::prelude::{DataType, Expr};
use rprof_model::{Error, Result, error};
use sqlparser::ast;
use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError, ParserOptions};
use sqlparser::tokenizer::{Token, Tokenizer};
use std::ops::ControlFlow;

const MOST_OPERATORS: usize = 1000;
/// Chains of operators, unions and joins are walked by recursion, here and in polars.
const LONGEST_CHAIN: usize = 100;

pub fn syntax_error(text: &str, cause: impl std::fmt::Display) -> Error {
    let cause = cause.to_string().replace("sql parser error: ", "").replace("Line: 1, Column:", "column");
    error!("cannot read the SQL `{}`: {cause}", crate::shorten(text, 80))
}

pub fn refuse(part: impl std::fmt::Display) -> Error {
    error!("this SQL is not supported: `{}`", crate::shorten(part.to_string().trim(), 80))
}

/// Once the clauses that we know are taken out of some syntax, it prints as `bare` unless it has others.
pub fn refuse_rest(rest: &impl std::fmt::Display, bare: &str) -> Result<()> {
    let rest = rest.to_string();
    if rest.trim() == bare { Ok(()) } else { Err(refuse(rest)) }
}

/// The tokens of `text`. Quoted text is left as it was written, so that it prints back the same.
fn tokenize(text: &str) -> Result<Vec<Token>> {
    Tokenizer::new(&GenericDialect, text)
        .with_unescape(false)
        .tokenize()
        .map_err(|cause| syntax_error(text, cause))
}

struct Depth(usize);

impl ast::Visitor for Depth {
    type Break = ();

    fn pre_visit_expr(&mut self, _: &ast::Expr) -> ControlFlow<()> {
        self.0 += 1;
        if self.0 > LONGEST_CHAIN { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn post_visit_expr(&mut self, _: &ast::Expr) -> ControlFlow<()> {
        self.0 -= 1;
        ControlFlow::Continue(())
    }
}

pub fn parse<T: ast::Visit>(
    text: &str,
    read: impl FnOnce(&mut Parser<'_>) -> Result<T, ParserError>,
) -> Result<T> {
    let options = ParserOptions::new().with_unescape(false).with_trailing_commas(true);
    let parsed =
        Parser::new(&GenericDialect).with_options(options).try_with_sql(text).and_then(|mut parser| {
            let parsed = read(&mut parser)?;
            parser.expect_token(&Token::EOF).map(|_| parsed)
        });
    let parsed = parsed.map_err(|cause| syntax_error(text, cause))?;
    match parsed.visit(&mut Depth(0)) {
        ControlFlow::Break(()) => {
            Err(syntax_error(text, format!("it has a chain of over {LONGEST_CHAIN} operators")))
        }
        ControlFlow::Continue(()) => Ok(parsed),
    }
}

fn is_operator(token: &Token) -> bool {
    match token {
        Token::Word(word) => word.keyword != Keyword::NoKeyword,
        Token::Whitespace(_)
        | Token::Comma
        | Token::Number(..)
        | Token::SingleQuotedString(_)
        | Token::Placeholder(_) => false,
        _ => true,
    }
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
        Value::List(items) => items.iter().map(literal).collect::<Vec<_>>().join(", "),
    }
}

/// Hands out the values for `?`s, and checks that none is missing or left over.
pub struct Binder {
    values: Vec<Value<'static>>,
    used: usize,
    /// The parts that are already translated, and their types.
    marked: Vec<(Expr, DataType)>,
}

/// How the name starts by which polars knows a mark.
const MARK: &str = "… ";

impl Binder {
    pub fn run<T>(values: &[Value<'static>], bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut binder = Self { values: values.into(), used: 0, marked: Vec::new() };
        let bound = bind(&mut binder)?;
        match binder.used {
            used if used < values.len() => Err(error!("{} values were given for {used} `?`", values.len())),
            _ => Ok(bound),
        }
    }

    /// The user's text with each `?` numbered, so that it keeps its value wherever it is moved.
    pub(super) fn number(&mut self, text: &str) -> Result<String> {
        let tokens = tokenize(text)?;
        if tokens.iter().filter(|token| is_operator(token)).count() > MOST_OPERATORS {
            return Err(syntax_error(text, format!("it has over {MOST_OPERATORS} operators and keywords")));
        }
        let is_part = |token: &&Token| matches!(token, Token::Word(word) if [Keyword::SELECT, Keyword::JOIN].contains(&word.keyword));
        if tokens.iter().filter(is_part).count() > LONGEST_CHAIN {
            return Err(syntax_error(text, format!("it has over {LONGEST_CHAIN} selects and joins")));
        }
        let (mut numbered, mut follows_in) = (String::new(), false);
        for token in tokens {
            let written = token.to_string();
            match &token {
                Token::Placeholder(mark) if mark != "?" => {
                    return Err(syntax_error(text, format!("write ? for {mark}")));
                }
                Token::Placeholder(_) => {
                    self.used += 1;
                    let missing = || error!("no value was given for `?` number {} in `{text}`", self.used);
                    numbered += &match (self.values.get(self.used - 1).ok_or_else(missing)?, follows_in) {
                        (Value::List(items), _) if items.is_empty() => {
                            return Err(error!("the list for `?` number {} is empty", self.used));
                        }
                        (_, true) => format!("(?{})", self.used),
                        (_, false) => format!("?{} ", self.used),
                    };
                }
                _ => numbered += &written,
            }
            follows_in =
                written.eq_ignore_ascii_case("in") || follows_in && matches!(token, Token::Whitespace(_));
        }
        Ok(numbered)
    }

    /// Syntax that stands for a part that is already translated.
    pub(super) fn mark(&mut self, part: Expr, kind: DataType) -> ast::Expr {
        self.marked.push((part, kind));
        ast::Expr::value(ast::Value::Placeholder(format!("${}", self.marked.len() - 1)))
    }

    pub(super) fn is_mark(part: &ast::Expr) -> bool {
        matches!(part, ast::Expr::Value(part) if matches!(&part.value, ast::Value::Placeholder(mark) if mark.starts_with('$')))
    }

    /// The part, if polars has taken a mark for a column of this name.
    pub(super) fn marked(&self, column: &str) -> Option<&(Expr, DataType)> {
        self.marked.get(column.strip_prefix(MARK)?.parse::<usize>().ok()?)
    }

    pub(super) fn fill_marks(&self, expr: Expr) -> Expr {
        expr.map_expr(|expr| match &expr {
            Expr::Column(name) => self.marked(name).map_or(expr, |(part, _)| part.clone()),
            _ => expr,
        })
    }

    /// Numbered text for polars: each `?` token is replaced by a literal token.
    pub(super) fn bind(&self, numbered: &str) -> Result<String> {
        let value =
            |mark: &str| self.values.get(mark.strip_prefix('?')?.parse::<usize>().ok()?.checked_sub(1)?);
        let written = |token: Token| match token {
            Token::Placeholder(mark) if mark.starts_with('$') => format!(" \"{MARK}{}\" ", &mark[1..]),
            Token::Placeholder(mark) => {
                value(&mark).map(|value| format!(" {} ", literal(value))).unwrap_or(mark)
            }
            // polars does not read exponents.
            Token::Number(digits, _) if digits.contains(['e', 'E']) => {
                digits.parse().map_or(digits, |n| literal(&Value::Float(n)))
            }
            other => other.to_string(),
        };
        Ok(tokenize(numbered)?.into_iter().map(written).collect())
    }
}
