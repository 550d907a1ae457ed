//! A page as one HTML file that needs no network.

use super::{Block, Page};
use crate::pictures::{FLAME_GRAPH_SCRIPT, Subject};
use crate::{Dataframe, Layout, Picture, Value};
use base64::prelude::{BASE64_STANDARD, Engine};
use rprof_model::Result;
use sha2::{Digest, Sha256};
use std::fmt::Write;

/// Rows of a table that a page has unless asked for more, and then.
const USUAL_ROWS: usize = 500;
const MOST_ROWS: usize = 20_000;

/// Text for an element or an attribute. Its lines and tabs are kept.
pub fn escape(text: &str) -> String {
    let line = |line: &str| line.split('\t').map(crate::pictures::svg::escape).collect::<Vec<_>>().join("\t");
    text.split('\n').map(|text| line(text.strip_suffix('\r').unwrap_or(text))).collect::<Vec<_>>().join("\n")
}

fn table(table: &Dataframe, limit: Option<usize>) -> Result<String> {
    let limit = limit.unwrap_or(if table.is_shown_whole { MOST_ROWS } else { USUAL_ROWS }).min(MOST_ROWS);
    if table.listing_footer.is_some() {
        return Ok(format!("<pre>{}</pre>\n", escape(&table.render_first(limit, Layout::UNLIMITED)?)));
    }
    let (columns, rows) = (table.text_columns(limit)?, table.rows(Some(limit))?);
    let classes: Vec<_> = columns
        .iter()
        .map(|column| {
            if column.is_numeric {
                "number"
            } else if column.is_code() || table.is_tree {
                "code"
            } else {
                "text"
            }
        })
        .collect();
    // The order of a tree's rows is its meaning.
    let mut html = format!(
        "<div class=\"table\"><table{}>\n<thead><tr>",
        if table.is_tree { "" } else { " class=\"sortable\"" }
    );
    columns
        .iter()
        .zip(&classes)
        .for_each(|(column, class)| _ = write!(html, "<th class=\"{class}\">{}</th>", escape(&column.name)));
    html += "</tr></thead><tbody>\n";
    let shown = limit.min(rows.count());
    for row in 0..shown {
        html += "<tr>";
        for ((column, class), (name, value)) in columns.iter().zip(&classes).zip(rows.row(row)) {
            let mut attributes =
                value.number().map(|number| format!(" data-value=\"{number}\"")).unwrap_or_default();
            let class = match (&value, value.number()) {
                (Value::Null, _) => &format!("{class} null"),
                (Value::Text(verdict), _)
                    if name == "verdict" && ["regression", "improvement"].contains(&&**verdict) =>
                {
                    &**verdict
                }
                (_, Some(share @ 0.0..=100.0)) if ["self_pct", "total_pct"].contains(&name) => {
                    _ = write!(attributes, " style=\"--share:{share:.0}%\"");
                    "number share"
                }
                _ => class,
            };
            _ = write!(
                html,
                "<td class=\"{class}\"{attributes}>{}</td>",
                escape(column.cells[row].as_deref().unwrap_or("null"))
            );
        }
        html += "</tr>\n";
    }
    html += "</tbody></table></div>\n";
    table
        .remarks(shown, "")?
        .iter()
        .for_each(|note| _ = writeln!(html, "<p class=\"note\">{}</p>", escape(note)));
    Ok(html)
}

fn figure(picture: &Picture) -> String {
    let (class, hint) = match picture.subject {
        Subject::Chart(_) => ("plot", ""),
        Subject::FlameGraph => ("flames", ""),
        Subject::CallGraph(_) => (
            "graph",
            "<figcaption>Drag to pan. Click, and then the wheel zooms. <button>+</button><button>−</button><button>Fit</button></figcaption>",
        ),
    };
    let mut element = picture.element.to_string();
    if let Subject::Chart(_) = picture.subject {
        element = element.replacen(
            "<svg ",
            &format!("<svg role=\"img\" aria-label=\"{}\" ", escape(&picture.title)),
            1,
        );
    }
    format!("<figure class=\"{class}\">{element}{hint}</figure>\n")
}

impl Block {
    /// As elements of a page.
    pub fn html(&self) -> Result<String> {
        Ok(match self {
            Self::Heading(text) => format!("<h2>{}</h2>\n", escape(text)),
            Self::Paragraph(text) => format!("<p>{}</p>\n", escape(text)),
            Self::List(items) => format!(
                "<ul>\n{}</ul>\n",
                items.iter().map(|item| format!("<li>{}</li>\n", escape(item))).collect::<String>()
            ),
            Self::Lines(text) => format!("<pre>{}</pre>\n", escape(text)),
            Self::Table(rows, limit) => table(rows, *limit)?,
            Self::Picture(picture) => figure(picture),
            Self::Html(html) => html.clone(),
        })
    }
}

impl Page {
    /// The whole file. It has no heading of ours if it starts with its own.
    pub fn html(&self) -> Result<String> {
        let body = self.blocks.iter().map(Block::html).collect::<Result<String>>()?;
        let (title, style) = (escape(&self.title), include_str!("page.css"));
        let heading = if self.title.is_empty() || body.starts_with("<h1") {
            String::new()
        } else {
            format!("<h1>{title}</h1>\n")
        };
        let script = [FLAME_GRAPH_SCRIPT, include_str!("page.js")].concat();
        // The browser itself then refuses the network, and any script but ours.
        let digest = BASE64_STANDARD.encode(Sha256::digest(&script));
        let policy = format!(
            "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
        );
        Ok(format!(
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"{policy}\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <link rel=\"icon\" href=\"data:,\">\n<title>{title}</title>\n<style>\n{style}</style>\n</head>\n\
             <body>\n<main>\n{heading}{body}</main>\n<script>{script}</script>\n</body>\n</html>\n"
        ))
    }
}
