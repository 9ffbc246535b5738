TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
VENV := $(TARGET)/venv
PYTHON := $(VENV)/bin/python
TOOLS := $(TARGET)/tools
PYTEST := PATH="$$PATH:$(TOOLS)/bin" SQLLOAD_BINARY="$(TARGET)/debug/sqlload" "$(PYTHON)" -m pytest -n auto

.PHONY: demo test crash lint bench servers tools

# Loads the sample project into DuckDB. It needs no server.
demo:
	cargo build --locked
	rm -rf "$(TARGET)/demo"
	"$(TARGET)/debug/sqlload" init "$(TARGET)/demo"
	cd "$(TARGET)/demo" && ../debug/sqlload plan && ../debug/sqlload load

test: lint servers tools
	cargo test --locked --workspace
	$(PYTEST) $(ARGS)

# The whole crash suite, of which `test` runs a seeded part.
crash: $(VENV)/test.installed servers
	cargo build --locked
	$(PYTEST) tests/crash --all-crashes $(ARGS)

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

tools:
	tests/install-tools "$(TOOLS)"

$(VENV)/%.installed: pyproject.toml
	python3 -m venv "$(VENV)"
	"$(PYTHON)" -m pip install --quiet "pip>=25.1"
	"$(PYTHON)" -m pip install --quiet --group $*
	"$(PYTHON)" -m pip install --quiet --no-deps --group data
	touch "$@"
