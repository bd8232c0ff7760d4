PYTHON ?= python3
BIN := .venv/bin
# Most tests are too small to share among cores, so each core takes its own files.
PYTEST := pytest -n auto --maxprocesses 4 --dist loadfile
EXTRAS := arcface,clip,insightface,mediapipe,slurm,studio,tensorboard,dev

.PHONY: run test lint install reference test-lowest

run: install
	$(BIN)/sys-run ablation.yaml

test: install
	OMP_NUM_THREADS=1 $(BIN)/$(PYTEST)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy sys_core plugins benchmarks examples/sys-run-grade/sys_run_grade

reference: install
	$(BIN)/python docs/make_reference.py

# pip cannot choose the oldest versions that fit; uv can.
test-lowest:
	$(PYTHON) -m venv .venv-lowest
	.venv-lowest/bin/pip install uv
	.venv-lowest/bin/uv pip install -p .venv-lowest --resolution lowest-direct -e ".[$(EXTRAS)]"
	OMP_NUM_THREADS=1 .venv-lowest/bin/$(PYTEST)

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -e ".[$(EXTRAS)]"
	touch $@
