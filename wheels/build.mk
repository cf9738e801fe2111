# The wheels. Each is laid out in $(WORK)/NAME, as package/ and licenses/, and wrapped by hatchling.
WORK := $(BUILD)/wheel-work
MACHINE := $(shell uname -m)
MACHINES := x86_64 aarch64

# pip has the tools in an environment already, and names its Python.
ifdef WHEEL_PYTHON
WHEEL_ZIG := $(WHEEL_PYTHON) -m ziglang
else
WHEEL_PYTHON := $(abspath $(WORK))/venv/bin/python
WHEEL_ZIG := $(ZIG)
WHEEL_TOOLS := $(WORK)/venv/ready $(ZIG_READY)
endif

$(WORK)/venv/ready: wheels/requirements.txt
	python3 -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile --requirement $<
	touch $@

include wheels/runtime.mk wheels/packer.mk

# $(call wheel_rule,LAYOUT,DISTRIBUTION,TAG): hatchling takes a distribution's name only from
# pyproject.toml, so each layout gets a copy of that file.
define wheel_rule
$(WORK)/$(1)/wheel: $(WORK)/$(1)/ready pyproject.toml README.md wheels/hatch_build.py | $(WHEEL_TOOLS)
	rm -rf $$@
	ln -sf $(abspath README.md LICENSE include wheels) $$(@D)
	sed '/^name = /s/fatmodel/$(2)/' pyproject.toml > $$(@D)/pyproject.toml
	cd $$(@D) && FATMODEL_WHEEL_PLATFORM=$(3) $(WHEEL_PYTHON) -m hatchling build -t wheel -d wheel
endef

$(foreach platform,$(RUNTIME_PLATFORMS),$(eval \
	$(call wheel_rule,$(platform),fatmodel-runtime,$(or $(TAG_$(platform)),$(platform)))))
$(foreach platform,$(FULL_PLATFORMS),$(eval $(call wheel_rule,$(platform),fatmodel,$(platform))))

# $(call collect,FOLDER): copies the wheels that the target depends on.
collect = mkdir -p $(1) && cp $(addsuffix /*.whl,$(filter %/wheel,$^)) $(1)

.PHONY: wheel wheel-runtime dist dist-files deps-dist
wheel: $(WORK)/manylinux_2_28_$(MACHINE)/wheel wheel-runtime
	$(call collect,$(BUILD)/wheels)

wheel-runtime: $(WORK)/manylinux2014_$(MACHINE)/wheel
	$(call collect,$(BUILD)/wheels)

test-e2e: wheel-runtime

dist: deps-dist
	$(MAKE) -j$(JOBS) dist-files

dist-files: $(patsubst %,$(WORK)/%/wheel,$(FULL_PLATFORMS) $(RUNTIME_PLATFORMS))
	rm -rf $(BUILD)/dist
	$(call collect,$(BUILD)/dist)
	$(WHEEL_PYTHON) -m hatchling build -t sdist -d $(BUILD)/dist

deps-dist:
	@$(MAKE) --no-print-directory deps PACKAGES="$(BUILD_PACKAGES) $(MINGW_PACKAGES) \
		gcc-aarch64-linux-gnu libc6-dev-arm64-cross patchelf"
