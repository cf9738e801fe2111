# fatmodel-pack. All but its main goes into a static library, which the tests link too.
LLVM_ROOT := /usr/lib/llvm-$(LLVM_VERSION)
ONNX_PROTO := /usr/include/onnx/onnx.proto
GEN := $(BUILD)/gen
VECTOR_BYTES := 16

PACK_CFLAGS := $(HOSTED_CFLAGS) -I$(GEN) -isystem $(LLVM_ROOT)/include \
	-DFM_HAS_FMA=0 -DLINKER='"ld.lld-$(LLVM_VERSION)"' -Wno-psabi -fsigned-char
PACK_LIBS := -L$(LLVM_ROOT)/lib -lLLVM-$(LLVM_VERSION) -larchive -lxxhash -lZydis -ljson-c \
	-lprotobuf-c -lsodium -lm -pthread
# The math library is also built for the host, for reference answers and folded constants.
PACK_SOURCES := $(filter-out pack/command/main.c,$(call sources_in,pack)) variants/target.c \
	$(wildcard variants/math/*.c) $(SUPPORT_SOURCES) $(addprefix dispatch/rows/,labels.c names.c text.c)

$(GEN)/onnx.pb-c.c $(GEN)/onnx.pb-c.h &: $(ONNX_PROTO)
	@mkdir -p $(GEN)
	protoc-c --proto_path=$(<D) --c_out=$(GEN) $<

# $(call pack_flavour,FOLDER,FLAGS): rules for the objects and libpack.a of one set of flags.
define pack_flavour
$(1)/%.o: %.c | $(GEN)/onnx.pb-c.h
	@mkdir -p $$(@D)
	$(COMPILE) $(PACK_CFLAGS) -DFM_VECTOR_BYTES=$$(VECTOR_BYTES) $(2) -c $$< -o $$@

$(1)/onnx.pb-c.o: $(GEN)/onnx.pb-c.c
	@mkdir -p $$(@D)
	$(COMPILE) $(2) -c $$< -o $$@

$(1)/libpack.a: $(PACK_SOURCES:%.c=$(1)/%.o) $(1)/onnx.pb-c.o
	@rm -f $$@
	@$(AR) qcsT $$@ $$^
endef

PLAIN := $(BUILD)/plain
$(eval $(call pack_flavour,$(PLAIN),$(CPPFLAGS) $(CFLAGS)))

$(BUILD)/fatmodel-pack: $(PLAIN)/pack/command/main.o $(PLAIN)/libpack.a $(KERNELS)/embedded.o \
		$(BUILD)/libfatmodel.a
	$(LINK) $(LDFLAGS) $^ $(PACK_LIBS) -o $@
