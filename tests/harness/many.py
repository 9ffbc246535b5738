"""A source of many wide tables, and a count of what planning them asks of the servers."""

import contextlib

from .proxy import Proxy

TYPES = ["int", "bigint", "text", "varchar(40)", "numeric(12,2)", "bool", "date"]
COLUMNS = "id bigint PRIMARY KEY, updated_at timestamptz, " + ", ".join(f"c{n} {TYPES[n % 7]}" for n in range(28))
CONFIG = '[sources.app]\nkind = "postgres"\nconnection = "app"\ninclude = ["public.*"]\ncursor_column = "updated_at"\n'
READY_FOR_QUERY = b"Z\0\0\0\5"


def create_tables(source, numbers):
    """Each has 30 columns, a key, an indexed cursor and 10 rows."""
    with source.connect() as connection:
        for n in numbers:
            connection.execute(f"""
                CREATE TABLE t{n} ({COLUMNS}); CREATE INDEX ON t{n} (updated_at);
                INSERT INTO t{n} SELECT n, '2025-03-01'::date + n FROM generate_series(1, 10) n""")


def count_queries(project, config=CONFIG):
    """How many queries of one `plan` read a catalog, and how many round trips it makes in all."""
    requests, replies, sides = [], [], (project.source, project.destination)
    with contextlib.ExitStack() as stack:

        def relayed(side):
            hooks = lambda data, _: requests.append(data), lambda data, _: replies.append(data)  # noqa: E731
            return side.via(stack.enter_context(Proxy(side.port, *hooks)).port) if side.kind == "postgres" else side

        project.source, project.destination = map(relayed, sides)
        project.configure(config)
        project.run("plan")
    project.source, project.destination = sides
    project.configure(config)
    return sum(b" pg_" in data for data in requests), sum(data.count(READY_FOR_QUERY) for data in replies)
