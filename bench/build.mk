# Benchmarks. `make bench` runs every bench-TOPIC target of any makefile, one after another.
BENCH_VENV ?= $(BUILD)/venv-bench
BENCH_CACHE ?= $(BUILD)/bench-cache
BENCH_PYTHON = PYTHONPATH=$(BUILD)/python OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
	$(BENCH_VENV)/bin/python
BENCH_TARGETS = $(sort $(shell grep -ho '^bench-[a-z-]*:' $(filter %.mk,$(MAKEFILE_LIST)) | tr -d :))

# An environment that the caller names is used as it is.
ifeq ($(BENCH_VENV),$(BUILD)/venv-bench)
BENCH_VENV_READY := $(BENCH_VENV)/ready
$(BENCH_VENV_READY): bench/requirements.txt
	python3 -m venv $(BENCH_VENV)
	$(BENCH_VENV)/bin/python -m pip install --quiet --requirement $<
	touch $@
endif

.PHONY: bench bench-forests bench-shapes publish-bench
bench: deps
	$(MAKE) -j$(JOBS) all
	$(MAKE) -j1 --keep-going $(BENCH_TARGETS)

$(BUILD)/bench/one_row.so: bench/one_row.c $(BUILD)/libfatmodel.a
	@mkdir -p $(@D)
	$(CC) $(HOSTED_CFLAGS) $(CFLAGS) -fPIC -shared -Wl,-Bsymbolic $< $(BUILD)/libfatmodel.a -o $@

test-e2e: $(BUILD)/bench/one_row.so

FOREST_BENCH_NEEDS := all python $(BUILD)/bench/one_row.so $(BENCH_VENV_READY)
FOREST_BENCH = $(BENCH_PYTHON) bench/forests.py --build $(BUILD) --cache $(BENCH_CACHE) $(BENCH_FLAGS)

bench-forests: $(FOREST_BENCH_NEEDS)
	$(FOREST_BENCH) forests $(if $(MODELS),--models "$(MODELS)")

bench-shapes: $(FOREST_BENCH_NEEDS)
	$(FOREST_BENCH) shapes

# Puts the last runs of those two into docs/performance.md, docs/forests.svg and the README.
publish-bench: $(BENCH_VENV_READY)
	$(BENCH_PYTHON) bench/publish.py $(wildcard $(BUILD)/bench/forests.json $(BUILD)/bench/shapes.json)

.PHONY: bench-open
$(BUILD)/bench/open: bench/open.c $(BUILD)/libfatmodel.a
	@mkdir -p $(@D)
	$(CC) $(HOSTED_CFLAGS) $(CFLAGS) $< $(BUILD)/libfatmodel.a -lxxhash -o $@

bench-open: all $(BUILD)/bench/open $(BENCH_VENV_READY)
	$(BENCH_PYTHON) bench/open.py --build $(BUILD) --cache $(BENCH_CACHE) $(if $(MODELS),--models "$(MODELS)")

.PHONY: bench-python
bench-python: python $(BENCH_VENV_READY)
	$(BENCH_PYTHON) bench/python_package.py --cache $(BENCH_CACHE) $(if $(MODELS),--models "$(MODELS)")

.PHONY: bench-scale
bench-scale: all $(BENCH_VENV_READY)
	$(BENCH_PYTHON) bench/scale.py --build $(BUILD) --cache $(BENCH_CACHE)

.PHONY: bench-tensors
bench-tensors: all python $(BENCH_VENV_READY)
	$(BENCH_PYTHON) bench/tensors.py --build $(BUILD) $(TENSOR_BENCH_FLAGS)

.PHONY: bench-arm
bench-arm: all $(BENCH_VENV_READY)
	$(BENCH_PYTHON) bench/arm_loops.py --build $(BUILD)

.PHONY: bench-linalg
bench-linalg: all python $(BENCH_VENV_READY)
	$(BENCH_PYTHON) bench/linalg.py

.PHONY: bench-csv
bench-csv: all python $(BENCH_VENV_READY)
	$(BENCH_PYTHON) bench/csv_scoring.py --build $(BUILD)

.PHONY: bench-rows
bench-rows: python $(BENCH_VENV_READY)
	$(BENCH_PYTHON) bench/rows.py

.PHONY: bench-pipelines
bench-pipelines: all python $(BENCH_VENV_READY)
	$(BENCH_PYTHON) bench/pipelines.py

.PHONY: bench-catboost
bench-catboost: all python $(BENCH_VENV_READY)
	$(BENCH_PYTHON) bench/catboost_categories.py --cache $(BENCH_CACHE)

# Exporting the networks needs PyTorch, so that has an environment of its own.
NETWORKS ?= $(BENCH_CACHE)/networks
$(BENCH_CACHE)/networks/ready: bench/network_models.py bench/network_requirements.txt
	$(MAKE) $(UV)
	$(call INSTALL_TORCH,$(BUILD)/venv-networks,bench/network_requirements.txt)
	$(BUILD)/venv-networks/bin/python bench/network_models.py $(@D)
	touch $@

.PHONY: bench-networks
bench-networks: all python $(BENCH_VENV_READY) $(filter $(BENCH_CACHE)/%,$(NETWORKS)/ready)
	$(BENCH_PYTHON) bench/networks.py --build $(BUILD) --models $(NETWORKS) $(NETWORK_BENCH_FLAGS)

.PHONY: bench-trust
bench-trust: all python $(BENCH_VENV_READY)
	$(BENCH_PYTHON) bench/trust.py --build $(BUILD)

# XGBoost's newest release needs a later Python than Debian's, which comes from conda-forge.
CONTRIBUTION_ENV ?= $(BUILD)/env-contributions
$(BUILD)/env-contributions/ready: bench/contribution_requirements.txt
	$(CONDA_CREATE) --prefix $(abspath $(@D)) python=3.13 pip
	$(@D)/bin/python -m pip install --quiet --requirement $<
	touch $@

.PHONY: bench-contributions
bench-contributions: python
	@test -d $(CONTRIBUTION_ENV) || test -n "$(MICROMAMBA)" || \
		{ echo "skipped: the benchmark of contributions, as micromamba is absent"; exit 0; }; \
	$(if $(filter $(BUILD)/%,$(CONTRIBUTION_ENV)),$(MAKE) $(CONTRIBUTION_ENV)/ready &&) \
	PYTHONPATH=$(BUILD)/python OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
		$(CONTRIBUTION_ENV)/bin/python bench/contributions.py --cache $(BENCH_CACHE) \
		$(if $(MODELS),--models "$(MODELS)") $(CONTRIBUTION_BENCH_FLAGS)
