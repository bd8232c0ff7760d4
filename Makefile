# Two extras, mediapipe and insightface, have no build for a Python later than .python-version's.
PYTHON ?= $(or $(shell command -v python$$(cat .python-version)),python3)
BIN := .venv/bin
# mypy finds `plugins` only under the name that it is installed by.
TYPED := .venv/typed
EXTRAS := arcface,clip,insightface,mediapipe,slurm,studio,tensorboard,dev

.PHONY: run test lint install reference

run: .venv/core
	$(BIN)/sys-run ablation.yaml

# Most tests are too small to share among cores, so each core takes its own files.
test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p $(TYPED) && ln -sfn ../../plugins $(TYPED)/sys_plugins
	MYPYPATH=$(TYPED) $(BIN)/mypy sys_core $(TYPED)/sys_plugins benchmarks examples/sys-run-grade/sys_run_grade

reference: install
	$(BIN)/python docs/make_reference.py

install: .venv/extras

.venv/core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -e .
	touch $@

.venv/extras: .venv/core
	$(BIN)/pip install -e ".[$(EXTRAS)]"
	touch $@
