//! A script's command line, from its declaration.

use crate::call::{Call, read};
use crate::declare::{Function, field};
use crate::errors::FromLuaError;
use crate::{interpreter, terminal};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, Command, value_parser};
use mlua::{IntoLua, Lua, MultiValue, Table, Value};
use rprof_model::{Error, Result, error};
use std::ffi::OsString;

pub const FUNCTIONS: &[Function] = &[
    Function {
        name: "options",
        parameters: &[field("options", "table", "")],
        options: &[&[
            field("about", "string", "What the script does."),
            field(
                "[integer]",
                "table",
                "`{form, help, default=, type=, choices=}`. The form is `\"-a, --all\"`, `\"--out DIR\"`, `\"NAME\"` or \
                 `\"[NAME]\"`. With `...` it repeats and gives a list, and `\"[-- COMMAND...]\"` takes the rest. `type` is \
                 `\"number\"`, `\"integer\"` or `\"string\"`.",
            ),
        ]],
        returns: "table<string, any>",
        doc: "Reads a script's command line. Values come back under their long names, in lower case and with `_` for `-`. \
              It answers `--help` itself, and wrong usage ends the script with status 2.",
        example: "local args = rprof.options{\n  about = \"Prints the hottest functions.\",\n  \
                  {\"-n, --rows N\", \"How many\", default = 5},\n  {\"[SESSION]\", \"The session\"},\n}\n\
                  print(rprof.open(args.session):top():head(args.rows))",
        call: parse,
    },
    Function {
        name: "tags",
        parameters: &[field("words", "string[]", "Each is `NAME=VALUE`.")],
        options: &[],
        returns: "table<string, string>",
        doc: "Turns the words of a `--tag` option into a recording's `tags`.",
        example: "rprof.tags{\"commit=1a2b3c\"}",
        call: |call| {
            let tag = |word: String| match word.split_once('=') {
                Some((name, value)) if !name.is_empty() => Ok((name.to_string(), value.to_string())),
                _ => Err(error!("--tag takes NAME=VALUE, not '{word}'").help("see --help").usage()),
            };
            let tags: std::collections::BTreeMap<_, _> =
                call.next::<Vec<String>>()?.into_iter().map(tag).collect::<Result<_>>()?;
            call.give(tags)
        },
    },
    Function {
        name: "usage",
        parameters: &[field("message", "string", "")],
        options: &[],
        returns: "",
        doc: "Raises an error that blames the command line, so that the script's status is 2.",
        example: "local runs = 3\nif runs < 2 then rprof.usage(\"--runs must be 2 or more\") end",
        call: |call| Err(Error::new(call.next::<String>()?).help("see --help").usage()),
    },
];

/// A value from the command line.
#[derive(Clone)]
enum Parsed {
    Text(OsString),
    Number(f64),
    Integer(i64),
}

fn number(text: &str) -> std::result::Result<Parsed, &'static str> {
    let float = || text.parse().ok().filter(|number: &f64| number.is_finite()).map(Parsed::Number);
    text.parse().ok().map(Parsed::Integer).or_else(float).ok_or("it is not a number")
}

impl IntoLua for Parsed {
    fn into_lua(self, lua: &Lua) -> mlua::Result<Value> {
        match self {
            Self::Text(text) => text.into_lua(lua),
            Self::Number(number) => Ok(Value::Number(number)),
            Self::Integer(integer) => Ok(Value::Integer(integer)),
        }
    }
}

/// The argument that a form such as `-e, --event EVENT...` declares.
fn from_form(form: &str) -> Option<Arg> {
    let (repeats, is_optional) = (form.contains("..."), form.starts_with('['));
    let words: Vec<_> = form.split([' ', ',', '[', ']', '.']).filter(|word| !word.is_empty()).collect();
    let long = words.iter().find_map(|word| word.strip_prefix("--").filter(|name| !name.is_empty()));
    let short = words
        .iter()
        .find_map(|word| word.strip_prefix('-').filter(|letter| *letter != "-")?.parse::<char>().ok());
    let value = words.iter().find(|word| !word.starts_with('-')).map(ToString::to_string);
    let is_named = long.is_some() || short.is_some();
    let id = long
        .map(String::from)
        .or(short.map(String::from))
        .or(value.as_ref().map(|name| name.to_lowercase()))?;
    let arg = Arg::new(id.replace('-', "_")).short(short);
    let arg = long.into_iter().fold(arg, |arg, long| arg.long(long.to_string()));
    let Some(value) = value else { return Some(arg.action(ArgAction::SetTrue)) };
    let arg = arg.value_name(value).action(if repeats { ArgAction::Append } else { ArgAction::Set });
    Some(match is_named {
        true => arg.allow_negative_numbers(true),
        false => arg.required(!is_optional).trailing_var_arg(repeats && words.contains(&"--")),
    })
}

