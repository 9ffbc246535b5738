"""Seeded properties that need a destination. Those of pure code stand beside that code."""

import csv
import io
import json
import random
import struct
import uuid
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

FAMILIES = [
    [
        "smallint",
        "int",
        "bigint",
        "numeric",
        "numeric(5,2)",
        "numeric(12,4)",
        "numeric(38,0)",
        "real",
        "float8",
        "bool",
    ],
    ["date", "timestamp", "timestamp(3)", "timestamptz"],
    ["text", "varchar", "varchar(40)", "varchar(60)", "char(50)"],
    ["int[]", "bigint[]", "jsonb", "json"],
]
VALUES = ["'1'", "'2025-03-01'", "'1'", "'{1}'"]


@pytest.mark.parametrize("seed", range(3))
def test_after_any_changes_at_the_source_apply_leaves_no_schema_step(project, source, seed):
    chance, columns, settings = random.Random(seed), {}, {}
    source.execute("CREATE TABLE t (id int PRIMARY KEY)")

    def add(turn):
        columns[f"c{turn}"] = chance.choice(chance.choice(FAMILIES))
        return f"ALTER TABLE t ADD c{turn} {columns[f'c{turn}']}"

    def retype(_):
        name = chance.choice(list(columns))
        own = next(family for family in FAMILIES if columns[name] in family)
        columns[name] = chance.choice(own if chance.random() < 0.7 else chance.choice(FAMILIES))
        return f"ALTER TABLE t ALTER {name} TYPE {columns[name]} USING NULL"

    def rename(turn):
        name = chance.choice(list(columns))
        columns[f"c{turn}"] = columns.pop(name)
        if chance.random() < 0.7:
            settings["renamed_columns"] = f'{{ {name} = "c{turn}" }}'
        return f"ALTER TABLE t RENAME {name} TO c{turn}"

    def drop(_):
        name = chance.choice(list(columns))
        del columns[name]
        return f"ALTER TABLE t DROP {name}"

    def value(kind):
        return next(
            "'[1]'" if "json" in kind else value
            for family, value in zip(FAMILIES, VALUES, strict=True)
            if kind in family
        )

    seen = set()
    for turn in range(14):
        settings.pop("renamed_columns", None)
        for change in [add] if len(columns) < 3 else [retype, chance.choice([add, retype, rename, drop])]:
            source.execute(change(turn))
        names, values = ", ".join(columns), ", ".join(map(value, columns.values()))
        source.execute(f"TRUNCATE t; INSERT INTO t (id, {names}) VALUES ({turn}, {values})")
        project.table('cursor_column = "id"', *[f"{key} = {text}" for key, text in settings.items()])

        [result] = project.json("apply", "--allow-type-change-rebuild", exit=None)["tables"]
        if result["error"]:
            assert result["error"]["code"] == "rebuild_failed"
            result = project.load("--reload", "--yes", "--allow-type-change-rebuild")
        seen |= {change["action"] for change in result["schema_changes"]}
        assert project.actions() == ["load"], columns
        project.load()
    assert {"add_column", "rebuild_table"} <= seen


def random_row(chance):
    moment = datetime(1, 1, 2) + timedelta(microseconds=chance.randrange(9998 * 365 * 86_400 * 10**6))
    number = struct.unpack("d", chance.randbytes(8))[0]
    return {
        "whole": chance.randrange(-(2**63), 2**63) >> chance.randrange(64),
        "exact": Decimal(f"{chance.randrange(-(10**38) + 1, 10**38) // 10 ** chance.randrange(38)}e-11"),
        "near": number if abs(number) < float("inf") else 0.0,
        "yes": chance.random() < 0.5,
        "words": "".join(chance.choices("a,;\"'\\\r\n\t é漢🙂", k=chance.randrange(1, 12))),
        "day": moment.date(),
        "clock": moment.time(),
        "local": moment,
        "instant": moment.replace(tzinfo=UTC),
        "code": uuid.UUID(int=chance.getrandbits(128)),
    }


PINS = ["int", "decimal(38,11)", "float", "bool", "text", "date", "time", "timestamp_ntz", "timestamp_tz", "uuid"]
IN_POSTGRES = ["bigint", "numeric(38,11)", "float8", "bool", "text", "date", "time", "timestamp", "timestamptz", "uuid"]


def spelled(value):
    return value.isoformat() if isinstance(value, date) else f"{value:f}" if isinstance(value, Decimal) else str(value)


@pytest.mark.parametrize("route", ["csv", "ndjson", "parquet", "postgres"])
def test_random_values_come_back_from_every_format(project, source, route):
    chance = random.Random(route)
    rows = [
        {"n": n} | {k: None if chance.random() < 0.1 else v for k, v in random_row(chance).items()} for n in range(500)
    ]
    names = list(rows[0])[1:]
    pins = "columns = { " + ", ".join(f'{name} = "{pin}"' for name, pin in zip(names, PINS, strict=True)) + " }"
    project.files(f"t.{route}", pins)
    if route == "csv":
        text = io.StringIO()
        csv.writer(text).writerows(
            [rows[0], *([None if v is None else spelled(v) for v in row.values()] for row in rows)]
        )
        project.write("t.csv", text.getvalue())
    elif route == "ndjson":
        project.write("t.ndjson", "".join(json.dumps(row, default=spelled) + "\n" for row in rows))
    elif route == "parquet":
        pq.write_table(
            pa.Table.from_pylist([row | {"code": row["code"] and str(row["code"])} for row in rows]),
            project.folder / "t.parquet",
        )
    else:
        source.execute(f"CREATE TABLE t (n int, {', '.join(map(' '.join, zip(names, IN_POSTGRES, strict=True)))})")
        with source.connect() as connection, connection.cursor().copy("COPY t FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row.values())
        project.table()
    project.load()
    assert project.rows(", ".join(rows[0])) == [tuple(row.values()) for row in rows]
