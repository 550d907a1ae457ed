//! A session's samples one by one, for the formats that keep their threads and their order.

use crate::analysis::{CallTree, Key};
use crate::query::run;
use crate::session::Reader;
use crate::{Session, View};
use foldhash::HashMap;
use rprof_model::{Result, Task, Unit};
use std::collections::BTreeMap;

#[derive(Clone, Copy)]
pub struct Row {
    pub time: Option<i64>,
    pub cpu: Option<i64>,
    /// In the call tree.
    pub node: u32,
    pub weight: i64,
}

pub struct Samples<'s> {
    pub tree: CallTree<'s>,
    /// The rows of each are in time order.
    pub threads: Vec<(&'s Task, Vec<Row>)>,
}

/// A whole number that has been shifted by so many digits, as it was.
pub fn decimal(value: i64, digits: u8) -> String {
    let (divisor, size) = (10u64.pow(digits.into()), value.unsigned_abs());
    let fraction = format!(".{:01$}", size % divisor, digits.into());
    format!(
        "{}{}{}",
        if value < 0 { "-" } else { "" },
        size / divisor,
        fraction.trim_end_matches('0').trim_end_matches('.')
    )
}

/// Text as a JSON string.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

impl<'s> Samples<'s> {
    pub fn of(session: &'s Session, view: &View, format: &str) -> Result<Self> {
        session.require_stacks(&format!("export {format}"))?;
        let tree = session.call_tree(view, &["symbol"])?;
        let nodes: HashMap<i64, u32> =
            tree.weights.stacks.iter().map(|row| row.stack.into()).zip(tree.leaves.iter().copied()).collect();
        let names = ["time", "cpu", "stack", "task", "weight"];
        let rows = run::collect(session.samples_of(view)?.select(names.map(crate::query::named)))?;
        let [times, cpus, stacks, tasks, weights] = names.map(|name| Reader(&rows).integers(name));
        let mut threads = BTreeMap::<i64, Vec<Row>>::new();
        for ((((time, cpu), stack), task), weight) in
            times?.into_iter().zip(cpus?).zip(stacks?).zip(tasks?).zip(weights?)
        {
            if let (Some(&node), Some(task), Some(weight)) =
                (stack.and_then(|stack| nodes.get(&stack)), task, weight)
            {
                threads.entry(task).or_default().push(Row { time, cpu, node, weight });
            }
        }
        threads.values_mut().for_each(|rows| rows.sort_by_key(|row| row.time));
        let tasks = &session.profile()?.tasks;
        let thread = |(task, rows)| Ok((tasks.get(task as usize).ok_or_else(|| session.dangling())?, rows));
        Ok(Self { tree, threads: threads.into_iter().map(thread).collect::<Result<_>>()? })
    }

    /// A node and those above it, without the root.
    pub fn path(&self, node: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(node), |&node| self.caller(node))
    }

    pub fn caller(&self, node: u32) -> Option<u32> {
        self.tree.nodes[node as usize].parent.filter(|&parent| parent != 0)
    }

    pub fn key(&self, node: u32) -> Key<'s> {
        self.tree.key(self.tree.nodes[node as usize].key)
    }

    pub fn weight(&self, weight: i64) -> String {
        self.tree.weights.exactly(weight)
    }

    pub fn unit(&self) -> Unit {
        self.tree.weights.unit
    }
}
