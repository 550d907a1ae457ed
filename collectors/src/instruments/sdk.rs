//! The header and the libraries that a program is built with.

use crate::probes;
use rprof_model::{Context, Result};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

const HEADER: &str = include_str!("../../../probes/librprof/include/rprof.h");

fn package(name: &str, description: &str) -> String {
    let version = env!("CARGO_PKG_VERSION");
    // With no fixed prefix, the folder can be moved.
    format!(
        "prefix=${{pcfiledir}}/../..\nlibdir=${{prefix}}/lib\nincludedir=${{prefix}}/include\n\n\
         Name: {name}\nDescription: {description}\nVersion: {version}\n\
         Cflags: -I${{includedir}}\nLibs: -L${{libdir}} -Wl,-rpath,${{libdir}} -l{name}\n"
    )
}

/// Writes them under `folder`, and gives their paths. A program that is running keeps its copies.
pub fn write_sdk(folder: &Path) -> Result<Vec<PathBuf>> {
    let (timers, layer) = (package("rprof", "Timers and counters"), package("rprof-gl", "GL instruments"));
    let files = [
        ("include/rprof.h", HEADER.as_bytes()),
        ("lib/librprof.so", probes::TIMERS.bytes),
        ("lib/librprof-gl.so", probes::GL.bytes),
        ("lib/pkgconfig/rprof.pc", timers.as_bytes()),
        ("lib/pkgconfig/rprof-gl.pc", layer.as_bytes()),
    ];
    let write = |(name, bytes)| {
        let path = folder.join(name);
        crate::cache::write(&path, bytes)?;
        let readable = std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o644));
        readable.context(|| format!("cannot write {}", path.display())).map(|()| path)
    };
    files.into_iter().map(write).collect()
}
