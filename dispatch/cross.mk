# The runtime for other machines. This line
#
#     $(eval $(call cross_runtime,NAME,SYSTEM,COMPILER,ARCHIVER,COMMAND'S LINK FLAGS,TOOLS' TARGET))
#
# gives rules for these files in $(BUILD)/NAME. The last two arguments may be left out.
#
#     SYSTEM    command        loader                              Python's extension
#     linux     fatmodel       libfatmodel.a, libfatmodel.so       _native.abi3.so
#     macos     fatmodel       libfatmodel.a, libfatmodel.dylib    _native.abi3.so
#     windows   fatmodel.exe   libfatmodel.a, fatmodel.dll         _native.pyd
#
# CROSS_LDFLAGS=-s strips them as they are linked, which keeps a macOS signature valid.
CROSS_LDFLAGS ?=
AARCH64_CC ?= aarch64-linux-gnu-gcc
AARCH64_AR ?= aarch64-linux-gnu-ar
MINGW ?= x86_64-w64-mingw32-
MINGW_PACKAGES := gcc-mingw-w64-x86-64-win32 libxxhash-dev libicu-dev libjsmn-dev
ZIG_VERSION := 0.13.0
ZIG_VENV ?= $(BUILD)/venv-zig
ZIG_READY := $(ZIG_VENV)/ready
ZIG := $(ZIG_VENV)/bin/python -m ziglang

COMMAND_linux := fatmodel
LIBRARY_linux := libfatmodel.so
EXTENSION_linux := _native.abi3.so
LIBS_linux := -Wl,--gc-sections,-z,noexecstack -lm -pthread
LIBRARY_FLAGS_linux := -Wl,-soname,$(SONAME),-Bsymbolic
EXTENSION_FLAGS_linux := -Wl,-Bsymbolic
CLIENT_CFLAGS_linux := -ffunction-sections -fdata-sections

COMMAND_macos := fatmodel
LIBRARY_macos := libfatmodel.dylib
EXTENSION_macos := _native.abi3.so
CFLAGS_macos := -D_DARWIN_C_SOURCE
LIBS_macos := -Wl,-dead_strip
LIBRARY_FLAGS_macos := -Wl,-install_name,@rpath/libfatmodel.dylib
EXTENSION_FLAGS_macos := -Wl,-undefined,dynamic_lookup

# The Universal C Runtime, in place of mingw's default, has C99's printf and shares its environment
# with Python. gcc would check formats against the older library, and Debian's winpthreads calls
# setjmp by its older name.
COMMAND_windows := fatmodel.exe
LIBRARY_windows := fatmodel.dll
EXTENSION_windows := _native.pyd
CFLAGS_windows := -D_UCRT -D__USE_MINGW_ANSI_STDIO=0 -D_FILE_OFFSET_BITS=64 -Wno-format
CLIENT_CFLAGS_windows := -include dispatch/support/system/windows_libc.h
LIBS_windows := -static -nodefaultlibs -Wl,--no-insert-timestamp,--gc-sections,--start-group \
	-lmingw32 -lmingwex -lwinpthread -lgcc -lgcc_eh -lucrt -lkernel32 -Wl,--end-group \
	-Wl,-u,__intrinsic_setjmpex,--defsym,_setjmp=__intrinsic_setjmpex
# The loader has no constructor and imports no variable, so it needs none of mingw's start-up code.
LIBRARY_FLAGS_windows = -nostartfiles -Wl,--entry=0,--disable-auto-import,--out-implib,$(@:.dll=.lib)
COMMAND_PARTS_windows := windows-manifest.o
LIBRARY_PARTS_windows := fatmodel.def
EXTENSION_PARTS_windows := python3.lib

