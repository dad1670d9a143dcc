PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint launcher system-libraries

run: .venv/.installed
	@packaging/open-examples $(BIN)

test: .venv/.installed system-libraries
	$(BIN)/pytest -n 2 --dist loadfile

launcher: .venv/.installed
	$(BIN)/kernelpair launcher

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

system-libraries: .venv/.installed
	@packaging/install-system-packages $(BIN)

.venv/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "kernelpair needs Python 3.11 or newer. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --disable-pip-version-check --editable '.[dev]'
	touch $@
