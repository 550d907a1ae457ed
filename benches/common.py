"""What every benchmark needs: the programs, a way to time them, and a way to print ratios."""

import os
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
WORKLOADS = CHECKOUT / "tests" / "workloads"
RPROF = os.environ.get("RPROF_SHELL", "rprof-shell")

Word = str | Path | int | float


@dataclass
class Run:
    """One run of a command, with the children that it waited for."""

    wall: float
    cpu: float
    stdout: str
    stderr: str


def run(*words: Word, cwd: Path, env: dict[str, str] | None = None) -> Run:
    """Runs a command, which has to succeed. HOME is `cwd`, so that no cache outlives the benchmark."""
    out, err = cwd / "stdout.txt", cwd / "stderr.txt"
    with out.open("w") as stdout, err.open("w") as stderr:
        started = time.perf_counter()
        child = subprocess.Popen(
            [str(word) for word in words],
            cwd=cwd,
            env={**os.environ, "HOME": str(cwd), **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - started
    child.returncode = os.waitstatus_to_exitcode(status)
    result = Run(
        wall,
        usage.ru_utime + usage.ru_stime,
        out.read_text(errors="replace"),
        err.read_text(errors="replace"),
    )
    if child.returncode != 0:
        raise SystemExit(f"{words} failed with status {child.returncode}:\n{result.stderr}")
    return result


def with_peak(*words: Word, cwd: Path) -> tuple[Run, float]:
    """Also gives its peak memory in MB. A child of ours would start with our own peak."""
    result = run("/usr/bin/time", "--format=%M", "--output=peak.txt", *words, cwd=cwd)
    return result, int((cwd / "peak.txt").read_text()) * 1024 / 1e6


def size_of(*paths: Path) -> int:
    files = [file for path in paths for file in ([path] if path.is_file() else path.iterdir())]
    return sum(file.stat().st_size for file in files)


def spread(values: Sequence[float], unit: str, digits: int = 0) -> str:
    """The median, and the range in brackets."""
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:,.{digits}f} {unit} [{low:,.{digits}f} to {high:,.{digits}f}]"


def compare(job: str, unit: str, results: dict[str, list[float]], digits: int = 0) -> None:
    """Prints a line for each tool. The first is ours, and a ratio above 1 means that it needs less."""
    print(f"\n{job}")
    ours = statistics.median(next(iter(results.values())))
    for index, (tool, values) in enumerate(results.items()):
        ratio = f"{statistics.median(values) / ours:.2f}x ours" if index else ""
        print(f"  {tool:28}{spread(values, unit, digits):44}{ratio}", flush=True)


@contextmanager
def paranoid_at_most(level: int) -> Iterator[None]:
    """Lowers kernel.perf_event_paranoid for samply, which checks it even as root, and puts it back."""
    setting = Path("/proc/sys/kernel/perf_event_paranoid")
    before = setting.read_text()
    if int(before) <= level:
        yield
        return
    if os.geteuid() != 0:
        raise SystemExit(f"samply needs kernel.perf_event_paranoid at {level} or less: run as root")
    setting.write_text(str(level))
    try:
        yield
    finally:
        setting.write_text(before)


def build_fixed_work(folder: Path) -> Path:
    """The workload, with a last line that gives its own CPU time."""
    own_cpu = Path(__file__).with_name("own_cpu.cpp")
    run("c++", "-O2", "-g", "-pthread", WORKLOADS / "fixed_work.cpp", own_cpu, "-o", "fixed_work", cwd=folder)
    return folder / "fixed_work"


def rounds_for(seconds: float, program: Path) -> int:
    """How many rounds of `fixed_work` take this long on two threads."""
    trial = 200
    return round(trial * seconds / float(run(program, trial, 2, cwd=program.parent).stdout.split()[0]))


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
