# The loader and the command line. Neither needs LLVM.
AARCH64_CC ?= aarch64-linux-gnu-gcc
AARCH64_AR ?= aarch64-linux-gnu-ar
# xxHash and ICU's UTF-8 macros are used as headers, which a cross compiler finds after its own.
XXHASH_CFLAGS ?= -idirafter /usr/include

LOADER_SOURCES := $(sort $(wildcard dispatch/loader/*.c)) \
	$(addprefix dispatch/loader/system/,posix.c linux.c)
SUPPORT_SOURCES := $(call sources_in,dispatch/support)
CLI_SOURCES := $(sort $(wildcard dispatch/cli/*.c) $(SUPPORT_SOURCES) \
	$(filter-out %/spec_json.c,$(wildcard dispatch/bind/*.c)))
MINIMAL_CLI_SOURCES := $(CLI_SOURCES)
LOADER_OBJECTS := $(LOADER_SOURCES:%.c=$(BUILD)/runtime/%.o)
CLI_OBJECTS := $(CLI_SOURCES:%.c=$(BUILD)/runtime/%.o)
CLI_LIBS := -lcpuinfo -ljson-c -lm -pthread
RUNTIME_CFLAGS := $(HOSTED_CFLAGS) -fPIC -fvisibility=hidden
SONAME := libfatmodel.so.0

# Opening spends its time in the system and in the hash, so the rest of it is built for size.
size_flags = $(if $(filter-out %/call.c %/hash.c %/hash_v3.c,$(filter dispatch/loader/%,$(1))),\
	-Os -fno-asynchronous-unwind-tables)

$(BUILD)/runtime/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(call size_flags,$<) -c $< -o $@

$(BUILD)/libfatmodel.a: $(LOADER_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/libfatmodel.so: $(LOADER_OBJECTS)
	$(CC) -shared -Wl,-soname,$(SONAME),-z,defs,-z,noexecstack,-Bsymbolic $(LDFLAGS) $^ -o $@
	ln -sf $(@F) $(BUILD)/$(SONAME)

$(BUILD)/fatmodel: $(CLI_OBJECTS) $(BUILD)/libfatmodel.a
	$(CC) $(LDFLAGS) $^ $(CLI_LIBS) -o $@

# A static loader and minimal command line in $(BUILD)/$(1), built by compiler $(2), archiver $(3).
define static_runtime
$(BUILD)/$(1)/%.o: %.c
	@mkdir -p $$(@D)
	$(2) $(RUNTIME_CFLAGS) -DCLI_MINIMAL $(XXHASH_CFLAGS) $(CFLAGS) $$(call size_flags,$$<) -c $$< -o $$@

$(BUILD)/$(1)/libfatmodel.a: $(LOADER_SOURCES:%.c=$(BUILD)/$(1)/%.o)
	rm -f $$@ && $(3) rcs $$@ $$^

$(BUILD)/$(1)/fatmodel: $(MINIMAL_CLI_SOURCES:%.c=$(BUILD)/$(1)/%.o) $(BUILD)/$(1)/libfatmodel.a
	$(2) -static $$^ -lm -pthread -o $$@
endef

$(eval $(call static_runtime,aarch64,$(AARCH64_CC),$(AARCH64_AR)))
$(eval $(call static_runtime,musl,musl-gcc,$(AR)))

.PHONY: runtime aarch64 musl
runtime: $(BUILD)/fatmodel $(BUILD)/libfatmodel.a $(BUILD)/libfatmodel.so
aarch64: $(BUILD)/aarch64/fatmodel $(BUILD)/aarch64/libfatmodel.a
musl: $(BUILD)/musl/fatmodel $(BUILD)/musl/libfatmodel.a

test-e2e: musl

# Seeds for `make fuzz`. The archive fuzzer makes its own, which must fit its inputs.
FUZZ_SEEDS_host := tests/fixtures/hosts
FUZZ_SEEDS_archive := -len_control=0 -max_len=4096
