PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PINS := pyproject.toml constraints.txt
PRESET ?= snow-heavy
# Quoted once here, so that a clip's name may hold spaces.
FOOTAGE = '$(subst ','\'',$(if $(CLIP),$(CLIP),demo/street.mp4))'

.PHONY: setup demo street test test-gpu lint extension

setup: $(VENV)/.tests

demo: $(VENV)/.base
	$(BIN)/wcrafter render $(FOOTAGE) -o out/demo.mp4 --preset $(PRESET) --overwrite

test: setup
	CUDA_VISIBLE_DEVICES= PATH="$(abspath $(BIN)):$$PATH" $(BIN)/pytest -n 2 --dist loadfile

test-gpu: setup
	$(BIN)/pytest tests/gpu

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

extension:
	$(PYTHON) -m scripts.build_extension dist

# Minutes in Cycles, which is why the result is kept in the repository.
street: $(VENV)/.blender
	$(BIN)/python -m demo.street demo/street.mp4 --overwrite

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: $(PINS) | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

$(VENV)/.blender: $(VENV)/.base
	$(INSTALL) --editable '.[blender]'
	touch $@

$(VENV)/.tests: $(VENV)/.base
	$(INSTALL) --editable '.[blender,diffusion,da3,ray,dev]'
	$(INSTALL) --no-deps --ignore-requires-python depth-anything-3
	touch $@
