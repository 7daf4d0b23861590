# make         build build/tracer
# make demo    install what is missing, record and trace an example, report and export it
# make qemu    install or build a QEMU that loads plugins, for emulated traces
# make test    install what is missing, run the tests (FILTER='suite/*' picks some)
# make test-sanitized   the tests under AddressSanitizer and UndefinedBehaviorSanitizer
# make test-threads     the thread pool's tests and real reports under ThreadSanitizer
# make test-hardware    the tests that need Intel PT or CoreSight; they say so if it is missing
# make test-arm64       cross-build, then count and sample in an emulated arm64 machine
# make test-debian13    as root: the demo and the tests in a fresh Debian 13, and with sid's perf
# make fuzz    fuzz every parser for FUZZ_SECONDS (FUZZ_TARGETS='jitdump unwind' picks some)
# make lint    clang-format and clang-tidy;  make format  rewrites the sources
# make compile_commands.json   for editors and other tools
# make bench   measure tracer beside perf
# make install, make uninstall   under PREFIX and DESTDIR;  make deb  makes a Debian package

BUILD ?= build
CFLAGS ?= -O2 -g
# CI sets this to -Werror. A newer compiler's warning must not stop a user's build.
WERROR ?=
PKG_CONFIG ?= pkg-config
PREFIX ?= /usr/local
ZSH_COMPLETIONS ?= $(PREFIX)/share/zsh/site-functions
DEB_DIR ?= $(BUILD)

# .setup/packages.tsv has the version that each needs, and the libraries that pkg-config lacks.
MODULES := libelf libdw libzstd zlib libdeflate liblzma capstone
TEST_MODULES := criterion jansson
module_flags = $(patsubst -I%,-isystem%,$(shell $(PKG_CONFIG) $(1) 2>/dev/null))

# The other flags of ncurses would ask the C library for an older standard.
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -I. -pthread $(call module_flags,--cflags $(MODULES)) \
	$(call module_flags,--cflags-only-I ncursesw)
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes \
	-Wold-style-definition -Wformat=2 -Wcast-qual -Wwrite-strings -Wundef -Wvla -Wpointer-arith \
	$(WERROR)
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
TEST_DEFINES := -DPROJECT_DIR='"$(CURDIR)"' -DBUILD_DIR='"$(abspath $(BUILD))"' \
	$(call module_flags,--cflags-only-I $(TEST_MODULES))

# Debian has libipt for x86 only. Without it, tracer's own decoder reads all that it can.
HAS_LIBIPT := $(shell echo '#include <intel-pt.h>' | $(CC) $(CPPFLAGS) -E -x c - >/dev/null 2>&1 \
	&& echo yes)
LANGUAGE += $(if $(HAS_LIBIPT),-DHAS_LIBIPT)

# Without clang or libbpf, script frames are only read from outside.
BPF_CC ?= clang
HAS_BPF := $(shell $(PKG_CONFIG) --atleast-version=1.0 libbpf && \
	$(BPF_CC) -target bpf -E -x c /dev/null >/dev/null 2>&1 && echo yes)
BPF_SOURCE := sampler/scripts/bpf/walk.bpf.c
BPF_OBJECT := $(BUILD)/walk.bpf.o
BPF_FLAGS = -target bpf -std=gnu11 -ffreestanding -O2 -g -fdebug-prefix-map=$(CURDIR)=. -I. \
	$(call module_flags,--cflags libbpf) -idirafter /usr/include/$(shell $(CC) -print-multiarch)
BPF_DEFINES := $(if $(HAS_BPF),-DBPF_OBJECT_FILE='"$(BPF_OBJECT)"')

LIBS := $(call module_flags,--libs $(MODULES) ncursesw $(if $(HAS_BPF),libbpf)) -lpfm -liberty \
	-lZydis -lopencsd_c_api $(if $(HAS_LIBIPT),-lipt) -lm -pthread
TEST_LIBS := $(call module_flags,--libs $(TEST_MODULES))

sources_in = $(sort $(shell find $(1) -name '*.c' -not -path '*/programs/*'))
objects_of = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

