//! How the API is declared.

use crate::call::Call;
use mlua::MultiValue;
use rprof_model::Result;

/// A parameter, an option or a field. A name that ends in `?` is optional.
#[derive(Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    /// As LuaLS writes it.
    pub kind: &'static str,
    pub doc: &'static str,
}

pub const fn field(name: &'static str, kind: &'static str, doc: &'static str) -> Field {
    Field { name, kind, doc }
}

/// The last parameter of a function that has options.
pub const OPTIONS: Field = field("options?", "table", "");

pub struct Function {
    pub name: &'static str,
    pub parameters: &'static [Field],
    /// The keys of its `options` table, in groups that functions share.
    pub options: &'static [&'static [Field]],
    /// As LuaLS writes it. Empty for nothing.
    pub returns: &'static str,
    pub doc: &'static str,
    /// The tests run it, with `s` a session of `./app`.
    pub example: &'static str,
    pub call: fn(&mut Call<'_>) -> Result<MultiValue>,
}

impl Function {
    pub fn options(&self) -> impl Iterator<Item = &'static Field> + Clone + use<> {
        self.options.iter().copied().flatten()
    }
}

/// The `rprof` table, or a kind of object.
pub struct Class {
    pub name: &'static str,
    /// How the docs write a call: `rprof.` or `s:`.
    pub receiver: &'static str,
    pub doc: &'static str,
    pub fields: &'static [Field],
    pub functions: &'static [&'static [Function]],
}

impl Class {
    pub fn functions(&self) -> impl Iterator<Item = &'static Function> + use<> {
        self.functions.iter().copied().flatten()
    }

    pub fn is_module(&self) -> bool {
        self.receiver.ends_with('.')
    }

    /// Its tables, which only sessions have.
    pub fn tables(&self) -> &'static [&'static rprof_model::schema::Table] {
        if self.name.starts_with("Session") { rprof_model::schema::TABLES } else { &[] }
    }

    /// The names that follow a dot.
    pub fn field_names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.fields.iter().map(|field| field.name).chain(self.tables().iter().map(|table| table.name))
    }

    /// `s:top(options?)`.
    pub fn signature(&self, function: &Function) -> String {
        let names: Vec<_> = function.parameters.iter().map(|parameter| parameter.name).collect();
        format!("{}{}({})", self.receiver, function.name, names.join(", "))
    }
}
