"""Programs that were not written for this project, each watched by perf and by us in one run."""

import json
import math
import os
import re
import shlex
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from common import RPROF, run

HERE = Path(__file__).resolve().parent / "workloads"
# Generous to perf, whose unwinder often gives up a frame or two short of the entry.
ENTRY = re.compile(r"^(_start|_dl_start.*|main|__libc_start.*|start_thread|.*clone3?|ret_from_fork.*)$")
PYTHON = (
    "import ast, json, pathlib, zlib\n"
    "for file in sorted(pathlib.Path(ast.__file__).parent.rglob('*.py'))[:700] * 3:\n"
    "    zlib.compress(json.dumps(ast.dump(ast.parse(file.read_bytes()))).encode())"
)


@dataclass
class Profile:
    """Samples by module and by function, and how many stacks reach their thread's entry."""

    modules: Counter[str]
    functions: Counter[str]
    whole: int

    @property
    def samples(self) -> int:
        return self.modules.total()


def commands(folder: Path) -> dict[str, tuple[str, str]]:
    """For each program: the shell command, and a pattern for the processes that count."""
    qt = run("pkg-config", "--cflags", "--libs", "Qt5Core", cwd=folder).stdout.split()
    run("c++", "-O2", "-g", "-fPIC", HERE / "containers.cpp", *qt, "-o", "containers", cwd=folder)
    run("javac", "-d", ".", HERE / "Work.java", cwd=folder)
    rustc = Path(subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()) / "bin" / "rustc"
    functions = (
        f'pub fn f{n}(v: &[u32]) -> Vec<String> {{ v.iter().map(|x| format!("{{}}", x * {n})).collect() }}'
        for n in range(700)
    )
    (folder / "many.rs").write_text("\n".join(functions))

    postgres = max(Path("/usr/lib/postgresql").glob("*/bin"))
    as_user = "setpriv --reuid 65534 --regid 65534 --clear-groups " if os.geteuid() == 0 else ""
    folder.chmod(0o755)
    (folder / "pg").mkdir()
    (folder / "pg").chmod(0o777)
    # The server listens only on a socket in this folder.
    start = f"{as_user}{postgres}/pg_ctl -s -w -D pg/data -l pg/log -o '-k {folder}/pg -h \"\"' start"
    bench = f"{as_user}{postgres}/pgbench -h {folder}/pg postgres"
    stop = f"{as_user}{postgres}/pg_ctl -s -w -D pg/data stop"
    run("sh", "-ec", f"{as_user}{postgres}/initdb -N pg/data; {start}; {bench} -i -s 5 || true; {stop}", cwd=folder)
    return {
        "python3": (f"/usr/bin/python3 -c {shlex.quote(PYTHON)}", "python3"),
        "node": (f"node {HERE}/work.js", "node"),
        "JVM": ("java -XX:+PreserveFramePointer Work", "java"),
        "PostgreSQL": (f"{start}; {bench} -S -c 2 -T 5; {stop}", "postgres"),
        "rustc": (f"{rustc} -O --crate-type lib many.rs", "rustc"),
        "rustc, with a 64 KB stack": (f"{rustc} -O --crate-type lib many.rs", "rustc"),
        "Qt containers": ("./containers", "containers"),
    }


def bare(name: str) -> str:
    """A function's name as both tools would have it, whatever their demangling and choice of alias."""
    while (shorter := re.sub(r"<[^<>]*>", "", name)) != name:
        name = shorter
    name = re.sub(r"[(@.].*", "", name.replace("(anonymous namespace)", "")).strip()
    name = re.split(r"[ :]", name)[-1]
    return re.sub(r"^(_+GI)?_*(libc_)?", "", name).replace("memmove", "memcpy").replace("cfree", "free")


def read_ours(folder: Path, process: str) -> tuple[Profile, set[int]]:
    code = f"""s = s:filter('process = ?', '{process}')
        s.samples:group_by('pid', 'module', 'symbol'):agg'count(*) as n':print('json')
        #s:ignore([[^\\[truncated]]).samples"""
    rows, whole = run(RPROF, "-e", code, "session", cwd=folder).stdout.splitlines()
    profile, pids = Profile(Counter(), Counter(), int(whole)), set()
    for row in json.loads(rows):
        pids.add(row["pid"])
        profile.modules[row["module"]] += row["n"]
        profile.functions[bare(row["symbol"])] += row["n"]
    return profile, pids


def read_perf(folder: Path, pids: set[int]) -> Profile:
    script = run("perf", "script", "--no-inline", "--max-stack", 4096, "-F", "pid,ip,sym,dso", cwd=folder).stdout
    profile = Profile(Counter(), Counter(), 0)
    for sample in script.split("\n\n"):
        frames = re.findall(r"^\s+[0-9a-f]+ (.*) \((.*)\)$", sample, re.MULTILINE)
        if not frames or int(sample.split()[0]) not in pids:
            continue
        name, path = frames[0]
        special = {"[kernel.kallsyms]": "[kernel]"}.get(path, "[jit]" if "/perf-" in path or "anon" in path else "")
        profile.modules[special or Path(path).name] += 1
        profile.functions[bare(name)] += 1
        outermost = [name for name, path in frames if path != "[unknown]"][-2:]
        profile.whole += any(ENTRY.match(name) for name in outermost)
    return profile


def largest_gap(ours: Counter[str], theirs: Counter[str], names: list[str]) -> str:
    """The largest difference in share, in points and in standard errors."""

    def gap(name: str) -> tuple[float, float]:
        a, b = ours[name] / ours.total(), theirs[name] / theirs.total()
        pooled = (ours[name] + theirs[name]) / (ours.total() + theirs.total())
        error = math.sqrt(pooled * (1 - pooled) * (1 / ours.total() + 1 / theirs.total()))
        return abs(a - b) / (error or 1), 100 * abs(a - b)

    errors, points = max(map(gap, names))
    return f"{points:.1f} points, {errors:.1f} SE"


def main(folder: Path) -> None:
    print("\n| Program | Samples | Whole stacks | perf's | Largest gap, modules | Largest gap, ten hottest functions |")
    print("| --- | ---: | ---: | ---: | --- | --- |")
    for program, (command, process) in commands(folder).items():
        # Rates that do not fall in step.
        stack = "dwarf,65528" if "64 KB" in program else "dwarf"
        perf = ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", "907", "--call-graph", stack]
        run("rm", "-rf", "session", "perf.data", cwd=folder)
        run(RPROF, "record", "--call-graph", stack, "-o", "session", "--", *perf, "sh", "-ec", command, cwd=folder)
        ours, pids = read_ours(folder, process)
        theirs = read_perf(folder, pids)
        hottest = [name for name, _ in theirs.functions.most_common() if name and "unknown" not in name][:10]
        print(
            f"| {program} | {ours.samples:,} | {100 * ours.whole / ours.samples:.1f} % "
            f"| {100 * theirs.whole / theirs.samples:.1f} % "
            f"| {largest_gap(ours.modules, theirs.modules, list(theirs.modules))} "
            f"| {largest_gap(ours.functions, theirs.functions, hottest)} |",
            flush=True,
        )
