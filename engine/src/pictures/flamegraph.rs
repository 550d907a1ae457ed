//! The flame graph: an SVG that reads without its script, and zooms and searches with it.

use super::svg::{CHARACTER_WIDTH, FONT, escape};
use super::{Picture, Subject};
use crate::analysis::{CallTree, Key};
use crate::{Dataframe, Session, View, shorten};
use foldhash::HashMap;
use rprof_model::{Result, error};
use std::fmt::Write;

/// It defines `flameGraph(svg)`.
pub const SCRIPT: &str = include_str!("flamegraph.js");

const WIDTH: f64 = 1200.0;
const MARGIN: f64 = 10.0;
const HEADER: f64 = 76.0;
const ROW: f64 = 17.0;
const FONT_SIZE: f64 = 11.0;

/// How to draw a flame graph.
#[derive(Clone, Debug)]
pub struct FlameGraphOptions {
    /// None for the event and what was recorded.
    pub title: Option<String>,
    /// Frames narrower than this share are left out.
    pub min_pct: f64,
}

impl Default for FlameGraphOptions {
    fn default() -> Self {
        Self { title: None, min_pct: 0.01 }
    }
}

struct Bar {
    label: String,
    module: Option<String>,
    depth: usize,
    start: i64,
    weight: i64,
    colour: String,
    /// More for its tooltip.
    remark: String,
}

/// Warm for the user's code, and a hue of its own for each other kind. The shade follows the name.
fn colour(key: Key<'_>, waiting_share: f64) -> String {
    let hash = crc32fast::hash(key.label().as_bytes());
    let (first_hue, hues, saturation) = match key.module {
        _ if waiting_share > 0.5 => (200, 25, 75),
        Some("[jit]") => (95, 40, 55),
        _ if key.is_in_kernel() => (265, 30, 60),
        Some(_) => (8, 44, 88),
        None => (0, 1, 0),
    };
    format!("hsl({},{saturation}%,{}%)", first_hue + hash % hues, 66 + (hash >> 16) % 12)
}

fn bars(tree: &CallTree<'_>, min_pct: f64) -> Vec<Bar> {
    let plain = |label, depth, start, weight| Bar {
        label,
        module: None,
        depth,
        start,
        weight,
        colour: "#d5dae1".into(),
        remark: String::new(),
    };
    let mut bars = vec![plain("all".into(), 0, 0, tree.total)];
    // The bars of the current group's keys, which the next group may share.
    let mut headings: Vec<usize> = Vec::new();
    // For each depth, where its next bar starts.
    let (mut cursors, mut group_start) = (Vec::new(), 0);
    for (id, depth) in tree.depth_first(|node| tree.share(node.total) >= min_pct, |node| tree.key(node.key)) {
        let node = &tree.nodes[id as usize];
        if depth == 0 {
            let labels = tree.group_labels(node.group);
            let shared =
                headings.iter().zip(&labels).take_while(|(bar, label)| bars[**bar].label == **label).count();
            headings.truncate(shared);
            for label in labels.into_iter().skip(shared) {
                headings.push(bars.len());
                bars.push(plain(label, headings.len(), group_start, 0));
            }
            headings.iter().for_each(|&bar| bars[bar].weight += node.total);
            cursors = vec![group_start];
            group_start += node.total;
            continue;
        }
        cursors.truncate(depth);
        let start = cursors[depth - 1];
        cursors[depth - 1] += node.total;
        cursors.push(start);
        let key = tree.key(node.key);
        let colour = colour(key, node.total_waiting as f64 / node.total as f64);
        let module = key.module.map(String::from);
        bars.push(Bar { module, colour, ..plain(key.label(), headings.len() + depth, start, node.total) });
    }
    bars
}

