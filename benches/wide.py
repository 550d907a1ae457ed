"""Every verb, picture, export and import on sessions of three sizes, to find what is slow or grows too fast."""

import os
from pathlib import Path

import duckdb
from common import RPROF, Word, run, with_peak
from queries import repeated

SOME = "s.frames:filter('frame % 10 = 5')"
LUA = {
    "open": "s",
    "top": "s:top():head()",
    "top by thread": "s:top{by = {'thread', 'symbol'}}:head()",
    "top by line": "s:top{by = 'line'}:head()",
    "tree": "s:tree():head()",
    "callers": "s:callers('start_thread')",
    "annotate": "s:annotate('start_thread')",
    "focus": "s:focus('pthread'):top():head()",
    "hide": "s:hide('swrast'):top():head()",
    "filter": "s:filter('module = ?', 'libc.so.6'):top():head()",
    "within": f"s:within({SOME}):top():head()",
    "during": "s.samples:during(s.frames):group_by('frame'):agg{n = 'count(*)'}:head()",
    "diff": f"rprof.diff(s:outside({SOME}), s:within({SOME})):head()",
    "samples": "s.samples:head()",
    "sort": "s.samples:sort('-weight'):head()",
    "group_by": "s.samples:group_by('thread', 'module'):agg{w = 'sum(weight)'}",
    "describe": "s.samples:select('time, weight'):describe()",
    "frame_stats": "s:frame_stats()",
    "counter_stats": "s:counter_stats()",
    "flamegraph": "s:flamegraph('f.svg')",
    "callgraph": "s:callgraph('g.svg')",
    "timeline": "s:timeline('t.svg')",
    **{
        f"plot {kind}": f"s.samples:plot('p.png', {{kind = '{kind}', {columns}}})"
        for kind, columns in [
            ("line", "y = 'stack'"),
            ("scatter", "y = 'stack', by = 'thread'"),
            ("area", "by = 'thread'"),
            ("histogram", "x = 'stack'"),
            ("cdf", "x = 'stack'"),
            ("box", "x = 'thread', y = 'stack'"),
            ("heatmap", "y = 'stack'"),
        ]
    },
}
EXPORTS = ["pb.gz", "folded", "callgrind", "speedscope.json", "firefox.json", "json"]


def jobs(session: str) -> dict[str, list[Word]]:
    Path("n.md").write_text(f"```lua\ns = rprof.open('{session}')\nprint(s:top())\ns:flamegraph()\n```\n")
    found: dict[str, list[Word]] = {name: ["-e", code, session] for name, code in LUA.items()}
    found |= {
        "sql": ["sql", "select thread, symbol, sum(weight) from samples group by 1, 2", session],
        "report": ["report", session],
        "report as a page": ["report", session, "--out", "r.html"],
        "a notebook": ["n.md", "--out", "n.html"],
        "save": ["-e", f"s:save('{session}-copy')", session],
        "dataset": ["export", "--dataset", f"{session}-fleet", session],
    }
    for ending in EXPORTS:
        found[f"export {ending}"] = ["export", session, f"{session}.{ending}"]
        found[f"import {ending}"] = ["-e", "s:top():head()", f"{session}.{ending}"]
    return found


def main(folder: Path) -> None:
    """With SAMPLES set, it is only the queries, on one session of that size."""
    run(RPROF, "record", "--gl", "--duration", 60, "-o", "minute", "glmark2", "--run-forever", cwd=folder)
    huge = int(os.environ.get("SAMPLES", 0))
    sizes = [huge] if huge else [1_000_000, 10_000_000]
    for size in sizes:
        repeated(folder, duckdb.connect(), "minute", str(size), size)
    sessions = ([] if huge else ["minute"]) + [str(size) for size in sizes]
    counts = [int(run(RPROF, "-e", "#s.samples", session, cwd=folder).stdout) for session in sessions]
    print(f"\n{'The whole command':24}" + "".join(f"{count:>16,} samples" for count in counts))
    for name in jobs(sessions[0]):
        if not (huge and name.split()[0] in ("plot", "export", "import", "dataset")):
            runs = [with_peak(RPROF, *jobs(session)[name], cwd=folder) for session in sessions]
            figures = (f"{one.wall * 1e3:12,.0f} ms{peak:6,.0f} MB" for one, peak in runs)
            print(f"{name:24}" + "".join(figures), flush=True)
