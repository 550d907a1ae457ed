//! speedscope's own format, with a profile for each thread.

use super::rows::{Samples, quoted};
use crate::{Session, View};
use rprof_model::{Context, Result, Unit};
use serde_json::json;
use std::io::Write;

pub fn write(session: &Session, view: &View, out: &mut dyn Write) -> Result<()> {
    let mut samples = Samples::of(session, view, "speedscope")?;
    // It opens the first.
    samples.threads.sort_by_key(|(_, rows)| -rows.iter().map(|row| row.weight).sum::<i64>());
    let frames: Vec<_> =
        samples.tree.keys.iter().map(|key| json!({"name": key.label(), "module": key.module})).collect();
    let unit = match samples.unit() {
        Unit::Duration => "nanoseconds",
        Unit::Bytes => "bytes",
        _ => "none",
    };
    let (title, mut stacks) = (quoted(&session.summary()?), vec![String::new(); samples.tree.nodes.len()]);
    let mut write = || {
        let schema = "https://www.speedscope.app/file-format-schema.json";
        write!(
            out,
            r#"{{"$schema":"{schema}","exporter":"rprof-shell","name":{title},"shared":{},"profiles":["#,
            json!({"frames": frames})
        )?;
        for (index, (task, rows)) in samples.threads.iter().enumerate() {
            let names = [
                task.process.clone(),
                task.thread.clone(),
                task.tid.map(|tid| tid.to_string()).unwrap_or_default(),
            ];
            let mut names: Vec<_> = names.into_iter().filter(|name| !name.is_empty()).collect();
            names.dedup();
            let name =
                quoted(&if names.is_empty() { samples.tree.weights.event.clone() } else { names.join(" ") });
            let runs = || {
                rows.chunk_by(|a, b| a.node == b.node)
                    .map(|run| (run[0].node, run.iter().map(|row| row.weight).sum::<i64>()))
            };
            let (comma, total) =
                (if index == 0 { "" } else { "," }, samples.weight(runs().map(|(_, weight)| weight).sum()));
            write!(
                out,
                "{comma}\n{{\"type\":\"sampled\",\"name\":{name},\"unit\":\"{unit}\",\"startValue\":0,\"endValue\":{total},\"samples\":["
            )?;
            for (index, (node, _)) in runs().enumerate() {
                if stacks[node as usize].is_empty() {
                    let mut path: Vec<_> =
                        samples.path(node).map(|node| samples.tree.nodes[node as usize].key).collect();
                    path.reverse();
                    stacks[node as usize] = json!(path).to_string();
                }
                write!(out, "{}{}", if index == 0 { "" } else { "," }, stacks[node as usize])?;
            }
            write!(
                out,
                "],\"weights\":[{}]}}",
                runs().map(|(_, weight)| samples.weight(weight)).collect::<Vec<_>>().join(",")
            )?;
        }
        writeln!(out, "]}}")
    };
    write().context(|| "writing failed")
}
