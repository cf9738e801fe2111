# The Python package. `make python` lays it out in $(BUILD)/python, which PYTHONPATH can name.
# That packer uses the system's LLVM; wheels/ builds one that needs none.
PYTHON_INCLUDE ?= $(shell python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')
PYTHON_FILES := $(wildcard $(addprefix dispatch/python/fatmodel/,*.py *.pyi py.typed))
NATIVE_OBJECTS := $(patsubst %.c,$(BUILD)/runtime/%.o,$(wildcard dispatch/python/native/*.c))
STRIP ?= strip

$(NATIVE_OBJECTS): RUNTIME_CFLAGS += -isystem $(PYTHON_INCLUDE)
TIDY_CFLAGS += -isystem $(PYTHON_INCLUDE)

$(BUILD)/_native.abi3.so: $(NATIVE_OBJECTS) $(BUILD)/runtime/dispatch/support/parallel.o \
		$(addprefix $(BUILD)/runtime/dispatch/support/,crew.o sizes.o shape.o) \
		$(BUILD)/runtime/dispatch/support/system/posix_processors.o \
		$(BUILD)/runtime/dispatch/support/cpu_quota.o $(BUILD)/libfatmodel-rows.a \
		$(BUILD)/libfatmodel-bind.a $(BUILD)/libfatmodel.a
	$(CC) -shared -Wl,--exclude-libs,ALL,-z,noexecstack $(LDFLAGS) $^ -pthread -o $@

PACKAGE := $(BUILD)/python/fatmodel
.PHONY: python
python: $(addprefix $(PACKAGE)/,$(notdir $(PYTHON_FILES)) _native.abi3.so bin/fatmodel bin/fatmodel-pack)

$(PACKAGE)/%: dispatch/python/fatmodel/%
	@install -D -m 644 $< $@

$(PACKAGE)/_native.abi3.so: $(BUILD)/_native.abi3.so
	@install -D -s --strip-program=$(STRIP) $< $@

$(PACKAGE)/bin/%: $(BUILD)/%
	@install -D -s --strip-program=$(STRIP) $< $@

test-e2e: python
