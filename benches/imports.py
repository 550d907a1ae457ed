"""Opening other tools' files and answering from them, beside those tools."""

import random
from pathlib import Path

from common import RPROF, Word, build_fixed_work, race, rounds_for, run, size_of, with_peak

SAMPLES = 94_000
FREQUENCY = 4000


def top(file: str) -> list[Word]:
    return [RPROF, "-e", "s:top():head(20)", file]


def shell(command: str) -> list[Word]:
    return ["sh", "-c", f"{command} > /dev/null"]


def perf_data(folder: Path) -> None:
    program = build_fixed_work(folder)
    work = rounds_for(SAMPLES / FREQUENCY / 2, program)
    run("perf", "record", "-e", "cpu-clock", "-F", FREQUENCY, "--call-graph", "dwarf", program, work, 2, cwd=folder)
    count = int(run(RPROF, "-e", "#s.samples", "perf.data", cwd=folder).stdout)
    tools: dict[str, list[Word]] = {
        "rprof-shell": top("perf.data"),
        "samply import": ["samply", "import", "--save-only", "--unstable-presymbolicate", "-o", "p.json", "perf.data"],
        "perf report --no-inline": shell("perf report --stdio --no-inline"),
    }
    race(
        f"perf.data to a top: {count:,} DWARF samples, {size_of(folder / 'perf.data') / 1e6:.0f} MB",
        7,
        tools,
        folder,
        {},
    )
    print(f"  Our peak memory is {with_peak(*top('perf.data'), cwd=folder)[1]:.0f} MB, with what is mapped.")

    run("sh", "-c", "perf script --no-inline > script.txt", cwd=folder)
    tools = {"rprof-shell": top("script.txt"), "inferno-collapse-perf": shell("inferno-collapse-perf script.txt")}
    race(f"The same as {size_of(folder / 'script.txt') / 1e6:.0f} MB of perf script", 7, tools, folder, {})


def large_program(folder: Path) -> None:
    """200,000 stacks from random walks of a call graph of 20,000 functions, in which some calls are far hotter."""
    chance = random.Random(1)
    names = [f"module{index % 97}::Widget{index}::update(Context const&)" for index in range(20_000)]
    callees = [chance.sample(range(len(names)), 6) for _ in names]
    stacks: dict[str, int] = {}
    while len(stacks) < 200_000:
        path = [0]
        for _ in range(chance.randint(8, 30)):
            path.append(callees[path[-1]][min(5, int(chance.expovariate(2.5)))])
        stack = ";".join(names[index] for index in path)
        stacks[stack] = stacks.get(stack, 0) + 1
    (folder / "big.folded").write_text("".join(f"{stack} {count}\n" for stack, count in sorted(stacks.items())))
    tools: dict[str, list[Word]] = {
        "rprof-shell": [RPROF, "-e", "s:flamegraph('flame.svg')", "big.folded"],
        "inferno-flamegraph": shell("inferno-flamegraph big.folded"),
    }
    race(f"{size_of(folder / 'big.folded') / 1e6:.0f} MB of folded stacks to a flame graph", 7, tools, folder, {})

    run(RPROF, "export", "big.folded", "big.pb.gz", cwd=folder)
    tools = {"rprof-shell": top("big.pb.gz"), "pprof -top": shell("go tool pprof -top -symbolize=none big.pb.gz")}
    race("The same as pprof, to a top", 5, tools, folder, {})


def callgrind(folder: Path) -> None:
    flags = ["--tool=callgrind", "--dump-instr=yes", "--cache-sim=yes", "--callgrind-out-file=callgrind.out"]
    run("valgrind", *flags, "/usr/bin/python3", "-c", "import asyncio, decimal, json", cwd=folder)
    tools = {
        "rprof-shell": top("callgrind.out"),
        "callgrind_annotate": shell("callgrind_annotate --auto=no callgrind.out"),
    }
    race(f"{size_of(folder / 'callgrind.out') / 1e6:.1f} MB of callgrind to a top", 5, tools, folder, {})


def main(folder: Path) -> None:
    perf_data(folder)
    large_program(folder)
    callgrind(folder)
