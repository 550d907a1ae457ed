//! A call graph in Graphviz's language, for xdot.

use super::{Graph, heat};
use crate::text::printable;
use std::fmt::Write;

/// Graphviz reads backslash escapes and HTML entities inside a quoted string.
fn escape(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

pub fn write(graph: &Graph) -> String {
    let mut text = format!(
        "digraph calls {{\n  graph [label=\"{}\", labelloc=t, fontname=monospace, nodesep=0.15, ranksep=0.3];\n  \
         node [shape=box, style=\"filled,rounded\", penwidth=0, fontname=monospace, fontsize=11, fontcolor=white];\n  \
         edge [fontname=monospace, fontsize=10];\n",
        escape(&graph.title)
    );
    for (index, function) in graph.functions.iter().enumerate() {
        let label: Vec<_> = function.lines.iter().map(|line| escape(line)).collect();
        let (label, tooltip, colour) = (label.join("\\n"), escape(&function.full_name), heat(function.share));
        _ = writeln!(text, "  n{index} [label=\"{label}\", tooltip=\"{tooltip}\", fillcolor=\"{colour}\"];");
    }
    for call in &graph.calls {
        let (colour, style) = (heat(call.share), if call.is_indirect { "dashed" } else { "solid" });
        _ = writeln!(
            text,
            "  n{} -> n{} [label=\" {}\", color=\"{colour}\", fontcolor=\"{colour}\", penwidth={:.2}, style={style}];",
            call.from,
            call.to,
            call.label(),
            call.thickness(),
        );
    }
    text + "}\n"
}