# The QEMU plugin is a shared object of its own, which tracer carries within itself. It runs inside
# QEMU, so it takes neither CFLAGS nor the sanitizers in them.
PLUGIN := $(BUILD)/qemu-plugin.so
PLUGIN_CFLAGS ?= -O2
PLUGIN_DEFINES := -DPLUGIN_FILE='"$(PLUGIN)"'
PLUGIN_SOURCES := $(call sources_in,sampler/emulated/plugin)
PLUGIN_OBJECTS := $(patsubst %.c,$(BUILD)/plugin/%.o,$(PLUGIN_SOURCES) \
	$(addprefix sampler/emulated/,executable.c session.c) formats/build_id.c \
	$(addprefix formats/perf/,auxtrace.c sample.c sideband.c) \
	$(addprefix core/base/,buffer.c cursor.c error.c file.c hash.c memory.c range_map.c \
		string_pool.c text.c))

LIBRARY_OBJECTS := $(call objects_of, \
	$(filter-out $(PLUGIN_SOURCES) $(BPF_SOURCE),$(call sources_in,core formats symbolize sampler)))
CLI_OBJECTS := $(call objects_of,$(call sources_in,cli))
TEST_OBJECTS := $(call objects_of,$(filter-out tests/fuzz/%,$(call sources_in,tests)))
ALL_CODE := $(sort $(shell find cli core formats sampler symbolize tests bench \
	-name '*.c' -o -name '*.h' -o -name '*.cc'))

