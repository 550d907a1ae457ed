//! A notebook's Markdown, as prose and cells.

use base64::prelude::{BASE64_STANDARD, Engine};
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use rprof_model::{Context, Result};
use std::path::Path;

pub enum Part<'t> {
    /// Each event with its line.
    Prose(Vec<(Event<'t>, usize)>),
    Cell {
        line: usize,
        code: String,
        runs: bool,
    },
}

pub struct Document<'t> {
    path: &'t Path,
    pub name: String,
    pub parts: Vec<Part<'t>>,
}

impl<'t> Document<'t> {
    pub fn parse(path: &'t Path, text: &'t str) -> Self {
        let options = Options::ENABLE_TABLES
            | Options::ENABLE_STRIKETHROUGH
            | Options::ENABLE_TASKLISTS
            | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
        let line_ends: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
        let (mut events, mut parts) = (Parser::new_ext(text, options).into_offset_iter(), Vec::new());
        while let Some((event, place)) = events.next() {
            let line = 1 + line_ends.partition_point(|&end| end < place.start);
            let words: Vec<String> = match &event {
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                    info.split([' ', ',']).map(str::to_lowercase).collect()
                }
                _ => Vec::new(),
            };
            match parts.last_mut() {
                _ if words.first().is_some_and(|language| language == "lua") => {
                    let code = events.by_ref().map_while(|(event, _)| {
                        if let Event::Text(text) = event { Some(text.into_string()) } else { None }
                    });
                    parts.push(Part::Cell {
                        line: line + 1,
                        code: code.collect(),
                        runs: !words.contains(&"ignore".into()),
                    });
                }
                Some(Part::Prose(prose)) => prose.push((event, line)),
                _ => parts.push(Part::Prose(vec![(event, line)])),
            }
        }
        Self { path, name: path.display().to_string(), parts }
    }

    /// The first line and the code of each cell that runs.
    pub fn cells(&self) -> impl Iterator<Item = (usize, &str)> {
        self.parts.iter().filter_map(|part| {
            if let Part::Cell { line, code, runs: true } = part { Some((*line, &**code)) } else { None }
        })
    }

    /// Its first main heading, or else its file's name.
    pub fn title(&self) -> String {
        let prose = self
            .parts
            .iter()
            .flat_map(|part| if let Part::Prose(events) = part { &events[..] } else { &[] })
            .map(|(event, _)| event);
        let heading = prose
            .skip_while(|event| !matches!(event, Event::Start(Tag::Heading { level: HeadingLevel::H1, .. })))
            .take_while(|event| !matches!(event, Event::End(TagEnd::Heading(_))));
        let title: String = heading
            .filter_map(
                |event| if let Event::Text(text) | Event::Code(text) = event { Some(&**text) } else { None },
            )
            .collect();
        if title.is_empty() { self.path.file_stem().unwrap_or_default().display().to_string() } else { title }
    }

    /// An image that is beside the notebook, or that a cell has written, as a URL that holds it.
    fn embedded(&self, name: &str, line: usize) -> Result<String> {
        let bytes = std::fs::read(self.path.with_file_name(name)).or_else(|_| std::fs::read(name));
        let bytes = bytes.context(|| format!("{}:{line}: cannot read the image {name}", self.name))?;
        // Browsers tell the other formats by their content.
        let format = if name.to_lowercase().ends_with(".svg") { "svg+xml" } else { "png" };
        Ok(format!("data:image/{format};base64,{}", BASE64_STANDARD.encode(bytes)))
    }

    pub fn html(&self, prose: &[(Event<'t>, usize)]) -> Result<String> {
        let self_contained = |(event, line): &(Event<'t>, usize)| {
            let mut event = event.clone();
            if let Event::Start(Tag::Image { dest_url, .. }) = &mut event
                && !dest_url.contains(':')
            {
                *dest_url = self.embedded(dest_url, *line)?.into();
            }
            Ok(event)
        };
        let mut html = String::new();
        pulldown_cmark::html::push_html(
            &mut html,
            prose.iter().map(self_contained).collect::<Result<Vec<_>>>()?.into_iter(),
        );
        Ok(html)
    }
}
