//! Pages that scripts put together.

use super::{Exposed, Object};
use crate::call::{Argument, Call, read};
use crate::declare::{Class, Function, field};
use crate::errors::FromLuaError;
use crate::{display, terminal};
use mlua::{MultiValue, Value};
use rprof_engine::page::{Block, Page};
use rprof_model::Result;
use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

#[derive(Clone)]
pub struct Handle(pub Rc<RefCell<Page>>);

pub const FUNCTIONS: &[Function] = &[Function {
    name: "page",
    parameters: &[field("title", "string", "")],
    options: &[],
    returns: "Page",
    doc: "Starts a page of text, tables and pictures.",
    example: "rprof.page(\"Hot spots\"):add(s:top():head(5), s:flamegraph()):write(\"hot.html\")",
    call: |call| {
        let page = Page { title: call.next()?, blocks: Vec::new() };
        call.give(Object(Handle(Rc::new(page.into()))))
    },
}];

pub static CLASS: Class = Class {
    name: "Page",
    receiver: "page:",
    doc: "A document. Text that is added to it stays text, whatever characters it has.",
    fields: &[],
    functions: &[&[
        Function {
            name: "heading",
            parameters: &[field("text", "string", "")],
            options: &[],
            returns: "Page",
            doc: "Starts a section.",
            example: "rprof.page(\"Report\"):heading(\"Modules\"):add(s:top{by = \"module\"})",
            call: |call| extend(call, |call| Ok(vec![Block::Heading(call.next()?)])),
        },
        Function {
            name: "add",
            parameters: &[field(
                "...",
                "any",
                "Dataframes, pictures, paragraphs, or lists of sentences. Text of several lines keeps them.",
            )],
            options: &[],
            returns: "Page",
            doc: "Adds to its end.",
            example: "rprof.page(\"Report\"):add(\"It took a while.\", {\"one\", \"two\"}, s:timeline())",
            call: |call| {
                extend(call, |call| {
                    Ok(call.rest::<Value>()?.iter().map(blocks).collect::<Result<Vec<_>>>()?.concat())
                })
            },
        },
        Function {
            name: "write",
            parameters: &[field(
                "file",
                "string",
                "`.html`, which needs no network; `.md`, with its pictures beside it; or `.txt`.",
            )],
            options: &[],
            returns: "string",
            doc: "Writes it whole or not at all, and gives the file's name.",
            example: "rprof.page(\"Report\"):add(s:top()):write(\"report.md\")",
            call: |call| {
                let (page, file) = (call.this::<Handle>()?, call.next::<PathBuf>()?);
                page.0.borrow().write(&file)?;
                call.give(file)
            },
        },
    ]],
};

fn blocks(value: &Value) -> Result<Vec<Block>> {
    Ok(match (display::rich(value), String::read(value)) {
        (Some(blocks), _) => blocks,
        (_, Some(text)) if text.contains('\n') => vec![Block::Lines(text)],
        (_, Some(text)) => vec![Block::Paragraph(text)],
        _ if value.is_table() || value.is_nil() => {
            vec![Block::List(read(value, || "each thing that is added".into())?)]
        }
        _ => vec![Block::Paragraph(value.to_string().ours()?)],
    })
}

fn extend(call: &mut Call<'_>, more: fn(&mut Call<'_>) -> Result<Vec<Block>>) -> Result<MultiValue> {
    let (page, blocks) = (call.this::<Handle>()?, more(call)?);
    page.0.borrow_mut().blocks.extend(blocks);
    call.give(Object(page))
}

impl Exposed for Handle {
    const CLASS: &'static Class = &CLASS;

    fn text(&self) -> Result<String> {
        self.0.borrow().text(terminal::layout())
    }
}
