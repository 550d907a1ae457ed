//! A Lua state with the API in it.

use crate::errors::{self, FromLuaError, HIDDEN_CHUNK, raising};
use crate::{api, display, modules, show, signals, terminal};
use mlua::chunk::ChunkMode;
use mlua::{HookTriggers, Lua, MultiValue, Table, Value, VmState};
use rprof_engine::Session;
use rprof_engine::page::Block;
use rprof_model::{Context, Error, Result, error, interrupt};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Mutex;

/// How often a loop in Lua looks for Ctrl-C.
const INSTRUCTIONS_BETWEEN_CHECKS: u32 = 20_000;

static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

/// Where a piece of Lua came from, for its errors.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// The prompt, or a script of ours. Its errors name no line.
    Unnamed,
    /// Something of the user's that has lines.
    Named(&'a str),
}

struct BeforeExit(Box<dyn FnOnce(i32) -> Result<()>>);

/// The one Lua state of the process.
pub struct Interpreter {
    pub(crate) lua: Lua,
}

impl Interpreter {
    /// Makes the state, and takes over the process's signals and panics.
    pub fn new() -> Result<Self> {
        // A panic becomes an error further up, where there is something to say about it.
        std::panic::set_hook(Box::new(|panic| {
            _ = LAST_PANIC.lock().map(|mut last| *last = panic.to_string())
        }));
        signals::install();
        rprof_engine::stop_queries_on_ctrl_c();
        // SAFETY: scripts are the user's own programs, so they may have `debug` and C modules.
        let lua = unsafe { Lua::unsafe_new() };
        let interpreter = Self { lua };
        interpreter.install().ours()?;
        Ok(interpreter)
    }

    fn install(&self) -> mlua::Result<()> {
        let lua = &self.lua;
        api::install(lua)?;
        if rustix::process::geteuid().is_root() {
            modules::guard(lua)?;
        }
        let exit = raising(lua, |lua, arguments| {
            let status = match arguments.front() {
                None | Some(Value::Nil | Value::Boolean(true)) => 0,
                Some(status) => status.as_i32().unwrap_or(1),
            };
            exit(lua, status)
        })?;
        lua.globals().get::<Table>("os")?.set("exit", exit)
    }

    /// Makes `s` a session. With no path it is the newest, opened when `s` is first used.
    pub fn set_session(&self, path: Option<&Path>) -> Result<()> {
        let Some(path) = path else {
            let newest = raising(&self.lua, |lua, arguments| {
                let path = arguments
                    .get(1)
                    .and_then(Value::as_string)
                    .filter(|name| **name == "s")
                    .and_then(|_| Session::newest());
                let session =
                    lua.pack(path.map(|path| Session::open(&path).map(api::Object)).transpose()?).ours()?;
                if !session.is_nil() {
                    lua.globals().raw_set("s", &session).ours()?;
                }
                lua.pack_multi(session).ours()
            });
            return self
                .lua
                .globals()
                .set_metatable(Some(self.lua.create_table_from([("__index", newest.ours()?)]).ours()?))
                .ours();
        };
        self.lua.globals().set("s", api::Object(Session::open(path)?)).ours()
    }

    /// Gives a script its `arg`, and lets it `require` the modules beside it.
    pub fn set_script(&self, name: &str, file: Option<&Path>, arguments: &[OsString]) -> Result<()> {
        let file = file.and_then(|file| file.canonicalize().ok());
        file.iter()
            .flat_map(|file| file.metadata())
            .for_each(|status| _ = self.lua.set_app_data(modules::NamedScript(status)));
        let folder = file.as_deref().and_then(Path::parent);
        let set = || {
            let arg = self
                .lua
                .create_sequence_from(arguments.iter().map(|word| mlua::BString::from(word.as_bytes())))?;
            arg.set(0, name)?;
            self.lua.globals().set("arg", arg)?;
            let package: Table = self.lua.globals().get("package")?;
            let beside = folder
                .map(|folder| format!("{0}/?.lua;{0}/?/init.lua;", folder.display()))
                .unwrap_or_default();
            package.set("path", beside + &package.get::<String>("path")?)
        };
        set().ours()
    }

    fn compile(&self, source: &[u8], origin: Origin<'_>) -> mlua::Result<mlua::Function> {
        let name = match origin {
            Origin::Unnamed => format!("={HIDDEN_CHUNK}"),
            Origin::Named(name) => format!("@{name}"),
        };
        self.lua.load(source).set_name(name).set_mode(ChunkMode::Text).into_function()
    }

