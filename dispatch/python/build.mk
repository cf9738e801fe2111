# The Python package. `make python` lays it out in $(BUILD)/python, which PYTHONPATH can name, and
# backend/fatmodel_backend.py makes wheels of that.
PYTHON_INCLUDE ?= $(shell python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')
PYTHON_FILES := $(notdir $(wildcard $(addprefix dispatch/python/fatmodel/,*.py *.pyi py.typed)))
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

# The command line of the runtime-only wheel needs no library but libc.
$(BUILD)/minimal/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_CFLAGS) -DCLI_MINIMAL $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(BUILD)/minimal/fatmodel: $(MINIMAL_CLI_SOURCES:%.c=$(BUILD)/minimal/%.o) $(BUILD)/libfatmodel.a
	$(CC) $(LDFLAGS) $^ -lm -pthread -o $@

# $(call python_package,TARGET,FOLDER OF THE PROGRAMS,PROGRAMS)
define python_package
.PHONY: $(1)
$(1): $(addprefix $(BUILD)/$(1)/fatmodel/,$(PYTHON_FILES) _native.abi3.so $(addprefix bin/,$(3)))

$(BUILD)/$(1)/fatmodel/%: dispatch/python/fatmodel/%
	@install -D -m 644 $$< $$@

$(BUILD)/$(1)/fatmodel/_native.abi3.so: $(BUILD)/_native.abi3.so
	@install -D -s --strip-program=$(STRIP) $$< $$@

$(BUILD)/$(1)/fatmodel/bin/%: $(2)/%
	@install -D -s --strip-program=$(STRIP) $$< $$@
endef

$(eval $(call python_package,python,$(BUILD),fatmodel fatmodel-pack))
$(eval $(call python_package,python-runtime,$(BUILD)/minimal,fatmodel))

WHEEL := python3 -B dispatch/python/backend/fatmodel_backend.py

.PHONY: wheel wheel-runtime
wheel: python wheel-runtime
	@$(WHEEL) fatmodel $(BUILD)/python $(BUILD)/wheels

wheel-runtime: python-runtime
	@$(WHEEL) fatmodel-runtime $(BUILD)/python-runtime $(BUILD)/wheels

test-e2e: python python-runtime
