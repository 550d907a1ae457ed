//! Call graphs that have only caller-callee edges.

use crate::{EventId, Text};
use petgraph::graph::DiGraph;

/// A function's name, and its module's.
pub type Function = (Text, Option<Text>);

/// The calls from one function to another.
#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    /// None if the file does not say.
    pub caller: Option<Function>,
    /// The function that is called.
    pub callee: Function,
    /// What `weight` counts.
    pub event: EventId,
    /// Their cost, with all that they call.
    pub weight: Option<i64>,
    /// How many there were.
    pub calls: Option<i64>,
}

/// For each of `count` functions, a number that it shares with those in a cycle with it. Outside a
/// cycle, a callee's number is below its caller's.
pub fn cycles(count: usize, calls: impl IntoIterator<Item = (usize, usize)>) -> Vec<usize> {
    let mut graph = DiGraph::<(), (), usize>::with_capacity(count, 0);
    (0..count).for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(calls);
    let mut numbers = vec![0; count];
    for (number, members) in petgraph::algo::kosaraju_scc(&graph).into_iter().enumerate() {
        members.into_iter().for_each(|member| numbers[member.index()] = number);
    }
    numbers
}
