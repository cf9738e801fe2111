# The layouts of fatmodel_runtime: the package, its extension and the command, for each platform.
# Zig is clang with the headers and link libraries of every glibc release, of musl and of macOS.

ZIG_FOLDER = "$$($(firstword $(WHEEL_ZIG)) -c 'import ziglang; print(*ziglang.__path__)')"

# $(call runtime_notices,FOLDER,PLATFORM): for the libraries that are headers, and the compiler's own.
define runtime_notices
mkdir $(1)
sed '/\*\//q' /usr/include/xxhash.h > $(1)/xxhash.txt
cp /usr/share/doc/libicu-dev/copyright $(1)/icu.txt
cp /usr/share/doc/libjsmn-dev/copyright $(1)/jsmn.txt
cp $(if $(filter win%,$(2)),/usr/share/doc/mingw-w64-common/copyright $(1)/mingw-w64.txt,\
	$(ZIG_FOLDER)/LICENSE $(1)/zig.txt)
$(if $(filter musl%,$(2)),cp $(ZIG_FOLDER)/lib/libc/musl/COPYRIGHT $(1)/musl.txt)
endef

# $(call runtime_layout,PLATFORM,SYSTEM,FOLDER OF ITS CROSS BUILD,LAST STEP, RUN IN THE PACKAGE)
define runtime_layout
RUNTIME_PLATFORMS += $(1)
$(WORK)/$(1)/ready: $(addprefix $(3)/,$(EXTENSION_$(2)) $(COMMAND_$(2))) $(PYTHON_FILES)
	rm -rf $$(@D)/package $$(@D)/licenses
	install -D -m 644 -t $$(@D)/package $(PYTHON_FILES) $$<
	install -D -t $$(@D)/package/bin $(3)/$(COMMAND_$(2))
	$(if $(4),cd $$(@D)/package && $(4))
	$$(call runtime_notices,$$(@D)/licenses,$(1))
	touch $$@
endef

# $(call libgcc,MACHINE). Zig's own helpers are one object, so a single 128-bit division would also
# replace the C library's memcpy with a loop over bytes. Those of gcc come one by one.
libgcc = $(shell $(1)-linux-gnu-gcc -print-libgcc-file-name)

# $(call linux_runtime,PLATFORM,MACHINE,ZIG'S NAME OF THE C LIBRARY,LAST STEP)
define linux_runtime
$(call cross_runtime,wheel-work/$(1)/built,linux,$(WHEEL_ZIG) cc -target $(2)-linux-$(3) -s,$\
	$(WHEEL_ZIG) ar,,$(WHEEL_TOOLS))
$(WORK)/$(1)/built/%: CROSS_LDFLAGS = -O2 $$(call libgcc,$(2))
$(call runtime_layout,$(1),linux,$(WORK)/$(1)/built,$(4))
endef

# Zig links a program statically with musl, which it would first compile, unless some input is a
# shared library. So the command gets an empty one, which is then taken out again.
$(WORK)/musllinux_1_2_%/libempty.so: | $(WHEEL_TOOLS)
	@mkdir -p $(@D)
	touch $(@D)/empty.c
	$(WHEEL_ZIG) cc -target $*-linux-musl -O2 -s -shared -Wl,-soname,$(@F) $(@D)/empty.c -o $@

# auditwheel knows musl only by Alpine's name for it.
$(foreach machine,$(MACHINES),\
	$(eval TAG_manylinux2014_$(machine) := manylinux2014_$(machine).manylinux_2_17_$(machine)) \
	$(eval $(call linux_runtime,manylinux2014_$(machine),$(machine),gnu.2.17)) \
	$(eval $(call linux_runtime,musllinux_1_2_$(machine),$(machine),musl,\
		patchelf --remove-needed libempty.so bin/fatmodel && \
		patchelf --replace-needed libc.so libc.musl-$(machine).so.1 _native.abi3.so bin/fatmodel)) \
	$(eval $(WORK)/musllinux_1_2_$(machine)/built/fatmodel: $(WORK)/musllinux_1_2_$(machine)/libempty.so))
$(addprefix $(WORK)/musllinux_1_2_aarch64/built/,fatmodel _native.abi3.so): \
	$(WORK)/musllinux_1_2_aarch64/built/wheels/musl_getauxval.o

# These hold the very builds that `make test-ports` checks. llvm-strip signs a macOS file again.
$(foreach arch,arm64 x86_64,$(eval \
	$(call runtime_layout,macosx_11_0_$(arch),macos,$(BUILD)/macos-$(arch),\
		llvm-strip-$(LLVM_VERSION) -x _native.abi3.so bin/*)))
$(eval $(call runtime_layout,win_amd64,windows,$(BUILD)/windows,\
	SOURCE_DATE_EPOCH=0 $(MINGW)strip _native.pyd bin/*))