    /// Whether the source is valid Lua. If not, the error tells whether more text could make it so.
    pub fn check_syntax(&self, source: &str) -> std::result::Result<(), bool> {
        let compiled = self.compile(source.as_bytes(), Origin::Unnamed);
        compiled
            .map(drop)
            .map_err(|error| matches!(error, mlua::Error::SyntaxError { incomplete_input: true, .. }))
    }

    pub(crate) fn guarded<T>(&self, run: impl FnOnce() -> mlua::Result<T>) -> Result<T> {
        watch_for_interrupts(&self.lua, INSTRUCTIONS_BETWEEN_CHECKS).ours()?;
        match catch_unwind(AssertUnwindSafe(run)) {
            Ok(Ok(result)) => Ok(result),
            _ if interrupt::check().is_err() => Err(Error::interrupted()),
            Ok(Err(error)) => Err(errors::caught(&self.lua, &error)),
            Err(_) => Err(error!(
                "rprof-shell has a fault: it {}",
                LAST_PANIC.lock().map(|last| last.clone()).unwrap_or_default()
            )),
        }
    }

    /// Runs a chunk with the script's arguments, and gives what it returns.
    pub fn run(&self, source: &[u8], origin: Origin<'_>) -> Result<MultiValue> {
        self.guarded(|| {
            let arguments = self.lua.globals().raw_get::<Option<Table>>("arg")?;
            let arguments: MultiValue =
                arguments.iter().flat_map(Table::sequence_values).collect::<mlua::Result<_>>()?;
            self.compile(source, origin)?.call(arguments)
        })
    }

    /// Prints values as the prompt shows them.
    pub fn show(&self, values: &MultiValue) -> Result<()> {
        if let Some(sink) = display::sink(&self.lua) {
            let blocks = self.blocks(values)?;
            return self.guarded(|| {
                blocks.into_iter().try_for_each(|block| sink(block)).map_err(mlua::Error::external)
            });
        }
        let shown = self.guarded(|| {
            values.iter().map(|value| show::show(&self.lua, value)).collect::<mlua::Result<Vec<_>>>()
        })?;
        let separator: &[u8] = if shown.iter().any(|text| text.contains(&b'\n')) { b"\n" } else { b"\t" };
        if shown.is_empty() { Ok(()) } else { terminal::print(shown.join(separator)) }
    }

    /// Values as a notebook shows them.
    pub fn blocks(&self, values: &MultiValue) -> Result<Vec<Block>> {
        self.guarded(|| display::blocks(&self.lua, values))
    }

    /// From now on, what is shown goes to a notebook.
    pub fn show_through(&self, sink: display::Sink) -> Result<()> {
        display::install(&self.lua, sink).ours()
    }

    /// Sets what is done last, even if a script calls `os.exit`. It is given the status.
    pub fn before_exit(&self, last: impl FnOnce(i32) -> Result<()> + 'static) {
        self.lua.set_app_data(BeforeExit(Box::new(last)));
    }

    /// Keeps an entry for `rprof.notebook`.
    pub fn remember(&self, entry: &str) {
        self.lua
            .app_data_mut::<api::Transcript>()
            .into_iter()
            .for_each(|mut kept| kept.entries.push(entry.trim().into()));
    }

    /// Help on a value if there is any, or else on a name.
    pub fn help(&self, value: Option<Value>, name: &str) -> Option<String> {
        let subjects = value.filter(|value| !value.is_string()).into_iter().chain(self.lua.pack(name));
        subjects
            .into_iter()
            .find_map(|subject| crate::help::on(&self.lua, Some(&subject), terminal::layout()).ok())
    }

    /// Saves running recordings, ends child processes, and exits. A signal overrides `status`.
    pub fn exit(&self, status: i32) -> ! {
        exit(&self.lua, status)
    }
}

fn watch_for_interrupts(lua: &Lua, instructions: u32) -> mlua::Result<()> {
    lua.set_global_hook(HookTriggers::new().every_nth_instruction(instructions), |lua, _| {
        match interrupt::check() {
            Ok(()) => Ok(VmState::Continue),
            // From now on at every step, so that a `pcall` in a loop cannot swallow it.
            Err(error) => watch_for_interrupts(lua, 1).and(Err(mlua::Error::external(error))),
        }
    })
}

pub(crate) fn exit(lua: &Lua, status: i32) -> ! {
    let flushed = terminal::flush().context(|| "cannot write the output");
    let by_signal = signals::exit_status();
    interrupt::reset();
    let mut failures = api::end_children(lua);
    failures.extend(flushed.err().filter(|_| by_signal.is_none()));
    failures.extend(lua.remove_app_data().and_then(|BeforeExit(last)| last(status).err()));
    failures.iter().for_each(terminal::report);
    std::process::exit(by_signal.unwrap_or(if status == 0 { (!failures.is_empty()).into() } else { status }))
}
