"""Reading and replaying a trace of a million calls, beside apitrace's own tools."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from common import RPROF, Word, compare, run

# glxgears makes 23 calls a frame. Its window is small, so that the calls and not the pixels take the time.
CAPTURE = "rprof.trace{'glxgears', '-geometry', '32x32', frames = 43500, out = 'big.trace'}"
DUMP = "apitrace dump big.trace > /dev/null"
PROFILE = "glretrace --benchmark --pcpu --min-cpu-time=0 big.trace > /dev/null"


@contextmanager
def display() -> Iterator[str]:
    words = ["Xvfb", "-displayfd", "1", "-noreset", "-nolisten", "tcp", "-screen", "0", "1280x1024x24"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout
            yield ":" + server.stdout.readline().strip()
        finally:
            server.terminate()


def race(job: str, runs: int, commands: dict[str, list[Word]], folder: Path, env: dict[str, str]) -> None:
    times: dict[str, list[float]] = {tool: [] for tool in commands}
    for _ in range(runs):
        for tool, words in commands.items():
            times[tool].append(run(*words, cwd=folder, env=env).wall * 1e3)
    compare(job, "ms", times)


def main(folder: Path) -> None:
    with display() as name:
        env = {"DISPLAY": name, "vblank_mode": "0"}
        calls = int(run(RPROF, "-e", f"#{CAPTURE}.gl_calls", cwd=folder, env=env).stdout.split()[-1])
        reading: dict[str, list[Word]] = {
            "rprof-shell": [RPROF, "-e", "rprof.open('big.trace').gl_calls:tail(1)"],
            "apitrace dump": ["sh", "-c", DUMP],
        }
        race(f"Reading a trace of {calls:,} calls", 9, reading, folder, env)
        replaying: dict[str, list[Word]] = {
            "rprof-shell, sampled": [RPROF, "replay", "--no-gpu", "big.trace"],
            "rprof-shell --no-samples": [RPROF, "replay", "--no-gpu", "--no-samples", "big.trace"],
            "glretrace --pcpu": ["sh", "-c", PROFILE],
            "that, and apitrace dump": ["sh", "-c", f"{PROFILE} && {DUMP}"],
        }
        race("Replaying it, the CPU pass", 3, replaying, folder, env)
