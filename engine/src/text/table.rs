//! Dataframes as aligned text that fits the terminal.

use super::{markdown_text, printable, shorten};
use crate::query::{Dataframe, Rows, Value};
use rprof_model::{Result, Unit, interrupt, with_separators};
use std::fmt::Write;
use unicode_width::UnicodeWidthStr;

const GAP: &str = "  ";
const NULL: &str = "null";
/// Columns of sentences, which are wrapped and never shortened.
const PROSE: [&str; 5] = ["reason", "message", "detail", "fix", "remedy"];
/// Columns that say most at their start.
const CODE: [&str; 2] = ["source", "instruction"];
/// The columns that are left out first when the terminal is narrow.
const EXPENDABLE: [&str; 15] = [
    "task", "stack", "cpu", "count", "unit", "scope", "day", "arch", "kernel", "inlined", "pid", "line",
    "file", "event", "process",
];

/// The room that a table has.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// Columns of text.
    pub width: usize,
    /// The most rows to show, unless the user asked for a number.
    pub rows: usize,
    /// Whether to use bold and dim text.
    pub is_styled: bool,
}

impl Layout {
    /// For a file: every row and every name, whole.
    pub const UNLIMITED: Self = Self { width: usize::MAX, rows: usize::MAX, is_styled: false };

    /// The text in bold, where that is allowed.
    pub fn bold(&self, text: &str) -> String {
        self.style(1, text)
    }

    fn style(&self, code: u8, text: &str) -> String {
        if self.is_styled { format!("\x1b[{code}m{text}\x1b[0m") } else { text.into() }
    }
}

pub(crate) struct TextColumn {
    pub name: String,
    pub is_numeric: bool,
    /// None is a null.
    pub cells: Vec<Option<String>>,
    width: usize,
}

impl TextColumn {
    /// Whether its spaces matter.
    pub fn is_code(&self) -> bool {
        CODE.contains(&&*self.name)
    }

    /// The width below which it would say too little.
    fn least(&self) -> usize {
        let readable = match &*self.name {
            "module" => 16,
            "date" | "session" | "metric" => 26,
            name if name == "symbol" || PROSE.contains(&name) || CODE.contains(&name) => 24,
            _ => 14,
        };
        if self.is_numeric { self.width } else { self.width.min(readable.max(self.name.width())) }
    }

    /// The lines of a cell, unpadded.
    fn lines(&self, text: &str) -> Vec<String> {
        match &*self.name {
            _ if text.width() <= self.width => vec![text.into()],
            name if PROSE.contains(&name) => {
                textwrap::wrap(text, self.width).into_iter().map(String::from).collect()
            }
            name if CODE.contains(&name) => vec![text.chars().take(self.width - 1).chain(['…']).collect()],
            _ => {
                let indent = (text.len() - text.trim_start().len()).min(self.width / 2);
                vec![" ".repeat(indent) + &shorten(text.trim_start(), self.width - indent)]
            }
        }
    }

    fn padded(&self, text: &str, shown: &str) -> String {
        let padding = " ".repeat(self.width.saturating_sub(text.width()));
        if self.is_numeric { padding + shown } else { format!("{shown}{padding}") }
    }
}

fn cell(value: &Value<'_>, unit: Option<Unit>) -> Option<String> {
    Some(match (value, value.number().zip(unit)) {
        (_, Some((number, unit))) => unit.format(number),
        (Value::Null, _) => return None,
        (Value::Boolean(value), _) => value.to_string(),
        (Value::Integer(value), _) => value.to_string(),
        (Value::Float(value), _) if *value != 0.0 && value.abs() < 0.001 => format!("{value:.2e}"),
        (Value::Float(value), _) => format!("{value:.3}"),
        (Value::Text(text), _) => printable(text).into(),
        (Value::List(items), _) => {
            let items: Vec<_> = items.iter().map(|item| cell(item, unit).unwrap_or(NULL.into())).collect();
            format!("[{}]", items.join(", "))
        }
    })
}

/// Drops and narrows columns until they fit, and gives the names of those dropped.
fn fit(columns: &mut Vec<TextColumn>, width: usize) -> Vec<String> {
    let needed = |columns: &[TextColumn], of: fn(&TextColumn) -> usize| {
        columns.iter().map(|column| of(column) + GAP.len()).sum::<usize>().saturating_sub(GAP.len())
    };
    let mut dropped = Vec::new();
    while columns.len() > 1 && needed(columns, TextColumn::least) > width {
        let empty = columns
            .iter()
            .rposition(|column| !column.cells.is_empty() && column.cells.iter().all(Option::is_none));
        let is_wide = columns.len() > 7;
        let expendable = EXPENDABLE
            .iter()
            .find_map(|name| columns.iter().position(|column| is_wide && column.name == *name));
        dropped.push(columns.remove(empty.or(expendable).unwrap_or(columns.len() - 1)).name);
    }
    let is_alone = columns.len() == 1;
    for _ in width..needed(columns, |column| column.width) {
        let narrowable =
            columns.iter_mut().filter(|column| column.width > if is_alone { 4 } else { column.least() });
        // Names and source get twice the room of other text.
        let crowding = |column: &&mut TextColumn| {
            column.width * if column.name == "symbol" || CODE.contains(&&*column.name) { 1 } else { 2 }
        };
        let Some(widest) = narrowable.max_by_key(crowding) else { break };
        widest.width -= 1;
    }
    dropped
}

