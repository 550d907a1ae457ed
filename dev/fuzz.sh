#!/usr/bin/env bash
# Fuzzes each importer under a cap on memory and time. A finding is left in the folder that is printed.
# Usage: fuzz.sh SECONDS [FORMAT...]
set -euo pipefail
cd "$(dirname "$0")/.."
seconds=$1
shift

# Each line: how a format's name starts, and the folder of RPROF_CORPUS and the fixtures to start from.
targets() {
  cat <<'TABLE'
perf.data   perf-data    -
gmon        -            -
Sysprof_c   -            -
pprof       pprof        -
speedscope  -            *.speedscope.json
Firefox     -            *.firefox.json
Chrome      trace-event  events.json
Sysprof_X   sysprof      sysprof.xml
callgrind   callgrind    *.callgrind
gprof       gprof        gprof.txt
opreport    oprofile     opreport.txt
MangoHud    frame-csv    *.csv
glretrace   glretrace    -
GL_call     -            listing.txt
perf_script perf-script  perf-script.txt
folded      folded       *.folded
apitrace    apitrace     -
TABLE
}

host=$(rustc --print host-tuple)
coverage=(level=4 inline-8bit-counters pc-table trace-compares)
RUSTFLAGS="-Cpasses=sancov-module ${coverage[*]/#/-Cllvm-args=-sanitizer-coverage-}" \
  cargo build --locked --profile fuzz --target "$host" --package rprof-fuzz --features libfuzzer --examples
work=${CARGO_TARGET_DIR:-target}/fuzzing
fuzzer=${CARGO_TARGET_DIR:-target}/$host/fuzz/examples/rprof-fuzz

mkdir -p "$work"/{gmon,Sysprof_c}
cc -O1 -pg -pthread tests/workloads/split.c -o "$work/app"
GMON_OUT_PREFIX=$work/gmon/seed "$work/app" 0.1 > /dev/null
# shellcheck disable=SC2046
cc tests/workloads/capture.c -o "$work/capture" $(pkg-config --cflags --libs sysprof-capture-4)
"$work/capture" "$work/Sysprof_c/seed"

status=0
while read -r format folder fixtures; do
  [[ $# == 0 || " $* " == *" $format "* ]] || continue
  mkdir -p "$work/$format"
  for seed in "${RPROF_CORPUS:-/nonexistent}/$folder"/* tests/fixtures/$fixtures; do
    [[ ! -f $seed ]] || zcat -f "$seed" | head -c 32768 > "$work/$format/$(basename "$seed")" || true
  done
  FORMAT=${format/_/ } BINARY=$work/app "$fuzzer" "$work/$format" -max_total_time="$seconds" -max_len=32768 -timeout=10 \
    -rss_limit_mb=1024 -malloc_limit_mb=256 -artifact_prefix="$work/$format-" &> "$work/$format.log" < /dev/null || status=1
  echo "$format: $(grep -m1 -A1 -E 'panicked|ERROR|^Done' "$work/$format.log" | xargs -0)"
done < <(targets)
echo "Logs and findings are in $work"
exit $status
