//! `top`, `tree`, `callers` and `callees`.

use super::call_tree::{CallTree, Cost};
use super::percent;
use super::weights::{FRAME_KEYS, View};
use crate::query::columns;
use crate::query::run::Checked;
use crate::text::without_arguments;
use crate::{Dataframe, Session};
use polars::prelude::*;
use rprof_model::{Error, Result, Unit};
use std::cmp::Reverse;

/// A row about one key in one group.
struct Row {
    group: u32,
    key: u32,
    cost: Cost,
}

impl CallTree<'_> {
    /// What a row's shares are of: its thread's time in a wall profile, else the whole.
    fn whole(&self, view: &View, group: u32) -> i64 {
        let is_by_thread = ["thread", "tid"].iter().any(|key| self.weights.groups.schema().contains(key));
        if view.is_wall() && is_by_thread && self.keys.len() > 1 {
            self.nodes[group as usize].total
        } else {
            self.total
        }
    }

    /// The columns that say what each row is about.
    fn key_columns(&self, rows: &[Row], keys: &[&str]) -> Result<Vec<Column>> {
        let frames = columns!(rows, |row|
            "symbol" => self.key(row.key).symbol,
            "module" => self.key(row.key).module,
            "file" => self.key(row.key).file,
            "line" => self.key(row.key).line.map(i64::from))?;
        let groups = IdxCa::from_vec("group".into(), rows.iter().map(|row| row.group).collect());
        let column = |name: &str| match FRAME_KEYS.contains(&name) {
            true => frames.column(name).cloned(),
            false => self.weights.groups.column(name)?.take(&groups),
        };
        key_names(keys).into_iter().map(column).collect::<PolarsResult<_>>().checked()
    }

    fn table(&self, rows: &[Row], view: &View, keys: &[&str]) -> Result<DataFrame> {
        let mut all = self.key_columns(rows, keys)?;
        all.extend(
            columns!(rows, |Row { group, cost, .. }|
                "self" => cost.own,
                "self_pct" => percent(cost.own, self.whole(view, *group)),
                "total" => cost.total,
                "total_pct" => percent(cost.total, self.whole(view, *group)),
                "waiting" => cost.own_waiting)?
            .into_columns(),
        );
        all.truncate(all.len() - usize::from(!view.is_wall()));
        DataFrame::new(rows.len(), all).checked()
    }

    fn with_units(&self, table: DataFrame) -> Result<Dataframe> {
        Ok(Dataframe::weighed(table, &["self", "total", "waiting"], self.weights.unit)?
            .with_units([("samples", Unit::Count)]))
    }

    fn top_rows(&self, view: &View) -> Vec<Row> {
        let costs = self.costs(|_, node| Some((node.group, node.key)));
        let mut rows: Vec<_> =
            costs.into_iter().map(|((group, key), cost)| Row { group, key, cost }).collect();
        // In a wall profile each thread's rows stay together, and the thread that ran most comes first.
        let section = |group: u32| {
            let root = &self.nodes[group as usize];
            (view.is_wall() && self.keys.len() > 1)
                .then_some((Reverse(root.total - root.total_waiting), group))
        };
        rows.sort_by_key(|row| {
            (section(row.group), Reverse((row.cost.own, row.cost.total)), self.key(row.key), row.group)
        });
        rows
    }
}

/// The columns that some keys show as.
pub(super) fn key_names<'k>(keys: &[&'k str]) -> Vec<&'k str> {
    let mut names: Vec<&str> = Vec::new();
    for &key in keys {
        let implied: &[&str] = match key {
            "symbol" => &["symbol", "module"],
            "line" => &["file", "line"],
            _ => &[key],
        };
        names.extend(implied.iter().filter(|name| !names.contains(name)).collect::<Vec<_>>());
    }
    names
}

fn default_keys(view: &View) -> &'static [&'static str] {
    if view.is_wall() { &["thread", "tid", "symbol"] } else { &["symbol"] }
}

/// Lines are those of the innermost inlined function, as in `samples`.
pub(super) fn for_keys(view: &View, keys: &[&str]) -> View {
    View { inline: view.inline || keys.contains(&"file") || keys.contains(&"line"), ..view.clone() }
}

impl Session {
    /// Without stacks, only a function has a total, and that comes from the edges.
    fn with_known_totals(&self, mut table: DataFrame) -> Result<DataFrame> {
        for name in ["total", "total_pct"].into_iter().filter(|_| self.info().edges_only) {
            table
                .with_column(Column::full_null(name.into(), table.height(), table[name].dtype()))
                .checked()?;
        }
        Ok(table)
    }

    /// Every function, or whatever else `view.by` names, by self weight.
    pub fn top(&self, view: &View) -> Result<Dataframe> {
        let keys = view.keys(default_keys(view))?;
        if self.info().edges_only && keys == ["symbol"] {
            return self.edge_graph(view)?.top();
        }
        let tree = self.call_tree(&for_keys(view, &keys), &keys)?;
        tree.with_units(self.with_known_totals(tree.table(&tree.top_rows(view), view, &keys)?)?)
    }

