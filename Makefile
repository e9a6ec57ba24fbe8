# `make demo` and `make test` set up all that they need.
PYTHON ?= python3

BIN := .venv/bin
FOLDERS := app assets client common protocol scene server
# Not what Python, or an editor, leaves beside the sources.
FILES := $(filter-out %.pyc %~ %.swp,$(shell find $(FOLDERS) -type f ! -name '.*' | sort))
# The install links to each file, so it is made again when one comes or goes.
INSTALLED := .venv/installed-$(firstword $(shell echo $(FILES) | cksum))
# The tests and the type check need the extras. The demo does without.
EXTRAS := dev,cluster,java,prolog,sound,speech,xr
WITH_EXTRAS := .venv/installed-extras

.PHONY: demo test lint coverage test-newest bench docs gallery pictures clean

demo: $(INSTALLED)
	@-sh tools/system-packages.sh draw
	$(BIN)/oris demo

test: $(WITH_EXTRAS)
	@sh tools/system-packages.sh test
	$(BIN)/pytest -q -n 2 --dist loadgroup

lint: $(WITH_EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict -p oris
	$(BIN)/lint-imports --no-cache --no-logo

coverage: $(WITH_EXTRAS)
	@sh tools/system-packages.sh test
	$(BIN)/pytest -q -n 2 --dist loadgroup --cov --cov-report=
	@# Some tests run a copy of the package.
	$(BIN)/coverage report -m --skip-covered --omit="*/pytest-of-*/*"

test-newest:
	@sh tools/system-packages.sh draw
	sh tools/newest-python.sh build/newest-python

bench: $(INSTALLED)
	@sh tools/system-packages.sh bench
	$(BIN)/python -m pip install -q -c constraints.txt 'oris-vr[bench,cluster]'
	for name in peers engine machine start scale deltas spectators relays regions demo mistakes prices scene; do $(BIN)/python benchmarks/$$name.py || exit; done

docs: $(INSTALLED)
	$(BIN)/python tools/reference.py > docs/library.md
	$(BIN)/python tools/gallery.py --text

gallery: $(INSTALLED)
	$(BIN)/python tools/gallery.py

pictures: $(WITH_EXTRAS)
	@sh tools/system-packages.sh test
	$(BIN)/python tools/workbench_pictures.py

clean:
	rm -rf .venv build dist *.egg-info

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "oris needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

$(INSTALLED): pyproject.toml setup.py constraints.txt | $(BIN)/python
	@echo "Installing oris in .venv."
	@rm -f .venv/installed-*
	$(BIN)/python -m pip install -q -c constraints.txt -e . --config-settings editable_mode=strict
	@# pip compiles no bytecode for an editable install, and Python may be told never to write any.
	@$(BIN)/python -P -c 'import compileall, oris; compileall.compile_dir(oris.__path__[0], quiet=1)'
	@touch $@

$(WITH_EXTRAS): $(INSTALLED) Makefile
	$(BIN)/python -m pip install -q -c constraints.txt 'oris-vr[$(EXTRAS)]'
	@touch $@
