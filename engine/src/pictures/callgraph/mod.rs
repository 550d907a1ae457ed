//! The call graph: the costly functions, and the calls between them.

mod dot;
mod drawing;

use super::svg;
use crate::analysis::{CallTree, Cost, Node};
use crate::output::write_bytes;
use crate::{Session, View, shorten};
use rprof_model::Result;
use std::cmp::Reverse;
use std::path::Path;

const LABEL_WIDTH: usize = 36;

/// What to leave out of a call graph.
#[derive(Clone, Debug)]
pub struct CallGraphOptions {
    /// Functions with a smaller total share.
    pub node_pct: f64,
    /// Calls with a smaller share.
    pub edge_pct: f64,
    /// All but this many functions.
    pub max_nodes: usize,
}

struct Function {
    /// Its name, its module, and its total and self weight.
    lines: Vec<String>,
    full_name: String,
    share: f64,
}

struct Call {
    from: usize,
    to: usize,
    share: f64,
    /// Whether it passes through functions that were left out.
    is_indirect: bool,
}

struct Graph {
    title: String,
    functions: Vec<Function>,
    calls: Vec<Call>,
}

/// From cool to hot, as red, green and blue. White text reads on all of it.
fn heat(share: f64) -> String {
    const STOPS: [[f64; 3]; 5] = [
        [58.0, 80.0, 130.0],
        [22.0, 122.0, 132.0],
        [72.0, 130.0, 50.0],
        [190.0, 105.0, 10.0],
        [200.0, 30.0, 35.0],
    ];
    let position = (share / 100.0).clamp(0.0, 1.0).sqrt() * 4.0;
    let index = (position as usize).min(3);
    let mix = |channel: usize| {
        let (from, to) = (STOPS[index][channel], STOPS[index + 1][channel]);
        (from + (to - from) * (position - index as f64)) as u8
    };
    format!("#{:02x}{:02x}{:02x}", mix(0), mix(1), mix(2))
}

impl Call {
    fn label(&self) -> String {
        format!("{:.2}%", self.share)
    }

    fn thickness(&self) -> f64 {
        0.8 + 4.0 * (self.share / 100.0).sqrt()
    }
}

impl Graph {
    fn new(tree: &CallTree<'_>, options: &CallGraphOptions, what: &str) -> Self {
        let mut costs = tree.costs(|_, node| Some(node.key));
        let all = costs.len();
        costs.retain(|(_, cost)| tree.share(cost.total) >= options.node_pct);
        // A function that only passes all its weight on says least, so it is the first to go.
        let mut largest_call = vec![0; tree.keys.len()];
        for ((caller, _), cost) in tree
            .costs(|_, node| tree.caller(node).filter(|&caller| caller != node.key).map(|c| (c, node.key)))
        {
            largest_call[caller as usize] = cost.total.max(largest_call[caller as usize]);
        }
        costs.sort_by_key(|&(key, cost)| {
            Reverse(cost.own + (cost.total - largest_call[key as usize]) + cost.total / 50)
        });
        costs.truncate(options.max_nodes);
        costs.sort_by_key(|&(key, cost)| (Reverse(cost.total), tree.key(key)));
        let mut index_of = vec![None; tree.keys.len()];
        costs.iter().enumerate().for_each(|(index, &(key, _))| index_of[key as usize] = Some(index));

        // For each node, the nearest function above it that is kept.
        let mut above: Vec<Option<usize>> = Vec::with_capacity(tree.nodes.len());
        for node in &tree.nodes {
            above.push(
                tree.caller(node)
                    .and_then(|caller| index_of[caller as usize].or(above[node.parent? as usize])),
            );
        }
        let ends = |id: u32, node: &Node| above[id as usize].zip(index_of[node.key as usize]);
        let direct = tree.costs(|id, node| {
            ends(id, node).filter(|_| tree.caller(node).is_some_and(|c| index_of[c as usize].is_some()))
        });
        let call = |((from, to), cost): ((usize, usize), Cost)| Call {
            from,
            to,
            share: tree.share(cost.total),
            is_indirect: direct.iter().all(|(other, _)| *other != (from, to)),
        };
        let mut calls: Vec<_> =
            tree.costs(ends).into_iter().map(call).filter(|call| call.share >= options.edge_pct).collect();
        calls.sort_by(|a, b| b.share.total_cmp(&a.share));

        let function = |&(key, cost): &(u32, Cost)| {
            let (key, weight) = (tree.key(key), |weight| {
                format!("{:.2}% {}", tree.share(weight), tree.weights.unit.format(weight as f64))
            });
            let mut lines = vec![shorten(&key.label(), LABEL_WIDTH).into()];
            lines.extend(
                key.module
                    .filter(|module| !key.label().starts_with(module))
                    .map(|module| shorten(module, LABEL_WIDTH).into()),
            );
            lines.extend([format!("total {}", weight(cost.total)), format!("self {}", weight(cost.own))]);
            Function { lines, full_name: key.label(), share: tree.share(cost.total) }
        };
        let title = format!(
            "{}: {}. {} of {all} functions; a dashed call passes through others.",
            tree.weights.event,
            shorten(what, 80),
            costs.len()
        );
        Self { title, functions: costs.iter().map(function).collect(), calls }
    }
}

impl Session {
    /// Draws the call graph, as DOT, SVG or PNG by the file's extension.
    pub fn callgraph(&self, path: &Path, view: &View, options: &CallGraphOptions) -> Result<()> {
        let format = svg::format_of(path, &["dot", "gv", "svg", "png"])?;
        let graph = Graph::new(&self.call_tree(view, &["symbol"])?, options, &self.summary()?);
        match &*format {
            "dot" | "gv" => write_bytes(path, dot::write(&graph).as_bytes()),
            _ => svg::save(path, &drawing::draw(&graph)),
        }
    }
}
