# Binding by name and tracing: a library of its own, so that the loader stays small.
BIND_SOURCES := $(sort $(wildcard dispatch/bind/*.c)) dispatch/rows/names.c dispatch/rows/text.c \
	$(addprefix dispatch/support/,decimal.c npy_write.c shape.c utf8.c)
BIND_OBJECTS := $(BIND_SOURCES:%.c=$(BUILD)/runtime/%.o)
BIND_SONAME := libfatmodel-bind.so.0

all runtime: $(BUILD)/libfatmodel-bind.a $(BUILD)/libfatmodel-bind.so

$(BUILD)/libfatmodel-bind.a: $(BIND_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/libfatmodel-bind.so: $(BIND_OBJECTS) $(BUILD)/libfatmodel.so
	$(CC) -shared -Wl,-soname,$(BIND_SONAME),-z,defs,-z,noexecstack,-rpath,'$$ORIGIN' $(LDFLAGS) \
		$^ -ljson-c -o $@
	ln -sf $(@F) $(BUILD)/$(BIND_SONAME)
