"""What a timer costs beside the clock, and the GL layer beside apitrace and MangoHud."""

import re
import statistics
from pathlib import Path

from common import RPROF, Word, display, run, spread

SCENES = ["build", "texture", "shadow", "ideas"]
ROUNDS = 9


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


def layer(folder: Path) -> None:
    glmark2 = ["glmark2", *(word for scene in SCENES for word in ["-b", f"{scene}:duration=1"])]
    words = ", ".join(f"'{word}'" for word in glmark2)

    # One sample a second, so that only the layer is weighed.
    def record(gl: str) -> list[Word]:
        return [RPROF, "-e", f"rprof.record{{{words}, freq = 1, gl = {gl}}}"]

    tools: dict[str, list[Word]] = {
        "no layer": [*glmark2],
        "every instrument": record("true"),
        "those of the calls": record("{instruments = {'draw_calls', 'bytes_sent', 'texture_binds'}}"),
        "apitrace trace": ["apitrace", "trace", "-o", "scenes.trace", *glmark2],
        "MangoHud": ["mangohud", "--dlsym", *glmark2],
    }
    rates: dict[str, list[float]] = {tool: [] for tool in tools}
    with display() as name:
        for _ in range(ROUNDS):
            for tool, command in tools.items():
                said = run(*command, cwd=folder, env={"DISPLAY": name, "vblank_mode": "0"}).stdout
                rates[tool].append(statistics.geometric_mean(map(int, re.findall(r"FPS: (\d+)", said))))
    print(f"\nglmark2's frame rate over {', '.join(SCENES)}, and the loss in each round")
    for tool, values in rates.items():
        losses = [100 * (1 - value / base) for value, base in zip(values, rates["no layer"], strict=True)]
        print(f"  {tool:22}{spread(values, 'fps'):28}{spread(losses, '%', 1)}", flush=True)


def main(folder: Path) -> None:
    timers(folder)
    layer(folder)