# Set-up comes before the build, so these targets call make again, on every core.
SUBMAKE_FLAGS = --no-print-directory $(if $(findstring -j,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: install uninstall deb qemu test-arm64 test-debian13 compile_commands.json
.PHONY: all demo test test-sanitized test-threads test-hardware bench lint tidy format clean
.DELETE_ON_ERROR:

all: $(BUILD)/tracer

$(BUILD)/packages-checked: .setup/packages.tsv
	@CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' PKG_CONFIG='$(PKG_CONFIG)' .setup/packages check build
	@mkdir -p $(@D) && touch $@

$(BUILD)/obj/tests/%.o: DEFINES := $(TEST_DEFINES)
# GCC would pack the fields that these loops keep in registers into vectors, at great cost.
$(BUILD)/obj/symbolize/evidence/trace/%.o: LANGUAGE += -fno-tree-slp-vectorize

$(BUILD)/obj/%.o: %.c Makefile | $(BUILD)/packages-checked
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(CC) $(LANGUAGE) $(WARNINGS) $(DEFINES) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(BUILD)/plugin/%.o: %.c Makefile | $(BUILD)/packages-checked
	@mkdir -p $(@D)
	@echo "  CC  $< (plugin)"
	@$(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(PLUGIN_CFLAGS) -fPIC -fvisibility=hidden \
		-ffunction-sections -MMD -MP -c $< -o $@

$(PLUGIN): $(PLUGIN_OBJECTS)
	@echo "  LD  $@"
	@$(CC) -shared $(filter -L% -Wl%,$(LDFLAGS)) -Wl,--gc-sections,-z,now $^ -lZydis -pthread -o $@

$(BUILD)/obj/sampler/emulated/plugin_image.o: $(PLUGIN)
$(BUILD)/obj/sampler/emulated/plugin_image.o: private DEFINES := $(PLUGIN_DEFINES)

$(BPF_OBJECT): $(BPF_SOURCE) Makefile
	@mkdir -p $(@D)
	@echo "  BPF $<"
	@$(BPF_CC) $(BPF_FLAGS) -Wall -Wextra $(WERROR) -MMD -MP -c $< -o $@

$(BUILD)/obj/sampler/scripts/bpf/walker.o: $(if $(HAS_BPF),$(BPF_OBJECT))
$(BUILD)/obj/sampler/scripts/bpf/walker.o: private DEFINES := $(BPF_DEFINES)

$(BUILD)/libtracer.a: $(LIBRARY_OBJECTS)
	@rm -f $@ && $(AR) qcs $@ $^

$(BUILD)/tracer: $(CLI_OBJECTS) $(BUILD)/libtracer.a
	@echo "  LD  $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

$(BUILD)/run-tests: $(TEST_OBJECTS) $(BUILD)/libtracer.a
	@echo "  LD  $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) $(TEST_LIBS) -o $@

$(BUILD)/demo: bench/programs/shapes.c | $(BUILD)/packages-checked
	$(CC) -O2 -g $< -lm -o $@

# tracer looks for this folder beside itself. It exists only where the system's QEMU will not do.
QEMU := $(BUILD)/qemu

qemu:
	@.setup/qemu $(QEMU)

demo:
	@.setup/packages install build
	@.setup/qemu $(QEMU)
	@$(MAKE) $(SUBMAKE_FLAGS) all $(BUILD)/demo
	$(BUILD)/tracer record -o $(BUILD)/demo.data -- $(BUILD)/demo
	$(BUILD)/tracer report --no-pager -i $(BUILD)/demo.data
	$(BUILD)/tracer export -i $(BUILD)/demo.data -o $(BUILD)/demo.speedscope.json
	$(BUILD)/tracer record --trace -o $(BUILD)/demo-trace.data -- $(BUILD)/demo 50
	$(BUILD)/tracer report --no-pager -i $(BUILD)/demo-trace.data --dispatch

test:
	@.setup/packages install build test
	@.setup/qemu $(QEMU) || echo "The tests that emulate will be skipped." >&2
	@.setup/speedscope
	@.setup/pprof
	@$(MAKE) $(SUBMAKE_FLAGS) all $(BUILD)/run-tests
	$(BUILD)/run-tests $(if $(FILTER),--filter '$(FILTER)')

test-sanitized:
	@mkdir -p $(BUILD)/sanitized && ln -sfn ../qemu $(BUILD)/sanitized/qemu
	@$(MAKE) --no-print-directory test BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g $(SANITIZERS)'

$(BUILD)/thread-pool-tests: tests/core/base/thread_pool.c $(BUILD)/libtracer.a \
		tests/threads/criterion/criterion.h
	@echo "  LD  $@"
	@$(CC) $(LANGUAGE) $(WARNINGS) -Itests/threads $(CFLAGS) $(LDFLAGS) $(filter-out %.h,$^) -o $@

test-threads:
	@.setup/packages install build test
	@.setup/qemu $(QEMU)
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@$(MAKE) $(SUBMAKE_FLAGS) all $(BUILD)/threads/thread-pool-tests BUILD=$(BUILD)/threads \
		CFLAGS='-O1 -g1 -fsanitize=thread -Wno-tsan'
	tests/threads/run $(BUILD) $(BUILD)/threads

test-hardware:
	@$(MAKE) --no-print-directory test FILTER='hardware/*'

ARM64 := $(BUILD)/arm64
ARM64_ROOT := $(abspath $(ARM64))/debian/root
ARM64_CC := aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT)
# The root's own include folder must stay behind the cross compiler's, whose C library differs.
ARM64_PKG_CONFIG := env PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) PKG_CONFIG_PATH= \
	PKG_CONFIG_SYSTEM_INCLUDE_PATH=$(ARM64_ROOT)/usr/include \
	PKG_CONFIG_LIBDIR=$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig pkg-config

test-arm64:
	@.setup/packages install build test arm64
	@.setup/arm64 $(ARM64)/debian
	@$(MAKE) $(SUBMAKE_FLAGS) all $(BUILD)/run-tests
	@$(MAKE) $(SUBMAKE_FLAGS) all BUILD=$(ARM64) CC='$(ARM64_CC)' CFLAGS=-O2 \
		PKG_CONFIG='$(ARM64_PKG_CONFIG)'
	@CC='$(ARM64_CC)' tests/arm64/boot $(ARM64)
	TRACER_TEST_GUEST='$(abspath $(ARM64))' $(BUILD)/run-tests --filter 'arm64/*'

test-debian13:
	@.setup/packages install debian13
	tests/systems/debian13 $(BUILD)/debian13

# tracer is one file, with its QEMU plugin inside. Each word is quoted, for folders with spaces.
MAN_PAGES := $(notdir $(wildcard man/*.[1-8]))
installed_page = '$(DESTDIR)$(PREFIX)/share/man/man$(subst .,,$(suffix $(1)))/$(1)'
INSTALLED_TRACER := '$(DESTDIR)$(PREFIX)/bin/tracer'
INSTALLED_BASH := '$(DESTDIR)$(PREFIX)/share/bash-completion/completions/tracer'
INSTALLED_ZSH := '$(DESTDIR)$(ZSH_COMPLETIONS)/_tracer'
INSTALLED_QEMU := '$(DESTDIR)$(PREFIX)/libexec/tracer'
INSTALLED_DOCS := '$(DESTDIR)$(PREFIX)/share/doc/tracer'

# A staged install fetches nothing, and carries a QEMU only if one was built.
install: $(BUILD)/tracer
	@[ -n '$(DESTDIR)' ] || .setup/qemu $(QEMU) || echo "Emulated traces will not work." >&2
	install -D -m 755 $< $(INSTALLED_TRACER)
	@[ ! -d $(QEMU) ] || { install -D -m 755 -t $(INSTALLED_QEMU) $(QEMU)/qemu-* && \
		install -D -m 644 -t $(INSTALLED_DOCS)/qemu $(QEMU)/doc/*; }
	@$(foreach page,$(MAN_PAGES),install -D -m 644 man/$(page) $(call installed_page,$(page)) &&) :
	@script=$$($< completion bash) && \
		printf '%s\n' "$$script" | install -D -m 644 /dev/stdin $(INSTALLED_BASH)
	@script=$$($< completion zsh) && \
		printf '%s\n' "$$script" | install -D -m 644 /dev/stdin $(INSTALLED_ZSH)

uninstall:
	rm -f $(INSTALLED_TRACER) $(INSTALLED_BASH) $(INSTALLED_ZSH)
	@rm -f $(foreach page,$(MAN_PAGES),$(call installed_page,$(page)))
	@rm -rf $(INSTALLED_QEMU) $(INSTALLED_DOCS)

deb:
	@.setup/packages install build deb
	@.setup/qemu $(QEMU)
	@mkdir -p '$(DEB_DIR)'
	@root=$$(mktemp -d) && trap 'rm -rf "$$root"' EXIT && \
		$(MAKE) $(SUBMAKE_FLAGS) install DESTDIR="$$root" PREFIX=/usr \
			ZSH_COMPLETIONS=/usr/share/zsh/vendor-completions && \
		.setup/deb "$$root" '$(DEB_DIR)'

bench:
	@.setup/packages install build bench
	@.setup/qemu $(QEMU)
	@$(MAKE) $(SUBMAKE_FLAGS) all
	bench/run $(BUILD)

lint:
	@.setup/packages install build test lint
	@echo "  FORMAT"
	@clang-format --dry-run --Werror $(ALL_CODE)
	@.ci/layout
	@$(MAKE) $(SUBMAKE_FLAGS) tidy

# Two of the tests' programs embed an interpreter.
HOSTED_HEADERS := $(call module_flags,--cflags lua5.4 python3)
analysis_flags = $(if $(filter $(BPF_SOURCE),$(1)),$(BPF_FLAGS),$(if $(filter %.c,$(1)), \
	$(LANGUAGE) $(TEST_DEFINES) $(PLUGIN_DEFINES) $(BPF_DEFINES) $(HOSTED_HEADERS),-std=c++17))

json_text = "$(subst ",\",$(subst \,\\,$(strip $(1))))"
compile_command = {"directory": $(call json_text,$(CURDIR)), "file": "$(1)", "command": \
	$(call json_text,$(CC) $(call analysis_flags,$(1)) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -c $(1))}
C_FILES := $(filter %.c,$(ALL_CODE))
COMMA := ,

compile_commands.json:
	@$(file >$@,[)$(foreach source,$(C_FILES),$(file >>$@,$(call compile_command,$(source))$(if \
		$(filter $(source),$(lastword $(C_FILES))),,$(COMMA))))$(file >>$@,])
	@echo "Wrote $@"

tidy: $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c %.cc,$(ALL_CODE)))

# The analyzer's own budget for each function, 225000, takes five times as long.
ANALYZER_NODES ?= 15000

$(BUILD)/tidy/%.ok: % .clang-tidy $(filter %.h,$(ALL_CODE))
	@echo "  TIDY $<"
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(call analysis_flags,$<) \
		-Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES) \
		>$@ 2>&1 || { cat $@; exit 1; }

format:
	@clang-format -i $(ALL_CODE)

clean:
	rm -rf $(BUILD)

include tests/fuzz/rules.mk

-include $(patsubst %.o,%.d,$(LIBRARY_OBJECTS) $(CLI_OBJECTS) $(TEST_OBJECTS) $(PLUGIN_OBJECTS) \
	$(BPF_OBJECT))