impl Dataframe {
    pub(crate) fn text_columns(&self, count: usize) -> Result<Vec<TextColumn>> {
        let rows = Rows(self.at_least(count)?.head(Some(count)));
        let blank = |column: &polars::prelude::Column| TextColumn {
            name: printable(column.name()).into(),
            is_numeric: column.dtype().is_primitive_numeric(),
            cells: Vec::new(),
            width: printable(column.name()).width(),
        };
        let mut columns: Vec<_> = rows.0.columns().iter().map(blank).collect();
        for index in 0..rows.count() {
            interrupt::check()?;
            let row: Vec<_> = rows.row(index).collect();
            let field = |wanted| row.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value);
            for ((name, value), column) in row.iter().zip(&mut columns) {
                let unit = match (self.units.get(name), field("unit")) {
                    (Some(Unit::PerRow), Some(Value::Text(unit))) => match Unit::named(unit) {
                        Some(Unit::Timestamp) if *name == "stddev" => Some(Unit::Duration),
                        None if unit == "ratio" => Some(Unit::Count),
                        unit => unit,
                    },
                    (Some(Unit::PerRow), _) => None,
                    (unit, _) => unit,
                };
                let mut text = match value {
                    Value::Text(code) if CODE.contains(name) => {
                        Some(printable(&code.replace('\t', "    ")).into())
                    }
                    _ => cell(value, unit),
                };
                if let (true, "symbol", Some(Value::Integer(depth))) = (self.is_tree, *name, field("depth")) {
                    text = text.map(|text| " ".repeat((*depth).clamp(0, 60) as usize) + &text);
                }
                column.width = column.width.max(text.as_deref().unwrap_or(NULL).width());
                column.cells.push(text);
            }
        }
        Ok(columns)
    }

    /// The table as aligned text with units, and a last line on whatever did not fit.
    pub fn render(&self, layout: Layout) -> Result<String> {
        if let Some(footer) = &self.listing_footer {
            return Ok([self.listing()?, vec![layout.style(2, footer)]].concat().join("\n"));
        }
        let limit = if self.is_shown_whole { usize::MAX } else { layout.rows };
        let mut columns = self.text_columns(limit)?;
        let shown = columns.first().map_or(0, |column| column.cells.len());
        let dropped = fit(&mut columns, layout.width);
        let line = |cells: Vec<String>| cells.join(GAP).trim_end().to_string();
        let mut lines = vec![line(
            columns.iter().map(|column| column.padded(&column.name, &layout.bold(&column.name))).collect(),
        )];
        lines.push(layout.style(2, &line(columns.iter().map(|column| "─".repeat(column.width)).collect())));
        for row in 0..shown {
            let cells: Vec<_> = columns
                .iter()
                .map(|column| column.cells[row].as_ref().map(|text| column.lines(text)))
                .collect();
            for index in 0..cells.iter().flatten().map(Vec::len).max().unwrap_or(1) {
                let part = |(column, cell): (&TextColumn, &Option<Vec<String>>)| match cell
                    .as_ref()
                    .map(|lines| lines.get(index))
                {
                    Some(Some(text)) => column.padded(text, text),
                    None if index == 0 => column.padded(NULL, &layout.style(2, NULL)),
                    _ => column.padded("", ""),
                };
                lines.push(line(columns.iter().zip(&cells).map(part).collect()));
            }
        }
        let mut notes = self.remarks(shown, "; :head(n) shows more")?;
        notes.extend((!dropped.is_empty()).then(|| format!("not shown: {}", dropped.join(", "))));
        lines.extend(
            notes
                .iter()
                .flat_map(|note| textwrap::wrap(note, layout.width.min(1000)))
                .map(|note| layout.style(2, &note)),
        );
        Ok(lines.join("\n"))
    }

    /// What to say under its first rows: how many there are in all, with some `advice`, and the caption.
    pub(crate) fn remarks(&self, shown: usize, advice: &str) -> Result<Vec<String>> {
        let all = if self.at_least(shown + 1)?.height() > shown { self.count()? } else { shown };
        let length = match all {
            0 => Some("no rows".into()),
            _ => (shown < all).then(|| format!("{shown} of {} rows{advice}", with_separators(all as i64))),
        };
        Ok(length
            .into_iter()
            .chain(self.caption.as_deref().map(|caption| printable(caption).into()))
            .collect())
    }

    /// Its first rows, and how many more there are.
    pub(crate) fn render_first(&self, limit: usize, layout: Layout) -> Result<String> {
        let all = self.count()?;
        let text = self.head(limit.min(all) as u32)?.render(layout)?;
        Ok(if all > limit {
            format!("{text}\n… and {} more", with_separators((all - limit) as i64))
        } else {
            text
        })
    }

    pub(crate) fn markdown(&self, limit: usize) -> Result<String> {
        let (columns, escape) = (self.text_columns(limit)?, markdown_text);
        let mut text = String::new();
        let mut line = |cell: &dyn Fn(&TextColumn) -> String| {
            _ = writeln!(text, "| {} |", columns.iter().map(cell).collect::<Vec<_>>().join(" | "))
        };
        line(&|column| escape(&column.name));
        line(&|column| if column.is_numeric { "---:" } else { "---" }.into());
        for row in 0..columns.first().map_or(0, |column| column.cells.len()) {
            line(&|column| column.cells[row].as_deref().map_or_else(String::new, escape));
        }
        Ok(text)
    }
}
