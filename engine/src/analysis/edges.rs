//! Totals, callers and callees in a session that has only caller-callee edges.

use super::call_tree::{CallTree, Key};
use super::{View, percent};
use crate::query::columns;
use crate::{Dataframe, Session};
use polars::prelude::*;
use rprof_model::edges::{Function, cycles};
use rprof_model::{Result, Unit, error};
use std::cmp::Reverse;

/// The calls from one function to another, by their indexes.
#[derive(Clone, Copy)]
pub struct Calls {
    pub from: usize,
    pub to: usize,
    pub weight: Option<i64>,
    pub count: Option<i64>,
}

#[derive(Clone, Copy, Default)]
pub struct FunctionCost {
    pub own: i64,
    /// None if the file has no times for calls.
    pub total: Option<i64>,
    pub calls: Option<i64>,
}

pub struct EdgeGraph<'s> {
    /// Each function's own cost, as a stack of one frame.
    pub tree: CallTree<'s>,
    pub functions: PlIndexMap<Key<'s>, FunctionCost>,
    pub calls: Vec<Calls>,
}

fn add(sum: &mut Option<i64>, more: Option<i64>) {
    *sum = sum.iter().copied().chain(more).reduce(i64::saturating_add);
}

fn key((symbol, module): &Function) -> Key<'_> {
    Key { symbol: Some(symbol), module: module.as_deref(), ..Key::default() }
}

impl EdgeGraph<'_> {
    /// A total is a function's own cost and that of its calls. A call within a cycle would count some of that
    /// again, so there it is the cost of the calls that leave the cycle, or of those that enter it if that is more.
    fn work_out_totals(&mut self) {
        let cycle = cycles(self.functions.len(), self.calls.iter().map(|call| (call.from, call.to)));
        let mut sizes = vec![0; cycle.len()];
        cycle.iter().for_each(|&number| sizes[number] += 1);
        let (mut outward, mut inward) = (vec![None; cycle.len()], vec![None; cycle.len()]);
        for call in self.calls.iter().filter(|call| cycle[call.from] != cycle[call.to]) {
            add(&mut outward[call.from], call.weight);
            add(&mut inward[call.to], call.weight.filter(|_| sizes[cycle[call.to]] > 1));
        }
        for (index, cost) in self.functions.values_mut().enumerate() {
            let total =
                cost.own.saturating_add(outward[index].unwrap_or(0)).max(inward[index].unwrap_or(i64::MIN));
            cost.total = Some(total.min(self.tree.total.max(cost.own)));
        }
    }

    fn table(
        &self,
        mut rows: Vec<(usize, FunctionCost)>,
        order: fn(&FunctionCost) -> [Option<i64>; 3],
    ) -> Result<DataFrame> {
        let key = |index: usize| {
            *self.functions.get_index(index).map(|(key, _)| key).expect("a row is of a function")
        };
        rows.sort_by_key(|(index, cost)| (Reverse(order(cost)), key(*index)));
        columns!(rows, |&(index, cost)|
            "symbol" => key(index).symbol,
            "module" => key(index).module,
            "self" => cost.own,
            "self_pct" => self.tree.share(cost.own),
            "total" => cost.total,
            "total_pct" => cost.total.map(|total| self.tree.share(total)),
            "calls" => cost.calls)
    }

    fn finished(&self, table: DataFrame) -> Result<Dataframe> {
        Ok(Dataframe::weighed(table, &["self", "total"], self.tree.weights.unit)?
            .with_units([("calls", Unit::Count)]))
    }

    pub fn top(&self) -> Result<Dataframe> {
        self.finished(self.table(self.functions.values().copied().enumerate().collect(), |cost| {
            [Some(cost.own), cost.total, cost.calls]
        })?)
    }

    /// The callers of the functions with these names, or with `callers` false their callees.
    pub fn neighbours(&self, wanted: &[&str], callers: bool) -> Result<Dataframe> {
        let is_wanted: Vec<_> = self
            .functions
            .keys()
            .map(|key| key.symbol.is_some_and(|symbol| wanted.contains(&symbol)))
            .collect();
        let whole = self
            .functions
            .values()
            .zip(&is_wanted)
            .filter(|(_, is_wanted)| **is_wanted)
            .filter_map(|(cost, _)| cost.total)
            .sum::<i64>();
        let mut rows = PlIndexMap::<usize, FunctionCost>::default();
        for (call, (ours, theirs)) in self
            .calls
            .iter()
            .map(|call| (call, if callers { (call.to, call.from) } else { (call.from, call.to) }))
        {
            if is_wanted[ours] {
                let row = rows.entry(theirs).or_default();
                add(&mut row.total, call.weight);
                add(&mut row.calls, call.count);
                // A recursive call's cost is stated once for each level.
                row.total = row.total.map(|total| total.min(whole));
            }
        }
        let table = self.table(rows.into_iter().collect(), |cost| [cost.total, cost.calls, None])?;
        let share = table["total"]
            .i64()
            .into_iter()
            .flat_map(|totals| totals.iter())
            .map(|total| total.map(|total| percent(total, whole)));
        let share = Column::new("share_pct".into(), share.collect::<Vec<_>>());
        let columns = ["symbol", "module", "total", "total_pct"]
            .map(|name| table[name].clone())
            .into_iter()
            .chain([share, table["calls"].clone()]);
        self.finished(crate::query::run::Checked::checked(DataFrame::new(table.height(), columns.collect()))?)
    }
}

