//! What the names in a query stand for.

use super::{change_parts, unquote};
use polars::prelude::Schema;
use rprof_model::{Error, Result, error};
use sqlparser::ast::{Expr, Ident};

/// A column that a query can name.
#[derive(Clone)]
pub struct Field {
    pub table: Option<String>,
    pub name: String,
    /// Its name in the polars frame, where no two are the same.
    pub column: String,
    /// Whether `using` has merged it with another, so that it is found only with its table's name.
    pub is_merged: bool,
}

impl Field {
    pub fn is_of(&self, table: &Ident) -> bool {
        self.table.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(&unquote(table)))
    }

    pub fn expr(&self) -> Expr {
        column(&self.column)
    }
}

/// A column of a polars frame, by its exact name.
pub fn column(name: &str) -> Expr {
    Expr::Identifier(Ident::with_quote('"', name))
}

/// A column of a query's result.
#[derive(Clone)]
pub struct Item {
    pub name: String,
    pub expr: Expr,
}

/// Those that have a name, or failing that have it in another letter case.
pub fn called<'a, T>(wanted: &Ident, all: &[&'a T], name: impl Fn(&T) -> &str) -> Vec<&'a T> {
    let text = unquote(wanted);
    let is_exact = wanted.quote_style.is_some() || all.iter().any(|one| name(one) == text);
    let has_it = |one: &&T| if is_exact { name(one) == text } else { name(one).eq_ignore_ascii_case(&text) };
    all.iter().copied().filter(has_it).collect()
}

#[derive(Clone, Default)]
pub struct Scope {
    pub fields: Vec<Field>,
    /// The names that `select` has given, for a name that no field has.
    pub items: Vec<Item>,
    /// Those of the query around it.
    pub outer: Option<Box<Scope>>,
}

impl Scope {
    pub fn of(schema: &Schema) -> Self {
        let field =
            |name: &str| Field { table: None, name: name.into(), column: name.into(), is_merged: false };
        Self { fields: schema.iter_names().map(|name| field(name)).collect(), ..Self::default() }
    }

    /// The fields that a name can mean: those of one table, or any.
    pub fn visible(&self, table: Option<&Ident>) -> Result<Vec<&Field>> {
        let Some(table) = table else {
            return Ok(self.fields.iter().filter(|field| !field.is_merged).collect());
        };
        let fields: Vec<_> = self.fields.iter().filter(|field| field.is_of(table)).collect();
        if fields.is_empty() {
            let mut tables: Vec<_> = self.fields.iter().filter_map(|field| field.table.as_ref()).collect();
            tables.dedup();
            return Err(Error::unknown("table", &unquote(table), tables));
        }
        Ok(fields)
    }

    pub fn field(&self, table: Option<&Ident>, name: &Ident) -> Result<&Field> {
        let visible = self.visible(table)?;
        let unknown = || Error::unknown("column", &unquote(name), visible.iter().map(|field| &field.name));
        match called(name, &visible, |field| &field.name)[..] {
            [only] => Ok(only),
            [] if name.quote_style == Some('"')
                && unknown().help.is_none_or(|help| !help.contains("mean")) =>
            {
                Err(unknown().help(format!("text takes single quotes in SQL: '{}'", name.value)))
            }
            [] => Err(unknown()),
            [first, ..] => Err(error!("several columns are called '{}'", first.name)
                .help(format!("say which, as in {}.{name}", first.table.as_deref().unwrap_or("table")))),
        }
    }

    pub fn item(&self, name: &Ident) -> Option<&Item> {
        called(name, &self.items.iter().collect::<Vec<_>>(), |item| &item.name).first().copied()
    }

    fn meaning(&self, table: Option<&Ident>, name: &Ident) -> Result<Expr> {
        let is_here =
            self.visible(table).is_ok_and(|all| !called(name, &all, |field| &field.name).is_empty());
        let elsewhere = || match (self.item(name).filter(|_| table.is_none()), &self.outer) {
            (Some(item), _) => Some(Expr::Nested(item.expr.clone().into())),
            (None, outer) => outer.as_ref()?.meaning(table, name).ok(),
        };
        match (!is_here).then(elsewhere).flatten() {
            Some(found) => Ok(found),
            None => self.field(table, name).map(Field::expr),
        }
    }

    /// Replaces each name by the column or the item that it stands for.
    pub fn resolve(&self, written: &mut Expr) -> Result<()> {
        change_parts(written, |part| match part {
            Expr::Identifier(name) => self.meaning(None, name).map(Some),
            Expr::CompoundIdentifier(parts) => match &parts[..] {
                [table, name] => self.meaning(Some(table), name).map(Some),
                _ => Err(error!("unknown column '{part}'")),
            },
            _ => Ok(None),
        })
    }
}
