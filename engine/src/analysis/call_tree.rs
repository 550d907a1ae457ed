//! The stacks that have weight, merged by function. Every table and picture is read off this.

use super::weights::{FRAME_KEYS, View, Weights};
use super::{HIDDEN, percent};
use crate::Session;
use crate::query::Rows;
use polars::prelude::PlIndexSet;
use rprof_model::{LocationId, Result, StackId, StackInterner, StackTree, interrupt};
use std::hash::Hash;

/// What tells one frame from another. The parts that were not asked for are `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key<'s> {
    pub symbol: Option<&'s str>,
    pub module: Option<&'s str>,
    pub file: Option<&'s str>,
    pub line: Option<u32>,
}

impl Key<'_> {
    /// Whether it is in the kernel or one of its modules.
    pub fn is_in_kernel(&self) -> bool {
        self.module.is_some_and(|module| module == "[kernel]" || module.ends_with(".ko"))
    }

    /// The part that says most, for a picture.
    pub fn label(&self) -> String {
        let place = self.file.map(|file| self.line.map_or(file.into(), |line| format!("{file}:{line}")));
        self.symbol.map(String::from).or(place).unwrap_or_else(|| self.module.unwrap_or("[unknown]").into())
    }
}

/// A path of calls. A parent comes before its children.
#[derive(Clone, Copy, Default)]
pub struct Node {
    /// None at the root of a group, which stands for no frame.
    pub parent: Option<u32>,
    pub group: u32,
    pub key: u32,
    pub own: i64,
    pub total: i64,
    pub own_waiting: i64,
    pub total_waiting: i64,
}

/// The cost of a function or of a call. One that recurs counts once in a stack.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub own: i64,
    pub total: i64,
    pub own_waiting: i64,
}

pub struct CallTree<'s> {
    pub weights: Weights,
    /// Node `g` is the root of group `g`.
    pub nodes: Vec<Node>,
    /// The node of each of the weights' stacks.
    pub leaves: Vec<u32>,
    pub keys: PlIndexSet<Key<'s>>,
    pub total: i64,
}

impl Session {
    pub(crate) fn call_tree(&self, view: &View, keys: &[&str]) -> Result<CallTree<'_>> {
        self.call_tree_of(self.weights(view, keys, "weight")?, view, keys)
    }

    pub(crate) fn call_tree_of(&self, weights: Weights, view: &View, keys: &[&str]) -> Result<CallTree<'_>> {
        let (profile, symbols) = (self.profile()?, self.symbols()?);
        let [by_symbol, by_module, by_file, by_line] = FRAME_KEYS.map(|key| keys.contains(&key));
        let mut distinct = PlIndexSet::default();
        let hidden =
            distinct.insert_full(Key { symbol: by_symbol.then_some(HIDDEN), ..Key::default() }).0 as u32;
        let mut keys_at: Vec<Option<Box<[u32]>>> = vec![None; profile.locations.len()];
        let mut keys_of = |location: LocationId| -> Box<[u32]> {
            let module = profile.module_name(location);
            let frames = symbols.of(location).iter().filter(|frame| view.inline || !frame.inlined);
            let keys = frames.map(|frame| Key {
                symbol: by_symbol.then_some(&*frame.symbol),
                module: module.filter(|_| by_symbol || by_module),
                file: frame.file.as_deref().filter(|_| by_file || by_line),
                line: frame.line.filter(|_| by_line),
            });
            keys.map(|key| distinct.insert_full(key).0 as u32).collect()
        };

        let mut nodes: Vec<Node> =
            (0..weights.groups.height() as u32).map(|group| Node { group, ..Node::default() }).collect();
        nodes.reserve(profile.stacks.len().min(weights.stacks.len() * 8));
        // The nodes as a tree of keys, which only finds them.
        let (mut shape, mut interner) = (StackTree::default(), StackInterner::default());
        nodes.iter().for_each(|root| _ = shape.push(None, root.group));
        let mut child = |nodes: &mut Vec<Node>, parent: u32, key: u32| {
            let (id, group) = (interner.child(&mut shape, Some(parent), key), nodes[parent as usize].group);
            nodes.resize(shape.len(), Node { parent: Some(parent), group, key, ..Node::default() });
            id
        };
        // For each stack, the last group that reached it and its node there.
        let mut reached = vec![(u32::MAX, 0); profile.stacks.len()];
        let (mut path, mut leaves): (Vec<StackId>, _) =
            (Vec::new(), Vec::with_capacity(weights.stacks.len()));
        for row in &weights.stacks {
            interrupt::check()?;
            let mut ancestors =
                std::iter::successors(Some(row.stack), |&stack| profile.stacks.parent(stack)).peekable();
            path.extend(std::iter::from_fn(|| {
                ancestors.next_if(|&stack| reached[stack as usize].0 != row.group)
            }));
            let mut node = ancestors.next().map_or(row.group, |stack| reached[stack as usize].1);
            for stack in path.drain(..).rev() {
                let location = profile.stacks.location(stack);
                for &key in keys_at[location as usize].get_or_insert_with(|| keys_of(location)).iter() {
                    node = child(&mut nodes, node, key);
                }
                reached[stack as usize] = (row.group, node);
            }
            if node == row.group {
                node = child(&mut nodes, node, hidden);
            }
            leaves.push(node);
            nodes[node as usize].own += row.weight;
            nodes[node as usize].own_waiting += row.waiting;
        }
        for index in (0..nodes.len()).rev() {
            let node = &mut nodes[index];
            node.total += node.own;
            node.total_waiting += node.own_waiting;
            let node = *node;
            if let Some(parent) = node.parent {
                nodes[parent as usize].total += node.total;
                nodes[parent as usize].total_waiting += node.total_waiting;
            }
        }
        let total = weights.stacks.iter().map(|row| row.weight).sum();
        Ok(CallTree { weights, nodes, leaves, keys: distinct, total })
    }
}