fn declare(entry: &Table) -> Result<Arg> {
    let form: String = read(&entry.get(1).ours()?, || "the form of an option".into())?;
    let get = |key: &str| entry.get::<Value>(key).ours();
    let known = ["default", "type", "choices"];
    if let Some((key, _)) = entry
        .pairs::<mlua::LuaString, Value>()
        .flatten()
        .find(|(key, _)| !known.iter().chain(&["1", "2"]).any(|known| key == known))
    {
        return Err(Error::unknown("key", &key.to_string_lossy(), known).within(format!("option `{form}`")));
    }
    let arg = from_form(&form)
        .ok_or_else(|| error!("`{form}` is not the form of an option").help("as in \"-o, --out DIR\""))?;
    let arg = arg.help(entry.get::<Option<String>>(2).ours()?.unwrap_or_default());
    if !arg.get_action().takes_values() {
        return Ok(arg);
    }
    let (default, place) = (get("default")?, |key| move || format!("the {key} of an option"));
    let kind: Option<String> = read(&get("type")?, place("type"))?;
    let choices: Option<Vec<String>> = read(&get("choices")?, place("choices"))?;
    let arg = match (
        kind.as_deref().unwrap_or(if default.is_number() || default.is_integer() {
            "number"
        } else {
            "string"
        }),
        choices,
    ) {
        (_, Some(choices)) => {
            arg.value_parser(PossibleValuesParser::new(choices).map(|text| Parsed::Text(text.into())))
        }
        ("number", _) => arg.value_parser(number),
        ("integer", _) => arg.value_parser(value_parser!(i64).map(Parsed::Integer)),
        ("string", _) => arg.value_parser(clap::builder::OsStringValueParser::new().map(Parsed::Text)),
        (other, _) => return Err(Error::unknown("type", other, ["number", "integer", "string"])),
    };
    Ok(read::<Option<Vec<OsString>>>(&default, place("default"))?.into_iter().fold(arg, Arg::default_values))
}

fn parse(call: &mut Call<'_>) -> Result<MultiValue> {
    let (lua, declaration) = (call.lua, call.peek().as_table().cloned());
    let about: String = call.options()?.or_default("about")?;
    let entries = declaration
        .iter()
        .flat_map(Table::sequence_values)
        .map(|entry| declare(&read(&entry.ours()?, || "each option".into())?));
    let args = entries.collect::<Result<Vec<_>>>()?;
    let given = lua.globals().raw_get::<Option<Table>>("arg").ours()?;
    let name = given.as_ref().and_then(|given| given.get::<String>(0).ok()).unwrap_or_default();
    let words: Vec<OsString> =
        given.iter().flat_map(Table::sequence_values).collect::<mlua::Result<_>>().ours()?;
    let command = Command::new("rprof-shell")
        .bin_name(format!("rprof-shell {name}"))
        .no_binary_name(true)
        .args_override_self(true);
    let matches = command.about(about).args(&args).try_get_matches_from(words).unwrap_or_else(|outcome| {
        _ = terminal::flush().and(outcome.print());
        interpreter::exit(lua, outcome.exit_code())
    });
    let values = lua.create_table().ours()?;
    for arg in &args {
        let id = arg.get_id().as_str();
        match arg.get_action() {
            ArgAction::SetTrue => values.set(id, matches.get_flag(id)),
            ArgAction::Append => values
                .set(id, matches.get_many::<Parsed>(id).into_iter().flatten().cloned().collect::<Vec<_>>()),
            _ => values.set(id, matches.get_one::<Parsed>(id).cloned()),
        }
        .ours()?;
    }
    call.give(values)
}