NATIVE_SOURCES := $(sort $(wildcard dispatch/python/native/*.c))
# $(call cross_objects,NAME,SYSTEM,FOLDERS). spec_json.c needs json-c, and no client calls it.
cross_objects = $(patsubst %.c,$(BUILD)/$(1)/%.o,$(filter-out %/spec_json.c,\
	$(foreach folder,$(3),$(call system_sources,$(2),dispatch/$(folder)))))
# They need their own system's headers, so `make lint` only checks their format.
FOREIGN_SOURCES := $(wildcard dispatch/*/system/windows*.c dispatch/*/system/macos*.c)

define cross_runtime
$(BUILD)/$(1)/%.o: %.c | $(6)
	@mkdir -p $$(@D)
	$(3) $$(RUNTIME_CFLAGS) -DCLI_MINIMAL $(XXHASH_CFLAGS) $(CFLAGS) $(CFLAGS_$(2)) \
		$$(if $$(filter dispatch/loader/%,$$<),,$(CLIENT_CFLAGS_$(2))) $$(call size_flags,$$<) -c $$< -o $$@

$(BUILD)/$(1)/libfatmodel.a: $(call cross_objects,$(1),$(2),loader)
$(BUILD)/$(1)/libclients.a: $(call cross_objects,$(1),$(2),support bind rows)
$(BUILD)/$(1)/libfatmodel.a $(BUILD)/$(1)/libclients.a:
	rm -f $$@ && $(4) rcs $$@ $$^

$(BUILD)/$(1)/$(LIBRARY_$(2)): $(call cross_objects,$(1),$(2),loader) \
		$(addprefix $(BUILD)/$(1)/,$(LIBRARY_PARTS_$(2)))
	$(3) -shared $$(LIBRARY_FLAGS_$(2)) $$(CROSS_LDFLAGS) $$^ $(LIBS_$(2)) -o $$@

$(BUILD)/$(1)/$(COMMAND_$(2)): $(call cross_objects,$(1),$(2),cli) \
		$(addprefix $(BUILD)/$(1)/,$(COMMAND_PARTS_$(2)) libclients.a libfatmodel.a)
	$(3) $(5) $$(CROSS_LDFLAGS) $$^ $(LIBS_$(2)) -o $$@

$(NATIVE_SOURCES:%.c=$(BUILD)/$(1)/%.o): RUNTIME_CFLAGS += -isystem $(BUILD)/python-headers
$(NATIVE_SOURCES:%.c=$(BUILD)/$(1)/%.o): $(BUILD)/python-headers/pyconfig.h
$(BUILD)/$(1)/$(EXTENSION_$(2)): $(NATIVE_SOURCES:%.c=$(BUILD)/$(1)/%.o) \
		$(addprefix $(BUILD)/$(1)/,libclients.a libfatmodel.a $(EXTENSION_PARTS_$(2)))
	$(3) -shared $(EXTENSION_FLAGS_$(2)) $$(CROSS_LDFLAGS) $$^ $(LIBS_$(2)) -o $$@

$(BUILD)/$(1)/python3.lib: $(NATIVE_SOURCES:%.c=$(BUILD)/$(1)/%.o)
endef

$(BUILD)/python-headers/pyconfig.h: dispatch/python/native/portable/pyconfig.h
	rm -rf $(@D) && mkdir -p $(@D) && cp -RL $(PYTHON_INCLUDE)/. $(@D) && cp $< $@

$(BUILD)/%/windows-manifest.o: dispatch/cli/system/windows.rc dispatch/cli/system/windows.manifest
	@mkdir -p $(@D)
	$(MINGW)windres $< -o $@

# The DLL exports what the header declares.
$(BUILD)/%/fatmodel.def: include/fatmodel.h
	@mkdir -p $(@D)
	{ echo 'LIBRARY fatmodel.dll'; echo EXPORTS; \
		grep -zoP '\nFM_API [^(;]*\K\bfm_\w+(?=\()' $< | tr '\0' '\n'; } > $@

# python3.dll has the stable ABI, so an import library needs only the names that the objects use.
$(BUILD)/%/python3.lib:
	{ echo EXPORTS; $(MINGW)nm -u $^ | sed -n 's/.* __imp_\(_\?Py.*\)/\1/p' | sort -u; } > $(@:.lib=.def)
	$(MINGW)dlltool -D python3.dll -d $(@:.lib=.def) -t $(@:.lib=) -l $@

$(ZIG_READY):
	python3 -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile ziglang==$(ZIG_VERSION)
	touch $@

.PHONY: mingw
mingw:
	@$(MAKE) --no-print-directory deps PACKAGES='$(MINGW_PACKAGES)'

$(eval $(call cross_runtime,aarch64,linux,$(AARCH64_CC),$(AARCH64_AR),-static))
$(eval $(call cross_runtime,musl,linux,musl-gcc,$(AR),-static))
$(eval $(call cross_runtime,windows,windows,$(MINGW)gcc,$(MINGW)ar,,mingw))
$(eval $(call cross_runtime,macos-arm64,macos,$(ZIG) cc -target aarch64-macos.11.0,$(ZIG) ar,,$(ZIG_READY)))
$(eval $(call cross_runtime,macos-x86_64,macos,$(ZIG) cc -target x86_64-macos.11.0,$(ZIG) ar,,$(ZIG_READY)))
$(BUILD)/windows/windows-manifest.o: | mingw

.PHONY: aarch64 musl windows macos
aarch64 musl: %: $(BUILD)/%/fatmodel $(BUILD)/%/libfatmodel.a
windows: $(BUILD)/windows/fatmodel.exe $(BUILD)/windows/fatmodel.dll
macos: $(foreach arch,arm64 x86_64,$(addprefix $(BUILD)/macos-$(arch)/,fatmodel libfatmodel.dylib))

test-e2e: musl

# The files of tests/ports are not named test_*, so `make test` needs none of these tools.
PORTS_FILES = windows macos $(BUILD)/windows/_native.pyd $(BUILD)/macos-arm64/_native.abi3.so \
	$(BUILD)/macos-x86_64/_native.abi3.so
.PHONY: test-ports lint-ports
test-ports:
	$(MAKE) deps
	$(MAKE) deps PACKAGES='$(MINGW_PACKAGES) wine wine64'
	$(MAKE) -j$(JOBS) venv all $(PORTS_FILES) lint-ports
	FATMODEL_BUILD=$(abspath $(BUILD)) OMP_NUM_THREADS=1 $(PYTHON) -m pytest tests/ports/check_*.py $(PYTEST_FLAGS)

lint-ports: mingw $(ZIG_READY)
	$(call tidy,$(wildcard dispatch/*/system/windows*.c),--target=x86_64-w64-mingw32 $(HOSTED_CFLAGS) \
		$(CFLAGS_windows) $(CLIENT_CFLAGS_windows))
	$(call tidy,$(wildcard dispatch/*/system/macos*.c),--target=arm64-apple-macos11 $(HOSTED_CFLAGS) \
		-isystem $(ZIG_VENV)/lib/*/site-packages/ziglang/lib/libc/include/any-macos-any)
