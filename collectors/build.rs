//! Builds the probes, so that they can be embedded and `cargo install` gives one whole program.

use std::env;
use std::path::PathBuf;
use std::process::Command;

const PROBES: [&str; 4] = ["rprof-c", "rprof-gl", "rprof-replay", "rprof-sampler"];

fn main() {
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    let (target, folder) = (variable("TARGET"), PathBuf::from(variable("OUT_DIR")).join("probes"));
    let status = Command::new(variable("CARGO"))
        .args(["build", "--locked", "--profile", "probe", "--target", &target, "--target-dir"])
        .arg(&folder)
        .args(PROBES.iter().flat_map(|probe| ["--package", probe]))
        // The outer build's lints and flags are not meant for code that runs in other programs.
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        .status()
        .expect("cargo runs");
    assert!(status.success(), "the probes did not build");
    println!("cargo::rustc-env=RPROF_PROBES={}", folder.join(target).join("probe").display());
    println!("cargo::rerun-if-changed=../probes");
}
