# Each tests/unit/test_X.c is a program: $(BUILD)/tests/test_X, and $(BUILD)/tests/asan/test_X under
# the sanitizers. Each tests/fuzz/fuzz_X.c is $(BUILD)/tests/fuzz_X. All may call any function of
# pack/, dispatch/ and tests/support/.
VENV ?= $(BUILD)/venv
PYTHON := $(VENV)/bin/python
ASAN := $(BUILD)/asan
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ := $(BUILD)/fuzzing
FUZZ_SECONDS ?= 60
E2E_JOBS ?= 2
# Packages are installed uncompiled. Without a cache, every test process would compile them again.
unexport PYTHONDONTWRITEBYTECODE
export PYTHONPYCACHEPREFIX ?= $(abspath $(BUILD))/pycache

UNIT_TESTS := $(basename $(notdir $(wildcard tests/unit/test_*.c)))
FUZZERS := $(basename $(notdir $(wildcard tests/fuzz/fuzz_*.c)))
TESTED_SOURCES := $(wildcard tests/support/*.c) \
	$(filter-out %/main.c $(PACK_SOURCES),$(LOADER_SOURCES) $(CLI_SOURCES) $(BIND_SOURCES))
TEST_LIBS := $(PACK_LIBS) -lcunit -lcpuinfo

$(eval $(call pack_flavour,$(ASAN),-O1 -gline-tables-only $(SANITIZE) -DARENA_EXACT_BLOCKS))
$(eval $(call pack_flavour,$(FUZZ),-O1 -gline-tables-only $(SANITIZE) -fsanitize=fuzzer-no-link \
	-DARENA_EXACT_BLOCKS))

$(addsuffix /libtested.a,$(PLAIN) $(ASAN) $(FUZZ)): %/libtested.a: \
		$(addprefix %/,$(TESTED_SOURCES:.c=.o))
	@rm -f $@
	@$(AR) qcsT $@ $^

tested_with = $(1)/libtested.a $(1)/libpack.a $(KERNELS)/embedded.o

$(BUILD)/tests/test_%: $(PLAIN)/tests/unit/test_%.o $(PLAIN)/tests/unit/main.o \
		$(call tested_with,$(PLAIN))
	@mkdir -p $(@D)
	$(LINK) $^ $(TEST_LIBS) -o $@

$(BUILD)/tests/asan/test_%: $(ASAN)/tests/unit/test_%.o $(ASAN)/tests/unit/main.o \
		$(call tested_with,$(ASAN))
	@mkdir -p $(@D)
	$(LINK) $(SANITIZE) $^ $(TEST_LIBS) -o $@

$(BUILD)/tests/fuzz_%: $(FUZZ)/tests/fuzz/fuzz_%.o $(call tested_with,$(FUZZ))
	@mkdir -p $(@D)
	$(LINK) $(SANITIZE) -fsanitize=fuzzer $^ $(TEST_LIBS) -o $@

# An environment that the caller names is used as it is.
ifeq ($(VENV),$(BUILD)/venv)
VENV_READY := $(VENV)/ready
$(VENV_READY): tests/requirements.txt
	python3 -m venv $(VENV)
	$(PYTHON) -m pip install --quiet --no-compile --requirement $<
	touch $@
endif

.PHONY: test venv test-unit test-asan test-e2e conformance fuzz
test: deps
	$(MAKE) -j$(JOBS) --output-sync=target venv all aarch64 musl wheel-runtime test-unit test-asan
	$(MAKE) test-e2e

venv: $(VENV_READY)

test-unit: $(UNIT_TESTS:test_%=unit-%)
test-asan: $(UNIT_TESTS:test_%=asan-%)
fuzz: $(FUZZERS:fuzz_%=fuzz-%)

# `make unit-X FILTER=word` runs those tests of tests/unit/test_X.c whose names hold the word.
unit-%: $(BUILD)/tests/test_%
	$< $(FILTER)

asan-%: $(BUILD)/tests/asan/test_%
	$< $(FILTER)

# Seeds are the files of FUZZ_SEEDS_X, which defaults to the fixtures.
FUZZ_SEEDS_signature := tests/fixtures/signatures
$(foreach seeds,$(wildcard tests/fixtures/forests/*/),\
	$(eval FUZZ_SEEDS_$(notdir $(seeds:/=)) ?= $(seeds)))
