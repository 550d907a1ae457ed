"""The time to start and run `-e 1`, beside Debian's Python."""

from pathlib import Path

from common import RPROF, Word, compare, run

COMMANDS: dict[str, list[Word]] = {"rprof-shell": [RPROF, "-e", 1], "python3": ["/usr/bin/python3", "-c", "pass"]}


def main(folder: Path) -> None:
    times: dict[str, list[float]] = {tool: [] for tool in COMMANDS}
    for _ in range(50):
        for tool, words in COMMANDS.items():
            times[tool].append(run(*words, cwd=folder).wall * 1e3)
    compare("Start-up", "ms", times, digits=1)
