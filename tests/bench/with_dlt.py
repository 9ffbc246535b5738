"""One scenario in dlt, tuned: Arrow from the source, and Parquet or CSV load files.

Arguments: `csv`, `parquet` or a Postgres URL; then a DuckDB file or a Postgres URL.
"""

import sys
import tempfile
from pathlib import Path

import dlt
import pyarrow.csv
import pyarrow.parquet
from dlt.sources.sql_database import sql_table

source, destination = sys.argv[1:]


def batches():
    for path in sorted(Path(source).iterdir()):
        if source == "csv":
            options = pyarrow.csv.ConvertOptions(strings_can_be_null=True)
            yield from pyarrow.csv.open_csv(path, pyarrow.csv.ReadOptions(block_size=1 << 24), convert_options=options)
        else:
            yield from pyarrow.parquet.ParquetFile(path).iter_batches(250_000)


if source.startswith("postgres"):
    rows = sql_table(source, table="wide", backend="connectorx", backend_kwargs={"conn": source})
else:
    rows = batches()
is_postgres = destination.startswith("postgres")
with tempfile.TemporaryDirectory() as state:
    into = (dlt.destinations.postgres if is_postgres else dlt.destinations.duckdb)(destination)
    pipeline = dlt.pipeline("bench", pipelines_dir=state, destination=into, dataset_name="raw")
    pipeline.run(
        rows, table_name="t", write_disposition="replace", loader_file_format="csv" if is_postgres else "parquet"
    )
