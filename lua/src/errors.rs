//! Errors on their way through Lua. There they are strings, as `pcall`'s users expect.

use mlua::{Function, Lua, MultiValue, Value};
use rprof_model::{Error, Result};

/// The chunks whose lines mean nothing to the user.
pub const HIDDEN_CHUNK: &str = "rprof";

const RAISER: &str = "
local error = error
local function check(ok, ...) if ok then return ... end error((...), 0) end
return function(raw) return function(...) return check(raw(...)) end end";

/// The last error that was raised, so that it is whole again if nothing catches it.
struct Raised(Error);
struct Raiser(Function);

pub trait FromLuaError<T> {
    fn ours(self) -> Result<T>;
}

impl<T> FromLuaError<T> for mlua::Result<T> {
    fn ours(self) -> Result<T> {
        self.map_err(|error| plain(&error))
    }
}

fn plain(error: &mlua::Error) -> Error {
    match error {
        mlua::Error::CallbackError { cause, .. } => plain(cause),
        mlua::Error::ExternalError(cause) => {
            cause.downcast_ref().cloned().unwrap_or_else(|| Error::new(cause.to_string()))
        }
        mlua::Error::RuntimeError(text) | mlua::Error::SyntaxError { message: text, .. } => {
            let (message, calls) = text.split_once("\nstack traceback:").unwrap_or((text, ""));
            // Lua gives no place for a fault inside its own library, as in `table.sort`.
            let mut places = calls.lines().filter_map(|call| Some(call.trim().split_once(": in ")?.0));
            let place = places.find(|place| *place != "[C]").filter(|_| message.starts_with("attempt to "));
            place.into_iter().fold(Error::new(message), Error::within)
        }
        other => Error::new(other.to_string()),
    }
}

/// The error that a chunk failed with.
pub fn caught(lua: &Lua, error: &mlua::Error) -> Error {
    let mut error = plain(error);
    if let Some(Raised(raised)) =
        lua.remove_app_data().filter(|Raised(raised)| raised.to_string() == error.message)
    {
        return raised;
    }
    let after_place =
        error.message.strip_prefix(HIDDEN_CHUNK).and_then(|rest| rest.strip_prefix(':')?.split_once(": "));
    if let Some((_, message)) = after_place {
        error.message = message.into();
    }
    error
}

/// The line of the user's script that is running.
fn place(lua: &Lua) -> Option<String> {
    let line = |frame: &mlua::debug::Debug| {
        let file = frame.source().short_src.filter(|file| file != HIDDEN_CHUNK)?.into_owned();
        Some(format!("{file}:{}", frame.current_line()?))
    };
    (1..).map_while(|level| lua.inspect_stack(level, line)).flatten().next()
}

/// A Lua function that runs `body`, and raises its error as a string that names the caller's line.
pub fn raising(
    lua: &Lua,
    body: impl Fn(&Lua, MultiValue) -> Result<MultiValue> + 'static,
) -> mlua::Result<Function> {
    let raw = lua.create_function(move |lua, arguments| {
        let (is_ok, mut results) = match body(lua, arguments) {
            Ok(results) => (true, results),
            Err(error) => {
                let error = place(lua).into_iter().fold(error, Error::within);
                let text = lua.pack_multi(error.to_string())?;
                lua.set_app_data(Raised(error));
                (false, text)
            }
        };
        results.push_front(Value::Boolean(is_ok));
        Ok(results)
    })?;
    let known = lua.app_data_ref::<Raiser>().map(|raiser| raiser.0.clone());
    let raiser =
        known.map_or_else(|| lua.load(RAISER).set_name(format!("={HIDDEN_CHUNK}")).eval::<Function>(), Ok)?;
    lua.set_app_data(Raiser(raiser.clone()));
    raiser.call(raw)
}
