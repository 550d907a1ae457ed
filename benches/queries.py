"""`top`, and a filter and group-by, over ten million samples, beside DuckDB."""

import json
import shutil
import time
import zlib
from pathlib import Path
from typing import Any

import duckdb
from common import RPROF, build_fixed_work, compare, rounds_for, run

SAMPLES = 10_000_000
ROUNDS = 5

# Each sample with its functions' numbers, innermost first.
FLATTEN = """
create table functions as
    select (row_number() over ())::integer as id, symbol, module_id
    from (select distinct symbol, module_id from 'large/locations.parquet' where depth = 0);
create table nodes as
    select stack, parent, f.id from 'large/stacks.parquet' join 'large/locations.parquet' l using (location)
    join functions f on f.symbol = l.symbol and f.module_id is not distinct from l.module_id where depth = 0;
copy (
    with recursive paths as (
        select stack, [id] as frames from nodes where parent is null
        union all select n.stack, list_prepend(n.id, p.frames) from nodes n join paths p on n.parent = p.stack)
    select weight, frames from 'large/samples.parquet' join paths using (stack) order by time
) to 'flat.parquet' (compression zstd)
"""
TOP = """
with stacks as ({}),
own as (select frames[1] as id, sum(weight) as self from stacks group by 1),
whole as (select id, sum(weight) as total
    from (select unnest(list_distinct(frames)) as id, weight from stacks) group by 1)
select symbol, coalesce(self, 0) as self, total from whole left join own using (id) join functions using (id)
order by self desc, total desc
"""
TOP_FORMS = {
    "DuckDB": TOP.format("select * from 'flat.parquet'"),
    "DuckDB, equal stacks first": TOP.format("select frames, sum(weight) as weight from 'flat.parquet' group by 1"),
}
GROUP_BY = "select tid, stack, sum(weight) as w from {} where cpu = 0 group by tid, stack order by w desc limit 1"
BY_SYMBOL = "select symbol, sum(weight) as w from {} where cpu = 0 group by symbol order by w desc limit 1"
WITH_SYMBOLS = """(select * from 'large/samples.parquet' join 'large/stacks.parquet' using (stack)
    join (select location, symbol from 'large/locations.parquet' where depth = 0) using (location))"""


def repeated(folder: Path, database: duckdb.DuckDBPyConnection, real: str, large: str, samples: int) -> None:
    """Makes a session in which a real one's samples come again at later times, until there are enough."""
    shutil.rmtree(folder / "repeated", ignore_errors=True)
    shutil.copytree(folder / real, folder / "repeated")
    [(count, span)] = database.sql(f"select count(*), max(time) - min(time) from '{real}/samples.parquet'").fetchall()
    file = folder / "repeated" / "samples.parquet"
    database.sql(f"""copy (select s.* replace (time + n * {span} as time)
        from '{real}/samples.parquet' s, range({samples // count + 1}) r(n) order by 1 limit {samples}) to '{file}'""")
    manifest = json.loads(file.with_name("manifest.json").read_text())
    manifest["tables"]["samples"] = {"bytes": file.stat().st_size, "crc32": zlib.crc32(file.read_bytes())}
    file.with_name("manifest.json").write_text(json.dumps(manifest))
    run(RPROF, "-e", f"s:save('{large}')", "repeated", cwd=folder)


def race(folder: Path, database: duckdb.DuckDBPyConnection, job: str, code: str, forms: dict[str, str]) -> None:
    """Ours is timed as a whole command, and DuckDB's as only the query. The answers have to agree."""
    times: dict[str, list[float]] = {tool: [] for tool in ["rprof-shell", *forms]}
    for _ in range(ROUNDS):
        ours = run(RPROF, "-e", code + ":print('json')", "large", cwd=folder)
        times["rprof-shell"].append(ours.wall * 1e3)
        expected: list[Any] = [list(row.values())[-1] for row in json.loads(ours.stdout)]
        for tool, query in forms.items():
            started = time.perf_counter()
            rows = database.sql(query).fetchall()
            times[tool].append((time.perf_counter() - started) * 1e3)
            if [row[-1] for row in rows] != expected:
                raise SystemExit(f"{tool} and rprof-shell disagree on {job}")
    compare(f"{job} over {SAMPLES:,} samples", "ms", times)


def main(folder: Path) -> None:
    database = duckdb.connect()
    database.sql("set enable_progress_bar = false")
    program = build_fixed_work(folder)
    run(RPROF, "record", "-F", 10000, "-o", "real", "--", program, rounds_for(10, program), 2, cwd=folder)
    repeated(folder, database, "real", "large", SAMPLES)
    database.sql(FLATTEN)
    race(folder, database, "top", "s:top():select('symbol, self, total')", TOP_FORMS)
    for job, query, table in [
        ("Filter and group by thread and stack", GROUP_BY, "'large/samples.parquet'"),
        ("Filter and group by symbol", BY_SYMBOL, WITH_SYMBOLS),
    ]:
        race(folder, database, job, f"s:sql[[{query.format('samples')}]]", {"DuckDB": query.format(table)})
