"""How often the regression gate cries wolf, and how often it sees a slowdown of 10 %."""

import json
import random
import statistics
from pathlib import Path

from common import RPROF, build_fixed_work, rounds_for, run

RUNS = 10
TRIALS = 30
DRAWS = 500
SECONDS = 0.25

JUDGE = """
local opened, counts = {}, {regression = 0, ["too few runs"] = 0}
local function side(names)
  local runs = {}
  for name in names:gmatch("%S+") do
    opened[name] = opened[name] or rprof.open(name)
    table.insert(runs, opened[name])
  end
  return runs
end
for line in io.lines("trials") do
  local base, new = line:match("(.*)|(.*)")
  local outcome = rprof.compare(side(base), side(new)).outcome
  counts[outcome] = (counts[outcome] or 0) + 1
end
print(rprof.json(counts))
"""


def judge(folder: Path, what: str, trials: list[tuple[list[str], list[str]]]) -> None:
    (folder / "trials").write_text("".join(f"{' '.join(base)}|{' '.join(new)}\n" for base, new in trials))
    counts = json.loads(run(RPROF, "-e", JUDGE, cwd=folder).stdout)
    print(f"  {what:64}{counts['regression']:4} regressions and {counts['too few runs']} undecided of {len(trials)}")


def main(folder: Path) -> None:
    program = build_fixed_work(folder)
    work = rounds_for(SECONDS, program) // 10 * 10
    sides = {"a": work, "b": work, "slow": work * 11 // 10}
    names = {side: [f"{side}/{index}" for index in range(RUNS * TRIALS)] for side in sides}
    chance = random.Random(1)
    for index in range(RUNS * TRIALS):
        for side in chance.sample(list(sides), len(sides)):
            run(RPROF, "record", "-q", "-o", names[side][index], program, sides[side], 2, cwd=folder)
    times = json.loads(run(RPROF, "sql", "--format=json", "select duration from sessions", "a", cwd=folder).stdout)
    seconds = [row["duration"] / 1e9 for row in times]
    spread = statistics.stdev(seconds) / statistics.mean(seconds)
    print(f"\nThe gate, with {RUNS} runs a side of {statistics.median(seconds):.2f} s, which vary by {spread:.1%}")

    def batch(side: str, number: int) -> list[str]:
        return names[side][number * RUNS : (number + 1) * RUNS]

    for side, what in [("b", "The same program"), ("slow", "10 % more work")]:
        judge(
            folder, f"{what}, in turn; no run is used twice", [(batch("a", n), batch(side, n)) for n in range(TRIALS)]
        )
        apart = [(batch("a", n), batch(side, m)) for n in range(TRIALS) for m in range(TRIALS) if n != m]
        judge(folder, f"{what}, each batch against each of another time", apart)
        drawn = [(chance.sample(names["a"], RUNS), chance.sample(names[side], RUNS)) for _ in range(DRAWS)]
        judge(folder, f"{what}, runs drawn at random", drawn)
