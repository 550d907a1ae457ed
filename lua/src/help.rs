//! `help()` and `help(x)`.

use crate::api::{self, CLASSES};
use crate::declare::{Class, Function};
use mlua::{Lua, Value};
use rprof_engine::{Dataframe, Layout};
use rprof_model::schema::{self, TABLES};
use rprof_model::{Error, Result, error};

const WIDEST: usize = 100;

const TOUR: &str = r#"s = rprof.record{"glxgears", duration = 5}
s:top():head(10)
s:callers(s:top()[1].symbol)
s:filter("thread = ?", "llvmpipe-0"):flamegraph("thread.svg")
s:sql("select module, sum(weight) as time from samples group by module")"#;

fn paragraph(text: &str, layout: Layout) -> String {
    textwrap::fill(text, layout.width.min(WIDEST))
}

fn indented(text: &str) -> String {
    textwrap::indent(text, "    ")
}

/// Names with their meanings beside them.
fn list(rows: impl Iterator<Item = (String, String)>, layout: Layout) -> String {
    let rows: Vec<_> = rows.collect();
    let margin = " ".repeat(rows.iter().map(|(name, _)| name.chars().count() + 4).max().unwrap_or(0));
    let row = |(name, text): &(String, String)| {
        let first = format!("  {name:0$}", margin.len() - 2);
        textwrap::fill(
            text,
            textwrap::Options::new(layout.width.min(WIDEST))
                .initial_indent(&first)
                .subsequent_indent(&margin),
        )
    };
    rows.iter().map(row).collect::<Vec<_>>().join("\n")
}

fn first_sentence(text: &str) -> String {
    text.split_inclusive(". ").next().unwrap_or(text).trim_end().into()
}

fn overview(layout: Layout) -> String {
    let names = |class: &&Class| {
        (class.receiver.into(), class.functions().map(|function| function.name).collect::<Vec<_>>().join(" "))
    };
    let tables =
        ("s.".into(), TABLES.iter().map(|table| table.name).chain(["info"]).collect::<Vec<_>>().join(" "));
    [
        paragraph("This is Lua 5.4. An expression shows its value, and Tab completes. A first look:", layout),
        indented(TOUR),
        list(CLASSES.iter().map(names).chain([tables]), layout),
        paragraph(r#"For more: help(s), help(rprof.record), help("top"), help("samples"). Ctrl-C stops what is running, and Ctrl-D leaves."#, layout),
    ]
    .join("\n\n")
}

pub(crate) fn on_function(class: &Class, function: &Function, layout: Layout) -> String {
    let result =
        if function.returns.is_empty() { String::new() } else { format!(" → {}", function.returns) };
    let mut parts =
        vec![layout.bold(&format!("{}{result}", class.signature(function))), paragraph(function.doc, layout)];
    let fields = function.parameters.iter().chain(function.options()).filter(|field| !field.doc.is_empty());
    parts.push(list(
        fields.map(|field| {
            (field.name.trim_end_matches('?').replace("[integer]", "[1], [2]…"), field.doc.into())
        }),
        layout,
    ));
    parts.push(format!("Example:\n{}", indented(function.example)));
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

fn on_class(class: &Class, layout: Layout) -> String {
    let owner = &class.receiver[..class.receiver.len() - 1];
    let functions = class
        .functions()
        .map(|function| (format!("{}{}", class.receiver, function.name), first_sentence(function.doc)));
    let fields =
        class.fields.iter().map(|field| (format!("{owner}.{}", field.name), first_sentence(field.doc)));
    let tables = class
        .tables()
        .iter()
        .map(|table| (format!("{owner}.{}", table.name), format!("A row for {}.", table.row)));
    [
        layout.bold(class.name),
        paragraph(class.doc, layout),
        list(functions.chain(fields).chain(tables), layout),
    ]
    .join("\n\n")
}

fn on_table(table: &schema::Table, layout: Layout) -> String {
    let columns = list(table.columns.iter().map(|column| (column.name.into(), column.doc.into())), layout);
    format!("{}: a row for {}\n\n{columns}", layout.bold(table.name), table.row)
}

fn on_name(name: &str, layout: Layout) -> Result<String> {
    let mut found: Vec<_> = TABLES
        .iter()
        .filter(|table| [table.name, &format!("s.{}", table.name)].contains(&name))
        .map(|t| on_table(t, layout))
        .collect();
    for class in CLASSES {
        found.extend(class.name.eq_ignore_ascii_case(name).then(|| on_class(class, layout)));
        let is_named = |function: &&Function| {
            [function.name, &format!("{}{}", class.receiver, function.name)].contains(&name)
        };
        found.extend(class.functions().filter(is_named).map(|function| on_function(class, function, layout)));
    }
    match found.is_empty() {
        true => Err(Error::unknown("topic", name, topics())),
        false => Ok(found.join("\n\n")),
    }
}

/// The names that `help` takes.
pub fn topics() -> Vec<&'static str> {
    let functions = CLASSES.iter().flat_map(|class| class.functions()).map(|function| function.name);
    functions
        .chain(TABLES.iter().map(|table| table.name))
        .chain(CLASSES.iter().map(|class| class.name))
        .collect()
}

pub(crate) fn on(lua: &Lua, subject: Option<&Value>, layout: Layout) -> Result<String> {
    let Some(subject) = subject else { return Ok(overview(layout)) };
    if let Some(name) = subject.as_string() {
        return on_name(&name.to_string_lossy(), layout);
    } else if let Some((class, function)) = api::declaration_of(lua, subject) {
        return Ok(on_function(class, function, layout));
    }
    let is_module = lua.globals().raw_get::<Value>("rprof").is_ok_and(|module| module == *subject);
    let class = api::class_of(subject).or(is_module.then_some(CLASSES[0]));
    let class = class
        .ok_or_else(|| error!("there is no help on this {} value", subject.type_name()).help("try help()"))?;
    let columns = api::object::<Dataframe>(subject).map(|table| {
        let names = table.columns();
        let declared = TABLES.iter().find(|table| table.columns.iter().map(|column| column.name).eq(&names));
        declared.map_or_else(
            || paragraph(&format!("Its columns: {}", names.join(", ")), layout),
            |table| on_table(table, layout),
        )
    });
    Ok([on_class(class, layout)].into_iter().chain(columns).collect::<Vec<_>>().join("\n\n"))
}
