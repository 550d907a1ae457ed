//! The fuzz target of the importer that `FORMAT` names. `BINARY` is the program for a `gmon.out`.

#![no_main]

use rprof_collectors::import::{Source, format_names, format_of, read_as};
use std::path::PathBuf;
use std::sync::LazyLock;

static FORMAT: LazyLock<&str> = LazyLock::new(|| {
    let wanted = std::env::var("FORMAT").unwrap_or_default();
    format_names().find(|name| name.starts_with(&wanted)).expect("FORMAT starts the name of a format")
});
static BINARY: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::var_os("BINARY").map(Into::into));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = format_of(&bytes[..bytes.len().min(512)]);
    _ = read_as(*FORMAT, &Source { bytes, binary: BINARY.as_deref(), ..Source::default() });
});
