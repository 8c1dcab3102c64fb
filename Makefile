PYTHON ?= python3
BIN := .venv/bin
PACKAGES := core envs agents adapters evaluation training play cli configs
LIBRARIES := rllib torchrl tianshou mlflow

.PHONY: install demo docs test test-browser test-firefox test-docs test-gpu test-ray test-llm test-install test-integrations $(LIBRARIES:%=test-%) lint types bench bench-solver

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

install: .venv/installed

demo: .venv/installed
	$(BIN)/dasolus demo

docs: .venv/docs-installed
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build
	@echo "Open build/site/index.html"

.venv/docs-installed: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[docs]"
	touch $@

test: lint types
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

test-browser: .venv/docs-installed
	.ci/install-chromium
	$(BIN)/pytest tests/browser

# The pinned Playwright sends a command that Firefox 153 to 157 do not know, so this uses an older one.
test-firefox: .venv/installed
	test -d .venv-firefox || $(BIN)/pip install --quiet --target .venv-firefox playwright==1.62.0
	PYTHONPATH=.venv-firefox TEST_BROWSER=firefox $(BIN)/pytest tests/browser/test_play_page.py -k whole

test-docs: .venv/installed
	$(BIN)/pytest tests/integrations/test_manual_commands.py

test-gpu: .venv/installed
	$(BIN)/pytest -rs tests/integrations/test_gpu.py

test-ray: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt ray
	$(BIN)/pytest tests/integrations/test_ray.py

test-llm: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt "transformers[serving]" --editable ".[trl]"
	$(BIN)/pytest tests/integrations/test_language_model.py

test-install: .venv/installed
	$(BIN)/pytest tests/integrations/test_installing.py

test-integrations: $(LIBRARIES:%=test-%)

$(LIBRARIES:%=test-%): test-%: .venv-%/installed
	.venv-$*/bin/pytest tests/integrations/test_$*_example.py tests/integrations/test_feature_wrappers.py

# These libraries' pins clash, so each has an environment of its own.
$(LIBRARIES:%=.venv-%/installed): .venv-%/installed: pyproject.toml tests/integrations/constraints/%.txt
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/pip install --quiet --constraint tests/integrations/constraints/$*.txt --editable ".[$*]" pytest
	touch $@

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache --no-logo

# The folders are one package only once installed, so mypy sees the checkout through a link of that name.
types: .venv/installed
	folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT && ln -s "$(CURDIR)" "$$folder/dasolus" && cd "$$folder" && \
	MYPYPATH="$$folder" "$(CURDIR)/$(BIN)/mypy" --config-file "$(CURDIR)/pyproject.toml" \
		--cache-dir "$(CURDIR)/.mypy_cache" $(PACKAGES:%=-p dasolus.%) -p dasolus.benchmarks -p dasolus.examples

# A missed target fails the command, but only after every script has reported.
bench: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[bench]"
	status=0; for script in speed vec_env interfaces; do $(BIN)/python -m benchmarks.$$script || status=1; done; exit $$status

bench-solver: .venv/installed
	$(BIN)/python -m benchmarks.solver
