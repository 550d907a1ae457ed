//! Keeps root from loading a module that another user could have written.

use crate::errors::{FromLuaError, raising};
use mlua::{Function, Lua, MultiValue, Table};
use rprof_model::error;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The file of the script that was named. Whoever can change that is trusted already.
pub struct NamedScript(pub Metadata);

/// The file, or the folder above it, that someone else can change.
fn weak_point(file: &Path, script: Option<&Metadata>) -> Option<PathBuf> {
    let is_weak = |(height, path): &(usize, &Path)| {
        let Ok(status) = path.metadata() else { return true };
        let is_shared = |mode: u32| {
            script.is_some_and(|script| script.gid() == status.gid() && script.mode() & mode != 0)
        };
        let is_open = status.mode() & 0o002 != 0
            || status.mode() & 0o020 != 0 && status.gid() != 0 && !is_shared(0o020);
        // In a sticky folder, such as /tmp, anyone can add a module but nobody can replace a folder.
        let is_sticky = *height > 1 && status.mode() & libc::S_ISVTX != 0;
        status.uid() != 0 && Some(status.uid()) != script.map(Metadata::uid) || is_open && !is_sticky
    };
    let Ok((named, real)) = std::path::absolute(file).and_then(|named| Ok((named, file.canonicalize()?)))
    else {
        return Some(file.into());
    };
    named
        .ancestors()
        .enumerate()
        .chain(real.ancestors().enumerate())
        .find(is_weak)
        .map(|(_, path)| path.into())
}

/// Puts a searcher in front of Lua's own, which fails if one of those would find such a file.
pub fn guard(lua: &Lua) -> mlua::Result<()> {
    let check = raising(lua, |lua, arguments| {
        let (name, package): (String, Table) =
            (lua.unpack_multi(arguments).ours()?, lua.globals().get("package").ours()?);
        let search = |name: &str, path: &str| {
            package
                .get::<Function>("searchpath")?
                .call::<Option<PathBuf>>((name, package.get::<mlua::LuaString>(path)?))
        };
        let places =
            [(&*name, "path"), (&name, "cpath"), (name.split('.').next().unwrap_or_default(), "cpath")];
        let file =
            places.into_iter().find_map(|(name, path)| search(name, path).transpose()).transpose().ours()?;
        let script = lua.app_data_ref::<NamedScript>();
        match file.and_then(|file| Some((weak_point(&file, script.as_ref().map(|script| &script.0))?, file)))
        {
            Some((weak, file)) => Err(error!(
                "root will not load {}, since another user can write to {}",
                file.display(),
                weak.display()
            )
            .help("move it, or name it yourself with dofile")),
            None => Ok(MultiValue::new()),
        }
    })?;
    lua.globals().get::<Table>("package")?.get::<Table>("searchers")?.raw_insert(2, check)
}
