# `make test-dist` builds every wheel, and tries each in a root that holds only a C library, Python
# and NumPy. The parts of those roots are kept in $(ROOTS).
ROOTS := $(BUILD)/roots
CONDA_PYTHON := python=3.11.15
CONDA_x86_64 := linux-64
CONDA_aarch64 := linux-aarch64

# $(call conda,PLATFORM,PACKAGES,GLIBC THAT THEY MAY NEED)
define conda
rm -rf $(@D)
CONDA_OVERRIDE_GLIBC=$(or $(3),2.17) $(CONDA_CREATE) --no-pyc \
	--prefix $(abspath $(@D)) --platform $(1) $(2)
touch $@
endef

$(ROOTS)/glibc-%/ready:
	$(call conda,linux-64,--no-deps sysroot_linux-64=$* sysroot_linux-aarch64=$*,$*)

$(ROOTS)/python-windows/ready:
	$(call conda,win-64,$(CONDA_PYTHON))

$(ROOTS)/python-%/ready:
	$(call conda,$(CONDA_$*),$(CONDA_PYTHON) libstdcxx)

$(ROOTS)/musl-%/ready:
	wheels/debian.sh $(DEBIAN_$*) $(@D) musl

$(ROOTS)/glibc-names-%.so: tests/wheels/glibc_names.c | $(ROOTS)/musl-%/ready
	$*-linux-gnu-gcc $(WARNINGS) -shared -fPIC -nostdlib $< -o $@

$(ROOTS)/venv/ready: tests/wheels/requirements.txt
	python3 -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile --requirement $<
	touch $@

# Without micromamba, the tests that need these parts are skipped by name.
CONDA_PARTS := $(if $(MICROMAMBA),glibc-2.17 glibc-2.28 python-windows $(MACHINES:%=python-%))
ROOT_PARTS := $(patsubst %,$(ROOTS)/%/ready,venv $(CONDA_PARTS)) $(MACHINES:%=$(ROOTS)/glibc-names-%.so)

# A download mostly waits, so there are more jobs than processors, and the downloads come first.
.PHONY: test-dist deps-test-dist check-wheels
test-dist: deps-dist
	$(MAKE) -j$$(($(JOBS) + 3)) --output-sync=target $(WHEEL_TOOLS) $(WORK)/debian-$(OTHER_MACHINE)/ready \
		deps-test-dist $(ROOT_PARTS) all dist-files
	$(MAKE) check-wheels

deps-test-dist:
	@$(MAKE) --no-print-directory deps PACKAGES="git minisign qemu-user wine wine64"

check-wheels:
	FATMODEL_BUILD=$(abspath $(BUILD)) $(ROOTS)/venv/bin/python -m pytest -n $(E2E_JOBS) \
		--dist worksteal tests/wheels/check_*.py $(PYTEST_FLAGS)
