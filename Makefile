PYTHON ?= python3
LEROBOT_PYTHON ?= python3.12
BIN := .venv/bin
# Compiling every installed module would take longer than installing it. Python keeps those it uses.
INSTALL := $(BIN)/pip install --quiet --no-compile
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo test test-slow test-lerobot gpu lint results

setup: .venv/.installed
	@scripts/install-opengl

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) torch==2.13.0 --editable '.[dev]'
	@# It asks for an old MuJoCo that it does not need.
	$(INSTALL) --no-deps metaworld==3.1.2
	@# For the tests. The first asks for an old NumPy that it does not need; the second for Jupyter.
	$(INSTALL) --no-deps openpi-client
	-$(INSTALL) --no-deps projectaria-tools
	@touch $@

demo: setup
	$(BIN)/crossmimic demo

test: setup
	$(PYTEST) -m "not slow"

test-slow: setup
	$(PYTEST) -m slow

# LeRobot needs Python 3.12, and several gigabytes of its own.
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
