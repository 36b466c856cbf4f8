PYTHON ?= python$(shell cat .python-version)
LEROBOT_PYTHON ?= python3.13
BIN := .venv/bin
# Compiling every installed module would take longer than installing it. Python keeps those it uses.
INSTALL := $(BIN)/pip install --quiet --no-compile
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test test-slow test-lerobot gpu lint results

setup: .venv/.installed
	@scripts/install-opengl

.venv/.installed: pyproject.toml .python-version
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable '.[dev]'
	@# They ask for packages that they do not need here, and which are old or cannot be built.
	$(INSTALL) --no-deps dm_control metaworld==3.1.2 gym-pusht openpi-client \
		'projectaria-tools; python_version < "3.13"'
	@touch $@

demo: setup
	$(BIN)/crossmimic demo

test: setup
	$(PYTEST) -m "not slow"

test-slow: setup
	$(PYTEST) -m slow

# LeRobot's commands fail on Python 3.14. It needs older libraries too: several gigabytes of its own.
test-lerobot: .venv-lerobot/.installed
	@scripts/install-opengl
	OMP_NUM_THREADS=1 .venv-lerobot/bin/pytest plugins/lerobot

.venv-lerobot/.installed: pyproject.toml plugins/lerobot/pyproject.toml
	$(LEROBOT_PYTHON) -m venv .venv-lerobot
	.venv-lerobot/bin/pip install --quiet -e '.[sim]' -e plugins/lerobot 'lerobot[core-scripts,diffusion,training,remote]' pytest
	@touch $@

gpu: setup
	$(BIN)/pytest -m cuda
	$(BIN)/python benchmarks/updates.py --device cuda

results: .venv/.installed
	$(BIN)/python scripts/results_page.py

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
