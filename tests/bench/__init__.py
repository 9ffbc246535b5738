"""Benchmarks: `make bench`, or `make bench ARGS="csv_duckdb --runs 5"`."""
