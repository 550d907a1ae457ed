//! Runs a Markdown file's `lua` fences, and makes one page of it all.

mod document;
mod watch;

use crate::{entry, highlight, lexer};
use document::{Document, Part};
use rprof_engine::page::{Block, Page, escape};
use rprof_lua::{Capture, Interpreter, Origin, terminal};
use rprof_model::{Context, Error, Result, error};
use std::cell::RefCell;
use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

const OWN_OPTIONS: &str = "\
  --out FILE.html  Write one page that needs no network. Without it, results go to the terminal
  --watch          Run again whenever the notebook is saved";

/// The page so far.
struct Output {
    page: Page,
    file: PathBuf,
    capture: Option<Capture>,
}

impl Output {
    /// Adds what has been printed since the last call. Warnings also go where they would have.
    fn add_printed(&mut self, is_end: bool) {
        let Some(capture) = &mut self.capture else { return };
        for (stream, text) in capture.take(is_end) {
            let class = if stream == "stderr" { " class=\"messages\"" } else { "" };
            self.page.blocks.push(Block::Html(format!("<pre{class}>{}</pre>\n", escape(text.trim_end()))));
            _ = capture.real_errors().write_all(if stream == "stderr" { text.as_bytes() } else { &[] });
        }
    }

    /// A query runs now, so that a failure is this cell's.
    fn add(&mut self, block: &Block) -> Result<()> {
        self.add_printed(false);
        block.html().map(|html| self.page.blocks.push(Block::Html(html)))
    }

    fn finish(&mut self, failure: Option<&Error>, is_wanted: bool) -> Result<()> {
        self.add_printed(true);
        self.capture = None;
        let failure = failure
            .map(|error| format!("<pre class=\"failure\">error: {}</pre>\n", escape(&error.to_string())));
        self.page.blocks.extend(failure.map(Block::Html));
        if is_wanted { rprof_engine::write_bytes(&self.file, self.page.html()?.as_bytes()) } else { Ok(()) }
    }
}

/// Runs a cell, so that every error names a line of the notebook.
fn run_cell(interpreter: &Interpreter, name: &str, line: usize, code: &str) -> Result<()> {
    let (file, last_line) =
        (name.rsplit('/').next().unwrap_or(name), line + code.trim_end().matches('\n').count());
    entry::run(interpreter, &("\n".repeat(line - 1) + code), Origin::Named(name)).map_err(|error| {
        if error.message.contains(&format!("{file}:")) {
            error
        } else {
            error.within(format!("{name}:{last_line}"))
        }
    })
}

fn run_to_page(interpreter: &Interpreter, document: &Document<'_>, file: PathBuf) -> Result<()> {
    let page = Page { title: document.title(), blocks: Vec::new() };
    let output = Rc::new(RefCell::new(Output { page, file, capture: Some(Capture::start()?) }));
    let (for_sink, for_exit) = (Rc::clone(&output), Rc::clone(&output));
    interpreter.show_through(Rc::new(move |block| for_sink.borrow_mut().add(&block)))?;
    // Wrong usage is no reason to replace the last page.
    interpreter.before_exit(move |status| for_exit.borrow_mut().finish(None, status != 2));
    let progress = |text: &str| {
        let output = output.borrow();
        let errors = output.capture.as_ref().map(Capture::real_errors).filter(|errors| errors.is_terminal());
        errors.into_iter().for_each(|mut errors| _ = write!(errors, "\x1b[K{text}\r"));
    };
    let outcome = document.parts.iter().try_for_each(|part| match part {
        Part::Prose(events) => output.borrow_mut().add(&Block::Html(document.html(events)?)),
        Part::Cell { line, code, runs } => {
            output.borrow_mut().add(&Block::Html(format!(
                "<pre><code>{}</code></pre>\n",
                highlight::as_html(code.trim_end())
            )))?;
            progress(&format!("{}:{line}", document.name));
            let outcome = if *runs { run_cell(interpreter, &document.name, *line, code) } else { Ok(()) };
            progress("");
            output.borrow_mut().add_printed(true);
            outcome
        }
    });
    interpreter.before_exit(|_| Ok(()));
    // Ctrl-C has stopped the cell. It need not stop the page.
    rprof_model::interrupt::absorb();
    let is_usage = outcome.as_ref().is_err_and(|error| error.kind == rprof_model::ErrorKind::Usage);
    let written = output.borrow_mut().finish(outcome.as_ref().err(), !is_usage);
    outcome.and(written)
}

/// Takes `--out FILE` out of the words. Those after `--` are the notebook's.
fn take_out(words: &mut Vec<OsString>) -> Result<Option<PathBuf>> {
    let ours = words.iter().take_while(|word| *word != "--");
    let Some(at) =
        ours.into_iter().position(|word| word == "--out" || word.to_string_lossy().starts_with("--out="))
    else {
        return Ok(None);
    };
    match words.remove(at).to_str().and_then(|word| word.strip_prefix("--out=")) {
        Some(file) => Ok(Some(file.into())),
        None if at < words.len() => Ok(Some(words.remove(at).into())),
        None => Err(error!("--out needs a file").usage()),
    }
}

pub fn run(interpreter: &Interpreter, path: &Path, mut words: Vec<OsString>) -> Result<()> {
    let flag = |words: &[OsString], name: &str| {
        words.iter().take_while(|word| *word != "--").position(|word| word == name)
    };
    let bytes = std::fs::read(path).context(|| format!("cannot read {}", path.display()))?;
    if let Some(at) = flag(&words, "--watch") {
        words.remove(at);
        return watch::run(path, &words);
    }
    let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n");
    let (document, out) = (Document::parse(path, &text), take_out(&mut words)?);
    if out.as_ref().is_some_and(|out| out.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md")))
    {
        return Err(error!("--out is for the page, which is HTML").help("as in --out page.html").usage());
    }
    interpreter.set_script(&document.name, Some(path), &words)?;
    interpreter.set_session(None)?;
    let declaration = document.cells().find(|(_, code)| {
        lexer::code(code).windows(3).any(|words| [words[0].text, words[2].text] == ["rprof", "options"])
    });
    if flag(&words, "--help").or(flag(&words, "-h")).is_some() {
        terminal::print(format!("{}\n\nEvery notebook takes:\n  {OWN_OPTIONS}\n", document.title()))?;
        return declaration.map_or(Ok(()), |(line, code)| run_cell(interpreter, &document.name, line, code));
    } else if let Some(word) =
        words.first().filter(|_| !document.cells().any(|(_, code)| lexer::reads_arguments(code)))
    {
        return Err(error!("{} declares no parameters, and was given '{}'", document.name, word.display())
            .help("see --help")
            .usage());
    }
    match out {
        Some(file) => run_to_page(interpreter, &document, file),
        None => {
            document.cells().try_for_each(|(line, code)| run_cell(interpreter, &document.name, line, code))
        }
    }
}
