TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
VENV := $(TARGET)/venv
PYTHON := $(VENV)/bin/python

.PHONY: demo test lint bench servers

# Loads the sample project into DuckDB. It needs no server.
demo:
	cargo build --locked
	rm -rf "$(TARGET)/demo"
	"$(TARGET)/debug/sqlload" init "$(TARGET)/demo"
	cd "$(TARGET)/demo" && ../debug/sqlload plan && ../debug/sqlload load

test: lint servers
	cargo test --locked --workspace
	SQLLOAD_BINARY="$(TARGET)/debug/sqlload" "$(PYTHON)" -m pytest -n auto $(ARGS)

lint: $(VENV)/test.installed
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	"$(PYTHON)" -m ruff check
	"$(PYTHON)" -m ruff format --check

bench: $(VENV)/bench.installed servers
	cargo build --locked --release
	SQLLOAD_BINARY="$(TARGET)/release/sqlload" "$(PYTHON)" -m tests.bench $(ARGS)

servers:
	tests/install-servers

$(VENV)/%.installed: pyproject.toml
	python3 -m venv "$(VENV)"
	"$(PYTHON)" -m pip install --quiet "pip>=25.1"
	"$(PYTHON)" -m pip install --quiet --group $*
	"$(PYTHON)" -m pip install --quiet --no-deps --group data
	touch "$@"
