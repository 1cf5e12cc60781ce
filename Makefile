PYTHON ?= python3
BIN := .venv/bin
AGENT_CLIS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 opencode-ai@1.19.5 @google/gemini-cli@0.72.0

.PHONY: run demo test test-unit test-training test-cuda test-agents test-cluster test-guards lint install develop reference

run: install  ## Prepare the data and start the loop. Flags go in ARGS, as in: make run ARGS="--for 8h"
	@$(BIN)/python -m scripts.install_torch
	@$(BIN)/autoresearch run $(ARGS)

demo: install  ## A short search on CPU, in a throwaway workspace
	@$(BIN)/python examples/demo.py

test: develop  ## Three workers keep two cores busy, since many tests wait
	$(BIN)/pytest -n 3 --dist worksteal $(ARGS)

test-unit: develop  ## The direct tests of pure parts, in seconds. They are part of `make test`
	$(BIN)/pytest tests/unit $(ARGS)

test-training: develop  ## prepare.py, train.py and the referee: the download, the data and real training on CPU
	$(BIN)/pytest -n 2 --dist worksteal tests/training $(ARGS)

test-cuda: .venv-cuda/installed  ## The CUDA path, on a stand-in GPU that computes nothing. Needs Linux, gcc and 7 GB
	.venv-cuda/bin/pytest -n 2 --dist loadfile tests/cuda $(ARGS)
	.venv-cuda/bin/pytest -n 2 tests/cuda/test_builds.py -k small_graph --without-guards

test-agents: develop .agents/installed  ## The real agent CLIs against a loopback mock. Needs Node 20 or newer
	$(BIN)/pytest -n 2 -m agent_cli $(ARGS)

test-cluster: develop  ## A real Ray cluster, in a network of its own that has only loopback. Needs Linux
	unshare --map-root-user --net $(BIN)/pytest -m cluster $(ARGS)

test-guards: develop  ## Each test of a faked score must fail once its guard is taken out, and that of a preset under the default
	$(BIN)/pytest -n 2 tests/training/test_fakes.py --without-guards $(ARGS)
	$(BIN)/pytest -n 3 tests/search/test_systems.py::test_preset --without-presets $(ARGS)

reference: develop
	$(BIN)/python scripts/reference.py > docs/reference.md

lint: develop
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed

develop: .venv/developed  ## Also install the tools for tests and lint

.venv/installed: pyproject.toml
	@sh scripts/install.sh "$(PYTHON)" .
	@touch $@

.venv/developed: pyproject.toml
	@sh scripts/install.sh "$(PYTHON)" '.[dev]'
	@touch .venv/installed $@

.venv-cuda/installed: pyproject.toml constraints-cuda.txt
	$(PYTHON) -m venv .venv-cuda
	.venv-cuda/bin/pip install --quiet --constraint constraints-cuda.txt -e . pytest pytest-xdist
	.venv-cuda/bin/pip install --quiet --constraint constraints-cuda.txt --no-deps nvidia-cudnn-frontend
	touch $@

.agents/installed: Makefile
	npm install --prefix .agents --no-package-lock --no-fund --no-audit $(AGENT_CLIS)
	touch $@
