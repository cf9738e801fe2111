# `make lint` checks everything. `make lint-c LINT_FILES="a.c b.h"` checks a few C files.
LINT_FILES ?= $(sort $(shell find include variants pack dispatch wheels tests bench docs \
	-name '*.[ch]' -o -name '*.cpp' 2> /dev/null))
PYTHON_SOURCES = $(sort $(shell find dispatch wheels bench docs -name '*.py' 2> /dev/null))

# These include a header that `fatmodel export` writes, so they can only be formatted.
NEEDS_EXPORT = $(shell grep -l '^.include "[a-z_]*\.h" /\* exported' $(LINT_FILES))
TIDY_FILES = $(filter-out $(NEEDS_EXPORT) $(FOREIGN_SOURCES),$(filter %.c,$(LINT_FILES)))
TIDY_KERNELS = $(filter $(wildcard variants/*/*.c),$(TIDY_FILES))
# $(call tidy,FILES,FLAGS)
tidy = @echo $(1) | xargs -r -P $(JOBS) -n 8 sh -c 'clang-tidy-$(LLVM_VERSION) --quiet "$$@" -- \
	$(subst ','\'',$(filter-out -MMD -MP,$(2))) -fno-caret-diagnostics' tidy

.PHONY: lint lint-layers lint-c lint-python format
lint: lint-layers lint-c lint-python

lint-layers:
	@python3 tests/layers.py

lint-c: $(GEN)/onnx.pb-c.h $(KERNELS)/x86-64-v3.flags
	@clang-format-$(LLVM_VERSION) --dry-run --Werror $(LINT_FILES)
	$(call tidy,$(filter-out $(TIDY_KERNELS),$(TIDY_FILES)),$(PACK_CFLAGS) $(TIDY_CFLAGS))
	$(call tidy,$(TIDY_KERNELS),$(KERNEL_CFLAGS) $(file < $(KERNELS)/x86-64-v3.flags))

lint-python: $(VENV_READY)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy $(PYTHON_SOURCES)

format: $(VENV_READY)
	@clang-format-$(LLVM_VERSION) -i $(LINT_FILES)
	$(VENV)/bin/ruff format .