fn draw(tree: &CallTree<'_>, bars: &[Bar], title: &str, legend: &str) -> Picture {
    let height = HEADER + ROW * bars.iter().map(|bar| bar.depth + 1).max().unwrap_or(1) as f64 + MARGIN;
    let scale = (WIDTH - 2.0 * MARGIN) / tree.total.max(1) as f64;
    let mut text = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" class="flame" width="{WIDTH}" height="{height}" font-family="{FONT}" font-size="{FONT_SIZE}">
<style>.frames g{{cursor:pointer}} .frames g:hover rect{{stroke:#222;stroke-width:1}} .flame text{{pointer-events:none}} .flame .reset{{pointer-events:all;cursor:pointer}}
.frames rect{{stroke:#fcfcfa;stroke-width:.4}} .match rect{{fill:#ff4fd8}} .caller,.searching g:not(.match){{opacity:.4}}</style>
<rect width="100%" height="100%" fill="#fcfcfa"/>
<g class="frames" data-character="{}" data-margin="{MARGIN}">
"##,
        FONT_SIZE * CHARACTER_WIDTH
    );
    for bar in bars {
        let (x, width) = (MARGIN + bar.start as f64 * scale, bar.weight as f64 * scale);
        let y = height - MARGIN - ROW * (bar.depth + 1) as f64;
        let room = ((width - 4.0) / (FONT_SIZE * CHARACTER_WIDTH)) as usize;
        let shown = if room < 3 { String::new() } else { escape(&shorten(&bar.label, room)) };
        let module = bar.module.as_ref().map(|module| format!(", in {}", escape(module))).unwrap_or_default();
        _ = writeln!(
            text,
            r#"<g data-start="{}" data-weight="{}" data-depth="{}"><title>{}
{}, {:.2}%{module}{}</title><rect x="{x:.1}" y="{y}" width="{width:.1}" height="{}" fill="{}"/><text x="{:.1}" y="{}">{shown}</text></g>"#,
            bar.start,
            bar.weight,
            bar.depth,
            escape(&bar.label),
            tree.weights.unit.format(bar.weight as f64),
            tree.share(bar.weight),
            bar.remark,
            ROW - 1.0,
            bar.colour,
            x + 2.0,
            y + ROW - 5.0,
        );
    }
    let legend = if tree.total == 0 { "No samples." } else { legend };
    _ = write!(
        text,
        r##"</g>
<g class="header"><rect width="100%" height="{}" fill="#fcfcfa"/>
<text x="{MARGIN}" y="22" font-size="14" font-weight="bold">{}</text>
<text x="{MARGIN}" y="42" fill="#555">{legend}</text>
<text class="details" x="{MARGIN}" y="61"/>
<text class="matched" y="42" text-anchor="end"/>
<text class="reset" y="22" text-anchor="end" fill="#0b57d0" display="none">Reset zoom</text>
<foreignObject class="search-box" y="6" width="220" height="26" display="none"><input xmlns="http://www.w3.org/1999/xhtml" class="search" type="search" placeholder="Search (regex)" style="width:100%;box-sizing:border-box"/></foreignObject>
</g>
</svg>
"##,
        HEADER - 8.0,
        escape(&shorten(title, 100)),
    );
    Picture { subject: Subject::FlameGraph, title: format!("Flame graph of {title}"), element: text.into() }
}

/// An id for each bar's path from the root. `known` gives the same path the same id in another graph.
fn paths<'b>(bars: &'b [Bar], known: &mut HashMap<(usize, &'b str, Option<&'b str>), usize>) -> Vec<usize> {
    let mut above = vec![0];
    let path = |bar: &'b Bar| {
        above.truncate(bar.depth + 1);
        let next = known.len() + 1;
        let id = *known.entry((above[above.len() - 1], &bar.label, bar.module.as_deref())).or_insert(next);
        above.push(id);
        id
    };
    bars.iter().map(path).collect()
}

impl Session {
    /// The keys of a flame graph: those asked for, or those that tell its threads and processes apart.
    fn flame_keys(&self, view: &View, of_thread: &[&'static str]) -> Result<Vec<&'static str>> {
        self.require_stacks("draw a flame graph")?;
        let tasks = &self.profile()?.tasks;
        let has_processes = tasks.iter().any(|task| task.process != tasks[0].process);
        let default =
            [&["process"][..usize::from(has_processes)], if view.is_wall() { of_thread } else { &[] }]
                .concat();
        Ok([view.keys(&default)?, vec!["symbol"]].concat())
    }

    /// Draws a flame graph.
    pub fn flamegraph(&self, view: &View, options: &FlameGraphOptions) -> Result<Picture> {
        let tree = self.call_tree(view, &self.flame_keys(view, &["thread", "tid"])?)?;
        if tree.weights.stacks.iter().any(|row| row.weight < 0) {
            return Err(error!("cannot draw a flame graph: some weights are below zero")
                .help("narrow it first, as in s:filter(\"weight > 0\")"));
        }
        let title = options
            .title
            .clone()
            .map_or_else(|| self.summary().map(|what| format!("{}: {what}", tree.weights.event)), Ok)?;
        let legend = "Warm: user code. Violet: kernel. Green: JIT code. Blue: mostly waiting.";
        Ok(draw(&tree, &bars(&tree, options.min_pct), &title, legend))
    }
}

impl Dataframe {
    /// Draws the new side of a diff, coloured by how each call has changed.
    pub fn flamegraph(&self, options: &FlameGraphOptions) -> Result<Picture> {
        let comparison = self.comparison.as_ref().ok_or_else(|| {
            error!("this dataframe is not a diff")
                .help("use s:flamegraph(), or rprof.diff(base, new):flamegraph()")
        })?;
        let ((base, base_factor), (new, factor)) = (comparison.base.as_one()?, comparison.new.as_one()?);
        let keys =
            base.require_stacks("draw a flame graph").and(new.flame_keys(&comparison.view, &["thread"]))?;
        let tree = new.call_tree(&comparison.view, &keys)?;
        let (before, mut after) =
            (bars(&base.call_tree(&comparison.view, &keys)?, 0.0), bars(&tree, options.min_pct));
        let mut known = HashMap::default();
        let weights: HashMap<_, _> = paths(&before, &mut known)
            .into_iter()
            .zip(&before)
            .map(|(path, bar)| (path, bar.weight as f64 * base_factor))
            .collect();
        let were: Vec<f64> =
            paths(&after, &mut known).iter().map(|path| weights.get(path).copied().unwrap_or(0.0)).collect();
        for (bar, was) in after.iter_mut().zip(were) {
            let is = bar.weight as f64 * factor;
            let change = if is == was { 0.0 } else { (is - was) / is.max(was) };
            bar.colour =
                format!("hsl({},85%,{:.0}%)", if change > 0.0 { 4 } else { 215 }, 94.0 - 28.0 * change.abs());
            bar.remark =
                format!("; base {}, new {}", comparison.unit.format(was), comparison.unit.format(is));
        }
        let title = options.title.clone().unwrap_or_else(|| format!("Change in {}", comparison.subject));
        let legend = "Widths are the new side's. Red: more than in the base. Blue: less. Pale: the same.";
        Ok(draw(&tree, &after, &title, legend))
    }
}
