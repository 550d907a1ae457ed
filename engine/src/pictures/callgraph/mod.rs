//! The call graph: the costly functions, and the calls between them.

mod dot;
mod drawing;

use super::{Picture, Subject};
use crate::analysis::{CallTree, Cost, EdgeGraph, Key, Node};
use crate::{Session, View, shorten};
use foldhash::{HashMap, HashSet};
use rprof_model::{Result, with_separators};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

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

impl Default for CallGraphOptions {
    fn default() -> Self {
        Self { node_pct: 0.5, edge_pct: 0.1, max_nodes: 50 }
    }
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
    count: Option<i64>,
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
        let share = Some(format!("{:.2}%", self.share)).filter(|_| self.share != 0.0 || self.count.is_none());
        share
            .into_iter()
            .chain(self.count.map(|count| format!("{}×", with_separators(count))))
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn thickness(&self) -> f64 {
        0.8 + 4.0 * (self.share / 100.0).sqrt()
    }
}

/// The functions to draw, the dearest first. `calls` are the callers and weights of calls between functions.
fn chosen(
    tree: &CallTree<'_>,
    mut costs: Vec<(u32, Cost)>,
    calls: impl Iterator<Item = (u32, i64)>,
    options: &CallGraphOptions,
) -> Vec<(u32, Cost)> {
    costs.retain(|(_, cost)| tree.share(cost.total) >= options.node_pct);
    // A function that only passes all its weight on says least, so it is the first to go.
    let mut largest_call = HashMap::<u32, i64>::default();
    calls.for_each(|(caller, weight)| {
        _ = largest_call.entry(caller).and_modify(|largest| *largest = weight.max(*largest)).or_insert(weight)
    });
    costs.sort_by_key(|(key, cost)| {
        Reverse(cost.own + (cost.total - largest_call.get(key).unwrap_or(&0)).max(0) + cost.total / 50)
    });
    costs.truncate(options.max_nodes);
    costs.sort_by_key(|&(key, cost)| (Reverse(cost.total), key));
    costs
}

impl Graph {
    fn new<'s>(
        tree: &CallTree<'_>,
        functions: impl Iterator<Item = (Key<'s>, Cost)>,
        mut calls: Vec<Call>,
        all: usize,
        options: &CallGraphOptions,
        what: &str,
    ) -> Self {
        calls.retain(|call| call.share >= options.edge_pct || call.count.is_some());
        calls.sort_by(|a, b| b.share.total_cmp(&a.share).then((a.from, a.to).cmp(&(b.from, b.to))));
        let function = |(key, cost): (Key<'_>, Cost)| {
            let weight =
                |weight| format!("{:.2}% {}", tree.share(weight), tree.weights.unit.format(weight as f64));
            let mut lines = vec![shorten(&key.label(), LABEL_WIDTH).into()];
            lines.extend(
                key.module
                    .filter(|module| !key.label().starts_with(module))
                    .map(|module| shorten(module, LABEL_WIDTH).into()),
            );
            lines.extend([format!("total {}", weight(cost.total)), format!("self {}", weight(cost.own))]);
            Function { lines, full_name: key.label(), share: tree.share(cost.total) }
        };
        let functions: Vec<_> = functions.map(function).collect();
        let (event, what) = (&tree.weights.event, shorten(what, 80));
        let title = format!(
            "{event}: {what}. {} of {all} functions; a dashed call passes through others.",
            functions.len()
        );
        Self { title, functions, calls }
    }

    fn of_stacks(tree: &CallTree<'_>, options: &CallGraphOptions, what: &str) -> Self {
        let costs = tree.costs(|_, node| Some(node.key));
        let between = tree
            .costs(|_, node| tree.caller(node).filter(|&caller| caller != node.key).map(|c| (c, node.key)));
        let (all, costs) = (
            costs.len(),
            chosen(tree, costs, between.into_iter().map(|((caller, _), cost)| (caller, cost.total)), options),
        );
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
            count: None,
            is_indirect: direct.iter().all(|(other, _)| *other != (from, to)),
        };
        let calls = tree.costs(ends).into_iter().map(call).collect();
        Self::new(tree, costs.iter().map(|&(key, cost)| (tree.key(key), cost)), calls, all, options, what)
    }

    fn of_edges(graph: &EdgeGraph<'_>, options: &CallGraphOptions, what: &str) -> Self {
        let (tree, keys): (_, Vec<_>) = (&graph.tree, graph.functions.keys().copied().collect());
        let costs = (0..).zip(graph.functions.values()).map(|(index, cost)| {
            (index, Cost { own: cost.own, total: cost.total.unwrap_or(cost.own), own_waiting: 0 })
        });
        let between = graph
            .calls
            .iter()
            .filter(|call| call.from != call.to)
            .filter_map(|call| Some((call.from as u32, call.weight?)));
        let costs = chosen(tree, costs.collect(), between, options);
        let index_of: HashMap<usize, usize> = costs.iter().map(|&(key, _)| key as usize).zip(0..).collect();
        let mut outward = vec![Vec::new(); keys.len()];
        graph.calls.iter().for_each(|call| outward[call.from].push(call));
        let mut calls = Vec::new();
        for (from, &(key, _)) in costs.iter().enumerate() {
            // A way through functions that are left out carries no more than its lightest call.
            let (mut waiting, mut seen) = (BinaryHeap::from([(i64::MAX, key as usize)]), HashSet::default());
            while let Some((carried, function)) = waiting.pop() {
                let is_indirect = function != key as usize;
                for call in outward[function].iter().filter(|call| seen.insert(call.to)) {
                    let weight = call.weight.unwrap_or(0).min(carried);
                    match index_of.get(&call.to) {
                        Some(&to) => calls.push(Call {
                            from,
                            to,
                            share: tree.share(weight.min(costs[to].1.total)),
                            count: call.count.filter(|_| !is_indirect),
                            is_indirect,
                        }),
                        None => waiting
                            .extend((tree.share(weight) >= options.edge_pct).then_some((weight, call.to))),
                    }
                }
            }
        }
        Self::new(
            tree,
            costs.iter().map(|&(key, cost)| (keys[key as usize], cost)),
            calls,
            keys.len(),
            options,
            what,
        )
    }
}

impl Session {
    /// Draws the call graph.
    pub fn callgraph(&self, view: &View, options: &CallGraphOptions) -> Result<Picture> {
        let graph = match self.info().edges_only {
            true => Graph::of_edges(&self.edge_graph_with_calls(view)?, options, &self.summary()?),
            false => Graph::of_stacks(&self.call_tree(view, &["symbol"])?, options, &self.summary()?),
        };
        let (subject, element) =
            (Subject::CallGraph(dot::write(&graph).into()), drawing::draw(&graph).into());
        Ok(Picture { subject, title: format!("Call graph of {}", graph.title), element })
    }
}