impl Session {
    /// Fails if there are no stacks to `verb`.
    pub(crate) fn require_stacks(&self, verb: &str) -> Result<()> {
        let info = self.info();
        let lacking = || {
            error!(
                "cannot {verb}: this {} file has no stacks, only the cost of each function and of any calls",
                info.format.as_deref().unwrap_or_default()
            )
            .help("top, callers, callees, callgraph and annotate work on it")
        };
        (!info.edges_only).then_some(()).ok_or_else(lacking)
    }

    pub(crate) fn edge_graph(&self, view: &View) -> Result<EdgeGraph<'_>> {
        let tree = self.call_tree(view, &["symbol"])?;
        let own = tree
            .costs(|_, node| Some(node.key))
            .into_iter()
            .map(|(id, cost)| (tree.key(id), FunctionCost { own: cost.own, ..Default::default() }));
        let (mut functions, mut merged): (PlIndexMap<_, _>, PlIndexMap<_, Calls>) =
            (own.collect(), Default::default());
        let event = self.events()?.iter().position(|(event, _)| event.name == tree.weights.event);
        // The calls are of all the rows, so they say nothing of some.
        for edge in
            self.edges()?.iter().filter(|edge| Some(edge.event.into()) == event && !self.is_narrowed())
        {
            let mut index = |function| {
                let entry = functions.entry(key(function));
                (entry.index(), entry.or_default()).0
            };
            let (from, to) = (edge.caller.as_ref().map(&mut index), index(&edge.callee));
            add(&mut functions[to].calls, edge.calls);
            if let Some(from) = from {
                let calls = merged.entry((from, to)).or_insert(Calls { from, to, weight: None, count: None });
                add(&mut calls.weight, edge.weight);
                add(&mut calls.count, edge.calls);
            }
        }
        let mut graph = EdgeGraph { tree, functions, calls: merged.into_values().collect() };
        if !graph.calls.is_empty() {
            graph.work_out_totals();
        }
        Ok(graph)
    }

    /// The same, for a verb that has nothing to give without calls.
    pub(crate) fn edge_graph_with_calls(&self, view: &View) -> Result<EdgeGraph<'_>> {
        match self.edge_graph(view)? {
            _ if self.is_narrowed() => {
                Err(error!("a file's calls cannot be narrowed with its rows").help("use the whole session"))
            }
            graph if graph.calls.is_empty() => {
                Err(error!("this file has only each function's own cost, and no calls"))
            }
            graph => Ok(graph),
        }
    }
}
