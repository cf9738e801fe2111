# The layouts of the full wheel. Its packer is made of Debian's static libraries, linked for glibc 2.28.
FULL_PLATFORMS := $(MACHINES:%=manylinux_2_28_%)
STATIC_PACKAGES := llvm-$(LLVM_VERSION)-dev liblld-$(LLVM_VERSION)-dev libstdc++-12-dev libgcc-12-dev \
	zlib1g-dev libzstd-dev libarchive-dev libxxhash-dev libjson-c-dev libprotobuf-c-dev libsodium-dev
FULL_NOTICES := $(filter-out libgcc-12-dev libxxhash-dev,$(STATIC_PACKAGES)) libzydis-dev libzycore-dev \
	libcpuinfo-dev libonnx-dev

# For the other machine, those packages are unpacked into a folder.
DEBIAN_x86_64 := amd64
DEBIAN_aarch64 := arm64
debian_root = $(if $(filter $(MACHINE),$(1)),,$(WORK)/debian-$(1))
$(WORK)/debian-%/ready: wheels/packer.mk
	wheels/debian.sh $(DEBIAN_$*) $(@D) $(STATIC_PACKAGES) liblld-$(LLVM_VERSION) libzydis4.0 libcpuinfo0

LLVM_ARCHIVES = liblldELF.a liblldCommon.a $(filter-out libPolly%,$(shell \
	$(LLVM_ROOT)/bin/llvm-config --link-static --libnames x86 aarch64 arm lto option passes irreader))
# Debian has no static Zydis, and libm is part of the C library.
PACK_ARCHIVES := $(patsubst -l%,lib%.a,$(filter-out -lLLVM% -lZydis -lm,$(filter -l%,$(PACK_LIBS))) -lz -lzstd)
FULL_LDFLAGS = -O2 -s -pie -Wl,--gc-sections,-z,noexecstack,-rpath,'$$ORIGIN'
BUILT_IN_OBJECTS := $(addsuffix .o,$(basename $(wildcard wheels/packer/*.c wheels/packer/*.cpp)))
# The command's other objects are those of the runtime wheel.
FULL_COMMAND_SOURCES := $(shell grep -l 'CLI_MINIMAL\|CLI_HAS_SODIUM' $(CLI_SOURCES)) $(wildcard dispatch/trust/*.c)

# $(call notices,LAYOUT,DEBIAN PACKAGES): their notices, and the licences that those refer to.
define notices
for package in $(2); do cp /usr/share/doc/$$package/copyright $(1)/licenses/$$package.txt || exit; done
cd $(1)/licenses && grep -oh '/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]' *.txt | sort -u | \
	xargs -r cp -t .
endef

# $(call full_platform,MACHINE,LAYOUT,FOLDER OF THE PACKER'S OBJECTS,ROOT OF DEBIAN'S PACKAGES)
define full_platform
$(2)/%: LIBS := $(4)/usr/lib/$(1)-linux-gnu
$(2)/%: OLD_CC := $(WHEEL_ZIG) cc -target $(1)-linux-gnu.2.28

$(3)/wheels/%.o: wheels/%.cpp | $(if $(4),$(4)/ready)
	@mkdir -p $$(@D)
	$(COMPILE) --target=$(1)-linux-gnu -std=c++17 -O2 -fPIE -Wall -Wextra -Werror -nostdinc++ \
		$(addprefix -isystem ,$(LLVM_ROOT)/include /usr/include/c++/12 \
		$(4)/usr/include/$(1)-linux-gnu/c++/12) -c $$< -o $$@

$(2)/packer_main.o: $(3)/pack/command/main.o
	@mkdir -p $$(@D)
	llvm-objcopy-$(LLVM_VERSION) --redefine-sym main=packer_main $$< $$@

$(2)/fatmodel-pack: $(2)/packer_main.o $(addprefix $(3)/,$(BUILT_IN_OBJECTS) libpack.a) \
		$(2)/embedded.o $(WORK)/manylinux2014_$(1)/built/libfatmodel.a
	$$(OLD_CC) $$(FULL_LDFLAGS) $$^ \
		$$(addprefix $(4)$(LLVM_ROOT)/lib/,$$(LLVM_ARCHIVES)) \
		$$(addprefix $$(LIBS)/,$(PACK_ARCHIVES)) $$(LIBS)/libZydis.so.4.0 \
		$(patsubst %,$(4)/usr/lib/gcc/$(1)-linux-gnu/12/lib%.a,stdc++ gcc_eh gcc) -o $$@

$(2)/embedded.o: $(KERNELS)/embedded.o
	@mkdir -p $$(@D)
	$(CLANG) --target=$(1)-linux-gnu -I$(KERNELS) '-DFILES=$(KERNEL_FILES:%=%,)' -c variants/embed.S -o $$@

# Unlike the runtime wheel's, this command names the processor and checks signatures.
$(2)/objects/%.o: %.c | $(WHEEL_TOOLS)
	@mkdir -p $$(@D)
	$$(OLD_CC) $(RUNTIME_CFLAGS) -DCLI_HAS_SODIUM $(XXHASH_CFLAGS) -O2 -c $$< -o $$@

$(2)/libcpuinfo.so.0: wheels/lower_glibc.py | $(WHEEL_TOOLS) $(if $(4),$(4)/ready)
	@mkdir -p $$(@D)
	$(WHEEL_PYTHON) $$< $$(LIBS)/$$(@F) $$@

$(2)/command: $(FULL_COMMAND_SOURCES:%.c=$(2)/objects/%.o) $(2)/libcpuinfo.so.0 \
		$(patsubst %.c,$(WORK)/manylinux2014_$(1)/built/%.o,\
			$(filter-out $(FULL_COMMAND_SOURCES),$(filter dispatch/cli/%,$(CLI_SOURCES)))) \
		$(addprefix $(WORK)/manylinux2014_$(1)/built/,libclients.a libfatmodel.a)
	$$(OLD_CC) $$(FULL_LDFLAGS) $$^ $$(LIBS)/libsodium.a $$(call libgcc,$(1)) -o $$@

$(2)/ready: $(WORK)/manylinux2014_$(1)/ready $(2)/fatmodel-pack $(2)/command
	rm -rf $$(@D)/package $$(@D)/licenses
	cp -r $$(<D)/package $$(<D)/licenses $$(@D)
	install $$(@D)/command $$(@D)/package/bin/fatmodel
	install $$(@D)/fatmodel-pack $$(@D)/libcpuinfo.so.0 $$(LIBS)/libZydis.so.4.0 $$(@D)/package/bin
	$$(call notices,$$(@D),$(FULL_NOTICES))
	touch $$@
endef

# This machine's objects are those of `make all`. char is signed in both, so that they pack alike.
OTHER_MACHINE := $(filter-out $(MACHINE),$(MACHINES))
$(eval $(call pack_flavour,$(WORK)/cross,--target=$(OTHER_MACHINE)-linux-gnu $(XXHASH_CFLAGS) -O2))
$(foreach machine,$(MACHINES),$(eval $(call full_platform,$(machine),$(WORK)/manylinux_2_28_$(machine),$\
	$(if $(filter $(MACHINE),$(machine)),$(PLAIN),$(WORK)/cross),$(call debian_root,$(machine)))))
