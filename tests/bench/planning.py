"""`plan` of many tables against a loaded destination, beside `pg_dump --schema-only` of the same source."""

import statistics

from ..harness import many
from ..harness.duck import DuckFile
from ..harness.project import BINARY
from ..harness.servers import program
from .measure import measure
from .scenarios import address

SIZES = [100, 1000]


def compare_planning(project, server, runs):
    print("| Destination | Tables | `plan` | `pg_dump` | Ratio | Growth | Catalog queries | Round trips | Memory |")
    print("|---|---|---|---|---|---|---|---|---|")
    for kind in ["Postgres", "DuckDB"]:
        before = None
        for size in SIZES:
            project.source = server.database()
            project.destination = (
                server.database() if kind == "Postgres" else DuckFile(project.folder / f"{size}.duckdb")
            )
            seconds, peer_seconds, mib = time_plan(project, size, runs)
            growth, before = f"{seconds / before:.1f}×" if before else "", seconds
            times = f"{seconds:.2f} s | {peer_seconds:.2f} s | {seconds / peer_seconds:.2f} | {growth}"
            queries = "{} | {}".format(*many.count_queries(project))
            print(f"| {kind} | {size:,} | {times} | {queries} | {mib:.0f} MiB |", flush=True)


def time_plan(project, size, runs):
    many.create_tables(project.source, range(size))
    project.configure(many.CONFIG)
    project.run("load")
    loads = project.plan()["steps"]
    assert len(loads) == size and all(step["cursor"]["position"] for step in loads)
    for side in (project.source, project.destination):
        side.execute("ANALYZE" if side.kind == "postgres" else "CHECKPOINT")
    dump = [program("pg_dump"), "--schema-only", address(project.source)]
    pairs = [(measure([BINARY, "plan"], project), measure(dump, project)) for _ in range(runs)]
    ours, theirs = (statistics.median(seconds for seconds, _ in side) for side in zip(*pairs, strict=True))
    return ours, theirs, max(mib for (_, mib), _ in pairs)
