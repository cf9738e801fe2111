# The loader and the command line. Neither needs LLVM.
# xxHash, jsmn and ICU's UTF-8 macros are used as headers, which a cross compiler finds after its own.
XXHASH_CFLAGS ?= -idirafter /usr/include

# In a folder named system/, the start of a file's name says which systems it is for.
FILES_linux := linux posix
FILES_macos := macos posix elsewhere
FILES_windows := windows elsewhere
# $(call system_sources,SYSTEM,FOLDER)
system_sources = $(sort $(wildcard $(2)/*.c $(FILES_$(1):%=$(2)/system/%*.c)))

LOADER_SOURCES := $(call system_sources,linux,dispatch/loader)
SUPPORT_SOURCES := $(call system_sources,linux,dispatch/support)
ROWS_SOURCES := $(sort $(wildcard dispatch/rows/*.c)) dispatch/support/decimal.c
CLI_SOURCES := $(sort $(call system_sources,linux,dispatch/cli) $(SUPPORT_SOURCES) $(ROWS_SOURCES) \
	$(filter-out %/spec_json.c,$(wildcard dispatch/bind/*.c)))
LOADER_OBJECTS := $(LOADER_SOURCES:%.c=$(BUILD)/runtime/%.o)
CLI_OBJECTS := $(CLI_SOURCES:%.c=$(BUILD)/runtime/%.o)
CLI_LIBS := -lcpuinfo -lm -pthread
RUNTIME_CFLAGS := $(HOSTED_CFLAGS) -fPIC -fvisibility=hidden
SONAME := libfatmodel.so.0

# Opening spends its time in the system and in the hash, so the rest of it is built for size.
size_flags = $(if $(filter-out %/call.c %/hash.c %/hash_v3.c,$(filter dispatch/loader/%,$(1))),\
	-Os -fno-asynchronous-unwind-tables -fno-unwind-tables)

$(BUILD)/runtime/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(RUNTIME_CFLAGS) $(CPPFLAGS) $(CFLAGS) $(call size_flags,$<) -c $< -o $@

$(BUILD)/libfatmodel.a: $(LOADER_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/libfatmodel.so: $(LOADER_OBJECTS)
	$(CC) -shared -Wl,-soname,$(SONAME),-z,defs,-z,noexecstack,-Bsymbolic $(LDFLAGS) $^ -o $@
	ln -sf $(@F) $(BUILD)/$(SONAME)

# Only this build of the command, and that of the full wheel, check hashes and signatures.
$(BUILD)/runtime/dispatch/cli/trust.o: RUNTIME_CFLAGS += -DCLI_HAS_SODIUM
TIDY_CFLAGS += -DCLI_HAS_SODIUM

$(BUILD)/fatmodel: $(CLI_OBJECTS) $(BUILD)/runtime/dispatch/trust/minisign.o $(BUILD)/libfatmodel.a
	$(CC) $(LDFLAGS) $^ $(CLI_LIBS) -lsodium -o $@

.PHONY: loader runtime
loader: $(BUILD)/libfatmodel.a $(BUILD)/libfatmodel.so
runtime: loader $(BUILD)/fatmodel

include dispatch/cross.mk

# Seeds for `make fuzz`. The archive fuzzer makes its own, which must fit its inputs.
FUZZ_SEEDS_host := tests/fixtures/hosts
FUZZ_SEEDS_archive := -len_control=0 -max_len=4096
