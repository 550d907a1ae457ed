"""Usage: random_sql.py SEED COUNT. Prints where we and DuckDB differ, on the listed queries and random ones."""

import json
import math
import random
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import duckdb

dice = random.Random(int(sys.argv[1]))


def pick(*choices):
    """One of the choices. A function is called, so that only the chosen one is worked out."""
    chosen = dice.choice(choices)
    return chosen() if callable(chosen) else chosen


def make_table():
    """Few distinct values and many nulls, so that there are ties, empty groups and rows with no match."""
    duckdb.sql("create table df(id bigint, g varchar, i bigint, j bigint, f double, s varchar, b boolean)")
    texts = ["half", "Third", "a_b", "a%b", "é ü", "", " x ", "std::map<a>", "a\nb", "a.b"]
    for row in range(24):
        cells = [
            pick(*"abc"),
            dice.randint(-7, 7),
            pick(1, 2, 3, -5),
            dice.randint(-20, 20) / 4,
            pick(*texts),
            pick(True, False),
        ]
        duckdb.execute(
            "insert into df values (?, ?, ?, ?, ?, ?, ?)",
            [row] + [None if dice.random() < 0.15 else cell for cell in cells],
        )
    duckdb.sql("copy df to 'df.parquet'")


def column(tables, *names):
    return f"{pick(*tables)}.{pick(*names)}"


def whole(tables, depth=2):
    if depth == 0:
        return pick(*[column(tables, "id", "i", "j")] * 4, str(dice.randint(0, 4)))

    def inner():
        return whole(tables, dice.randrange(depth))

    return pick(
        inner,
        inner,
        lambda: f"({inner()} {pick(*'+-*')} {inner()})",
        lambda: f"(-{inner()})",
        lambda: f"{pick('coalesce', 'nullif', 'least', 'greatest')}({inner()}, {inner()})",
        lambda: f"abs({inner()})",
        lambda: f"length({column(tables, 's')})",
        lambda: f"case when {condition(tables, depth - 1)} then {inner()} {pick('', f'else {inner()}')} end",
    )


def number(tables):
    return pick(whole(tables), whole(tables), column(tables, "f"), f"round({column(tables, 'f')} * {whole(tables, 0)})")


def condition(tables, depth=2):
    def inner():
        return condition(tables, dice.randrange(depth))

    simple = (
        lambda: (
            f"{column(tables, 'id', 'i', 'j', 'f')} {pick('=', '=', '<', '>=', '<>')} {whole(tables, min(depth, 1))}"
        ),
        lambda: f"{column(tables, 'g')} = {pick(column(tables, 'g'), repr('a'))}",
        lambda: f"{column(tables, 'i', 's', 'b')} is {pick('', 'not ')}null",
        lambda: f"{column(tables, 'id')} {pick('', 'not ')}between {whole(tables, 0)} and {whole(tables, 0)} + 3",
        lambda: f"{column(tables, 'i')} {pick('', 'not ')}in (1, 2, {pick(3, 'null')})",
        lambda: column(tables, "b"),
    )
    compound = (
        lambda: f"({inner()} {pick('and', 'or')} {inner()})",
        lambda: f"(not {inner()})",
        lambda: f"(({inner()}) is {pick('', 'not ')}{pick('true', 'false')})",
    )
    return pick(*simple, *(compound if depth else ()))


def aggregate(tables, distinct=True):
    name = pick(
        "count", "count", "sum", "sum", "avg", "min", "max", "median", "stddev", "quantile_cont", "quantile_disc"
    )
    argument = pick("*", number(tables)) if name == "count" else number(tables)
    if distinct and argument != "*" and dice.random() < 0.15:
        argument = f"distinct {argument}"
    share = f", {pick(0.25, 0.5, 0.9)}" if "quantile" in name else ""
    return f"{name}({argument}{share}){pick('', '', '', f' filter (where {condition(tables, 1)})')}"


def direction():
    return pick("", "", " desc", " desc", " nulls first", " desc nulls first")


def window(table):
    tables = [table]
    partition = pick("", f"partition by {column(tables, 'g')}", f"partition by {table}.b, {table}.j")
    tied = f"order by {column(tables, 'i', 'j')}{direction()}"
    untied = f"{pick('order by ', f'{tied}, ')}{table}.id{direction()}"
    ends = ["unbounded preceding", "3 preceding", "1 preceding", "current row", "2 following", "unbounded following"]
    start = dice.randrange(5)
    between = f"between {ends[start]} and {ends[dice.randrange(max(start, 1), 6)]}"
    framed = pick(untied, f"{untied} rows {between}")
    call, order = pick(
        (pick("rank()", "dense_rank()"), tied),
        ("row_number()", untied),
        (f"{pick('lag', 'lead')}({whole(tables)}{pick('', ', 2', ', 1, 99')})", untied),
        (f"{pick('first_value', 'last_value')}({column(tables, 'i', 's')})", framed),
        *[
            (
                aggregate(tables, distinct=False),
                pick("", tied, framed, f"order by {table}.id{direction()} range {between}"),
            )
        ]
        * 3,
    )
    return f"{call} over ({partition} {order})"


