//! Pictures of sessions and dataframes. They need no other program, font or network.

mod callgraph;
mod chart;
mod flamegraph;
mod plot;
pub(crate) mod svg;
mod timeline;

pub use callgraph::CallGraphOptions;
pub use flamegraph::FlameGraphOptions;
pub use plot::PlotOptions;
pub use timeline::TimelineOptions;

pub(crate) use flamegraph::SCRIPT as FLAME_GRAPH_SCRIPT;

use crate::Layout;
use crate::output::{extension, write_bytes};
use chart::Chart;
use rprof_model::{Context, Error, Result};
use std::path::Path;
use std::sync::Arc;

#[derive(Clone)]
pub(crate) enum Subject {
    Chart(Arc<Chart>),
    FlameGraph,
    /// With the graph in Graphviz's language.
    CallGraph(Arc<str>),
}

/// Something drawn, to save, to show or to put in a page.
#[derive(Clone)]
pub struct Picture {
    pub(crate) subject: Subject,
    pub(crate) title: String,
    /// One `svg` element, with no script.
    pub(crate) element: Arc<str>,
}

impl Picture {
    fn of_chart(chart: Chart) -> Result<Self> {
        Ok(Self {
            title: chart.title.clone(),
            element: chart.svg()?.into(),
            subject: Subject::Chart(chart.into()),
        })
    }

    /// As a file of its own.
    pub fn svg(&self) -> String {
        let start = self.element.trim_end().trim_end_matches("</svg>");
        let script = match self.subject {
            Subject::FlameGraph => {
                format!(
                    "<script><![CDATA[\n{FLAME_GRAPH_SCRIPT}flameGraph(document.documentElement);\n]]></script>\n"
                )
            }
            _ => String::new(),
        };
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{start}{script}</svg>\n")
    }

    /// As PNG.
    pub fn png(&self) -> Result<Vec<u8>> {
        svg::rasterize(&self.element)?.encode_png().context(|| "cannot make the PNG")
    }

    /// As the sequence that a terminal with sixel graphics draws.
    pub fn sixel(&self) -> Result<String> {
        let pixels = svg::rasterize(&self.element)?;
        let (width, height) = (pixels.width() as usize, pixels.height() as usize);
        icy_sixel::SixelImage::from_rgba(pixels.take(), width, height)
            .encode()
            .context(|| "cannot make the image")
    }

    /// In pixels.
    pub fn height(&self) -> usize {
        self.element
            .split(" height=\"")
            .nth(1)
            .and_then(|rest| rest.split('"').next()?.parse::<f64>().ok())
            .unwrap_or(0.0) as usize
    }

    /// Whether it is a plot or a timeline, which no script adds to.
    pub fn is_still(&self) -> bool {
        matches!(self.subject, Subject::Chart(_))
    }

    /// As text, or else a line on how to see it.
    pub fn text(&self, layout: Layout) -> String {
        match &self.subject {
            Subject::Chart(chart) => chart.text(layout),
            _ => format!("{}\nTo see it, add :save(\"NAME.svg\").", crate::printable(&self.title)),
        }
    }

    /// Writes it in the format of the file's extension.
    pub fn save(&self, path: &Path) -> Result<()> {
        let job = |error: Error| error.within(format!("cannot write {}", path.display()));
        match (&*extension(path), &self.subject) {
            ("svg", _) => write_bytes(path, self.svg().as_bytes()),
            ("png", _) => write_bytes(path, &self.png().map_err(job)?),
            ("dot" | "gv", Subject::CallGraph(dot)) => write_bytes(path, dot.as_bytes()),
            (other, subject) => {
                let known = ["svg", "png"]
                    .into_iter()
                    .chain(matches!(subject, Subject::CallGraph(_)).then_some("dot"));
                Err(job(Error::unknown("picture format", other, known)))
            }
        }
    }
}
