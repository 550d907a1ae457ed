//! The aggregate functions.

use super::expression::Translator;
use polars::lazy::dsl::{cov, pearson_corr};
use polars::prelude::*;
use rprof_model::{Error, Result, error};
use sqlparser::ast::{self, OrderByOptions};

/// The keys of an `order by`.
pub type Order = Vec<(Expr, OrderByOptions)>;

/// What was not measured comes last in either direction, so that it is never taken for the largest.
pub fn sorting(order: &[(Expr, OrderByOptions)]) -> (Vec<Expr>, SortMultipleOptions) {
    let options = SortMultipleOptions::new()
        .with_order_descending_multi(order.iter().map(|(_, how)| how.asc == Some(false)))
        .with_nulls_last_multi(order.iter().map(|(_, how)| how.nulls_first != Some(true)));
    (order.iter().map(|(key, _)| key.clone()).collect(), options)
}

/// A call of any function.
pub struct Call {
    /// In lower case.
    pub name: String,
    pub arguments: Vec<ast::Expr>,
    pub is_distinct: bool,
    pub filter: Option<Expr>,
    pub order: Order,
}

impl Call {
    pub fn misused(&self) -> Error {
        error!("{} does not take {} arguments", self.name, self.arguments.len())
    }
}

/// An aggregate of one column that passes over nulls. These can also be taken over a moving frame.
#[derive(Clone, Copy)]
pub enum Summary {
    Count,
    Sum,
    Mean,
    Min,
    Max,
    Quantile(f64, QuantileMethod),
    Deviation,
    Variance,
}

pub fn is_known(name: &str) -> bool {
    const NAMES: &str = "array_agg avg corr count covar covar_pop covar_samp first group_concat last listagg max \
        median min quantile_cont quantile_disc stddev stddev_samp stdev stdev_samp string_agg sum total var \
        var_samp variance";
    NAMES.split(' ').any(|known| known == name)
}

impl Summary {
    pub fn of(translator: &Translator<'_>, call: &Call) -> Result<Option<Self>> {
        let quantile = |share, method| match translator.constant(share)? {
            share @ 0.0..=1.0 => Ok(Self::Quantile(share, method)),
            share => Err(error!("{} takes a number from 0 to 1, not {share}", call.name)),
        };
        Ok(Some(match (&*call.name, &call.arguments[..]) {
            ("count", [_]) => Self::Count,
            ("sum", [_]) => Self::Sum,
            ("avg", [_]) => Self::Mean,
            ("min", [_]) => Self::Min,
            ("max", [_]) => Self::Max,
            ("median", [_]) => Self::Quantile(0.5, QuantileMethod::Linear),
            ("quantile_cont", [_, share]) => quantile(share, QuantileMethod::Linear)?,
            ("quantile_disc", [_, share]) => quantile(share, QuantileMethod::Equiprobable)?,
            ("stddev" | "stddev_samp" | "stdev" | "stdev_samp", [_]) => Self::Deviation,
            ("variance" | "var" | "var_samp", [_]) => Self::Variance,
            _ => return Ok(None),
        }))
    }

    /// The call's argument, with nulls in the rows that its filter leaves out.
    pub fn input(self, translator: &Translator<'_>, call: &Call) -> Result<Expr> {
        let mut values = translator.for_each_row(&call.arguments[0])?;
        match (self, translator.type_of(&values)?) {
            (Self::Count | Self::Min | Self::Max, _) => {}
            // So that passing 64 bits is an error. That costs a third more, and weights would need 292 years.
            (Self::Sum, DataType::Int64) if values != col("weight") => values = values.cast(DataType::Int128),
            (_, DataType::Boolean | DataType::Null) => values = values.cast(DataType::Int64),
            (_, kind) if kind.is_string() => return Err(error!("{} takes numbers, not text", call.name)),
            _ => {}
        }
        Ok(match &call.filter {
            Some(test) => when(test.clone()).then(values).otherwise(lit(NULL)),
            None => values,
        })
    }

    fn over(self, values: Expr) -> Expr {
        match self {
            Self::Count => values.count(),
            Self::Sum => when(values.clone().count().gt(0)).then(values.sum()).otherwise(lit(NULL)),
            Self::Mean => values.mean(),
            Self::Min => values.min(),
            Self::Max => values.max(),
            Self::Quantile(share, method) => values.quantile(lit(share), method),
            Self::Deviation => values.std(1),
            Self::Variance => values.var(1),
        }
    }
}

pub fn translate(translator: &Translator<'_>, call: &Call) -> Result<Expr> {
    let Some(summary) = Summary::of(translator, call)? else { return of_rows(translator, call) };
    let is_every_row = call.filter.is_none()
        && matches!(translator.by_polars(&call.arguments[0])?, Expr::Literal(value) if !value.is_null());
    let values = summary.input(translator, call)?;
    let result = match (summary, call.is_distinct) {
        (Summary::Count, false) if is_every_row => len(),
        (Summary::Count, true) => values.clone().n_unique() - values.null_count().gt(0).cast(IDX_DTYPE),
        (_, true) => summary.over(values.unique()),
        (_, false) => summary.over(values),
    };
    Ok(if translator.type_of(&result)? == DataType::Int128 {
        result.strict_cast(DataType::Int64)
    } else {
        result
    })
}

/// The aggregates that see their rows in order, or in pairs.
fn of_rows(translator: &Translator<'_>, call: &Call) -> Result<Expr> {
    let kept = |values: Expr| call.filter.iter().cloned().fold(values, Expr::filter);
    let rows = |argument| {
        let (mut values, (keys, options)) = (kept(translator.for_each_row(argument)?), sorting(&call.order));
        if !keys.is_empty() {
            values = values.sort_by(keys.into_iter().map(kept).collect::<Vec<_>>(), options);
        }
        Ok::<_, Error>(if call.is_distinct { values.unique_stable() } else { values })
    };
    let unless_none = |count: Expr, value: Expr| when(count.gt(0)).then(value).otherwise(lit(NULL));
    let joined = |values: Expr, separator| {
        let text = values.clone().cast(DataType::String).implode(true).list().join(separator, true);
        unless_none(values.count(), text)
    };
    Ok(match (&*call.name, &call.arguments[..]) {
        ("first", [value]) => rows(value)?.first(),
        ("last", [value]) => rows(value)?.last(),
        ("total", [value]) => rows(value)?.sum(),
        ("array_agg", [value]) => rows(value)?.implode(true),
        ("string_agg" | "listagg" | "group_concat", [value]) => joined(rows(value)?, lit(",")),
        ("string_agg" | "listagg" | "group_concat", [value, separator]) => {
            joined(rows(value)?, translator.by_polars(separator)?)
        }
        ("corr", [a, b]) => pearson_corr(rows(a)?, rows(b)?).fill_nan(lit(NULL)),
        ("covar" | "covar_samp", [a, b]) => cov(rows(a)?, rows(b)?, 1),
        ("covar_pop", [a, b]) => cov(rows(a)?, rows(b)?, 0),
        _ => return Err(call.misused()),
    })
}
