//! The Jupyter kernel.

mod install;
mod message;
mod output;
mod sockets;

pub use install::install;

use crate::{complete, entry, lexer};
use message::Message;
use output::{Publisher, bundle};
use rprof_lua::{Capture, Interpreter, Origin, signals};
use rprof_model::{Context, ErrorKind, Result};
use serde_json::{Value, json};
use std::path::Path;
use std::rc::Rc;
use std::sync::mpsc::RecvTimeoutError;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How often a running cell's output is sent, and an idle kernel looks whether it should end.
const TICK: Duration = Duration::from_millis(100);

fn description() -> Value {
    json!({
        "status": "ok",
        "protocol_version": message::PROTOCOL,
        "implementation": "rprof-shell",
        "implementation_version": env!("CARGO_PKG_VERSION"),
        "language_info": {"name": "lua", "version": "5.4", "mimetype": "text/x-lua", "file_extension": ".lua", "codemirror_mode": "lua"},
        "banner": "rprof-shell. Run help() to begin.",
        "help_links": [],
    })
}

fn locked(publisher: &Mutex<Publisher>) -> MutexGuard<'_, Publisher> {
    publisher.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Kernel<'a> {
    interpreter: &'a Interpreter,
    publisher: Arc<Mutex<Publisher>>,
    /// The cells that have run, numbered from 1.
    history: Vec<String>,
}

/// A request's code, and its cursor as an offset in that. Jupyter counts in characters.
fn code_and_cursor(content: &Value) -> (&str, usize) {
    let code = content["code"].as_str().unwrap_or_default();
    let cursor = content["cursor_pos"].as_u64().and_then(|count| code.char_indices().nth(count as usize));
    (code, cursor.map_or(code.len(), |(at, _)| at))
}

impl Kernel<'_> {
    fn execute(&mut self, content: &Value) -> Value {
        let (code, _) = code_and_cursor(content);
        if content["store_history"] != false && content["silent"] != true {
            self.history.push(code.into());
        }
        let (count, publish) =
            (self.history.len(), |kind, content| locked(&self.publisher).publish(kind, content));
        publish("execute_input", json!({"code": code, "execution_count": count}));
        let asked = code
            .trim()
            .strip_suffix('?')
            .or(code.trim().strip_prefix('?'))
            .and_then(|name| self.help(name, name.len()));
        let run = || {
            let values = entry::evaluate(self.interpreter, code, Origin::Named(&format!("cell {count}")))?;
            self.interpreter.blocks(&values)?.iter().map(bundle).collect::<Result<Vec<_>>>()
        };
        let shown = if asked.is_some() { Ok(Vec::new()) } else { run() };
        locked(&self.publisher).send_printed(true);
        match shown {
            Ok(mut bundles) => {
                let last = bundles.pop();
                bundles.into_iter().for_each(|data| {
                    publish("display_data", json!({"data": data, "metadata": {}, "transient": {}}))
                });
                last.into_iter().for_each(|data| {
                    publish("execute_result", json!({"data": data, "metadata": {}, "execution_count": count}))
                });
                let pages: Vec<_> = asked
                    .into_iter()
                    .map(|text| json!({"source": "page", "data": {"text/plain": text}, "start": 0}))
                    .collect();
                json!({"status": "ok", "execution_count": count, "payload": pages, "user_expressions": self.expressions(content)})
            }
            Err(error) => {
                let name = if error.kind == ErrorKind::Interrupted { "KeyboardInterrupt" } else { "error" };
                let lines: Vec<_> = format!("error: {error}")
                    .lines()
                    .map(|line| rprof_engine::printable(line).into_owned())
                    .collect();
                let mut failure = json!({"ename": name, "evalue": error.message, "traceback": lines});
                publish("error", failure.clone());
                (failure["status"], failure["execution_count"]) = ("error".into(), count.into());
                failure
            }
        }
    }

    /// The values that a client asks for along with a cell.
    fn expressions(&self, content: &Value) -> Value {
        let answer = |code: &Value| {
            let values = entry::evaluate(
                self.interpreter,
                code.as_str().unwrap_or_default(),
                Origin::Named("expression"),
            )?;
            let data = self.interpreter.blocks(&values)?.last().map_or(Ok(json!({})), bundle)?;
            Result::<_>::Ok(json!({"status": "ok", "data": data, "metadata": {}}))
        };
        let failure = |error: rprof_model::Error| json!({"status": "error", "ename": "error", "evalue": error.message, "traceback": []});
        let asked = content["user_expressions"].as_object().into_iter().flatten();
        asked.map(|(name, code)| (name.clone(), answer(code).unwrap_or_else(failure))).collect()
    }

    /// Help on the name at the cursor, or else on the function whose arguments it is in.
    fn help(&self, code: &str, cursor: usize) -> Option<String> {
        let end =
            cursor + code[cursor..].find(|c| !lexer::is_name_character(c)).unwrap_or(code.len() - cursor);
        let tokens = lexer::code(&code[..end]);
        let named = tokens.last().filter(|last| last.end() == end).map(|_| tokens.len() - 1);
        named.into_iter().chain(complete::called_function(&tokens)).find_map(|index| {
            let value = complete::value_of(self.interpreter, code, &tokens[..=index]);
            self.interpreter.help(value, tokens[index].text)
        })
    }

    /// None for a message that gets no reply.
    fn answer(&mut self, request: &Message) -> Option<Value> {
        let (content, (code, cursor)) = (&request.content, code_and_cursor(&request.content));
        Some(match request.kind() {
            "kernel_info_request" => description(),
            "execute_request" => self.execute(content),
            "complete_request" => {
                let (start, matches) = complete::at(self.interpreter, &code[..cursor]);
                let (matches, characters): (Vec<_>, _) =
                    (matches.into_iter().map(|pair| pair.replacement).collect(), |at: usize| {
                        code[..at].chars().count()
                    });
                json!({"status": "ok", "matches": matches, "cursor_start": characters(start), "cursor_end": characters(cursor), "metadata": {}})
            }
            "inspect_request" => {
                let help = self.help(code, cursor);
                json!({"status": "ok", "found": help.is_some(), "data": help.map_or(json!({}), |text| json!({"text/plain": text})), "metadata": {}})
            }
            "is_complete_request" if entry::is_unfinished(self.interpreter, code) => {
                json!({"status": "incomplete", "indent": "  "})
            }
            "is_complete_request" => {
                json!({"status": if entry::is_valid(self.interpreter, code) { "complete" } else { "invalid" }})
            }
            "history_request" => {
                let count =
                    content["n"].as_u64().filter(|_| content["hist_access_type"] == "tail").unwrap_or(0)
                        as usize;
                let entry = |(number, code): (usize, &String)| {
                    if content["output"] == true {
                        json!([0, number, [code, null]])
                    } else {
                        json!([0, number, code])
                    }
                };
                let entries: Vec<_> = (1..)
                    .zip(&self.history)
                    .skip(self.history.len().saturating_sub(count))
                    .map(entry)
                    .collect();
                json!({"status": "ok", "history": entries})
            }
            // It has no widgets, and a client waits to hear so.
            "comm_open" => {
                let closing = json!({"comm_id": content["comm_id"], "data": {}});
                _ = locked(&self.publisher).sender.send(request.broadcast("comm_close", closing));
                return None;
            }
            "comm_info_request" => json!({"status": "ok", "comms": {}}),
            "shutdown_request" => json!({"status": "ok", "restart": content["restart"] == true}),
            _ => return None,
        })
    }
}

