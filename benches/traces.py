"""Reading a trace of a million calls, and replaying it and a heavier scene, beside apitrace's own tools."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from common import RPROF, Word, compare, run

# glxgears makes 23 calls a frame. Its window is small, so that the calls and not the pixels take the time.
CAPTURE = "rprof.trace{'glxgears', '-geometry', '32x32', frames = 43500, out = 'big.trace'}"
SCENE = "rprof.trace{'glmark2', '-b', 'shadow:duration=100', frames = 1000, out = 'scene.trace'}"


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


def replays(trace: str) -> dict[str, list[Word]]:
    profile = f"glretrace --benchmark --pcpu --min-cpu-time=0 {trace} > /dev/null"
    return {
        "rprof-shell, sampled": [RPROF, "replay", "--no-gpu", trace],
        "rprof-shell --no-samples": [RPROF, "replay", "--no-gpu", "--no-samples", trace],
        "glretrace --pcpu": ["sh", "-c", profile],
        "that, and apitrace dump": ["sh", "-c", f"{profile} && apitrace dump {trace} > /dev/null"],
    }


def main(folder: Path) -> None:
    with display() as name:
        env = {"DISPLAY": name, "vblank_mode": "0"}
        calls = int(run(RPROF, "-e", f"#{CAPTURE}.gl_calls", cwd=folder, env=env).stdout.split()[-1])
        reading: dict[str, list[Word]] = {
            "rprof-shell": [RPROF, "-e", "rprof.open('big.trace').gl_calls:tail(1)"],
            "apitrace dump": ["sh", "-c", "apitrace dump big.trace > /dev/null"],
        }
        race(f"Reading a trace of {calls:,} calls", 9, reading, folder, env)
        race("Replaying it, the CPU pass", 3, replays("big.trace"), folder, env)
        run(RPROF, "-e", SCENE, cwd=folder, env=env)
        race("Replaying 1,000 frames of glmark2's shadow scene", 5, replays("scene.trace"), folder, env)