fuzz-%: $(BUILD)/tests/fuzz_%
	@mkdir -p $(FUZZ)/corpus/$*
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=20 -print_final_stats=1 -artifact_prefix=$(FUZZ)/$*- \
		$(FUZZ_FLAGS) $(FUZZ)/corpus/$* $(or $(FUZZ_SEEDS_$*),$(wildcard tests/fixtures))

test-e2e: all aarch64 musl $(VENV_READY)
	FATMODEL_BUILD=$(abspath $(BUILD)) OMP_NUM_THREADS=1 $(PYTHON) -m pytest -n $(E2E_JOBS) tests $(PYTEST_FLAGS)

# The outside corpus, where it is present: every case on every variant, against its library.
SHARED ?= ../shared
CORPUS_CASES = $(wildcard $(SHARED)/corpus/tensors/*/case.json $(SHARED)/corpus/forests/*/case.json)
# The corpus lists this sound model among those to refuse, but it packs, so it is checked as a case.
NOW_READ = $(SHARED)/corpus/forests/refuse/cat_categorical.json
REFUSE := $(BUILD)/corpus/refuse

conformance: all aarch64 $(VENV_READY)
ifeq ($(CORPUS_CASES),)
	@echo "skipped: the conformance corpus, as $(SHARED) is absent"
