//! An SQL expression as one of polars.
//!
//! polars translates most of it. The parts that it would get wrong are translated here, innermost first,
//! and stand in the text that it is given as marks.

use super::aggregate::{self, Call, Order};
use super::text::{Binder, refuse, refuse_rest};
use super::{change_parts, varies, window};
use crate::query::{Rows, Value, named, run};
use polars::prelude::*;
use polars::sql::sql_expr;
use rprof_model::{Result, error};
use sqlparser::ast::{
    self, BinaryOperator, DuplicateTreatment, FunctionArg, FunctionArgExpr, FunctionArgumentClause,
    FunctionArguments, OrderByExpr, UnaryOperator, WindowType,
};
use std::fmt::Display;

/// Translates expressions whose names are exactly those of `schema`.
pub struct Translator<'a> {
    pub binder: &'a mut Binder,
    pub schema: &'a Schema,
}

impl Translator<'_> {
    /// With the type of its result.
    fn typed(&mut self, written: &ast::Expr) -> Result<(Expr, DataType)> {
        let mut marked = written.clone();
        change_parts(&mut marked, |part| self.own(part)?.map(|own| self.mark(own)).transpose())?;
        let whole = self.widened(&marked)?;
        Ok((self.binder.fill_marks(whole.clone()), self.type_of(&whole)?))
    }

    pub fn translate(&mut self, written: &ast::Expr) -> Result<Expr> {
        Ok(self.typed(written)?.0)
    }

    /// `written` is what the user knows it as.
    pub fn condition(&mut self, resolved: &ast::Expr, written: &dyn Display) -> Result<Expr> {
        match self.typed(resolved)? {
            (test, DataType::Boolean) => Ok(test),
            (_, DataType::Null) => Ok(lit(false)),
            _ => Err(error!("`{written}` is not a condition")
                .help("compare it with something, as in `weight > 0`")),
        }
    }

    pub fn mark(&mut self, part: Expr) -> Result<ast::Expr> {
        let kind = self.type_of(&part)?;
        Ok(self.binder.mark(bounded(self.binder.fill_marks(part))?, kind))
    }

    /// Its marks are still columns, which keeps it small.
    pub(super) fn by_polars(&self, marked: &ast::Expr) -> Result<Expr> {
        let text = format!("({})", self.binder.bind(&marked.to_string())?);
        bounded(run::guarded(|| sql_expr(text))?)
    }

    pub(super) fn type_of(&self, expr: &Expr) -> Result<DataType> {
        let field = |name: PlSmallStr| {
            let kind = self.binder.marked(&name).map(|(_, kind)| kind).or(self.schema.get(&name))?;
            Some(Field::new(name, kind.clone()))
        };
        let used: Schema = expr.clone().meta().root_names().into_iter().filter_map(field).collect();
        run::guarded(|| expr.to_field(&used)?.dtype.materialize_unknown(true))
    }

    /// polars has counts, lengths and constants in 32 bits, where they would wrap.
    fn widened(&self, marked: &ast::Expr) -> Result<Expr> {
        let expr = self.by_polars(marked)?;
        let kind = self.type_of(&expr)?;
        Ok(if kind.is_integer() && kind != DataType::Int64 { expr.cast(DataType::Int64) } else { expr })
    }

    /// With a value for every row, even if it is a constant.
    pub(super) fn for_each_row(&self, marked: &ast::Expr) -> Result<Expr> {
        let expr = self.widened(marked)?;
        let is_constant = self.binder.fill_marks(expr.clone()).meta().root_names().is_empty();
        Ok(if is_constant { self.repeated(expr.clone().cast(self.type_of(&expr)?)) } else { expr })
    }

    /// One value, for every row. polars' `repeat` fails when the rest of the query needs none of its rows.
    pub(super) fn repeated(&self, value: Expr) -> Expr {
        let Some(any) = self.schema.iter_names().next() else { return value };
        let repeat = |columns: &mut [Column]| match (&columns[0], columns[1].len()) {
            (values, count) if values.len() == count => Ok(values.clone()),
            (value, count) => Ok(value.new_from_index(0, count)),
        };
        value.map_many(repeat, &[named(any)], |_, fields| Ok(fields[0].clone()))
    }

    /// A number that is the same for every row.
    pub(super) fn constant(&self, marked: &ast::Expr) -> Result<f64> {
        let expr = self.binder.fill_marks(self.by_polars(marked)?);
        let rows = run::collect(DataFrame::empty().lazy().select([expr])).map(Rows);
        let number = rows.ok().and_then(|rows| rows.column(0).next().as_ref().and_then(Value::number));
        number.ok_or_else(|| error!("`{marked}` must be a constant number"))
    }

    /// A constant that counts something.
    pub fn count(&self, marked: &ast::Expr) -> Result<i64> {
        match self.constant(marked)? {
            number if number >= 0.0 && number.fract() == 0.0 => Ok(number as i64),
            number => Err(error!("{number} must be a whole number, and not negative")),
        }
    }

    fn own(&self, part: &ast::Expr) -> Result<Option<Expr>> {
        use ast::Expr as Sql;
        let operand = |marked: &Sql| self.widened(marked);
        let is = |marked: &Sql, truth: bool| self.by_polars(marked).map(|expr| expr.eq_missing(lit(truth)));
        Ok(Some(match part {
            // polars takes some names for patterns.
            Sql::Identifier(name) if !name.value.chars().all(|c| c.is_alphanumeric() || "_ ".contains(c)) => {
                named(&name.value)
            }
            // Constants stay as they are written, which is how polars wants some arguments.
            Sql::UnaryOp { op: UnaryOperator::Minus, expr } if varies(part) => -operand(expr)?,
            Sql::BinaryOp { left, op: BinaryOperator::Plus, right } if varies(part) => {
                operand(left)? + operand(right)?
            }
            Sql::BinaryOp { left, op: BinaryOperator::Minus, right } if varies(part) => {
                operand(left)? - operand(right)?
            }
            Sql::BinaryOp { left, op: BinaryOperator::Multiply, right } if varies(part) => {
                self.product(operand(left)?, operand(right)?)?
            }
            Sql::IsTrue(test) => is(test, true)?,
            Sql::IsFalse(test) => is(test, false)?,
            Sql::IsNotTrue(test) => is(test, true)?.not(),
            Sql::IsNotFalse(test) => is(test, false)?.not(),
            // sqlparser has taken the rest of the condition for the operand.
            Sql::IsDistinctFrom(_, rest) | Sql::IsNotDistinctFrom(_, rest)
                if matches!(**rest, Sql::BinaryOp { op: BinaryOperator::And | BinaryOperator::Or, .. }) =>
            {
                return Err(error!("`is distinct from` needs parentheses around it, before `and` or `or`"));
            }
            Sql::Position { expr, r#in } => position(self.by_polars(r#in)?, self.by_polars(expr)?),
            // What `in (select …)` has become: a list of the subquery's values.
            Sql::InUnnest { expr, array_expr, negated } => {
                let (value, list) = (self.by_polars(expr)?, self.by_polars(array_expr)?);
                let has_null = list.clone().list().contains(lit(NULL), true);
                let found =
                    value.is_in(list.clone(), false).or(when(has_null).then(lit(NULL)).otherwise(false));
                let found = found.and(list.list().len().gt(0));
                if *negated { found.not() } else { found }
            }
            Sql::Subquery(_) | Sql::InSubquery { .. } | Sql::Exists { .. } => {
                return Err(error!("a subquery cannot be here").help("write the whole query, with df:sql"));
            }
            Sql::Function(function) => return self.function(function.clone()),
            _ => return Ok(None),
        }))
    }

    /// Nanoseconds times a large factor pass 64 bits, which is an error rather than a wrong number.
    fn product(&self, left: Expr, right: Expr) -> Result<Expr> {
        Ok(if self.type_of(&left)?.is_integer() && self.type_of(&right)?.is_integer() {
            (left.cast(DataType::Int128) * right.cast(DataType::Int128)).strict_cast(DataType::Int64)
        } else {
            left * right
        })
    }

    pub(super) fn order(&self, keys: &[OrderByExpr]) -> Result<Order> {
        keys.iter().map(|key| Ok((self.for_each_row(&key.expr)?, key.options))).collect()
    }

    fn function(&self, mut function: ast::Function) -> Result<Option<Expr>> {
        let name = function.name.to_string().to_lowercase();
        let FunctionArguments::List(list) = &mut function.args else { return Ok(None) };
        let argument = |argument| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(argument)) => Ok(argument),
            FunctionArg::Unnamed(FunctionArgExpr::Wildcard) if name == "count" => {
                Ok(ast::Expr::value(ast::Value::Boolean(true)))
            }
            other => Err(refuse(format!("{name}({other})"))),
        };
        let arguments =
            std::mem::take(&mut list.args).into_iter().map(argument).collect::<Result<Vec<_>>>()?;
        let mut call = Call { name, arguments, is_distinct: false, filter: None, order: Order::new() };
        let is_aggregate = aggregate::is_known(&call.name);
        if is_aggregate {
            call.is_distinct = list.duplicate_treatment.take() == Some(DuplicateTreatment::Distinct);
            if let [FunctionArgumentClause::OrderBy(keys)] = &list.clauses[..] {
                call.order = self.order(keys)?;
                list.clauses.clear();
            }
            call.filter = function.filter.take().map(|test| self.for_each_row(&test)).transpose()?;
        }
        let over = function.over.take();
        refuse_rest(&function, &format!("{}()", function.name))?;
        match over {
            Some(WindowType::WindowSpec(over)) if over.window_name.is_none() => {
                window::translate(self, &call, &over).map(Some)
            }
            Some(other) => Err(error!("unknown window `{other}`")),
            None if is_aggregate => aggregate::translate(self, &call).map(Some),
            None if window::needs_window(&call.name) => Err(error!("{} needs `over (…)`", call.name)),
            None => self.scalar(&call),
        }
    }

    fn scalar(&self, call: &Call) -> Result<Option<Expr>> {
        let of = |marked| self.by_polars(marked);
        let float = |marked| of(marked).map(|number| number.strict_cast(DataType::Float64));
        Ok(Some(match (&*call.name, &call.arguments[..]) {
            ("round", [number]) => of(number)?.round(0, RoundMode::HalfAwayFromZero),
            ("round", [number, digits]) => {
                of(number)?.round(self.count(digits)?.min(400) as u32, RoundMode::HalfAwayFromZero)
            }
            ("pow" | "power", [base, exponent]) => float(base)?.pow(float(exponent)?),
            ("log", [base, number]) => float(number)?.log(float(base)?),
            ("strpos", [text, part]) => position(of(text)?, of(part)?),
            ("columns", _) => return Err(refuse("columns(…)")),
            _ => return Ok(None),
        }))
    }
}

/// Some functions repeat their arguments, and so double in size each time that they are nested.
fn bounded(expr: Expr) -> Result<Expr> {
    const MOST_PARTS: usize = 5000;
    if expr.into_iter().nth(MOST_PARTS).is_some() {
        return Err(error!("an expression is nested too deeply").help("work out a part of it first"));
    }
    Ok(expr)
}

/// In characters, from 1. polars counts bytes, and has 0 for null.
fn position(text: Expr, part: Expr) -> Expr {
    let before =
        text.clone().str().split(part.clone()).list().first().str().len_chars().cast(DataType::Int64);
    let before = when(text.clone().str().starts_with(part.clone())).then(0).otherwise(before);
    text.str().contains_literal(part).cast(DataType::Int64) * (before + lit(1))
}
