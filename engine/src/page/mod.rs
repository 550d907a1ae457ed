//! A document of text, tables and pictures, which is written as HTML, Markdown or plain text.

mod html;
mod markdown;

pub use html::escape;
pub use markdown::fenced;

use crate::output::{extension, write_bytes};
use crate::text::printable;
use crate::{Dataframe, Layout, Picture};
use rprof_model::{Error, Result};
use std::path::Path;

/// A part of a page. All text stays text, but for [`Block::Html`].
#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "a page has few blocks")]
pub enum Block {
    /// Starts a section.
    Heading(String),
    /// Sentences.
    Paragraph(String),
    /// Sentences, each with a bullet.
    List(Vec<String>),
    /// Lines to keep as they are.
    Lines(String),
    /// A table, with the most rows to show if that is not the page's own choice.
    Table(Dataframe, Option<usize>),
    /// A picture. Plain text leaves it out.
    Picture(Picture),
    /// Markup that is already safe. Only HTML shows it.
    Html(String),
}

/// A document.
#[derive(Clone, Default)]
pub struct Page {
    /// For the window and the top of the page.
    pub title: String,
    /// In order.
    pub blocks: Vec<Block>,
}

impl Block {
    /// A table under a heading, unless it has no rows.
    pub(crate) fn section(title: &str, table: Dataframe, limit: usize) -> Result<Vec<Self>> {
        let is_empty = table.count()? == 0;
        Ok(if is_empty {
            Vec::new()
        } else {
            vec![Self::Heading(title.into()), Self::Table(table, Some(limit))]
        })
    }

    /// As a terminal shows it.
    pub fn text(&self, layout: Layout) -> Result<String> {
        let filled = |text: &str, first, rest| {
            let options =
                textwrap::Options::new(layout.width.min(1000)).initial_indent(first).subsequent_indent(rest);
            textwrap::fill(&printable(text), options)
        };
        Ok(match self {
            Self::Heading(text) => layout.bold(&printable(text)),
            Self::Paragraph(text) => filled(text, "", ""),
            Self::List(items) => {
                items.iter().map(|item| filled(item, "- ", "  ")).collect::<Vec<_>>().join("\n")
            }
            Self::Lines(text) => text.clone(),
            Self::Table(table, Some(limit)) => table.render_first(*limit, layout)?,
            Self::Table(table, None) => table.render(layout)?,
            Self::Picture(picture) => picture.text(layout),
            Self::Html(_) => String::new(),
        })
    }
}

impl Page {
    /// As plain text, with no title and no pictures.
    pub fn text(&self, layout: Layout) -> Result<String> {
        let mut text = String::new();
        for block in self.blocks.iter().filter(|block| !matches!(block, Block::Picture(_) | Block::Html(_))) {
            text += &block.text(layout)?;
            text += if matches!(block, Block::Heading(_)) { "\n" } else { "\n\n" };
        }
        Ok(text.trim_end().into())
    }

    /// Whether a file's name asks for a format that has pictures.
    pub fn has_pictures_in(path: &Path) -> bool {
        ["html", "htm", "md"].contains(&&*extension(path))
    }

    /// Writes it in the format of the file's extension. Markdown's pictures go beside it.
    pub fn write(&self, path: &Path) -> Result<()> {
        let text = match &*extension(path) {
            "html" | "htm" => self.html()?,
            "md" => self.markdown(path)?,
            "txt" | "" => self.text(Layout::UNLIMITED)? + "\n",
            other => {
                return Err(Error::unknown("page format", other, ["html", "md", "txt"])
                    .within(format!("cannot write {}", path.display())));
            }
        };
        write_bytes(path, text.as_bytes())
    }
}
