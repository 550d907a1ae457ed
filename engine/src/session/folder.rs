//! Where sessions go. Nothing is ever overwritten.

use super::manifest;
use rprof_model::journal::{self, Journal};
use rprof_model::{Context, Error, Result, error};
use std::fs::{DirBuilder, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

pub const DEFAULT_PARENT: &str = "rprof_data";
/// Symbols and command lines are nobody else's business.
const MODE: u32 = 0o700;

/// A folder that is ours to fill. Unless it is kept, it is left as it was found.
pub struct Claim {
    pub path: PathBuf,
    /// How many folders were made, from this one up.
    made: usize,
    is_kept: bool,
}

impl Claim {
    /// Takes a folder that is new or empty. The journal in it keeps others out.
    pub fn of(path: &Path) -> Result<(Self, Journal)> {
        let job = || format!("cannot create {}", path.display());
        let made = make(path).context(job)?;
        if is_session(path) {
            return Err(error!("{} is already a session", path.display())
                .help("choose another folder; nothing is ever overwritten"));
        } else if path.read_dir().context(job)?.next().is_some() {
            return Err(error!("{} is not empty", path.display()).help("a session needs a folder of its own"));
        }
        let journal = Journal::create(path)?;
        _ = std::fs::set_permissions(path, Permissions::from_mode(MODE));
        Ok((Self { path: path.into(), made, is_kept: false }, journal))
    }

    /// Takes `out`, or by default `./rprof_data/<time>-<name>`.
    pub fn of_or_default(out: Option<&Path>, name: &str) -> Result<(Self, Journal)> {
        if let Some(out) = out {
            return Self::of(out);
        }
        for path in default_paths(name, "") {
            if let made @ 1.. = make(&path).context(|| format!("cannot create {}", path.display()))? {
                let (mut claim, journal) = Self::of(&path)?;
                claim.made = made;
                return Ok((claim, journal));
            }
        }
        Err(error!("no name is free under {DEFAULT_PARENT}"))
    }

    pub fn keep(mut self) -> PathBuf {
        self.is_kept = true;
        self.path.clone()
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if self.is_kept {
            return;
        }
        super::save::remove_tables(&self.path);
        _ = journal::remove_from(&self.path);
        // This fails for one that has gained other files.
        self.path.ancestors().take(self.made).for_each(|folder| _ = std::fs::remove_dir(folder));
    }
}

/// `./rprof_data/<time>-<name><ending>` for a program's path, and then the same with numbers.
pub fn default_paths(program: &str, ending: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    let name = program.rsplit('/').next().unwrap_or_default().chars().take(40);
    let name: String = name.map(|c| if c.is_alphanumeric() || "._+".contains(c) { c } else { '-' }).collect();
    let first = format!("{DEFAULT_PARENT}/{}-{name}", jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S"));
    (1..u32::MAX).map(move |number| {
        if number == 1 { format!("{first}{ending}") } else { format!("{first}-{number}{ending}") }.into()
    })
}

/// Makes a folder and its parents, and tells how many of them are new.
fn make(path: &Path) -> std::io::Result<usize> {
    let missing = path.ancestors().take_while(|folder| !folder.exists()).count();
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    match DirBuilder::new().mode(MODE).create(path) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(0),
        made => made.map(|()| missing),
    }
}

pub fn is_session(path: &Path) -> bool {
    [manifest::FILE_NAME, journal::FILE_NAME].iter().any(|name| path.join(name).exists())
}

pub fn is_being_recorded(path: &Path) -> bool {
    !path.join(manifest::FILE_NAME).exists() && journal::is_in_use(path)
}

/// The last session to be saved or cut short under `./rprof_data`, the recipe's too.
pub fn newest() -> Option<PathBuf> {
    let folders = Path::new(DEFAULT_PARENT)
        .read_dir()
        .ok()?
        .flatten()
        .flat_map(|entry| [entry.path().join("session"), entry.path()]);
    let finished_at = |folder: &Path| {
        let abandoned = || Journal::open(folder).ok().and(folder.join(journal::FILE_NAME).metadata().ok());
        folder.join(manifest::FILE_NAME).metadata().ok().or_else(abandoned)?.modified().ok()
    };
    folders.filter_map(|folder| Some((finished_at(&folder)?, folder))).max().map(|(_, folder)| folder)
}

pub fn none_found() -> Error {
    error!("no session was named, and there is none under ./{DEFAULT_PARENT}")
        .help("make one with `rprof-shell record -- COMMAND`")
}
