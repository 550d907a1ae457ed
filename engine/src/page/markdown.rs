//! A page as Markdown.

use super::{Block, Page};
use crate::text::{markdown_text, printable};
use rprof_model::Result;
use std::path::Path;

/// A block of code, in a fence that nothing inside it can close.
pub fn fenced(language: &str, code: &str) -> String {
    let fence = "`".repeat(code.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{code}\n{fence}")
}

impl Page {
    /// `path` is where it will be. Its pictures are written beside that, with numbers after its name.
    pub(super) fn markdown(&self, path: &Path) -> Result<String> {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let stem = stem.replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
        let text = |text: &str| markdown_text(&printable(text));
        let (mut parts, mut pictures) = (vec![format!("# {}", text(&self.title))], 0);
        for block in &self.blocks {
            parts.push(match block {
                Block::Heading(title) => format!("## {}", text(title)),
                Block::Paragraph(sentences) => text(sentences),
                Block::List(items) => items.iter().map(|item| format!("- {}\n", text(item))).collect(),
                Block::Lines(lines) => fenced("text", lines),
                Block::Table(table, limit) => {
                    let limit = limit.unwrap_or(usize::MAX);
                    let notes = table.remarks(limit.min(table.count()?), "")?;
                    format!("{}\n{}", table.markdown(limit)?, text(&notes.join(". ")))
                }
                Block::Picture(picture) => {
                    pictures += 1;
                    let name = format!("{stem}-{pictures}.svg");
                    picture.save(&path.with_file_name(&name))?;
                    format!("![{}]({name})", text(&picture.title))
                }
                Block::Html(_) => continue,
            });
        }
        Ok(parts.iter().map(|part| part.trim_end()).collect::<Vec<_>>().join("\n\n") + "\n")
    }
}
