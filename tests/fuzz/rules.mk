# make fuzz: one libFuzzer program for each file in tests/fuzz/targets, built in a folder of its own.
# With FUZZ_SECONDS=0, each runs its seeds once.
# make test-clang: the tests, built with the fuzzers' objects.

FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= $(basename $(notdir $(wildcard tests/fuzz/targets/*.c)))
FUZZ_SUPPORT := $(call objects_of,$(wildcard tests/fuzz/*.c))

FUZZ_BUILD := BUILD=$(BUILD)/fuzz CC=clang \
	CFLAGS='-O1 -gline-tables-only $(SANITIZERS) -fsanitize=fuzzer-no-link'

.PHONY: fuzz fuzzers test-clang

fuzzers:
	@.setup/packages install build test fuzz
	@$(MAKE) $(SUBMAKE_FLAGS) $(FUZZ_BUILD) $(addprefix $(BUILD)/fuzz/bin/,$(FUZZ_TARGETS))

test-clang:
	@.setup/packages install fuzz
	@mkdir -p $(BUILD)/fuzz && ln -sfn ../qemu $(BUILD)/fuzz/qemu
	@$(MAKE) --no-print-directory test $(FUZZ_BUILD)

fuzz: fuzzers all $(BUILD)/run-tests
	tests/fuzz/seed $(BUILD)
	tests/fuzz/run $(BUILD) $(FUZZ_SECONDS) $(FUZZ_TARGETS)

$(BUILD)/libcommands.a: $(filter-out %/cli/main.o,$(CLI_OBJECTS))
	@rm -f $@ && $(AR) qcs $@ $^

.PRECIOUS: $(BUILD)/obj/%.o
$(BUILD)/bin/%: $(BUILD)/obj/tests/fuzz/targets/%.o $(FUZZ_SUPPORT) $(BUILD)/libcommands.a \
		$(BUILD)/libtracer.a
	@echo "  LD  $@"
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) $(filter %.o,$^) $(filter %.a,$^) $(LIBS) -ljansson -o $@

$(BUILD)/bin/memory: $(call objects_of,$(wildcard tests/fuzz/memory/*.c))

# These come before the library, and so take the place of its readers of memory.
$(BUILD)/bin/process: $(call objects_of,$(wildcard tests/fuzz/process/*.c))

-include $(wildcard $(BUILD)/obj/tests/fuzz/*.d $(BUILD)/obj/tests/fuzz/*/*.d)
