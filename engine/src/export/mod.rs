//! Sessions as files for other viewers. A new format is one file and one line in the list.

mod callgrind;

use crate::output::write_atomically;
use crate::{Session, View};
use rprof_model::{Error, Result, error};
use std::io::Write;
use std::path::Path;

struct Exporter {
    name: &'static str,
    /// Whether a file name, in lower case, asks for it.
    claims: fn(&str) -> bool,
    write: fn(&Session, &View, &mut dyn Write) -> Result<()>,
}

const EXPORTERS: &[Exporter] = &[Exporter {
    name: "callgrind",
    claims: |file| file.ends_with(".callgrind") || file.starts_with("callgrind.out"),
    write: callgrind::write,
}];

fn format_names() -> Vec<&'static str> {
    EXPORTERS.iter().map(|exporter| exporter.name).collect()
}

impl Session {
    /// Writes what is left of the session in `format`, or in the one that the file's name asks for.
    pub fn export(&self, path: &Path, format: Option<&str>, view: &View) -> Result<()> {
        let file = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let exporter = EXPORTERS
            .iter()
            .find(|exporter| format.map_or_else(|| (exporter.claims)(&file), |name| exporter.name == name));
        let exporter = exporter.ok_or_else(|| match format {
            Some(name) => Error::unknown("export format", name, format_names()),
            None => error!("cannot tell a format from the name {}", path.display())
                .help(format!("give one of: {}", format_names().join(", "))),
        })?;
        write_atomically(path, |out| (exporter.write)(self, view, out))
    }
}
