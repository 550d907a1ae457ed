"""What a timer costs beside the clock, and the GL layer beside apitrace and MangoHud."""

import contextlib
import itertools
import os
import random
import re
import signal
import statistics
import subprocess
import time
from pathlib import Path

from common import RPROF, Word, display, run, spread

SCENES = ["build", "texture", "shadow", "ideas"]
ROUNDS = 16
SLICE = 0.02


def timers(folder: Path) -> None:
    run(RPROF, "sdk", "sdk", cwd=folder)
    source = Path(__file__).with_name("timer_cost.c")
    flags = ["-Isdk/include", "-Lsdk/lib", f"-Wl,-rpath,{folder}/sdk/lib", "-lrprof"]
    run("cc", "-O2", source, *flags, "-o", "cost", cwd=folder)
    ways: dict[str, list[Word]] = {
        "on its own": ["./cost"],
        "recorded": [RPROF, "record", "./cost"],
        "RPROF=disable": ["env", "RPROF=disable", "./cost"],
    }
    print("\nA timer's start and stop")
    for way, words in ways.items():
        runs = [[float(line) for line in run(*words, cwd=folder).stdout.split()] for _ in range(5)]
        clock, timer = spread([pair[0] for pair in runs], "ns", 1), spread([pair[1] for pair in runs], "ns", 1)
        print(f"  {way:16}{timer:28}two reads of the clock: {clock}")


def signal_tree(pid: int, number: int) -> None:
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        os.kill(pid, number)
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                signal_tree(int(child), number)


def signal_process(process: subprocess.Popen[bytes], number: int) -> None:
    if process.poll() is None:
        signal_tree(process.pid, number)


def in_slices(commands: list[list[Word]], folder: Path, env: dict[str, str]) -> list[str]:
    """What each prints, when they take turns too short for the machine's speed to drift."""
    with contextlib.ExitStack() as stack:
        running = []
        for command in commands:
            words = list(map(str, command))
            started = subprocess.Popen(words, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            running.append(stack.enter_context(started))
            stack.callback(signal_process, started, signal.SIGCONT)
            signal_process(started, signal.SIGSTOP)
        for one in itertools.cycle(running):
            if all(other.poll() is not None for other in running):
                break
            # One that has ended keeps its turn, or the others would gain.
            signal_process(one, signal.SIGCONT)
            time.sleep(SLICE)
            signal_process(one, signal.SIGSTOP)
        return [one.communicate()[0].decode() for one in running]


def tools_on(scene: str) -> dict[str, list[Word]]:
    glmark2 = ["glmark2", "-b", f"{scene}:duration=3"]
    words = ", ".join(f"'{word}'" for word in glmark2)

    # One sample a second, so that only the layer is weighed.
    def record(gl: str) -> list[Word]:
        return [RPROF, "-e", f"rprof.record{{{words}, freq = 1, gl = {gl}}}"]

    return {
        "no layer": [*glmark2],
        "no layer, again": [*glmark2],
        "every instrument": record("true"),
        "those of the calls": record("{instruments = {'draw_calls', 'bytes_sent', 'texture_binds'}}"),
        "apitrace trace": ["apitrace", "trace", "-o", "scenes.trace", *glmark2],
        "MangoHud": ["mangohud", "--dlsym", *glmark2],
    }


def layer(folder: Path) -> None:
    losses: dict[str, list[float]] = {}
    with display() as name:
        env = {**os.environ, "HOME": str(folder), "DISPLAY": name, "vblank_mode": "0"}
        for turn, scene in enumerate(SCENES * ROUNDS):
            tools = tools_on(scene)
            order = random.Random(turn).sample(list(tools), len(tools))
            printed = in_slices([tools[tool] for tool in order], folder, env)
            times = {
                tool: float(re.findall(r"FrameTime: (\S+)", said)[0]) for tool, said in zip(order, printed, strict=True)
            }
            for tool in list(tools)[1:]:
                losses.setdefault(tool, []).append(100 * (1 - times["no layer"] / times[tool]))
    print(f"\nThe loss in glmark2's frame rate over {', '.join(SCENES)}: the mean, and two standard errors")
    for tool, values in losses.items():
        margin = 2 * statistics.stdev(values) / len(values) ** 0.5
        print(f"  {tool:22}{statistics.mean(values):.1f} % ± {margin:.1f}", flush=True)


def main(folder: Path) -> None:
    timers(folder)
    layer(folder)
