//! What completion needs to know about the API and about live values.

use crate::api::{self, CLASSES};
use crate::{Interpreter, Origin};
use mlua::Value;
use rprof_engine::{Dataframe, Session};
use rprof_model::schema::{SAMPLES, TABLES};

/// What the text given to a function is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextKind {
    /// A function's name.
    Symbol,
    /// A pattern for such names.
    Pattern,
    /// A file or folder.
    Path,
    /// A whole SQL query.
    Query,
    /// Something else, most often columns.
    Other,
}

fn declared(name: &str) -> impl Iterator<Item = &'static crate::declare::Function> {
    CLASSES.iter().flat_map(|class| class.functions()).filter(move |function| function.name == name)
}

/// What the first argument of the function of this name is about.
pub fn text_kind(function: &str) -> TextKind {
    match declared(function)
        .next()
        .and_then(|function| function.parameters.first())
        .map(|first| first.name.trim_end_matches('?'))
    {
        Some("symbol") => TextKind::Symbol,
        Some("regex") => TextKind::Pattern,
        Some("file" | "folder" | "path") => TextKind::Path,
        Some("query") => TextKind::Query,
        _ => TextKind::Other,
    }
}

/// The options of the functions of this name.
pub fn option_names(function: &str) -> Vec<&'static str> {
    declared(function)
        .flat_map(|function| function.options())
        .map(|option| option.name)
        .filter(|name| !name.starts_with('['))
        .collect()
}

/// Whether calling the function of this name only asks a question.
pub fn is_harmless(function: &str) -> bool {
    let queries =
        CLASSES.iter().filter(|class| ["Session", "Sessions", "Dataframe", "Grouping"].contains(&class.name));
    let mut functions =
        queries.flat_map(|class| class.functions()).filter(|declared| declared.name == function);
    let writes = text_kind(function) == TextKind::Path || ["symbolize", "merge"].contains(&function);
    ["ms", "us"].contains(&function)
        || functions.next().is_some_and(|first| !first.returns.is_empty() && !writes)
}

/// The tables that a query can name, and all their columns.
pub fn query_names() -> Vec<&'static str> {
    TABLES
        .iter()
        .flat_map(|table| table.columns.iter().map(|column| column.name).chain([table.name]))
        .collect()
}

impl Interpreter {
    /// The value of an expression, unless it fails.
    pub fn evaluate(&self, expression: &str) -> Option<Value> {
        self.run(format!("return {expression}").as_bytes(), Origin::Unnamed).ok()?.pop_front()
    }

    /// What may follow a value and a dot, or with `is_method` a colon.
    pub fn members(&self, value: &Value, is_method: bool) -> Vec<String> {
        let table = if value.is_string() {
            self.lua.globals().raw_get("string").ok()
        } else {
            value.as_table().cloned()
        };
        match api::class_of(value) {
            Some(class) if is_method => class.functions().map(|function| function.name.into()).collect(),
            Some(class) => class.field_names().map(String::from).collect(),
            None => table
                .iter()
                .flat_map(|table| table.pairs::<String, Value>())
                .flatten()
                .map(|(name, _)| name)
                .collect(),
        }
    }

    /// The columns that an expression given to a method of `value` can use.
    pub fn columns(&self, value: &Value) -> Vec<String> {
        let table = api::object::<Dataframe>(value)
            .or_else(|| api::object::<api::Grouping>(value).map(|grouping| grouping.table));
        let of_samples = || {
            api::object::<Session>(value)
                .map(|_| SAMPLES.columns.iter().map(|column| column.name.into()).collect())
        };
        table.map(|table| table.columns()).or_else(of_samples).unwrap_or_default()
    }

    /// The functions of a session.
    pub fn symbols(&self, value: &Value) -> Option<Vec<String>> {
        Some(api::object::<Session>(value)?.symbol_names().ok()?.into_iter().map(String::from).collect())
    }
}
