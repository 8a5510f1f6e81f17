PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
DEMO := numhal-runs/demo
UNPACKED := build/unpacked

.PHONY: demo test lint types

demo: .venv/installed
	rm -rf $(DEMO)
	NUMHAL_DATA=scenes "$(BIN)/lmms-eval" --model numhal_hf --tasks numhal --limit 30 --verbosity ERROR \
		--model_args pretrained=HuggingFaceTB/SmolVLM-256M-Instruct,do_image_splitting=False --output_path $(DEMO)
	"$(BIN)/numhal" report $(DEMO) --out $(DEMO)/report.html

test: lint types
	OMP_NUM_THREADS=1 "$(BIN)/pytest" --numprocesses 2 $(PYTEST_ARGS)

lint: .venv/installed
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .

# Neither mypy nor import-linter can follow setup.cfg's mapping of folders to packages, so both read the wheel.
types: .venv/installed
	rm -rf build
	"$(BIN)/python" -m build --quiet --wheel --no-isolation --outdir build/wheel
	"$(BIN)/python" -m zipfile --extract build/wheel/*.whl $(UNPACKED)
	cd $(UNPACKED) && "$(BIN)/mypy" --config-file "$(CURDIR)/pyproject.toml" --cache-dir "$(CURDIR)/.mypy_cache" -p numhal
	cd $(UNPACKED) && PYTHONPATH=. "$(BIN)/lint-imports" --config "$(CURDIR)/pyproject.toml" --no-cache

.venv/installed: setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	"$(BIN)/pip" install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
