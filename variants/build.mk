# Each folder here is a kernel library. It becomes one bitcode module for each kind of target.
KERNELS := $(BUILD)/kernels
KERNEL_LIBRARIES := $(sort $(foreach source,$(wildcard variants/*/*.c),$(word 2,$(subst /, ,$(source)))))
# The table's column `kernels` is a row's third string. All 32-bit targets share one more kind.
VARIANT_KINDS := $(sort $(shell awk -F'"' '/^ *X."/ { print $$6 }' variants/table.h))
KERNEL_KINDS := $(VARIANT_KINDS) arm32

# Code generation adds frame pointers, landing pads and tuning to the linked module.
KERNEL_CFLAGS := $(COMMON_CFLAGS) -O2 -ffreestanding -nostdlibinc -fno-math-errno -fsigned-char \
	-fPIC -fvisibility=hidden -fno-stack-protector -fno-asynchronous-unwind-tables -fno-ident \
	-fno-omit-frame-pointer -Wno-psabi

# The forest kernels are scalar where that measured faster than building vectors lane by lane.
$(foreach kind,$(KERNEL_KINDS),$(KERNELS)/$(kind)/forest/% $(KERNELS)/$(kind)/contributions/%): \
	LIBRARY_CFLAGS := -fno-slp-vectorize
# This keeps the loops that LLVM vectorises to MOST_ROW_VECTOR_BYTES of forest/layout.h.
ROW_SOURCES := leaves predict reach scan totals walk
$(foreach kind,$(KERNEL_KINDS),$(ROW_SOURCES:%=$(KERNELS)/$(kind)/forest/%.part.bc)): \
	WIDTH_CFLAGS := -mprefer-vector-width=256
# The tensor compiler widens these functions itself, and can only do that to scalar code.
$(foreach kind,$(KERNEL_KINDS),$(KERNELS)/$(kind)/math/% $(KERNELS)/$(kind)/tensor/%): \
	LIBRARY_CFLAGS := -fno-slp-vectorize -fno-vectorize

$(KERNELS)/print_flags: variants/print_flags.c variants/target.c variants/target.h \
		variants/table.h variants/cpu_features.h
	@mkdir -p $(@D)
	$(LINK) -std=c11 $(WARNINGS) -I. -Iinclude $(filter %.c,$^) -o $@

$(KERNELS)/%.flags: $(KERNELS)/print_flags
	$< $* > $@

define kernel_kind
$(KERNELS)/$(1)/%.part.bc: variants/%.c $(KERNELS)/$(1).flags
	@mkdir -p $$(@D)
	$(COMPILE) $(KERNEL_CFLAGS) $$(LIBRARY_CFLAGS) $$$$(cat $(KERNELS)/$(1).flags) \
		$$(WIDTH_CFLAGS) -emit-llvm -c $$< -o $$@

# The helpers are also kept as machine code, which saves compiling them for every archive.
$(KERNELS)/$(1)/runtime.o: $(KERNELS)/$(1)/runtime.bc
	$(CLANG) -O2 -ffp-contract=off -fPIC -ffunction-sections -fdata-sections -Qunused-arguments \
		$$$$(cat $(KERNELS)/$(1).flags) -Xclang -disable-llvm-passes -c $$< -o $$@
endef

define kernel_library
$(KERNELS)/$(1)/$(2).bc: $(patsubst variants/%.c,$(KERNELS)/$(1)/%.part.bc,$(wildcard variants/$(2)/*.c))
	llvm-link-$(LLVM_VERSION) $$^ -o $$@
KERNEL_FILES += $(1)/$(2).bc
endef

KERNEL_FILES := $(VARIANT_KINDS:%=%/runtime.o)
$(foreach kind,$(KERNEL_KINDS),$(eval $(call kernel_kind,$(kind))) \
	$(foreach library,$(KERNEL_LIBRARIES),$(eval $(call kernel_library,$(kind),$(library)))))

$(KERNELS)/embedded.o: variants/embed.S $(KERNEL_FILES:%=$(KERNELS)/%)
	$(CLANG) -I$(KERNELS) '-DFILES=$(KERNEL_FILES:%=%,)' -c $< -o $@
