//! The functions that Lua sees, and the plumbing that binds their declarations.

mod dataframe;
mod files;
mod general;
mod gl;
mod instruments;
mod many;
mod page;
mod pictures;
mod process;
mod recording;
mod running;
mod script_options;
mod session;
mod session_output;

pub use dataframe::Grouping;
pub use files::Transcript;
pub use page::Handle as PageHandle;

use crate::call::Call;
use crate::declare::{Class, Function};
use crate::errors::{FromLuaError, raising};
use crate::progress::Busy;
use crate::{help, terminal};
use mlua::{IntoLua, Lua, MultiValue, UserData, UserDataFields, Value};
use rprof_engine::{Dataframe, Picture, Session, Sessions};
use rprof_model::{Error, Result, error};
use std::collections::HashMap;

static RPROF: Class = Class {
    name: "rprof",
    receiver: "rprof.",
    doc: "Makes and opens sessions, runs programs, and helps scripts.",
    fields: &[crate::declare::field("version", "string", "The version of rprof-shell.")],
    functions: &[
        recording::FUNCTIONS,
        gl::FUNCTIONS,
        instruments::FUNCTIONS,
        process::FUNCTIONS,
        general::FUNCTIONS,
        many::FUNCTIONS,
        page::FUNCTIONS,
        files::FUNCTIONS,
        script_options::FUNCTIONS,
    ],
};

/// The module, and then each kind of object.
pub static CLASSES: [&Class; 9] = [
    &RPROF,
    &session::CLASS,
    &dataframe::CLASS,
    &dataframe::GROUPING,
    &many::CLASS,
    &pictures::CLASS,
    &page::CLASS,
    &running::CLASS,
    &process::CLASS,
];

/// A Rust value that Lua sees as an object of a declared class.
pub trait Exposed: Clone + 'static {
    const CLASS: &'static Class;

    /// What `print` shows.
    fn text(&self) -> Result<String>;

    /// A field, or `None` if the key names none.
    fn field(&self, _lua: &Lua, _key: &Value) -> Result<Option<Value>> {
        Ok(None)
    }

    fn length(&self) -> Result<usize> {
        Err(error!("a {} has no length", Self::CLASS.name.to_lowercase()))
    }

    /// Called when a `<close>` variable goes out of scope.
    fn close(&self) -> Result<()> {
        Ok(())
    }
}

pub struct Object<T>(pub T);

pub fn object<T: Clone + 'static>(value: &Value) -> Option<T> {
    Some(value.as_userdata()?.borrow::<Object<T>>().ok()?.0.clone())
}

pub fn class_of(value: &Value) -> Option<&'static Class> {
    fn class<T: Exposed>(value: &Value) -> Option<&'static Class> {
        value.as_userdata()?.is::<Object<T>>().then_some(T::CLASS)
    }
    let tests = [
        class::<Session>,
        class::<Dataframe>,
        class::<Grouping>,
        class::<Sessions>,
        class::<Picture>,
        class::<PageHandle>,
        class::<running::Handle>,
        class::<process::Handle>,
    ];
    tests.into_iter().find_map(|test| test(value))
}

impl<T: Exposed> UserData for Object<T> {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        let mut add = |name: &str, body: fn(&Lua, T, &Value) -> Result<Value>| {
            fields.add_meta_field_with(name, move |lua| {
                raising(lua, move |lua, arguments| {
                    let this = arguments
                        .front()
                        .and_then(object)
                        .ok_or_else(|| error!("not a {}", T::CLASS.name))?;
                    let _busy = Busy::with("running the query");
                    Ok(MultiValue::from_vec(vec![body(lua, this, arguments.get(1).unwrap_or(&Value::Nil))?]))
                })
            });
        };
        add("__index", index);
        add("__tostring", |lua, this, _| this.text()?.into_lua(lua).ours());
        add("__len", |lua, this, _| this.length()?.into_lua(lua).ours());
        add("__close", |_, this, _| this.close().map(|()| Value::Nil));
        fields.add_meta_field("__name", T::CLASS.name);
    }
}

