VENV := .tools/venv
PYTHON := PYTHONPATH=scripts $(VENV)/bin/python
HOST := $(shell rustc --print host-tuple)
CARGO_TEST := cargo test --locked --workspace --all-targets --target $(HOST) --quiet
# A worker mostly waits for a provider, a function or a schedule, so it takes five to keep two cores busy.
PYTEST := $(PYTHON) -m pytest tests --numprocesses=5 --dist=loadgroup --no-loadscope-reorder --durations=20 $(if $(K),-k '$(K)')
ARCH ?= x86_64

.PHONY: help demo docs test test-unit test-all test-rust test-end-to-end test-upgrade test-release lint fuzz package bench sandbox sandbox-down

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' Makefile

demo: $(VENV)/ready ## Deploy to a local emulator, stage five incidents, and print the alerts
	@$(PYTHON) -m demo

docs: $(VENV)/ready ## Write the reference, the output in the guides and the pictures anew. It needs Chromium
	$(PYTHON) -m manual

test-unit: ## Run the quick Rust tests, which need no Python
	$(CARGO_TEST) -- --skip simulation::

test: $(VENV)/ready ## Run all the Rust tests, and beside them the end-to-end tests. K=pattern picks some of the latter
	@$(MAKE) --no-print-directory test-all LEFT_OUT='--ignore=tests/multicloud --ignore=tests/production'

test-all: $(VENV)/ready ## The same, with every option under OpenTofu in GovCloud, the report in Chromium, and the other backends
	cargo build --locked --workspace --all-targets --target $(HOST)
	@$(MAKE) --no-print-directory --jobs=2 --keep-going --output-sync=target test-rust test-end-to-end

test-rust:
	$(CARGO_TEST)

test-end-to-end:
	$(PYTEST) $(LEFT_OUT)

lint: $(VENV)/ready ## Check formatting, lints and types in Rust, Terraform, Python, shell and the workflows
	cargo fmt --check
	cargo clippy --locked --workspace --all-targets --target $(HOST) -- -D warnings
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy
	$(PYTHON) -m lint

COVERAGE := -Cpasses=sancov-module $(addprefix -Cllvm-args=-sanitizer-coverage-,level=4 inline-8bit-counters pc-table trace-compares)

fuzz: ## Fuzz the state, address and lock parsers for SECONDS, 300 unless given. It needs a C++ compiler
	mkdir -p target/fuzz/corpus
	RUSTFLAGS='$(COVERAGE)' cargo run --release --manifest-path fuzz/Cargo.toml --target $(HOST) --target-dir target/fuzz -- \
	  -max_total_time=$(or $(SECONDS),300) -artifact_prefix=target/fuzz/ target/fuzz/corpus fuzz/seeds

package: $(VENV)/ready ## Build the functions' zips into terraform/dist. ARCH is x86_64 or arm64
	$(PYTHON) -m harness.build $(ARCH)

test-upgrade: $(VENV)/ready ## Deploy the latest release from git, open findings, and upgrade to this checkout
	$(PYTHON) -m upgrade_check

test-release: package test-upgrade ## Try the packaged module, and the CLI installed from git, outside the checkout
	$(PYTHON) -m release_check

bench: $(VENV)/ready ## Measure speed, memory and cost beside Terraform. ONLY=name picks some
	@$(PYTHON) -m bench $(ONLY)

sandbox: $(VENV)/ready ## Leave the emulator running with the module applied, and write .sandbox/env
	@$(PYTHON) -m sandbox up

sandbox-down: $(VENV)/ready ## Stop the sandbox
	@$(PYTHON) -m sandbox down

$(VENV)/ready: scripts/requirements.txt
	@echo "Installing the Python tools into $(VENV)"
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@
