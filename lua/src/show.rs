//! Lua values as the prompt shows them.

use crate::{api, help, terminal};
use mlua::{Lua, Table, Value};

const DEEPEST: usize = 4;
const MOST_ENTRIES: usize = 200;

/// Text is shown as it is, a function of ours by its help, and a table by its contents.
pub fn show(lua: &Lua, value: &Value) -> mlua::Result<Vec<u8>> {
    Ok(match (value, api::declaration_of(lua, value)) {
        (Value::String(text), _) => text.as_bytes().to_vec(),
        (_, Some((class, function))) => help::on_function(class, function, terminal::layout()).into(),
        _ => nested(lua, value, 0)?.into(),
    })
}

/// A value as Lua source would write it, where it can.
pub fn literal(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{:?}", text.to_string_lossy()),
        other => other.to_string().unwrap_or_else(|_| other.type_name().into()),
    }
}

fn nested(lua: &Lua, value: &Value, depth: usize) -> mlua::Result<String> {
    let has_own_text = |table: &Table| {
        table.metatable().is_some_and(|meta| meta.contains_key("__tostring").unwrap_or(false))
    };
    match value {
        Value::Table(table) if !has_own_text(table) => contents(lua, table, depth),
        Value::String(_) => Ok(literal(value)),
        Value::Number(_) => lua.unpack(value.clone()),
        other => other.to_string(),
    }
}

pub fn contents(lua: &Lua, table: &Table, depth: usize) -> mlua::Result<String> {
    if depth >= DEEPEST {
        return Ok("{…}".into());
    }
    let length = table.raw_len();
    let mut entries = Vec::new();
    for index in 1..=length.min(MOST_ENTRIES) {
        entries.push(nested(lua, &table.raw_get(index)?, depth + 1)?);
    }
    entries.extend((length > MOST_ENTRIES).then(|| format!("… {} more", length - MOST_ENTRIES)));
    let is_listed = |key: &Value| key.as_usize().is_some_and(|index| (1..=length).contains(&index));
    let mut named = Vec::new();
    for (key, value) in
        table.pairs::<Value, Value>().flatten().filter(|(key, _)| !is_listed(key)).take(MOST_ENTRIES + 1)
    {
        let name = key.as_string().map(|name| name.to_string_lossy());
        let name = name.filter(|name| {
            name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        });
        named.push(format!(
            "{} = {}",
            name.unwrap_or_else(|| format!("[{}]", literal(&key))),
            nested(lua, &value, depth + 1)?
        ));
    }
    named.sort();
    if let Some(last) = named.get_mut(MOST_ENTRIES) {
        *last = "… and more".into();
    }
    entries.append(&mut named);
    let one_line = format!("{{{}}}", entries.join(", "));
    if one_line.len() <= 72 && !one_line.contains('\n') {
        return Ok(one_line);
    }
    Ok(format!("{{\n  {},\n}}", entries.join(",\n").replace('\n', "\n  ")))
}
