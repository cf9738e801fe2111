# The newest releases of the libraries whose graphs we read, each in an environment of its own.
# uv installs them, since pip takes minutes over PyTorch's gigabytes.
UV := $(BUILD)/venv-uv/bin/uv
TORCH_VENV ?= $(BUILD)/venv-torch
NEWEST_GRAPHS_VENV ?= $(BUILD)/venv-newest-graphs
PYTEST_IN = FATMODEL_BUILD=$(abspath $(BUILD)) OMP_NUM_THREADS=1 $(1)/bin/python -m pytest

.PHONY: uv
uv: $(UV)

$(UV):
	python3 -m venv $(BUILD)/venv-uv
	$(@D)/python -m pip install --quiet uv==0.13.15

# PyPI has no PyTorch for the CPU alone, and it does not start without most of CUDA's libraries.
INSTALL_TORCH = python3 -m venv --without-pip $(1) && $(UV) pip install --quiet --native-tls \
	--python $(1)/bin/python --excludes tests/newest/torch_excludes.txt --requirement $(2)

$(BUILD)/venv-torch/ready: tests/newest/torch_requirements.txt | $(UV)
	$(call INSTALL_TORCH,$(@D),$<)
	touch $@

# The newest JAX needs a later Python than Debian 12's, which conda-forge has.
$(BUILD)/venv-newest-graphs/ready: tests/newest/graphs_requirements.txt | $(UV)
	$(CONDA_CREATE) --prefix $(abspath $(@D)) python=3.13
	$(UV) pip install --quiet --native-tls --python $(@D)/bin/python --requirement $<
	touch $@

.PHONY: test-torch test-newest-graphs
test-torch: all python $(filter $(BUILD)/%,$(TORCH_VENV)/ready)
	$(call PYTEST_IN,$(TORCH_VENV)) tests/newest/test_torch.py
	$(call PYTEST_IN,$(TORCH_VENV)) tests/manual/check_samples.py -k needs_torch

ifeq ($(MICROMAMBA),)
test-newest-graphs:
	@echo "skipped: the newest JAX and TensorFlow, as micromamba is absent"
else
test-newest-graphs: all python $(filter $(BUILD)/%,$(NEWEST_GRAPHS_VENV)/ready)
	$(call PYTEST_IN,$(NEWEST_GRAPHS_VENV)) tests/newest/test_printed.py
	$(call PYTEST_IN,$(NEWEST_GRAPHS_VENV)) tests/manual/check_samples.py -k needs_tensorflow
endif
