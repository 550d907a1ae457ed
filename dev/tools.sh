#!/usr/bin/env bash
# Installs linters and peers into $RPROF_TOOLS, each unless that version is there.
# Usage: tools.sh python|node|lua|samply|inferno...
set -euo pipefail

# Runs an installer, unless it has run with these very words.
once() {
  local stamp=$RPROF_TOOLS/$1.done
  shift
  [[ -f $stamp && $(< "$stamp") == "$*" ]] && return
  echo "Installing into $RPROF_TOOLS: $*"
  "$@"
  echo "$*" > "$stamp"
}

python_packages() {
  python3 -m venv "$RPROF_TOOLS/python"
  "$RPROF_TOOLS/python/bin/pip" install --quiet "$@"
}

crate() {
  CARGO_TARGET_DIR=$RPROF_TOOLS/build cargo install --quiet --locked --root "$RPROF_TOOLS" "$@"
  rm -rf "$RPROF_TOOLS/build"
}

mkdir -p "$RPROF_TOOLS"
for tool in "$@"; do
  case $tool in
    python) once python python_packages duckdb==2.0.1 gprof2dot==2025.4.14 mypy==2.5.0 ruff==0.17.8 \
      jupyter_kernel_test==0.7.0 nbclient==0.11.0 pyspark==4.3.0 ;;
    node) once node npm install --silent --prefix "$RPROF_TOOLS" eslint@9 @eslint/js@9 typescript@5 \
      speedscope@1.25 playwright-core@1 @firefox-devtools/profiler-cli@0.10 ;;
    lua) once lua crate --debug emmylua_check@0.25.1 ;;
    samply) once samply crate samply@0.13.1 ;;
    inferno) once inferno crate inferno@0.12.3 ;;
    *) echo "unknown tool: $tool" >&2 && exit 2 ;;
  esac
done
