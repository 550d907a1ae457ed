//! OProfile's `opreport -l`, and its call graph.

use super::builder::{Builder, Imported};
use super::text::{any_line, for_each_line, is_digits, word};
use rprof_model::edges::{Edge, Function};
use rprof_model::{EventId, Result, error};

fn is_heading(line: &str) -> bool {
    ["samples", "vma"].contains(&word(line).0) && line.contains('%') && line.ends_with("symbol name")
}

pub fn claims(head: &str) -> bool {
    any_line(head, is_heading)
}

/// The columns before the symbol. Long values overflow theirs, so only the order counts.
#[derive(Clone, Copy, PartialEq)]
enum Column {
    Samples,
    Source,
    Image,
    Application,
    /// A share, a running sum or an address.
    Other,
}

fn columns(heading: &str) -> Vec<Column> {
    let heading = heading
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .replace("cum. ", "cum.")
        .replace("diff %", "%");
    let column = |word: &str| match word {
        "samples" => Some(Column::Samples),
        "linenr" => Some(Column::Source),
        "image" => Some(Column::Image),
        "app" => Some(Column::Application),
        "info" | "name" | "symbol" => None,
        _ => Some(Column::Other),
    };
    heading.split(' ').filter_map(column).collect()
}

#[derive(Default)]
struct Row<'t> {
    samples: Vec<i64>,
    source: Option<(&'t str, Option<u32>)>,
    image: Option<&'t str>,
    application: Option<&'t str>,
    symbol: &'t str,
}

fn row<'t>(columns: &[Column], line: &'t str) -> Option<Row<'t>> {
    let mut row = Row { symbol: line, ..Row::default() };
    for column in columns {
        let (mut field, mut rest) = word(row.symbol);
        if field == "(no" {
            (field, rest) = ("", rest.split_once(')')?.1);
        } else if rest.starts_with("(tgid:") {
            rest = rest.split_once(')')?.1;
        }
        match column {
            Column::Samples => row.samples.push(field.parse().ok()?),
            Column::Source => {
                row.source = field
                    .rsplit_once(':')
                    .map(|(file, line)| (file, line.parse().ok().filter(|&line| line != 0)))
            }
            Column::Image => row.image = Some(field),
            Column::Application => row.application = Some(field),
            Column::Other => {}
        }
        row.symbol = rest.trim_start();
    }
    // With no column for it, the image is the application.
    Some(Row { image: row.image.or(row.application), ..row }).filter(|row| !row.symbol.is_empty())
}

#[derive(Default)]
struct Reader {
    builder: Builder,
    /// The events that the header names.
    names: Vec<String>,
    events: Vec<EventId>,
    columns: Vec<Column>,
    has_graph: bool,
    /// The function of the block being read, once its own row has come.
    function: Option<Function>,
}

impl Reader {
    fn line(&mut self, line: &str) -> Result<()> {
        let (builder, trimmed) = (&mut self.builder, line.trim_start());
        if let Some(rest) = trimmed.strip_prefix("Counted ") {
            self.names.push(word(rest).0.into());
        } else if is_heading(trimmed) {
            self.columns = columns(trimmed);
            let count = self.columns.iter().filter(|&&column| column == Column::Samples).count();
            let name = |index: usize| match self.names.get(index).filter(|_| self.names.len() == count) {
                Some(name) => name.clone(),
                None if count == 1 => "samples".into(),
                None => format!("samples {}", index + 1),
            };
            self.events =
                (0..count).map(|index| builder.event(&name(index), "count")).collect::<Result<_>>()?;
        } else if trimmed.starts_with("-----") {
            (self.has_graph, self.function) = (!self.columns.is_empty(), None);
        } else if !self.columns.is_empty() && (is_digits(word(line).0) || self.columns[0] == Column::Other) {
            let is_own = line.len() == trimmed.len();
            // Callers are in their own blocks as well, and indented rows outside a graph are details.
            if !is_own && (!self.has_graph || self.function.is_none() || line.ends_with(" [self]")) {
                return Ok(());
            }
            let row = row(&self.columns, line)
                .ok_or_else(|| error!("it lacks some of the columns that the heading names"))?;
            let function = builder.end_of_edge(row.symbol, row.image);
            for (&event, &samples) in
                self.events.iter().zip(&row.samples).filter(|(_, samples)| **samples != 0)
            {
                if is_own {
                    let location = builder.function(
                        row.symbol,
                        row.image,
                        row.source.map(|(file, _)| file),
                        row.source.and_then(|(_, line)| line),
                    );
                    let (mut stamp, stack) = (builder.stamp(event), builder.child(None, location));
                    let process =
                        row.application.and_then(|path| path.rsplit('/').next()).unwrap_or_default().into();
                    stamp.task = builder.task(rprof_model::Task { process, ..Default::default() });
                    builder.sample(stamp, stack, samples.into(), Some(samples))?;
                } else {
                    builder.out.edges.push(Edge {
                        caller: self.function.clone(),
                        callee: function.clone(),
                        event,
                        weight: Some(samples),
                        calls: None,
                    });
                }
            }
            self.function = if is_own { Some(function) } else { self.function.take() };
        }
        Ok(())
    }
}

pub fn read(text: &str) -> Result<Imported> {
    let mut reader = Reader::default();
    for_each_line(text, |line, is_whole| {
        let outcome = reader.line(line);
        reader.builder.unless_cut(outcome, is_whole)
    })?;
    let mut imported = reader.builder.out;
    // Each block of a graph ends in a rule.
    imported.count_cut(reader.has_graph && !text.trim_end().ends_with("-----"));
    (imported.info.default_event, imported.info.edges_only) =
        (imported.profile.events.first().map(|event| event.name.clone()), true);
    Ok(imported)
}
