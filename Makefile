# Each target sets up what it needs in .venv. For another Python: make demo PYTHON=python3.15
PYTHON ?= python3
DASHBOARD_PORT ?= 8050

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e
# Named after this directory, since an environment does not survive being moved or copied.
READY := .venv/ready-$(firstword $(shell pwd | cksum))

.PHONY: demo demo-network test test-fast lint benchmark install constraints
.NOTPARALLEL:

demo: $(READY)
	$(BIN)/ftql run --bits 0.1

demo-network: $(READY)
	$(BIN)/ftql run --config examples/jammed_network.toml --dashboard $(DASHBOARD_PORT)

# The tests start hundreds of processes, which is far quicker from byte code.
test: $(READY)+test
	@$(BIN)/python -m compileall -q compiler protocol games agent coordinator lab
	$(BIN)/pytest -n auto --maxprocesses 8 --dist worksteal

test-fast: $(READY)+test
	$(BIN)/pytest -n auto --maxprocesses 8 --dist worksteal -m "not slow" \
		--ignore tests/integration --ignore tests/statistical

lint: $(READY)+lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(READY)+peers
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/growth.py
	$(BIN)/python benchmarks/quality.py

install: $(READY)
	@echo "To use the ftql command: source $(BIN)/activate"

# For maintainers, after a change to the dependencies. It needs uv.
constraints:
	uv pip compile pyproject.toml --quiet --universal --python-version 3.15 \
		--extra test --extra lint --no-header --no-annotate -o constraints.txt

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15))' || { \
		echo "ftql needs Python 3.15 or newer, and $(PYTHON) is older or missing." \
			"Name another, as in: make demo PYTHON=python3.15" >&2; exit 1; }
	@echo "Installing ftql into .venv ..."
	@rm -f .venv/ready-*
	@$(PYTHON) -m venv --clear .venv
	@$(INSTALL) .
	@touch $@

# The mark is put aside while pip works, so that an interrupted install starts again from nothing.
$(READY)+%: $(READY)
	@echo "Installing the $* tools into .venv ..."
	@mv $< $<.aside
	@$(INSTALL) '.[dask,$*]'
	@mv $<.aside $<
	@touch $@
