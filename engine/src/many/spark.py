"""Runs the query of job.json on Spark. It leaves rows.json and then columns.json, or else `error`."""

import json
import math
import re
from pathlib import Path
from typing import Any

LABELS = ["session", "host", "date", "day"]


def kind_of(data_type: Any) -> str:
    name = data_type.typeName()
    if name == "array":
        return "list of " + kind_of(data_type.elementType)
    kinds = {"integer": ["long", "integer", "short", "byte"], "float": ["double", "float", "decimal"]}
    return next((kind for kind, names in kinds.items() if name in names), name if name == "boolean" else "text")


def plain(value: Any, kind: str) -> Any:
    if value is None or kind in ("integer", "boolean"):
        return value
    if kind == "float":
        return float(value) if math.isfinite(value) else None
    if kind == "text":
        return str(value)
    return [plain(item, kind.removeprefix("list of ")) for item in value]


def register(spark: Any, job: dict[str, Any]) -> None:
    """Makes a view of each table that the query mentions."""
    folder = re.sub(r"([*?\[\]{}\\])", r"\\\1", job["folder"].rstrip("/"))
    listing = spark.read.option("mergeSchema", "true").parquet(f"{folder}/sessions")
    fixed = LABELS + re.findall(r"`(\w+)`", job["tables"]["sessions"])
    labels = LABELS + sorted(name for name in listing.columns if name not in fixed)
    quoted = ["`" + name.replace("`", "``") + "`" for name in labels]
    for table, columns in job["tables"].items():
        if not re.search(rf"\b{table}\b", job["query"]["text"], re.IGNORECASE):
            continue
        schema = ", ".join([f"{name} string" for name in quoted] + [columns])
        reader = spark.read.schema(schema)
        try:
            rows = reader.parquet(f"{folder}/{table}")
        except Exception as error:
            if "PATH_NOT_FOUND" not in str(error):
                raise
            rows = reader.parquet(f"{folder}/sessions").limit(0)
        rows = rows.select(quoted + re.findall(r"`\w+`", columns))
        for condition in job["conditions"]:
            rows.createOrReplaceTempView(f"all_{table}_{id(condition)}")
            text = f"select * from all_{table}_{id(condition)} where {condition['text']}"
            rows = spark.sql(text, args=condition["values"])
        rows.createOrReplaceTempView(table)


def run(job: dict[str, Any]) -> None:
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master(job["master"]).appName("rprof-shell")
    spark: Any = builder.config("spark.ui.enabled", "false").getOrCreate()
    try:
        register(spark, job)
        answer = spark.sql(job["query"]["text"], args=job["query"]["values"])
        columns = [(field.name, kind_of(field.dataType)) for field in answer.schema.fields]
        if len(set(answer.columns)) < len(columns):
            raise ValueError("two columns of the result have one name")
        with Path("rows.json").open("w") as rows:
            for row in answer.toLocalIterator():
                cells = {name: plain(value, kind) for (name, kind), value in zip(columns, row, strict=True)}
                print(json.dumps(cells), file=rows)
        Path("columns.json").write_text(json.dumps(columns))
    finally:
        spark.stop()


try:
    run(json.loads(Path("job.json").read_text(encoding="utf-8")))
except Exception as error:
    # What follows is the query plan, or Java's stack.
    cause = re.split(r";\s*\n|\n\s+at |\nJVM stacktrace", str(error))[0]
    Path("error").write_text(cause, encoding="utf-8")
