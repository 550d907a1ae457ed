//! Tells Jupyter about the kernel.

use rprof_model::{Context, Result, error};
use serde_json::json;
use std::path::{Path, PathBuf};

/// Writes the kernel's description under `prefix`, or else among the user's. Gives its folder.
pub fn install(prefix: Option<&Path>) -> Result<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let of_user = || {
        Some(
            variable("XDG_DATA_HOME")
                .or_else(|| Some(std::env::home_dir()?.join(".local/share")))?
                .join("jupyter"),
        )
    };
    let data = prefix
        .map(|prefix| prefix.join("share/jupyter"))
        .or_else(|| variable("JUPYTER_DATA_DIR"))
        .or_else(of_user);
    let folder = data
        .ok_or_else(|| error!("there is no home folder").help("give --prefix"))?
        .join("kernels/rprof-shell");
    let program = std::env::current_exe().context(|| "cannot tell where rprof-shell is")?;
    let description = json!({
        "argv": [program.to_string_lossy(), "kernel", "run", "{connection_file}"],
        "display_name": "rprof-shell (Lua)",
        "language": "lua",
        "interrupt_mode": "message",
    });
    rprof_engine::write_bytes(&folder.join("kernel.json"), format!("{description:#}\n").as_bytes())
        .map(|()| folder)
}
