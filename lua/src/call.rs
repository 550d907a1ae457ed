//! The arguments of one call, checked against its declaration.

use crate::declare::{Class, Function};
use crate::errors::FromLuaError;
use mlua::{IntoLuaMulti, Lua, MultiValue, Table, Value};
use rprof_engine::{Dataframe, Session};
use rprof_model::{Error, Result, error};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::Duration;

/// A type that a Lua value is read as.
pub trait Argument: Sized {
    /// Finishes "… must be".
    fn expected() -> String;
    fn read(value: &Value) -> Option<Self>;
}

macro_rules! argument {
    ($($kind:ty, $expected:literal, |$value:ident| $read:expr;)*) => {$(
        impl Argument for $kind {
            fn expected() -> String {
                $expected.into()
            }

            fn read($value: &Value) -> Option<Self> {
                $read
            }
        }
    )*};
}

argument! {
    bool, "true or false", |value| value.as_boolean();
    f64, "a number", |value| value.as_number().or(value.as_integer().map(|n| n as f64));
    i64, "a whole number", |value| value.as_integer().or(value.as_number().filter(|n| n.fract() == 0.0).map(|n| n as i64));
    i32, "a whole number", |value| i64::read(value)?.try_into().ok();
    u32, "a whole number, 0 or more", |value| i64::read(value)?.try_into().ok();
    u64, "a whole number, 0 or more", |value| i64::read(value)?.try_into().ok();
    usize, "a whole number, 0 or more", |value| i64::read(value)?.try_into().ok();
    Duration, "a number of seconds, 0 or more", |value| Duration::try_from_secs_f64(f64::read(value)?).ok();
    String, "text", |value| value.as_string().map(|text| text.to_string_lossy());
    PathBuf, "a path", |value| value.as_string().filter(|text| !text.as_bytes().is_empty()).and(OsString::read(value)).map(Into::into);
    OsString, "text or a number", |value| match value {
        Value::String(text) => Some(OsString::from_vec(text.as_bytes().to_vec())),
        _ => f64::read(value).and(value.to_string().ok()).map(Into::into),
    };
    mlua::LuaString, "text", |value| value.as_string().cloned();
    Table, "a table", |value| value.as_table().cloned();
    Value, "a value", |value| Some(value.clone());
    Session, "a session", |value| crate::api::object(value);
    Dataframe, "a dataframe", |value| crate::api::object(value);
}

impl<T: Argument> Argument for Option<T> {
    fn expected() -> String {
        T::expected()
    }

    fn read(value: &Value) -> Option<Self> {
        if value.is_nil() { Some(None) } else { T::read(value).map(Some) }
    }
}

/// One value stands for a list of one.
impl<T: Argument> Argument for Vec<T> {
    fn expected() -> String {
        format!("{}, or a list of such", T::expected())
    }

    fn read(value: &Value) -> Option<Self> {
        match value {
            Value::Table(list) if list.pairs::<Value, Value>().count() == list.raw_len() => {
                list.sequence_values().map(|item| T::read(&item.ok()?)).collect()
            }
            _ => T::read(value).map(|only| vec![only]),
        }
    }
}

impl Argument for rprof_engine::Value<'static> {
    fn expected() -> String {
        "a number, text, a boolean, nil, or a list of such".into()
    }

    fn read(value: &Value) -> Option<Self> {
        let scalar = |value: &Value| match value {
            Value::Nil => Some(Self::Null),
            Value::Boolean(value) => Some(Self::Boolean(*value)),
            Value::Integer(value) => Some(Self::Integer(*value)),
            Value::Number(value) => Some(Self::Float(*value)),
            other => String::read(other).map(|text| Self::Text(text.into())),
        };
        match value {
            Value::Table(list) => {
                let length = list.raw_get::<Option<usize>>("n").ok()?.unwrap_or(list.raw_len());
                (1..=length)
                    .map(|index| scalar(&list.raw_get(index).ok()?))
                    .collect::<Option<_>>()
                    .map(Self::List)
            }
            other => scalar(other),
        }
    }
}

/// Reads a value, or says what `name` has to be.
pub fn read<T: Argument>(value: &Value, name: impl FnOnce() -> String) -> Result<T> {
    T::read(value).ok_or_else(|| {
        let found = match value {
            Value::Table(_) | Value::Function(_) => format!("a {}", value.type_name()),
            Value::UserData(_) => format!(
                "a {}",
                crate::api::class_of(value).map_or("userdata", |class| class.name).to_lowercase()
            ),
            other => rprof_engine::shorten(&crate::show::literal(other), 40).into(),
        };
        error!("{} must be {}, not {found}", name(), T::expected())
    })
}

