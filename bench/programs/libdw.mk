# After the Makefile: tracer with libdw in place of its own DWARF reader.
$(BUILD)/tracer-libdw: $(BUILD)/obj/bench/programs/source_libdw.o $(BUILD)/obj/bench/whole_sections.o \
		$(CLI_OBJECTS) $(BUILD)/libtracer.a
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) $(call module_flags,--libs libdw) -o $@

-include $(BUILD)/obj/bench/programs/source_libdw.d

# libdw needs all of .debug_info at once.
$(BUILD)/obj/bench/whole_sections.o: symbolize/elf/dwarf/file.c $(BUILD)/obj/symbolize/elf/dwarf/file.o
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) -DMIN_STREAMED_SIZE=SIZE_MAX $(CPPFLAGS) $(CFLAGS) -c $< -o $@