else
	@rm -rf $(REFUSE) && mkdir -p $(REFUSE)
	@ln -sf $(abspath $(filter-out $(NOW_READ),$(wildcard $(SHARED)/corpus/*/refuse/*))) $(REFUSE)
	@printf '%s\n' $(dir $(CORPUS_CASES)) $(REFUSE) | OMP_NUM_THREADS=1 xargs -P 2 -n 8 $(PYTHON) \
		$(SHARED)/conformance.py --build $(BUILD)
	$(if $(wildcard $(NOW_READ)),$(PYTHON) tests/suites/catboost_categories.py $(BUILD)/fatmodel $(NOW_READ))
endif

# Outside scripts that show faults of earlier releases. They expect the default BUILD.
.PHONY: faults
faults: all aarch64 python $(VENV_READY)
ifeq ($(wildcard $(SHARED)/faults),)
	@echo "skipped: the fault scripts, as $(SHARED)/faults is absent"
else
	PYTHONPATH=$(abspath $(BUILD))/python $(PYTHON) $(SHARED)/faults/run.py $(SHARED)/faults/commands/*.py \
		$(filter-out $(RELEASE_FAULT_oldest) $(RELEASE_FAULT_newest) %/lleaves_integer_array_changes_answers.py,\
		$(wildcard $(SHARED)/faults/rows/*.py))
	@echo "skipped: lleaves_integer_array_changes_answers, which needs lleaves itself"
	$(PYTHON) $(SHARED)/conformance.py --build $(BUILD) $(SHARED)/faults/graphs/*/
	PYTHONPATH=$(abspath $(BUILD))/python $(PYTHON) $(SHARED)/faults/run.py $(SHARED)/faults/graphs/*.py \
		$(SHARED)/faults/pipelines/*.py
	sh $(SHARED)/faults/cortex_m55/run.sh $(BUILD)/fatmodel
endif

# The forest kernels in their form for 64-byte vectors, built for any host and with its sanitizers.
WIDE_KERNELS := $(patsubst %.c,%.o,$(wildcard variants/forest/*.c))
WIDE_EXPLAINERS := $(WIDE_KERNELS) $(patsubst %.c,%.o,$(wildcard variants/contributions/*.c))
$(foreach flavour,$(PLAIN) $(ASAN),$(WIDE_EXPLAINERS:%=$(flavour)/%)): VECTOR_BYTES := 64
$(BUILD)/tests/test_forest_kernels: $(WIDE_KERNELS:%=$(PLAIN)/%)
$(BUILD)/tests/asan/test_forest_kernels: $(WIDE_KERNELS:%=$(ASAN)/%)
$(BUILD)/tests/test_contributions: $(WIDE_EXPLAINERS:%=$(PLAIN)/%)
$(BUILD)/tests/asan/test_contributions: $(WIDE_EXPLAINERS:%=$(ASAN)/%)

# The self-checking programs of openxla/stablehlo: `make suite-stablehlo STABLEHLO=its/checkout`.
.PHONY: suite-stablehlo
suite-stablehlo: all $(VENV_READY)
	$(if $(STABLEHLO),$(PYTHON) tests/suites/stablehlo.py $(STABLEHLO) --fatmodel $(BUILD)/fatmodel \
		$(SUITE_FLAGS),@echo "skipped: the StableHLO suite needs STABLEHLO=a/checkout/of/openxla/stablehlo")

# The onnx package's own test models: about 1,900 packs, so not part of `make test`.
.PHONY: suite-onnx suite-onnx-sample
suite-onnx-sample: SUITE_FLAGS = --sample 300
suite-onnx suite-onnx-sample: all $(VENV_READY)
	$(PYTHON) tests/suites/onnx_nodes.py --fatmodel $(BUILD)/fatmodel $(SUITE_FLAGS)

# TensorFlow needs older releases of NumPy and protobuf than the other tests do.
TENSORFLOW_VENV ?= $(BUILD)/venv-tensorflow
$(TENSORFLOW_VENV)/ready: tests/suites/tensorflow_requirements.txt
	python3 -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile --no-deps --requirement $<
	touch $@

.PHONY: test-tensorflow
test-tensorflow: all $(VENV_READY) $(TENSORFLOW_VENV)/ready
	FATMODEL_TENSORFLOW_PYTHON=$(abspath $(TENSORFLOW_VENV))/bin/python FATMODEL_BUILD=$(abspath $(BUILD)) \
		$(PYTHON) -m pytest tests/e2e/test_tensorflow_recipe.py

FUZZ_SEEDS_onnx = $(shell $(PYTHON) -c 'import onnx; print(*onnx.__path__)')/backend/test/data/node
fuzz-onnx: FUZZ_FLAGS += -max_len=8192
fuzz-onnx: $(VENV_READY)

# The oldest and the newest releases of the training libraries that docs/forests.md lists. The
# newest need a later Python than Debian's, which comes from conda-forge.
RELEASES := $(BUILD)/releases
$(RELEASES)/oldest/bin/python:
	python3 -m venv $(RELEASES)/oldest

$(RELEASES)/newest/bin/python:
	$(CONDA_CREATE) --prefix $(abspath $(RELEASES))/newest python=3.13 pip

$(RELEASES)/%/ready: tests/suites/%_requirements.txt | $(RELEASES)/%/bin/python
	$(@D)/bin/python -m pip install --quiet --no-compile --no-deps --requirement $<
	touch $@

RELEASE_FAULT_oldest := $(SHARED)/faults/rows/sklearn_1_3_gradient_boosting.py
RELEASE_FAULT_newest := $(SHARED)/faults/rows/sklearn_1_10_categorical_tree.py

.PHONY: test-releases test-oldest test-newest
test-releases: test-oldest $(if $(MICROMAMBA),test-newest)
	@test -n "$(MICROMAMBA)" || echo "skipped: the newest releases, as micromamba is absent"

test-oldest test-newest: test-%: all python $(RELEASES)/%/ready
	FATMODEL_BUILD=$(abspath $(BUILD)) OMP_NUM_THREADS=1 $(RELEASES)/$*/bin/python -m pytest \
		tests/python/test_libraries.py tests/python/test_pipelines_random.py
	$(if $(wildcard $(RELEASE_FAULT_$*)),PYTHONPATH=$(abspath $(BUILD))/python \
		$(abspath $(RELEASES))/$*/bin/python $(SHARED)/faults/run.py $(RELEASE_FAULT_$*),\
		@echo "skipped: $(RELEASE_FAULT_$*), as it is absent")