fn index<T: Exposed>(lua: &Lua, this: T, key: &Value) -> Result<Value> {
    let name = key.as_string().map(|name| name.to_string_lossy());
    if let Some(function) = T::CLASS.functions().find(|function| Some(function.name) == name.as_deref()) {
        return bound(lua, T::CLASS, function).map(Value::Function).ours();
    }
    this.field(lua, key)?.ok_or_else(|| {
        let known = T::CLASS.functions().map(|function| function.name).chain(T::CLASS.field_names());
        let what = format!("{} method or field", T::CLASS.name.to_lowercase());
        Error::unknown(&what, &name.unwrap_or_else(|| crate::show::literal(key)), known)
    })
}

/// The Lua functions made so far, by the names of their class and their own.
#[derive(Default)]
struct Bound(HashMap<(&'static str, &'static str), (mlua::Function, &'static Class, &'static Function)>);

fn bound(lua: &Lua, class: &'static Class, function: &'static Function) -> mlua::Result<mlua::Function> {
    let key = (class.name, function.name);
    if let Some(known) = lua.app_data_ref::<Bound>().and_then(|bound| Some(bound.0.get(&key)?.0.clone())) {
        return Ok(known);
    }
    let is_query = [session::CLASS.name, dataframe::CLASS.name, many::CLASS.name].contains(&class.name)
        && function.name != "print";
    let made = raising(lua, move |lua, arguments| {
        let most = function.parameters.len() + usize::from(!class.is_module());
        if arguments.len() > most && function.parameters.last().is_none_or(|last| last.name != "...") {
            return Err(error!("too many arguments for {}", class.signature(function))
                .help(format!("see help(\"{}\")", function.name)));
        }
        let _busy = is_query.then(|| Busy::with(function.name));
        (function.call)(&mut Call { lua, class, function, arguments, position: 0 })
    })?;
    if let Some(mut bound) = lua.app_data_mut::<Bound>() {
        bound.0.insert(key, (made.clone(), class, function));
    }
    Ok(made)
}

pub fn declaration_of(lua: &Lua, value: &Value) -> Option<(&'static Class, &'static Function)> {
    let bound = lua.app_data_ref::<Bound>()?;
    bound
        .0
        .values()
        .find(|(made, ..)| Some(made) == value.as_function())
        .map(|&(_, class, function)| (class, function))
}

/// What has to be ended before the shell exits.
#[derive(Default)]
struct Children {
    recordings: Vec<running::Handle>,
    processes: Vec<process::Handle>,
    display: Option<rprof_collectors::display::VirtualDisplay>,
}

fn with_children<T>(lua: &Lua, change: impl FnOnce(&mut Children) -> T) -> T {
    let mut children = lua.remove_app_data().unwrap_or_default();
    let result = change(&mut children);
    lua.set_app_data(children);
    result
}

/// Saves each recording that is still running and ends each process. Gives what failed.
pub fn end_children(lua: &Lua) -> Vec<Error> {
    let Children { recordings, processes, display } = with_children(lua, std::mem::take);
    let recordings = recordings.iter().filter(|recording| recording.is_running()).map(Exposed::close);
    let failures = recordings.chain(processes.iter().map(Exposed::close)).filter_map(Result::err).collect();
    drop(display);
    failures
}

pub fn install(lua: &Lua) -> mlua::Result<()> {
    lua.set_app_data(Bound::default());
    lua.set_app_data(Transcript::default());
    let module = lua.create_table()?;
    for function in RPROF.functions() {
        module.set(function.name, bound(lua, &RPROF, function)?)?;
    }
    module.set("version", env!("CARGO_PKG_VERSION"))?;
    let unknown = raising(lua, |_, arguments| {
        let name = arguments.get(1).and_then(|key| key.to_string().ok()).unwrap_or_default();
        Err(Error::unknown("function of rprof", &name, RPROF.functions().map(|function| function.name)))
    })?;
    module.set_metatable(Some(lua.create_table_from([("__index", unknown)])?))?;
    lua.register_module("rprof", &module)?;
    lua.globals().set("rprof", module)?;
    let help = raising(lua, |lua, subject| {
        terminal::print(help::on(lua, subject.front(), terminal::layout())?).map(|()| MultiValue::new())
    })?;
    lua.globals().set("help", help)
}
