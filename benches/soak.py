"""Twenty minutes of a busy process tree. Every hit of a tracepoint has to be kept or counted as lost."""

import os
from pathlib import Path

from common import RPROF, WORKLOADS, run
from memory import watch

EVENT = "syscalls:sys_enter_getppid"
COUNTS = f"""print(#s.samples:filter("event = '{EVENT}'"), #s.samples, #s.threads,
                   (s.diagnostics:filter("kind = 'lost-samples'")[1] or {{count = 0}}).count)"""


def main(folder: Path) -> None:
    seconds = int(os.environ.get("BENCH_SECONDS", "1200"))
    run("cc", "-O2", "-g", "-pthread", WORKLOADS / "storm.c", "-o", "storm", cwd=folder)
    produced = int(
        watch(folder, "a busy process tree", seconds, "-e", f"cpu-clock,{EVENT}", "./storm", "tree", seconds)
    )
    kept, samples, threads, lost = map(int, run(RPROF, "-e", COUNTS, "long", cwd=folder).stdout.split())
    print(f"  {samples:,} samples of {threads:,} threads; of {produced:,} hits, {kept:,} kept; {lost:,} samples lost")
    if not kept <= produced <= kept + lost:
        raise SystemExit("samples went missing without being counted")
