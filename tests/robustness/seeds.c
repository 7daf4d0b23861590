/*
 * Each kind of recording gives one result however it is stored. `make fuzz` runs these tests with
 * TRACER_SEEDS set to a folder, and starts the fuzzers from the files that they leave there.
 */
#include "formats/perf/reader.h"
#include "sampler/emulated/qemu.h"
#include "tests/robustness/specimens.h"
#include "tests/sampler/emulated/guest.h"
#include "tests/sampler/probes/support.h"
#include "tests/sampler/scripts/support.h"
#include "tests/support/results.h"
#include "tests/symbolize/elf/go.h"
#include "tests/symbolize/evidence/compilations.h"
#include "tests/symbolize/evidence/trace/rewrite.h"
#include "tests/symbolize/evidence/trace/traced.h"

#include <inttypes.h>

/* Returns the stacks. */
static const char *store_in_ways(const char *path, const char *name, enum storage last)
{
    static const char *const suffixes[] = {"plain", "compressed", "pipe"};
    const char *expected = folded_stacks(test_printf("-i %s", path));
    for (enum storage storage = 0; storage <= last; storage++) {
        const char *copy = test_printf("%s.%s", name, suffixes[storage]);
        store_again(path, storage, copy);
        cr_assert_str_eq(folded_stacks(test_printf("-i %s", copy)), expected, "%s", copy);
    }
    shell_ok("cp %s %s.original", path, name);
    keep_seeds("recordings", test_printf("%s.{plain,compressed,original}", name));
    if (last == STORED_PIPE)
        keep_seeds("recordings", test_printf("%s.pipe", name));
    return expected;
}

static const char *store_in_each_way(const char *path, const char *name)
{
    return store_in_ways(path, name, STORED_PIPE);
}

Test(seeds, stack_dumps)
{
    sample_subject("--call-graph dwarf,256");
    assert_contains(store_in_each_way("tracer.data", "dumps"), "_start;begin;");
    keep_seeds("fixtures", "subject-*");
}

Test(seeds, frame_pointers_and_waits)
{
    sample_subject("--call-graph fp --off-cpu");
    /* Only tracer records waits, and it writes no pipe. */
    cr_assert_str_not_empty(store_in_ways("tracer.data", "waits", STORED_COMPRESSED));
}

Test(seeds, script_frames)
{
    shell_ok("tracer record -e cpu-clock:u --call-graph dwarf,1024 %s %s 0.01",
             require_interpreter("lua5.4"), copy_script("scenes.lua"));
    assert_contains(store_in_ways("tracer.data", "lua", STORED_COMPRESSED), "lua_");
    shell_ok("tracer record -e cpu-clock:u --call-graph dwarf,1024 %s -S %s 0.15",
             require_interpreter("python3"), copy_script("split.py"));
    assert_contains(store_in_ways("tracer.data", "python", STORED_COMPRESSED), "_PyEval_");
}

static void keep_trace(const char *path, const char *target, const char *name)
{
    CLEANUP(notices_free) struct notices notices = {0};
    CLEANUP(perf_file_close) struct perf_file file;
    struct error error;
    cr_assert(perf_file_open(&file, path, &notices, &error), "%s", error.message);
    struct perf_reader *reader = perf_reader_create(&file, &notices);
    for (struct perf_record record; perf_reader_next(reader, &record);)
        if (record.payload.size)
            write_scratch_file(test_printf("%s-%" PRIu64, name, record.file_offset),
                               record.payload);
    perf_reader_destroy(reader);
    keep_seeds(target, test_printf("%s-[0-9]*", name));
}

TEST_BOTH_ARCHS(seeds, emulated_traces)
{
    const char *target = arch == ARCH_X86_64 ? "pt" : "coresight";
    trace_subject(arch);
    assert_contains(store_in_each_way("tracer.data", target), "_start;begin;recurse;recurse");
    keep_trace("tracer.data", target, "emulated");
    keep_seeds("fixtures", test_printf("subject-* %s.plain", target));
}

TEST_BOTH_ARCHS(seeds, traces_of_two_processes)
{
    require_emulator(arch);
    shell_ok(RECORD_EMULATED " ./%s 1 fork", build_subject(arch, ""));
    /* A pipe cannot say that the trace is emulated, and so has times. */
    store_in_ways("tracer.data", test_printf("fork-%s", machine_name(arch)), STORED_COMPRESSED);
    cr_assert_eq(calls_of(report_json(""), "swapcontext"), 2);
}

Test(seeds, hardware_traces)
{
    trace_subject(ARCH_X86_64);
    for (uint64_t seed = 0; seed < 4; seed++) {
        rewrite_as_hardware_trace((struct rewriting){.seed = seed,
                                                     .has_mtc = true,
                                                     .has_cyc = seed & 1,
                                                     .has_long_tnt = seed & 2,
                                                     .defers_targets = seed & 2,
                                                     .moves_between_cpus = seed == 3,
                                                     .interrupt_every = 100,
                                                     .overflow_every = seed == 1 ? 200 : 0},
                                  "hardware.data");
        keep_trace("hardware.data", "pt", test_printf("hardware%" PRIu64, seed));
    }
    assert_contains(store_in_each_way("hardware.data", "hardware"), "begin;recurse");
    keep_seeds("fixtures", "hardware.plain");
}

