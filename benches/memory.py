"""The recorder's memory over ten minutes of a program that keeps every core busy."""

import os
import subprocess
import time
from pathlib import Path

from common import RPROF, build_fixed_work

SECONDS = int(os.environ.get("BENCH_SECONDS", "600"))


def main(folder: Path) -> None:
    words = [
        RPROF,
        "record",
        "--duration",
        str(SECONDS),
        "-o",
        "long",
        "--",
        str(build_fixed_work(folder)),
        "2000000000",
    ]
    recorder = subprocess.Popen(words, cwd=folder)
    print(f"\nThe recorder's resident memory and open files, over {SECONDS} s of fixed_work on every core")
    for tenth in range(10):
        time.sleep(SECONDS / 10 * (1 if tenth else 0.5))
        resident = int(Path(f"/proc/{recorder.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
        files = len(os.listdir(f"/proc/{recorder.pid}/fd"))
        print(f"  at {SECONDS * (tenth + 0.5) / 10:4.0f} s  {resident / 1e6:5.0f} MB  {files} files", flush=True)
    _, status, usage = os.wait4(recorder.pid, 0)
    recorder.returncode = os.waitstatus_to_exitcode(status)
    print(f"  peak, with naming and saving: {usage.ru_maxrss * 1024 / 1e6:.0f} MB")
