//! What a cell shows, as Jupyter takes it.

use super::message::Message;
use base64::prelude::{BASE64_STANDARD, Engine};
use rprof_engine::Layout;
use rprof_engine::page::{Block, Page, escape};
use rprof_lua::Capture;
use rprof_model::Result;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

const PLAIN: Layout = Layout { width: 120, rows: 30, is_styled: false };

/// Sends messages in their order with what has been printed.
pub struct Publisher {
    pub sender: UnboundedSender<Message>,
    pub capture: Capture,
    /// The request that output belongs to.
    pub parent: Message,
    pub is_silent: bool,
}

impl Publisher {
    pub fn send_printed(&mut self, is_end: bool) {
        for (name, text) in self.capture.take(is_end).filter(|_| !self.is_silent) {
            _ = self.sender.send(self.parent.broadcast("stream", json!({"name": name, "text": text})));
        }
    }

    pub fn publish(&mut self, kind: &str, content: Value) {
        self.send_printed(false);
        if !self.is_silent {
            _ = self.sender.send(self.parent.broadcast(kind, content));
        }
    }
}

/// A page of its own, so that its style and script work in any client and touch nothing else.
fn framed(block: &Block, height: usize) -> Result<String> {
    let tight =
        Block::Html("<style>main{margin:0;padding:0;max-width:none} figure,.table{margin:0}</style>".into());
    let page = Page { title: String::new(), blocks: vec![tight, block.clone()] }.html()?;
    Ok(format!(
        "<iframe sandbox=\"allow-scripts\" style=\"width:100%;height:{height}px;border:0\" srcdoc=\"{}\"></iframe>",
        escape(&page)
    ))
}

/// A block in each form that a client may choose from.
pub fn bundle(block: &Block) -> Result<Value> {
    let mut data = json!({"text/plain": block.text(PLAIN)?});
    match block {
        Block::Picture(picture) if picture.is_still() => {
            // JupyterLab would prefer an SVG, and crop it to the cell.
            data["image/png"] = BASE64_STANDARD.encode(picture.png()?).into();
        }
        Block::Picture(picture) => {
            data["text/html"] = framed(block, picture.height().min(640) + 40)?.into();
            data["image/png"] = BASE64_STANDARD.encode(picture.png()?).into();
        }
        Block::Lines(_) => {}
        Block::Table(table, None) => {
            data["text/html"] =
                Block::Table(table.clone(), table.is_long().then_some(PLAIN.rows)).html()?.into()
        }
        _ => data["text/html"] = block.html()?.into(),
    }
    Ok(data)
}