Test(seeds, branch_stacks)
{
    trace_subject(ARCH_X86_64);
    rewrite_as_branch_stacks("branches.data");
    assert_contains(store_in_each_way("branches.data", "branches"), "recurse");
}

Test(seeds, packed)
{
    trace_subject(ARCH_HOST);
    const char *expected = folded_stacks("");
    assert_contains(expected, "recurse");
    shell_ok("tracer pack -o packed.data && rm subject-*");
    cr_assert_str_eq(folded_stacks("-i packed.data"), expected);
    keep_seeds("packed", "packed.data");
}

Test(seeds, each_version_of_dwarf)
{
    require_emulator(ARCH_HOST);
    const char *const flags[] = {"-gdwarf-5", "-gdwarf-4", "-gdwarf-5 -gdwarf64", "-gz"};
    for (size_t i = 0; i < ARRAY_COUNT(flags); i++) {
        const char *program = build_subject(ARCH_HOST, flags[i]);
        shell_ok(RECORD_EMULATED " ./%s && cp %s binary-%zu", program, program, i);
        assert_contains(folded_stacks(""), ";leaf;inlined ");
    }
    keep_seeds("binaries", "binary-*");
}

Test(seeds, each_layout_of_go)
{
    for (size_t i = 0; i < ARRAY_COUNT(go_releases); i++)
        keep_seeds("go", build_go_table(go_releases[i], i % 2 ? "-static-pie" : "-static"));
    cr_assert_eq(count_lines(shell_ok("readelf -SW go-* | grep gopclntab").out),
                 ARRAY_COUNT(go_releases));
}

Test(seeds, a_loaded_library)
{
    shell_ok("echo 'int answer(void) { return 42; }' | gcc -x c - -shared -fPIC -nostdlib -s "
             "-Wl,-z,max-page-size=16,-z,noseparate-code,-z,norelro -o library");
    assert_contains(shell_ok("nm -D library").out, "T answer");
    keep_seeds("salvage", "library");
}

/* The fuzzers read these, and nothing runs them. */
Test(seeds, code_and_layouts)
{
    static const char *const compilers[] = {"x86_64-linux-gnu-gcc", "aarch64-linux-gnu-gcc",
                                            "x86_64-linux-gnu-gcc -m32"};
    const char *flags = "-O2 -static -nostdlib -fno-stack-protector -Wl,-N";
    for (size_t i = 0; i < ARRAY_COUNT(compilers); i++) {
        require_tool(test_printf("%.*s", (int)strcspn(compilers[i], " "), compilers[i]));
        shell_ok("%s %s '%s' -o code-%zu", compilers[i], flags,
                 project_path("tests/programs/binaries/telling_code.c"), i);
        assert_contains(shell_ok("readelf -s code-%zu", i).out, "by_labels");
    }
    keep_seeds("code", "code-*");
    shell_ok("c++ -g %1$s '%2$s' -o layouts && c++ -g -O2 -c '%2$s' -o object", flags,
             project_path("tests/programs/binaries/layouts.cc"));
    keep_seeds("binaries", "layouts object");
}

static void keep_probed(const char *name, const char *probe)
{
    const uint64_t hits = probe_number(report_json("--probes"), probe, "hits");
    const char *copy = test_printf("%s.plain", name);
    store_again("tracer.data", STORED_PLAIN, copy);
    cr_assert_gt(hits, 0);
    cr_assert_eq(probe_number(report_json(test_printf("--probes -i %s", copy)), probe, "hits"),
                 hits);
    keep_seeds("recordings", copy);
}

Test(seeds, probes)
{
    build_probed("marks", "");
    keep_seeds("fixtures", "marks");
    require_probes();
    shell_ok("tracer record --call-graph fp --probe recurse --dispatch dispatch "
             "--alloc=realign:size=arg1 -- ./%s 1",
             build_subject(ARCH_HOST, ""));
    keep_probed("calls", "recurse");
    shell_ok("tracer record --call-graph none --usdt 'shop:order*' "
             "--usdt 'shop:indexed(int,str)' -- ./marks");
    keep_probed("usdt", "shop:indexed");
}

Test(seeds, compilations)
{
    write_compilations("marks");
    store_in_ways("marks", "compilations", STORED_COMPRESSED);
    assert_same_output("tracer report --compile --tree --json -i compilations.plain",
                       "tracer report --compile --tree --json -i compilations.compressed");
}

Test(seeds, generated_code)
{
    require_perf_events();
    build_program("toy_jit.c", "toy_jit", "");
    shell_ok("for kind in dump map; do"
             "  file=$(tracer record -e cpu-clock:u -c 20000000 --call-graph dwarf,128"
             "         -o $kind.data -- ./toy_jit $kind mix) && mv \"$file\" toy-$kind || exit; "
             "done");
    cr_assert_str_not_empty(store_in_each_way("dump.data", "dump"));
    keep_seeds("recordings", "map.data");
    keep_seeds("jitdump", "toy-dump");
    keep_seeds("perf_map", "toy-map");
}