pub struct Call<'a> {
    pub lua: &'a Lua,
    pub class: &'static Class,
    pub function: &'static Function,
    pub arguments: MultiValue,
    /// The parameters that have been read.
    pub position: usize,
}

impl Call<'_> {
    fn name(&self) -> String {
        format!("{}{}", self.class.receiver, self.function.name)
    }

    /// The object that a method was called on.
    pub fn this<T: Clone + 'static>(&mut self) -> Result<T> {
        let this = self.arguments.pop_front().as_ref().and_then(crate::api::object);
        this.ok_or_else(|| {
            error!("{} is a method", self.function.name)
                .help(format!("call it with a colon: {}(…)", self.name()))
        })
    }

    /// The next argument, without taking it.
    pub fn peek(&self) -> &Value {
        self.arguments.front().unwrap_or(&Value::Nil)
    }

    pub fn next<T: Argument>(&mut self) -> Result<T> {
        let parameters = self.function.parameters;
        let parameter = parameters
            .get(self.position)
            .or(parameters.last())
            .map_or("", |field| field.name.trim_end_matches('?'));
        self.position += 1;
        let value = self.arguments.pop_front().unwrap_or_default();
        let name =
            || format!("{}: {}", self.name(), if parameter == "..." { "each argument" } else { parameter });
        read(&value, name).map_err(|error| {
            error.help(format!("as in {}", self.function.example.lines().last().unwrap_or_default()))
        })
    }

    /// All the arguments that are left.
    pub fn rest<T: Argument>(&mut self) -> Result<Vec<T>> {
        (0..self.arguments.len()).map(|_| self.next()).collect()
    }

    /// The table of options. A key that is not declared is an error.
    pub fn options(&mut self) -> Result<Options> {
        Options::checked(self.next()?, self.function.options().map(|option| option.name), self.name())
    }

    pub fn give(&self, results: impl IntoLuaMulti) -> Result<MultiValue> {
        self.lua.pack_multi(results).ours()
    }
}

pub struct Options {
    table: Option<Table>,
    function: String,
}

impl Options {
    /// A table of options in which a key that is not `known` is an error. `function` is for messages.
    pub fn checked<'k>(
        table: Option<Table>,
        known: impl Iterator<Item = &'k str> + Clone,
        function: String,
    ) -> Result<Self> {
        for pair in table.iter().flat_map(Table::pairs::<Value, Value>) {
            let key = pair.ours()?.0;
            let name =
                String::read(&key).unwrap_or_else(|| if key.is_integer() { "[integer]" } else { "?" }.into());
            if !known.clone().any(|option| option == name) {
                let named = known.filter(|option| !option.starts_with('['));
                return Err(Error::unknown("option", &key.to_string().ours()?, named).within(function));
            }
        }
        Ok(Self { table, function })
    }

    pub fn get<T: Argument>(&self, key: &str) -> Result<Option<T>> {
        let value = self.table.as_ref().map_or(Ok(Value::Nil), |table| table.get(key)).ours()?;
        read(&value, || format!("{}: option '{key}'", self.function))
    }

    pub fn or_default<T: Argument + Default>(&self, key: &str) -> Result<T> {
        Ok(self.get(key)?.unwrap_or_default())
    }

    /// An option that is a table of names and values.
    pub fn map<K: Argument, V: Argument>(&self, key: &str) -> Result<Vec<(K, V)>> {
        let pair = |pair: mlua::Result<(Value, Value)>| {
            let ((name, value), place) =
                (pair.ours()?, |part| move || format!("{}: each {part} of '{key}'", self.function));
            Ok((read(&name, place("key"))?, read(&value, place("value"))?))
        };
        self.get::<Table>(key)?.iter().flat_map(Table::pairs).map(pair).collect()
    }

    /// The entries that have no name. Lists among them are spread out.
    pub fn listed<T: Argument>(&self) -> Result<Vec<T>> {
        let entry = |value: mlua::Result<Value>| {
            read::<Vec<T>>(&value.ours()?, || format!("{}: each unnamed entry", self.function))
        };
        let entries =
            self.table.iter().flat_map(Table::sequence_values).map(entry).collect::<Result<Vec<_>>>()?;
        let numbered = self
            .table
            .iter()
            .flat_map(Table::pairs::<Value, Value>)
            .flatten()
            .filter(|(key, _)| key.is_integer());
        if numbered.count() > entries.len() {
            return Err(error!("{}: entry {} is nil", self.function, entries.len() + 1));
        }
        Ok(entries.into_iter().flatten().collect())
    }
}