/// Serves until it is told to end, or until the program that started it has.
pub fn run(interpreter: &Interpreter, connection: &Path) -> Result<()> {
    signals::begin_entry();
    let ((requests, sender), starter) = (sockets::listen(connection)?, rustix::process::getppid());
    _ = sender.send(Message::default().status("starting"));
    let publisher = Arc::new(Mutex::new(Publisher {
        sender: sender.clone(),
        capture: Capture::start()?,
        parent: Message::default(),
        is_silent: false,
    }));
    let (for_sink, for_ticks) = (Arc::clone(&publisher), Arc::clone(&publisher));
    interpreter.set_session(None)?;
    interpreter.show_through(Rc::new(move |block| {
        let data = bundle(&block)?;
        locked(&for_sink).publish("display_data", json!({"data": data, "metadata": {}, "transient": {}}));
        Ok(())
    }))?;
    let stream = move || {
        loop {
            std::thread::sleep(TICK);
            locked(&for_ticks).send_printed(false);
        }
    };
    std::thread::Builder::new().name("output".into()).spawn(stream).context(|| "cannot start a thread")?;

    let (mut kernel, mut is_aborting) = (Kernel { interpreter, publisher, history: Vec::new() }, false);
    let is_orphan = || std::env::var_os("JPY_PARENT_PID").is_some() && rustix::process::getppid() != starter;
    while signals::termination().is_none() && !is_orphan() {
        // After a failure, the cells that were sent along with it are not run.
        let request = match requests.recv_timeout(if is_aborting { Duration::ZERO } else { TICK }) {
            Ok(request) => request,
            Err(RecvTimeoutError::Timeout) => {
                is_aborting = false;
                continue;
            }
            Err(RecvTimeoutError::Disconnected) => break,
        };
        signals::begin_entry();
        let is_cell = request.kind() == "execute_request";
        _ = sender.send(request.status("busy"));
        if is_cell {
            let mut publisher = locked(&kernel.publisher);
            (publisher.parent, publisher.is_silent) = (request.clone(), request.content["silent"] == true);
        }
        let answer = if is_cell && is_aborting {
            Some(json!({"status": "aborted", "execution_count": kernel.history.len()}))
        } else {
            kernel.answer(&request)
        };
        if let Some(answer) = answer {
            is_aborting |= answer["status"] == "error" && request.content["stop_on_error"] != false;
            _ = sender.send(request.reply(answer));
        }
        _ = sender.send(request.status("idle"));
        if request.kind() == "shutdown_request" {
            // Time for the reply to leave.
            std::thread::sleep(TICK);
            break;
        }
    }
    signals::begin_entry();
    Ok(())
}