impl<'s> CallTree<'s> {
    pub fn key(&self, id: u32) -> Key<'s> {
        self.keys[id as usize]
    }

    /// The key of a node's caller, if it has one.
    pub fn caller(&self, node: &Node) -> Option<u32> {
        let parent = &self.nodes[node.parent? as usize];
        parent.parent.map(|_| parent.key)
    }

    pub fn share(&self, weight: i64) -> f64 {
        percent(weight, self.total)
    }

    /// A group's values of the sample keys, as text.
    pub fn group_labels(&self, group: u32) -> Vec<String> {
        let rows = Rows(self.weights.groups.clone());
        let label = |(name, value): (&str, crate::Value<'_>)| match value {
            crate::Value::Text(text) => text.into(),
            crate::Value::Integer(number) => format!("{name} {number}"),
            _ if name == "state" => "running".into(),
            _ => format!("no {name}"),
        };
        rows.row(group as usize).map(label).collect()
    }

    /// The nodes that are `wanted`, and whose parents are, with their depths: each before its children.
    /// Siblings go by `rank`, and groups by number.
    pub fn depth_first<R: Ord>(
        &self,
        wanted: impl Fn(&Node) -> bool,
        rank: impl Fn(&Node) -> R,
    ) -> Vec<(u32, usize)> {
        const NONE: u32 = u32::MAX;
        // Each node's children are a list through `next`.
        let (mut first, mut next) = (vec![NONE; self.nodes.len()], vec![NONE; self.nodes.len()]);
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if let Some(parent) = node.parent.filter(|_| wanted(node)) {
                next[id] = std::mem::replace(&mut first[parent as usize], id as u32);
            }
        }
        let mut waiting: Vec<_> =
            (0..self.weights.groups.height() as u32).rev().map(|root| (root, 0)).collect();
        let mut order = Vec::new();
        while let Some((id, depth)) = waiting.pop() {
            order.push((id, depth));
            let (before, known) = (waiting.len(), |id: u32| Some(id).filter(|&id| id != NONE));
            let children =
                std::iter::successors(known(first[id as usize]), |&child| known(next[child as usize]));
            waiting.extend(children.map(|child| (child, depth + 1)));
            waiting[before..].sort_by_key(|&(child, _)| rank(&self.nodes[child as usize]));
            waiting[before..].reverse();
        }
        order
    }

    /// Adds up the nodes by `label`, counting each label once in a stack's total.
    pub fn costs<L: Copy + Eq + Hash>(&self, label: impl Fn(u32, &Node) -> Option<L>) -> Vec<(L, Cost)> {
        let (mut labels, mut costs, mut open) =
            (PlIndexSet::default(), Vec::<Cost>::new(), Vec::<u32>::new());
        let mut path: Vec<Option<usize>> = Vec::new();
        for (id, depth) in self.depth_first(|_| true, |_| ()) {
            path.drain(depth..).flatten().for_each(|left| open[left] -= 1);
            let node = &self.nodes[id as usize];
            let index = node.parent.and_then(|_| label(id, node)).map(|label| labels.insert_full(label).0);
            path.push(index);
            let Some(index) = index else { continue };
            costs.resize(labels.len(), Cost::default());
            open.resize(labels.len(), 0);
            costs[index].own += node.own;
            costs[index].own_waiting += node.own_waiting;
            costs[index].total += if open[index] == 0 { node.total } else { 0 };
            open[index] += 1;
        }
        labels.into_iter().zip(costs).collect()
    }
}
