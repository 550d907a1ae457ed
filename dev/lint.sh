#!/usr/bin/env bash
# Checks the format, lints and types of every language in the tree.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
set -x

cargo fmt --all --check
cargo clippy --workspace --all-targets --locked -- -D warnings

luacheck --quiet --std lua54 --read-globals rprof help --max-line-length 120 -- scripts notebooks
cp scripts/*.lua notebooks/*.lua "$scratch"
"$RPROF_SHELL" --lua-types > "$scratch/rprof.d.lua"
emmylua_check --warnings-as-errors --config dev/emmylua.json "$scratch"

ruff format --no-cache --config dev/ruff.toml --check benches engine tests
ruff check --no-cache --config dev/ruff.toml benches engine tests
mypy --strict --cache-dir "$scratch/mypy" benches engine/src/many/spark.py

NODE_PATH=$RPROF_TOOLS/node_modules eslint --config dev/eslint.config.cjs engine benches tests
tsc --noEmit --allowJs --checkJs --strict --target es2022 --lib es2022,dom,dom.iterable engine/src/{pictures,page}/*.js

shellcheck dev/*.sh packaging/*.{sh,bash} .ci/run
cc -fsyntax-only -Wall -Wextra -Werror -Wno-unused-parameter -DNAME=name -Iprobes/librprof/include "$(pkg-config --cflags-only-I sysprof-capture-4 | xargs)" \
  {tests/workloads,examples,benches,notebooks/programs}/*.c
c++ -fsyntax-only -Wall -Wextra -Werror {tests/workloads,benches,notebooks/programs}/*.cpp
aarch64-linux-gnu-gcc -fsyntax-only -Wall -Wextra -Werror collectors/src/cpu/unwind/fixture.c
