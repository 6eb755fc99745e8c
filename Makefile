# Each target installs what it needs: Python tools into .venv, system packages with apt.
PYTHON ?= python3
export PATH := $(CURDIR)/.venv/bin:$(PATH)
export LC_ALL := C.UTF-8

.PHONY: test quick lint unit integration docs

test: lint unit integration

quick: .venv/test.ok
	ruff check
	pytest -q -n 2 -m "not slow" tests/unit

lint: .venv/test.ok
	ruff check
	ruff format --check
	mypy
	ansible-lint

unit: .venv/test.ok
	pytest -q -n 2 tests/unit

integration: .venv/test.ok
	pytest -q --durations=15 tests/integration

.venv/%.ok: requirements/%.txt requirements/run.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet -r $<
	touch $@
