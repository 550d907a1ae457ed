//! The file that makes a folder a session. It is written last.

use rayon::prelude::*;
use rprof_model::{Context, Info, Result, error};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;

pub const FILE_NAME: &str = "manifest.json";
const FORMAT: &str = "rprof-session";
const VERSION: u64 = 1;
const LARGEST: u64 = 16 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Manifest {
    format: String,
    version: u64,
    pub info: Info,
    /// The unit that all its events share, so that a query over many sessions need not read their files for it.
    pub weight_unit: Option<String>,
    /// The tables that have a file. Any other is empty.
    pub tables: BTreeMap<String, Seal>,
}

/// What a table's file was when it was written. Parquet alone would not notice a changed value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seal {
    pub bytes: u64,
    pub crc32: u32,
}

impl Seal {
    pub fn of(path: &Path) -> std::io::Result<Self> {
        const PIECE: usize = 256 << 10;
        let file = std::fs::File::open(path)?;
        let bytes = file.metadata()?.len();
        let piece = |buffer: &mut Vec<u8>, index: usize| {
            let (start, mut crc) = ((index * PIECE) as u64, crc32fast::Hasher::new());
            buffer.resize((bytes - start).min(PIECE as u64) as usize, 0);
            file.read_exact_at(buffer, start).map(|()| crc.update(buffer)).map(|()| crc)
        };
        let (pieces, mut whole) = ((bytes as usize).div_ceil(PIECE), crc32fast::Hasher::new());
        // Threads are not worth starting for a small file.
        let sums: std::io::Result<Vec<_>> = match pieces {
            ..=8 => (0..pieces).map(|index| piece(&mut Vec::new(), index)).collect(),
            _ => (0..pieces).into_par_iter().map_init(Vec::new, piece).collect(),
        };
        sums?.iter().for_each(|sum| whole.combine(sum));
        Ok(Self { bytes, crc32: whole.finalize() })
    }
}

impl Manifest {
    pub fn new(info: Info, tables: BTreeMap<String, Seal>) -> Self {
        Self { format: FORMAT.into(), version: VERSION, info, weight_unit: None, tables }
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        let mut text = Vec::new();
        let read = std::fs::File::open(&path).and_then(|file| file.take(LARGEST).read_to_end(&mut text));
        read.context(|| format!("cannot read {}", path.display()))?;
        let damaged = || format!("{} is damaged", path.display());
        // The version is read first, since a later one may have other fields.
        let json: serde_json::Value = serde_json::from_slice(&text).context(damaged)?;
        match (json["format"].as_str(), json["version"].as_u64()) {
            (Some(FORMAT), Some(VERSION)) => serde_json::from_value(json).context(damaged),
            (Some(FORMAT), Some(version @ 2..)) => Err(error!(
                "{} has format version {version}, and this program reads up to {VERSION}",
                path.display()
            )
            .help("upgrade rprof-shell")),
            _ => Err(error!(
                "{} is damaged, or is not a session's: it states no known format and version",
                path.display()
            )),
        }
    }

    pub fn to_json(&self) -> Result<Vec<u8>> {
        serde_json::to_vec_pretty(self).context(|| "cannot write the manifest")
    }
}
