#!/usr/bin/env bash
# Checks that the collectors and the probes build for AArch64.
set -euo pipefail
target=aarch64-unknown-linux-gnu

has_standard_library() {
  [[ -d $(rustc --print target-libdir --target "$target" "$@") ]]
}

# Where rustup cannot add the target, conda-forge may have the same standard library.
if ! has_standard_library && ! rustup target add "$target" 2> /dev/null; then
  version=$(rustc --version | cut -d' ' -f2)
  sysroot=$RPROF_TOOLS/aarch64-$version
  if ! has_standard_library --sysroot "$sysroot"; then
    if ! command -v micromamba > /dev/null; then
      echo "skipped the AArch64 check: it needs \`rustup target add $target\`"
      exit 0
    fi
    micromamba create --quiet --yes --prefix "$sysroot" --channel conda-forge "rust-std-$target=$version"
  fi
  export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUSTFLAGS="--sysroot=$sysroot"
fi
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
cargo check --locked --target "$target" --package=rprof-{collectors,c,gl,replay,sampler}
