"""Reading a trace of a million calls, and replaying it and a heavier scene, beside apitrace's own tools."""

from pathlib import Path

from common import RPROF, Word, display, race, run

# glxgears makes 23 calls a frame. Its window is small, so that the calls and not the pixels take the time.
CAPTURE = "rprof.trace{'glxgears', '-geometry', '32x32', frames = 43500, out = 'big.trace'}"
SCENE = "rprof.trace{'glmark2', '-b', 'shadow:duration=100', frames = 1000, out = 'scene.trace'}"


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
