"""Naming the samples of a binary with several hundred MB of DWARF, beside perf."""

import os
import re
import subprocess
from pathlib import Path

from common import CHECKOUT, RPROF, compare, run

ROUNDS = 3
PATIENCE = 30
QUERIES = """
local t = rprof.dataframe{a = {1, 2, 3}, name = {'x', 'y', 'z'}}
for i = 1, 1500 do
  local _ = #t:join(t, 'a'):group_by('name'):agg{n = 'sum(a)'}:sort('-n'):sql('select * from df where n > ' .. i % 3)
end"""


def build_with_debug_info() -> Path:
    """rprof-shell itself, with full debug info for polars and everything else. It takes some minutes."""
    target = Path(os.environ["CARGO_TARGET_DIR"]).with_name("target-with-debug-info")
    environment = {**os.environ, "CARGO_TARGET_DIR": str(target), "CARGO_PROFILE_DEV_DEBUG": "2"}
    subprocess.run(["cargo", "build", "--quiet", "--workspace", "--locked"], cwd=CHECKOUT, env=environment, check=True)
    return target / "debug" / "rprof-shell"


def main(folder: Path) -> None:
    program = build_with_debug_info()
    sections = re.findall(r"^\.debug\S*\s+(\d+)", run("size", "-A", program, cwd=folder).stdout, re.MULTILINE)
    perf = ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", "999", "--call-graph", "dwarf", "--"]
    run(*perf, program, "-e", QUERIES, cwd=folder)
    report = ["perf", "report", "--stdio"]
    times: dict[str, list[float]] = {"rprof-shell": [], "perf report --no-inline": []}
    for _ in range(ROUNDS):
        # From the end of the program to a printed `top`: names, lines, inlined frames and saving.
        code = f"""r = rprof.start{{'{program}', '-e', [[{QUERIES} io.open('end', 'w'):write(rprof.now()):close()]]}}
            s = r:wait() print(s:top{{inline = true}}); (rprof.now() - io.open('end'):read('n')) / 1e9, #s.samples"""
        seconds, samples = run(RPROF, "-e", code, cwd=folder).stdout.split()[-2:]
        times["rprof-shell"].append(float(seconds))
        times["perf report --no-inline"].append(run(*report, "--no-inline", cwd=folder).wall)
    megabytes = sum(map(int, sections)) / 1e6
    compare(
        f"From the program's end to a named profile ({megabytes:,.0f} MB of DWARF, {samples} samples)", "s", times, 2
    )
    # Only this form gives inlined frames, as we do.
    full = run("sh", "-c", f"timeout {PATIENCE} {' '.join(report)} > /dev/null || echo unfinished", cwd=folder)
    print(f"  {'perf report':28}{full.wall:.2f} s {full.stdout}")