def table(depth):
    """Something with the columns of df."""
    if depth == 0:
        return "df"
    inner = f"{table(depth - 1)} t"
    grouped = "min(id) as id, g, count(*) as i, j, sum(f) as f, max(s) as s, max(b) as b"
    return pick(
        "df",
        "df",
        f"(select * from {inner} where {pick(condition(['t']), condition(['t']), 'false')})",
        f"(select * from {inner} order by i{direction()}, id limit 9 offset 2)",
        f"(select {grouped} from {inner} group by g, j)",
        f"(select id, g, rank() over (order by i) as i, j, lag(f) over (order by id) as f, s, b from {inner})",
    )


def source():
    """The `from` and `where` of a query, and its tables."""
    tables, text = ["a"], f"{table(2)} a"
    for name in "bc"[: pick(0, 0, 1, 1, 2)]:
        equal = f"{column(tables, 'id', 'i', 'j')} = {name}.{pick('id', 'i', 'j')}"
        ranged = f"{name}.id between {column(tables, 'i')} and {column(tables, 'id')}"
        tables = [*tables, name]
        on = pick(equal, f"{equal} and {condition(tables)}", ranged, condition(tables))
        text += f" {pick('', 'left', 'left', 'right', 'full')} join {table(1)} {name} on {on}"
    maybe_not, correlated = pick("", "not"), f"e.i = {whole(tables, 0)} and {condition([*tables, 'e'])}"
    tests = pick(
        "true",
        condition(tables),
        f"{maybe_not} exists (select 1 from {table(1)} e where {correlated})",
        f"{whole(tables)} {maybe_not} in (select {whole(['e'])} from {table(1)} e where {condition(['e'])})",
        f"{number(tables)} > (select {aggregate(['e'])} from df e) + 0.001",
    )
    return f"{text} where {tests}", tables


def query():
    rows, tables = source()
    key = column(tables, "g", "j", "b")
    having, combine = pick("", f"having {aggregate(tables)} > 1.001"), pick("union", "union all", "except", "intersect")
    text = pick(
        f"select {pick('', 'distinct')} {number(tables)} as x, {key} as y from {rows}",
        f"select {aggregate(tables)} as x, {aggregate(tables)} - 20 as y from {rows}",
        f"select {key} as x, {aggregate(tables)} as y from {rows} group by 1 {having}",
        f"select {key} as x, sum(count(*)) over (order by {key}{direction()}) as y from {rows} group by {key}",
        f"select a.id as x, {window('a')} as y from {table(2)} a",
        f"select a.id as x, {window('a')} as y from {table(1)} a qualify rank() over (order by i) < 9",
        f"select a.i as x, a.g as y from {rows} {combine} select j, g from {table(1)} t",
    )
    return f"{text} order by 1{direction()}, 2 {pick('', '', 'limit 7')}"


def is_same(ours, theirs):
    if isinstance(ours, list) and isinstance(theirs, (list, tuple)):
        return len(ours) == len(theirs) and all(map(is_same, ours, theirs))
    if isinstance(theirs, (float, Decimal)) and ours is not None:
        return math.isclose(ours, theirs, abs_tol=1e-6)
    return ours == theirs


make_table()
listed = Path(__file__).with_name("queries.sql").read_text().splitlines()
queries = [line for line in listed if line and not line.startswith("--")] + [query() for _ in range(int(sys.argv[2]))]
Path("queries").write_text("\n".join(queries))
LUA = """local df = rprof.read('df.parquet')
for query in io.lines('queries') do
  local ok, message = pcall(function() df:sql(query):print('json') end)
  if not ok then rprof.dataframe{error = {tostring(message)}}:print('json') end
end"""
answers = subprocess.run(["rprof-shell", "-e", LUA], stdout=subprocess.PIPE, check=True).stdout.splitlines()
for text, answer in zip(queries, answers, strict=True):
    ours, theirs = [list(row.values()) for row in json.loads(answer)], duckdb.sql(text).fetchall()
    if not is_same(ours, theirs):
        print(f"{text}\n  ours   {ours}\n  theirs {theirs}")
print(len(queries), "queries")
