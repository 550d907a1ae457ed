//! Sessions as files for other viewers. A new format is one file and one line in the list.

mod callgrind;
mod chrome;
mod firefox;
mod folded;
mod pprof;
mod rows;
mod speedscope;
mod tracks;

pub(crate) use rows::decimal;

use crate::output::write_atomically;
use crate::{Session, View};
use flate2::{Compression, write::GzEncoder};
use rprof_model::{Context, Error, Result, error};
use std::io::{BufWriter, Write};
use std::path::Path;

struct Exporter {
    name: &'static str,
    /// How the name of a file in it ends, in lower case.
    endings: &'static [&'static str],
    write: fn(&Session, &View, &mut dyn Write) -> Result<()>,
}

/// The first whose ending fits is taken.
const EXPORTERS: &[Exporter] = &[
    Exporter { name: "callgrind", endings: &[".callgrind", "callgrind.out"], write: callgrind::write },
    Exporter { name: "pprof", endings: &[".pb.gz", ".pprof"], write: pprof::write },
    Exporter { name: "folded", endings: &[".folded", ".collapsed"], write: folded::write },
    Exporter { name: "speedscope", endings: &[".speedscope.json", ".speedscope"], write: speedscope::write },
    Exporter { name: "firefox", endings: &[".firefox.json", ".firefox.json.gz"], write: firefox::write },
    Exporter { name: "chrome", endings: &[".json", ".json.gz"], write: chrome::write },
];

/// The unit of weights as they are stored, for a format that has only whole numbers.
fn whole_unit(unit: &str, session: &Session) -> String {
    match session.info().decimals {
        0 => unit.into(),
        digits => format!("{unit}/{}", 10u64.pow(digits.into())),
    }
}

fn format_names() -> Vec<&'static str> {
    EXPORTERS.iter().map(|exporter| exporter.name).collect()
}

impl Session {
    /// Writes what is left of the session in `format`, or in the one that the file's name asks for.
    pub fn export(&self, path: &Path, format: Option<&str>, view: &View) -> Result<()> {
        let file = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        // Valgrind puts a process id after the name.
        let file = format!(".{}", file.trim_end_matches(|c: char| c.is_ascii_digit()).trim_end_matches('.'));
        let format = format.map(|name| if name == "perfetto" { "chrome" } else { name });
        let claims = |exporter: &Exporter| exporter.endings.iter().any(|ending| file.ends_with(ending));
        let exporter = EXPORTERS
            .iter()
            .find(|exporter| format.map_or_else(|| claims(exporter), |name| exporter.name == name));
        let exporter = exporter.ok_or_else(|| match format {
            Some(name) => Error::unknown("export format", name, format_names()),
            None => error!("cannot tell a format from the name {}", path.display()).help(format!(
                "end it in one of {}, or give a format",
                EXPORTERS.iter().map(|exporter| exporter.endings[0]).collect::<Vec<_>>().join(" ")
            )),
        })?;
        write_atomically(path, |out| {
            // pprof's own readers expect it to be packed, whatever it is called.
            if !file.ends_with(".gz") && exporter.name != "pprof" {
                return (exporter.write)(self, view, out);
            }
            let mut packed = BufWriter::new(GzEncoder::new(out, Compression::fast()));
            (exporter.write)(self, view, &mut packed)?;
            packed.flush().and_then(|()| packed.get_mut().try_finish()).context(|| "writing failed")
        })
    }
}
