//! Single values, on their way into and out of dataframes.

use super::Dataframe;
use super::run::Checked;
use polars::prelude::*;
use rprof_model::{Result, Unit, error};
use std::borrow::Cow;

/// A cell of a dataframe, or a value bound to a `?`.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    /// Nothing was measured.
    Null,
    /// True or false.
    Boolean(bool),
    /// A whole number.
    Integer(i64),
    /// Any other number.
    Float(f64),
    /// Text.
    Text(Cow<'a, str>),
    /// Several values.
    List(Vec<Value<'static>>),
}

impl<'a> Value<'a> {
    fn of(value: AnyValue<'a>) -> Self {
        match value {
            AnyValue::Null => Self::Null,
            AnyValue::Boolean(value) => Self::Boolean(value),
            AnyValue::String(text) => Self::Text(text.into()),
            AnyValue::StringOwned(text) => Self::Text(text.to_string().into()),
            AnyValue::List(items) => {
                Self::List(items.rechunk().iter().map(|item| Value::of(item.into_static())).collect())
            }
            other => match (other.extract().filter(|_| other.is_integer()), other.extract()) {
                (Some(integer), _) => Self::Integer(integer),
                (_, Some(float)) if other.dtype().is_numeric() => Self::Float(float),
                _ => Self::Text(other.to_string().into()),
            },
        }
    }

    pub(crate) fn number(&self) -> Option<f64> {
        match *self {
            Self::Integer(integer) => Some(integer as f64),
            Self::Float(float) => Some(float),
            _ => None,
        }
    }
}

/// Rows that a query has given.
#[derive(Clone)]
pub struct Rows(pub(crate) DataFrame);

impl Rows {
    /// How many there are.
    pub fn count(&self) -> usize {
        self.0.height()
    }

    /// How many columns they have.
    pub fn width(&self) -> usize {
        self.0.width()
    }

    /// The values of one column.
    pub fn column(&self, index: usize) -> impl Iterator<Item = Value<'_>> {
        let column = &self.0.columns()[index];
        (0..column.len()).map(|row| column.get(row).map_or(Value::Null, Value::of))
    }

    /// Each column's name and value in one row. Past the end, every value is null.
    pub fn row(&self, index: usize) -> impl Iterator<Item = (&str, Value<'_>)> {
        self.0
            .columns()
            .iter()
            .map(move |column| (column.name().as_str(), column.get(index).map_or(Value::Null, Value::of)))
    }
}

impl Dataframe {
    /// A table of the user's own values. Shorter columns are an error.
    pub fn from_values(columns: Vec<(String, Vec<Value<'_>>)>) -> Result<Self> {
        let (first, height) =
            columns.first().map_or((String::new(), 0), |(name, values)| (name.clone(), values.len()));
        let column = |(name, values): (String, Vec<Value<'_>>)| {
            if values.len() != height {
                return Err(error!(
                    "column '{name}' has {} values, but '{first}' has {height}",
                    values.len()
                ));
            }
            let are_all = |test: fn(&Value<'_>) -> bool| {
                values.iter().all(|value| *value == Value::Null || test(value))
            };
            let kind = match () {
                () if are_all(|value| matches!(value, Value::Integer(_))) => DataType::Int64,
                () if are_all(|value| value.number().is_some()) => DataType::Float64,
                () if are_all(|value| matches!(value, Value::Text(_))) => DataType::String,
                () if are_all(|value| matches!(value, Value::Boolean(_))) => DataType::Boolean,
                () => {
                    return Err(error!("column '{name}' must hold only numbers, only text or only booleans"));
                }
            };
            let cells = values.iter().map(|value| match value {
                Value::Boolean(value) => AnyValue::Boolean(*value),
                Value::Integer(value) => AnyValue::Int64(*value),
                Value::Float(value) => AnyValue::Float64(*value),
                Value::Text(text) => AnyValue::String(text),
                Value::Null | Value::List(_) => AnyValue::Null,
            });
            let cells: Vec<_> = cells.collect();
            Series::from_any_values_and_dtype(name.into(), &cells, &kind, false).map(Column::from).checked()
        };
        let table =
            DataFrame::new(height, columns.into_iter().map(column).collect::<Result<_>>()?).checked()?;
        Ok(Self::from(table).with_units([("time", Unit::Timestamp), ("duration", Unit::Duration)]))
    }
}
