PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
FOLDERS := $(shell find app builders cards checks core generators -name __pycache__ -prune -o -type d -print)
EDITABLE := --config-settings editable_mode=strict

.PHONY: install demo test lint package

install: $(VENV)/.linked

demo: install
	$(BIN)/pairsmith demo

test: lint package
	$(BIN)/pytest

lint: $(VENV)/.tools $(VENV)/.linked
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p pairsmith
	$(BIN)/lint-imports

package: $(VENV)/.tools
	bash .ci/installed $(abspath $(BIN))/python

$(VENV)/.dependencies: pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -c constraints.txt -e . $(EDITABLE)
	touch $@

$(VENV)/.tools: $(VENV)/.dependencies
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev,ray,s3]' $(EDITABLE)
	touch $@

# A strict editable install links each file, so it is redone when a folder gains or loses one.
$(VENV)/.linked: $(VENV)/.dependencies $(FOLDERS)
	$(BIN)/pip install --quiet --no-deps -e . $(EDITABLE)
	touch $@
