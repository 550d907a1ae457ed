//! Folded stacks, for FlameGraph and inferno.

use crate::text::printable;
use crate::{Session, View};
use rprof_collectors::import::SEMICOLON_IN_NAME;
use rprof_model::{Context, Result};
use std::io::Write;

pub fn write(session: &Session, view: &View, out: &mut dyn Write) -> Result<()> {
    session.require_stacks("export folded stacks")?;
    let tree = session.call_tree(view, &[view.keys(&[])?, vec!["symbol"]].concat())?;
    let frame = |name: &str| printable(name).replace(';', SEMICOLON_IN_NAME) + ";";
    let names: Vec<String> = tree.keys.iter().map(|key| frame(&key.label())).collect();
    // The frames so far, and where each depth's ends.
    let (mut line, mut ends) = (String::new(), Vec::new());
    for (id, depth) in tree.depth_first(|_| true, |node| tree.key(node.key)) {
        let node = &tree.nodes[id as usize];
        ends.truncate(depth);
        line.truncate(ends.last().copied().unwrap_or(0));
        if depth == 0 {
            line.extend(tree.group_labels(node.group).iter().map(|label| frame(label)));
        } else {
            line += &names[node.key as usize];
        }
        ends.push(line.len());
        if node.own != 0 {
            writeln!(out, "{} {}", &line[..line.len() - 1], tree.weights.exactly(node.own))
                .context(|| "writing failed")?;
        }
    }
    Ok(())
}
