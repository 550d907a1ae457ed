"""The recorder's memory and open files over a long recording."""

import os
import subprocess
import time
from pathlib import Path

from common import RPROF, Word, build_fixed_work


def watch(folder: Path, what: str, seconds: int, *words: Word) -> str:
    """Records into `long`, and gives what the program printed."""
    command = [str(word) for word in (RPROF, "record", "-o", "long", *words)]
    recorder = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)
    print(f"\nThe recorder's resident memory and open files, over {seconds} s of {what}")
    for tenth in range(10):
        time.sleep(seconds / 10 * (1 if tenth else 0.5))
        resident = int(Path(f"/proc/{recorder.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
        files = len(os.listdir(f"/proc/{recorder.pid}/fd"))
        print(f"  at {seconds * (tenth + 0.5) / 10:4.0f} s  {resident / 1e6:5.0f} MB  {files} files", flush=True)
    _, status, usage = os.wait4(recorder.pid, 0)
    recorder.returncode = os.waitstatus_to_exitcode(status)
    print(f"  peak, with naming and saving: {usage.ru_maxrss * 1024 / 1e6:.0f} MB")
    return recorder.communicate()[0]


def main(folder: Path) -> None:
    seconds = int(os.environ.get("BENCH_SECONDS", "600"))
    watch(folder, "fixed_work on every core", seconds, "--duration", seconds, build_fixed_work(folder), 2_000_000_000)
