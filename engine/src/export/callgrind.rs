//! The callgrind format, for KCacheGrind and callgrind_annotate.

use crate::analysis::Key;
use crate::text::printable;
use crate::{Session, View};
use foldhash::HashMap;
use polars::prelude::PlIndexSet;
use rprof_model::{Context, Result, error};
use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::Write;

const UNKNOWN: &str = "???";

type Function<'s> = (Option<&'s str>, Option<&'s str>);

fn function(key: Key<'_>) -> Function<'_> {
    (key.module, key.symbol)
}

/// Writes each name in full once, and as its number after that.
#[derive(Default)]
struct Names<'s>(PlIndexSet<Option<&'s str>>);

impl<'s> Names<'s> {
    fn refer(&mut self, name: Option<&'s str>) -> String {
        match self.0.insert_full(name) {
            (index, true) => format!("({}) {}", index + 1, printable(name.unwrap_or(UNKNOWN))),
            (index, false) => format!("({})", index + 1),
        }
    }
}

pub fn write(session: &Session, view: &View, out: &mut dyn Write) -> Result<()> {
    let tree = session.call_tree(view, &["symbol", "line"])?;
    if tree.weights.stacks.iter().any(|row| row.weight < 0) {
        return Err(error!("the callgrind format has no weights below zero"));
    }
    // Viewers take the calls into a function as its total, so a call that recurs must cost nothing.
    let mut is_outermost = vec![true; tree.nodes.len()];
    let (mut path, mut open) = (Vec::new(), HashMap::<Function<'_>, u32>::default());
    for (id, depth) in tree.depth_first(|_| true, |_| ()).into_iter().filter(|&(_, depth)| depth > 0) {
        path.drain(depth - 1..).for_each(|left| *open.entry(left).or_default() -= 1);
        let entered = function(tree.key(tree.nodes[id as usize].key));
        let count = open.entry(entered).or_default();
        is_outermost[id as usize] = *count == 0;
        *count += 1;
        path.push(entered);
    }
    // For each line: its own cost under no callee, and the cost of each function that it calls.
    let mut costs: BTreeMap<(Function<'_>, Key<'_>, Option<Function<'_>>), i64> = BTreeMap::new();
    // Each function's first file and line.
    let mut homes: HashMap<Function<'_>, Key<'_>> = HashMap::default();
    for (node, is_outermost) in tree.nodes.iter().zip(is_outermost).filter(|(node, _)| node.parent.is_some())
    {
        let key = tree.key(node.key);
        let home = homes.entry(function(key)).or_insert(key);
        if home.file.is_none() || (home.file == key.file && key.line.is_some() && key.line < home.line) {
            *home = key;
        }
        *costs.entry((function(key), key, None)).or_default() += node.own;
        if let Some(caller) = tree.caller(node).map(|caller| tree.key(caller)) {
            *costs.entry((function(caller), caller, Some(function(key)))).or_default() +=
                if is_outermost { node.total } else { 0 };
        }
    }

    // A file's own calls go at the start of each caller.
    let (graph, mut counts) =
        (session.info().edges_only.then(|| session.edge_graph(view)).transpose()?, HashMap::default());
    for (graph, call) in graph.iter().flat_map(|graph| graph.calls.iter().map(move |call| (graph, call))) {
        let [caller, callee] = [call.from, call.to]
            .map(|index| graph.functions.get_index(index).map(|(key, _)| *key).unwrap_or_default());
        let [home, _] = [caller, callee].map(|key| *homes.entry(function(key)).or_insert(key));
        costs.insert((function(caller), home, Some(function(callee))), call.weight.unwrap_or(0));
        counts.extend(call.count.map(|count| ((function(caller), function(callee)), count)));
    }
    let note = if counts.is_empty() { "desc: Note: sampled, so every call count is 1\n" } else { "" };

    let event: String =
        tree.weights.event.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    let mut text = format!(
        "# callgrind format\nversion: 1\ncreator: rprof-shell\ncmd: {}\n{note}\
         positions: line\nevent: {event} : {} [{}]\nevents: {event}\nsummary: {}\n",
        printable(session.info().command.as_deref().unwrap_or(UNKNOWN)),
        printable(&tree.weights.event),
        printable(&super::whole_unit(&session.choose_events(view)?.0[0].unit, session)),
        tree.total,
    );
    let (mut modules, mut files, mut symbols) = (Names::default(), Names::default(), Names::default());
    let (mut current, mut file) = (None, None);
    for ((within, key, callee), cost) in
        costs.into_iter().filter(|((.., callee), cost)| *cost != 0 || callee.is_some())
    {
        if current.replace(within) != Some(within) {
            file = homes[&within].file;
            _ = writeln!(
                text,
                "\nob={}\nfl={}\nfn={}",
                modules.refer(within.0),
                files.refer(file),
                symbols.refer(within.1)
            );
        }
        if key.file.is_some() && key.file != file {
            file = key.file;
            _ = writeln!(text, "fi={}", files.refer(file));
        }
        if let Some(callee) = callee {
            let home = homes[&callee];
            let names = (modules.refer(callee.0), files.refer(home.file), symbols.refer(callee.1));
            _ = writeln!(
                text,
                "cob={}\ncfi={}\ncfn={}\ncalls={} {}",
                names.0,
                names.1,
                names.2,
                counts.get(&(within, callee)).unwrap_or(&1),
                home.line.unwrap_or(0)
            );
        }
        _ = writeln!(text, "{} {cost}", key.line.unwrap_or(0));
    }
    writeln!(out, "{text}\ntotals: {}", tree.total).context(|| "writing failed")
}
