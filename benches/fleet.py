"""Queries over a thousand sessions, beside DuckDB on the same files."""

import json
import shutil
import time
from pathlib import Path

import duckdb
from common import RPROF, compare, run, with_peak

SESSIONS = 1000
DIFFERENT = 10


def files(table: str) -> str:
    rows = f"read_parquet('all/*/{table}.parquet', filename = true)"
    return f"(select *, parse_dirpath(filename) as session from {rows})"


WITH_SYMBOLS = f"""(select * from {files("samples")} join {files("stacks")} using (session, stack)
    join (from {files("locations")} where depth = 0) using (session, location))"""
JOBS = [
    ("Frame time by session", "select session, max(duration) as m from {} group by 1 order by 1", "frames"),
    ("CPU time by session", "select session, sum(weight) as w from {} group by 1 order by 1", "samples"),
    ("CPU time by function", "select symbol, sum(weight) as w from {} group by 1 order by 2 desc limit 5", "named"),
]


def main(folder: Path) -> None:
    for index in range(SESSIONS):
        session = f"all/{index:04}"
        if index < DIFFERENT:
            run(RPROF, "record", "--gl", "-F", 5000, "--duration", 2, "-o", session, "glxgears", cwd=folder)
        else:
            shutil.copytree(f"all/{index % DIFFERENT:04}", session)
    samples = int(run(RPROF, "-e", "#rprof.sessions('all').samples", cwd=folder).stdout)
    database = duckdb.connect()
    database.sql("set enable_progress_bar = false")
    for job, query, table in JOBS:
        times: dict[str, list[float]] = {"rprof-shell": [], "DuckDB": []}
        for _ in range(5):
            ours, peak = with_peak(
                RPROF, "sql", "--format=json", query.format(table.replace("named", "samples")), "all", cwd=folder
            )
            started = time.perf_counter()
            theirs = database.sql(query.format(WITH_SYMBOLS if table == "named" else files(table))).fetchall()
            times["DuckDB"].append((time.perf_counter() - started) * 1e3)
            times["rprof-shell"].append(ours.wall * 1e3)
            if [tuple(row.values()) for row in json.loads(ours.stdout)] != theirs:
                raise SystemExit(f"DuckDB and rprof-shell disagree on {job}")
        compare(f"{job}: {SESSIONS:,} sessions, {samples:,} samples", "ms", times)
        print(f"  Our peak memory is {peak:.0f} MB.")
