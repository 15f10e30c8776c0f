# `make train` runs the demo; `make train DATA=flickr8k ARGS="--seed 1"` runs anything else.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: train test quick lint

train: .venv/.installed
	$(BIN)/kerascap train $(DATA) $(ARGS)

test: .venv/.installed-test
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder $(ARGS)

quick:
	$(MAKE) test ARGS="-m 'not slow' $(ARGS)"

lint: .venv/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

# Beam pins packages that kerascap shares, so its example is tested in an environment on top of ours.
build/beam/.installed: .venv/.installed-test
	$(BIN)/python -m venv build/beam
	echo "import site; site.addsitedir('$$(echo $(CURDIR)/.venv/lib/*/site-packages)')" \
	  > "$$(echo build/beam/lib/*/site-packages)/kerascap.pth"
	build/beam/bin/python -m pip install apache-beam
	touch $@

.venv/.installed-%: setup.cfg | $(BIN)/pip
	$(BIN)/pip install -e ".[$*]"
	touch $@