    /// As `top`, with the number of samples behind each self weight.
    pub(super) fn top_with_samples(&self, view: &View) -> Result<Dataframe> {
        let keys = view.keys(default_keys(view))?;
        let tree = self.call_tree(view, &keys)?;
        let counted = self.call_tree_of(self.weights(view, &keys, "count")?, view, &keys)?;
        let counts: PlHashMap<_, _> =
            counted.costs(|_, node| Some((node.group, counted.key(node.key)))).into_iter().collect();
        let rows = tree.top_rows(view);
        let samples = columns!(rows, |row| "samples" => counts.get(&(row.group, tree.key(row.key))).map(|cost| cost.own))?;
        tree.with_units(
            self.with_known_totals(tree.table(&rows, view, &keys)?)?.hstack(samples.columns()).checked()?,
        )
    }

    /// The call tree, each call under its caller and the heaviest first, down to `min_pct`.
    pub fn tree(&self, view: &View, min_pct: f64) -> Result<Dataframe> {
        self.require_stacks("make a call tree")?;
        let mut keys = view.keys(default_keys(view))?;
        keys.extend(keys.iter().all(|key| !FRAME_KEYS.contains(key)).then_some("symbol"));
        let tree = self.call_tree(&for_keys(view, &keys), &keys)?;
        let row = |(id, depth): (u32, usize)| {
            let node = &tree.nodes[id as usize];
            let cost = Cost { own: node.own, total: node.total, own_waiting: node.own_waiting };
            (depth > 0).then(|| (depth as i64 - 1, Row { group: node.group, key: node.key, cost }))
        };
        let (depths, rows): (Vec<_>, Vec<_>) = tree
            .depth_first(
                |node| percent(node.total, tree.whole(view, node.group)) >= min_pct,
                |node| (Reverse(node.total), tree.key(node.key)),
            )
            .into_iter()
            .filter_map(row)
            .unzip();
        let mut table = tree.table(&rows, view, &keys)?;
        table.insert_column(0, Column::new("depth".into(), depths)).checked()?;
        let mut result = tree.with_units(table)?;
        result.is_tree = true;
        Ok(result)
    }

    /// The functions that `name` means: itself, or those that have it as their name without arguments.
    pub(super) fn resolve(&self, name: &str) -> Result<Vec<&str>> {
        let all = self.symbol_names()?;
        let bare: Vec<String> = all.iter().map(|symbol| without_arguments(symbol)).collect();
        let qualified = format!("::{name}");
        let matching = |is_meant: &dyn Fn(usize) -> bool| {
            let found: Vec<_> =
                (0..all.len()).filter(|&index| is_meant(index)).map(|index| all[index]).collect();
            Some(found).filter(|found| !found.is_empty())
        };
        matching(&|index| all[index] == name)
            .or_else(|| matching(&|index| bare[index] == name))
            .or_else(|| matching(&|index| bare[index].ends_with(&qualified)))
            .ok_or_else(|| Error::unknown("symbol", name, &bare))
    }

    /// The functions that call `symbol`, or with `callers` false those that it calls.
    pub fn neighbours(&self, symbol: &str, view: &View, callers: bool) -> Result<Dataframe> {
        let (wanted, keys) = (self.resolve(symbol)?, ["symbol"]);
        if self.info().edges_only {
            return self.edge_graph_with_calls(view)?.neighbours(&wanted, callers);
        }
        let is_called =
            self.symbols()?.iter().flatten().any(|frame| !frame.inlined && wanted.contains(&&*frame.symbol));
        let tree = self.call_tree(&View { inline: view.inline || !is_called, ..view.clone() }, &keys)?;
        let is_wanted: Vec<bool> =
            tree.keys.iter().map(|key| key.symbol.is_some_and(|symbol| wanted.contains(&symbol))).collect();
        let whole = tree
            .costs(|_, node| is_wanted[node.key as usize].then_some(()))
            .first()
            .map_or(0, |((), cost)| cost.total);
        let costs = tree.costs(|_, node| {
            let (ours, theirs) =
                if callers { (node.key, tree.caller(node)?) } else { (tree.caller(node)?, node.key) };
            is_wanted[ours as usize].then_some(theirs)
        });
        let mut rows: Vec<_> = costs.into_iter().map(|(key, cost)| Row { group: 0, key, cost }).collect();
        rows.sort_by_key(|row| (Reverse(row.cost.total), tree.key(row.key)));
        let weights = columns!(rows, |Row { cost, .. }|
            "total" => cost.total, "total_pct" => tree.share(cost.total), "share_pct" => percent(cost.total, whole))?;
        let all = [tree.key_columns(&rows, &keys)?, weights.into_columns()].concat();
        tree.with_units(DataFrame::new(rows.len(), all).checked()?)
    }
}
