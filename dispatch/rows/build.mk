# Names and labels into rows: a library of its own, so that the loader stays small.
ROWS_OBJECTS := $(ROWS_SOURCES:%.c=$(BUILD)/runtime/%.o)
ROWS_SONAME := libfatmodel-rows.so.0

all runtime: $(BUILD)/libfatmodel-rows.a $(BUILD)/libfatmodel-rows.so

$(BUILD)/libfatmodel-rows.a: $(ROWS_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(BUILD)/libfatmodel-rows.so: $(ROWS_OBJECTS) $(BUILD)/libfatmodel.so
	$(CC) -shared -Wl,-soname,$(ROWS_SONAME),-z,defs,-z,noexecstack,-rpath,'$$ORIGIN' $(LDFLAGS) \
		$^ -o $@
	ln -sf $(@F) $(BUILD)/$(ROWS_SONAME)
