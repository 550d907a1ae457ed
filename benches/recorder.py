"""The recorder's own CPU, the target's slowdown and the bytes on disk, beside samply and perf."""

import os
import shutil
import statistics
from collections import defaultdict
from pathlib import Path

from common import RPROF, Word, build_fixed_work, compare, paranoid_at_most, rounds_for, run, size_of, spread

SECONDS = 10
ROUNDS = int(os.environ.get("BENCH_ROUNDS", "7"))

RECORDERS: dict[str, list[Word]] = {
    "rprof-shell": [RPROF, "record", "-F", 999, "-o", "out/session", "--"],
    "samply": ["samply", "record", "--save-only", "--unstable-presymbolicate", "-r", 999, "-o", "out/p.json.gz", "--"],
    "perf": ["perf", "record", "-e", "cpu-clock", "-F", 999, "--call-graph", "dwarf", "-o", "out/perf.data", "--"],
    "alone": [],
}


def main(folder: Path) -> None:
    program = build_fixed_work(folder)
    work = rounds_for(SECONDS, program)
    cpu: dict[str, list[float]] = defaultdict(list)
    size: dict[str, list[float]] = defaultdict(list)
    wall: dict[str, list[float]] = defaultdict(list)
    tools = list(RECORDERS)
    with paranoid_at_most(1):
        for turn in range(ROUNDS):
            # The order rotates, so that a drift of the machine's speed falls on each tool alike.
            for tool in tools[turn % len(tools) :] + tools[: turn % len(tools)]:
                (folder / "out").mkdir()
                result = run(*RECORDERS[tool], program, work, 2, cwd=folder)
                seconds, own_cpu = (float(word) for word in result.stdout.split()[:2])
                wall[tool].append(seconds)
                if RECORDERS[tool]:
                    cpu[tool].append((result.cpu - own_cpu) * 1e3)
                    size[tool].append(size_of(*(folder / "out").iterdir()) / 1e3)
                shutil.rmtree(folder / "out")
    what = f"fixed_work, {statistics.median(wall['alone']):.1f} s on 2 threads, 999 Hz, DWARF, {ROUNDS} runs"
    compare(f"The recorder's own CPU, with naming and saving ({what})", "ms", cpu)
    compare("Bytes on disk", "KB", size)
    print("\nThe target's slowdown, against the run alone of the same round")
    for tool in cpu:
        slowdown = [100 * (recorded / alone - 1) for recorded, alone in zip(wall[tool], wall["alone"], strict=True)]
        print(f"  {tool:28}{spread(slowdown, '%', 1)}")
