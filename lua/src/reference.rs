//! The declarations, written out for people and for editors.

use crate::api::CLASSES;
use crate::declare::{Class, Field, Function};
use rprof_model::schema::{TABLES, Type};
use std::fmt::Write;

fn field_table<'a>(heading: &str, fields: impl Iterator<Item = &'a Field>) -> String {
    let row = |field: &Field| {
        format!("| `{}` | `{}` | {} |\n", field.name, field.kind.replace('|', "\\|"), field.doc)
    };
    match fields.filter(|field| !field.doc.is_empty()).map(row).collect::<String>() {
        rows if rows.is_empty() => rows,
        rows => format!("| {heading} | Type | Meaning |\n| --- | --- | --- |\n{rows}\n"),
    }
}

/// The reference page of the manual.
pub fn markdown() -> String {
    let mut text = String::from(
        "# Reference\n\nThe Lua API and the tables. `help()` shows the same text, and `rprof-shell --reference` writes this page.\n\
         In the examples, `s` is a session of a program `./app`. A name that ends in `?` may be left out.\n\n",
    );
    for class in CLASSES {
        _ = write!(
            text,
            "## {}\n\n{}\n\n{}",
            class.name,
            class.doc,
            field_table("Field", class.fields.iter())
        );
        for function in class.functions() {
            let result = if function.returns.is_empty() {
                String::new()
            } else {
                format!(" Gives `{}`.", function.returns)
            };
            _ = write!(text, "### `{}`\n\n{}{result}\n\n", class.signature(function), function.doc);
            text += &field_table("Parameter", function.parameters.iter());
            text += &field_table("Option", function.options());
            _ = write!(text, "```lua\n{}\n```\n\n", function.example);
        }
    }
    text += "## Tables\n\nEach is a field of a session and a table in SQL. Times are nanoseconds on one clock, and what was not\n\
             measured is null. A column marked † is looked up when a query needs it, and is not in the table's file.\n";
    for table in TABLES {
        _ = write!(
            text,
            "\n### `{}`\n\nA row for {}.\n\n| Column | Type | Meaning |\n| --- | --- | --- |\n",
            table.name, table.row
        );
        for column in table.columns {
            let kind = match column.kind {
                Type::Integer => "int64",
                Type::Float => "float64",
                Type::Text => "text",
                Type::Boolean => "boolean",
            };
            _ = writeln!(
                text,
                "| `{}`{} | {kind} | {} |",
                column.name,
                if column.joined { " †" } else { "" },
                column.doc
            );
        }
    }
    text.trim_end().into()
}

fn declare_function(text: &mut String, class: &Class, function: &Function) {
    let options = format!("{}.{}.Options", class.name, function.name);
    if !function.options.is_empty() {
        _ = writeln!(text, "\n---@class (exact) {options}");
    }
    for option in function.options() {
        _ = writeln!(
            text,
            "---@field {}{} {} {}",
            option.name,
            if option.name.starts_with('[') { "" } else { "?" },
            option.kind,
            option.doc
        );
    }
    _ = writeln!(text, "\n---{}", function.doc);
    for parameter in function.parameters {
        let kind = if parameter.name.starts_with("options") {
            parameter.kind.replace("table", &options)
        } else {
            parameter.kind.into()
        };
        _ = writeln!(text, "---@param {} {kind} {}", parameter.name, parameter.doc);
    }
    if !function.returns.is_empty() {
        _ = writeln!(text, "---@return {}", function.returns);
    }
    let signature = class.signature(function).replace('?', "");
    _ = writeln!(text, "function {}{} end", class.name, &signature[class.receiver.len() - 1..]);
}

/// A definition file for the Lua language server.
pub fn lua_types() -> String {
    let mut text = String::from(
        "---@meta\n\n---Shows help on a name or a value.\n---@param subject? any\nfunction help(subject) end\n",
    );
    for class in CLASSES {
        _ = writeln!(text, "\n---{}\n---@class {}", class.doc, class.name);
        class
            .fields
            .iter()
            .for_each(|field| _ = writeln!(text, "---@field {} {} {}", field.name, field.kind, field.doc));
        class.tables().iter().for_each(|table| {
            _ = writeln!(text, "---@field {} Dataframe A row for {}.", table.name, table.row)
        });
        if class.name == "Dataframe" {
            text += "---@field [integer] table<string, any> A row.\n---@operator len: integer\n";
        }
        _ = writeln!(text, "{}{} = {{}}", if class.is_module() { "" } else { "local " }, class.name);
        class.functions().for_each(|function| declare_function(&mut text, class, function));
    }
    text
}
