//! Where tables and pictures go: to the terminal, or to a notebook that takes them whole.

use crate::api;
use crate::errors::{FromLuaError, raising};
use crate::{show, terminal};
use base64::prelude::{BASE64_STANDARD, Engine};
use mlua::{Lua, MultiValue, Value};
use rprof_engine::page::Block;
use rprof_engine::{Dataframe, Picture};
use rprof_model::Result;
use std::io::IsTerminal;
use std::rc::Rc;

/// Takes what a notebook shows.
pub type Sink = Rc<dyn Fn(Block) -> Result<()>>;

pub fn sink(lua: &Lua) -> Option<Sink> {
    lua.app_data_ref::<Sink>().map(|sink| Rc::clone(&sink))
}

/// Shows it if this is a notebook, and tells whether it is.
pub fn offer(lua: &Lua, block: impl FnOnce() -> Block) -> Result<bool> {
    sink(lua).map_or(Ok(false), |sink| sink(block()).map(|()| true))
}

/// A value that is more than text.
pub fn rich(value: &Value) -> Option<Vec<Block>> {
    let table = || api::object::<Dataframe>(value).map(|table| vec![Block::Table(table, None)]);
    let picture = || api::object::<Picture>(value).map(|picture| vec![Block::Picture(picture)]);
    table()
        .or_else(picture)
        .or_else(|| api::object::<api::PageHandle>(value).map(|page| page.0.borrow().blocks.clone()))
}

/// Some values as the blocks that show them.
pub fn blocks(lua: &Lua, values: &MultiValue) -> mlua::Result<Vec<Block>> {
    let mut blocks = Vec::new();
    for value in values {
        let text = || show::show(lua, value).map(|text| String::from_utf8_lossy(&text).into_owned());
        match (rich(value), blocks.last_mut()) {
            (Some(more), _) => blocks.extend(more),
            (None, Some(Block::Lines(line))) if !line.contains('\n') => line.extend(["\t".into(), text()?]),
            (None, _) => blocks.push(Block::Lines(text()?)),
        }
    }
    Ok(blocks)
}

/// From now on `print` gives tables and pictures to the sink.
pub fn install(lua: &Lua, sink: Sink) -> mlua::Result<()> {
    let plain: mlua::Function = lua.globals().get("print")?;
    lua.set_app_data(Rc::clone(&sink));
    let print = raising(lua, move |lua, values| {
        if values.iter().all(|value| rich(value).is_none()) {
            return plain.call(values).ours();
        }
        blocks(lua, &values).ours()?.into_iter().try_for_each(|block| sink(block)).map(|()| MultiValue::new())
    })?;
    lua.globals().set("print", print)
}

/// The protocol by which the terminal shows images, if it is one that is known to.
fn image_protocol() -> Option<String> {
    let variable = |name| std::env::var(name).unwrap_or_default();
    let (term, program) = (variable("TERM"), variable("TERM_PROGRAM"));
    let known = match () {
        // A multiplexer passes on the variables of the terminal outside it, and not the images.
        () if term.starts_with("tmux") || term.starts_with("screen") => None,
        () if ["xterm-kitty", "xterm-ghostty"].contains(&&*term)
            || variable("KONSOLE_VERSION").as_str() >= "2204" =>
        {
            Some("kitty")
        }
        () if ["iTerm.app", "WezTerm", "mintty"].contains(&&*program)
            || variable("LC_TERMINAL") == "iTerm2" =>
        {
            Some("iterm")
        }
        () if ["foot", "mlterm", "contour"].iter().any(|name| term.starts_with(name)) => Some("sixel"),
        () => None,
    };
    std::env::var("RPROF_IMAGES").ok().or(known.map(String::from)).filter(|_| std::io::stdout().is_terminal())
}

/// A picture for the terminal: the sequence that shows it as an image, or else text.
pub fn for_terminal(picture: &Picture) -> Result<String> {
    const KITTY_CHUNK: usize = 4096;
    match image_protocol().as_deref() {
        Some("iterm") => {
            Ok(format!("\x1b]1337;File=inline=1:{}\x07", BASE64_STANDARD.encode(picture.png()?)))
        }
        Some("sixel") => picture.sixel(),
        Some("kitty") => {
            let (png, window) = (picture.png()?, rustix::termios::tcgetwinsize(std::io::stdout()).ok());
            let width = png.get(16..20).and_then(|bytes| bytes.try_into().ok()).map_or(0, u32::from_be_bytes);
            let narrow = window.filter(|window| (1..width).contains(&window.ws_xpixel.into()));
            let mut keys = format!(
                "a=T,f=100,q=2,{}",
                narrow.map(|window| format!("c={},", window.ws_col)).unwrap_or_default()
            );
            let text = BASE64_STANDARD.encode(png);
            let chunk = |at: usize| {
                let end = text.len().min(at + KITTY_CHUNK);
                format!(
                    "\x1b_G{}m={};{}\x1b\\",
                    std::mem::take(&mut keys),
                    u8::from(end < text.len()),
                    &text[at..end]
                )
            };
            Ok((0..text.len()).step_by(KITTY_CHUNK).map(chunk).collect())
        }
        _ => Ok(picture.text(terminal::layout())),
    }
}
