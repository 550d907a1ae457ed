//! The XML that Sysprof 1 saved: named objects, and a tree of nodes that refer to them.

use super::builder::{Builder, Imported};
use foldhash::HashMap;
use quick_xml::events::Event;
use rprof_model::{Result, StackId, error};

pub fn claims(head: &str) -> bool {
    head.trim_start().starts_with('<')
        && head.contains("<profile>")
        && (head.contains("<call_tree>") || head.contains("<objects>"))
}

#[derive(Clone, Copy, Default)]
struct Node {
    object: u64,
    parent: u64,
    own: i64,
}

#[derive(Default)]
struct Document {
    names: HashMap<u64, String>,
    nodes: Vec<(u64, Node)>,
    is_whole: bool,
}

fn parse(text: &str) -> Result<Document> {
    let (mut reader, mut document) = (quick_xml::Reader::from_str(text), Document::default());
    let (mut id, mut node, mut content) = (0, Node::default(), 0);
    loop {
        let before = reader.buffer_position() as usize;
        let line = || 1 + text.as_bytes()[..before].iter().filter(|&&byte| byte == b'\n').count();
        match reader.read_event() {
            Ok(Event::Start(tag)) => {
                if let Ok(Some(attribute)) = tag.try_get_attribute("id") {
                    (id, node) = (
                        str::from_utf8(attribute.value.as_ref().as_ref())
                            .ok()
                            .and_then(|id| id.parse().ok())
                            .unwrap_or(0),
                        Node::default(),
                    );
                }
                content = reader.buffer_position() as usize;
            }
            Ok(Event::End(tag)) => {
                let inside = text.get(content..before).unwrap_or_default().trim();
                let number = || {
                    inside.parse::<u64>().map_err(|_| error!("line {}: '{inside}' is not a number", line()))
                };
                match AsRef::<[u8]>::as_ref(&tag.name().0) {
                    b"name" => {
                        let name = quick_xml::escape::unescape(inside).unwrap_or(inside.into());
                        document.names.insert(
                            id,
                            name.strip_prefix('"')
                                .and_then(|name| name.strip_suffix('"'))
                                .unwrap_or(&name)
                                .into(),
                        );
                    }
                    // Outside a node, this ends a definition.
                    b"object" => node.object = inside.parse().unwrap_or(0),
                    b"parent" => node.parent = number()?,
                    b"self" => node.own = number()?.try_into().unwrap_or(i64::MAX),
                    b"node" => document.nodes.push((id, node)),
                    b"profile" => document.is_whole = true,
                    _ => {}
                }
            }
            Ok(Event::Eof) | Err(quick_xml::Error::Syntax(_)) => return Ok(document),
            Ok(_) => {}
            Err(cause) => return Err(error!("line {}: {cause}", line())),
        }
    }
}

pub fn read(text: &str) -> Result<Imported> {
    let (Document { names, nodes, is_whole }, mut builder) = (parse(text)?, Builder::default());
    let event = builder.event("samples", "count")?;
    let (stamp, by_id): (_, HashMap<u64, Node>) = (builder.stamp(event), nodes.iter().copied().collect());
    let mut stacks = HashMap::<u64, StackId>::default();
    for &(id, node) in nodes.iter().filter(|(_, node)| node.own != 0) {
        let ancestors = std::iter::successors(Some(id), |id| {
            Some(by_id[id].parent).filter(|parent| *parent != 0 && by_id.contains_key(parent))
        });
        let new: Vec<u64> =
            ancestors.take_while(|id| !stacks.contains_key(id)).take(nodes.len() + 1).collect();
        if new.len() > nodes.len() {
            return Err(error!("node {id} is among its own callers"));
        }
        for id in new.into_iter().rev() {
            let location = builder.function(
                names.get(&by_id[&id].object).map_or("[unknown]", String::as_str),
                None,
                None,
                None,
            );
            stacks.insert(id, builder.child(stacks.get(&by_id[&id].parent).copied(), location));
        }
        builder.sample(stamp, stacks[&id], node.own.into(), Some(node.own))?;
    }
    builder.out.count_cut(!is_whole);
    Ok(builder.out)
}
