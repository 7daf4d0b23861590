/* --usdt and --alloc on this kernel, beside perf and valgrind. */
#include "core/base/text.h"
#include "tests/sampler/probes/support.h"
#include "tests/support/viewer.h"

TestSuite(probe_marks, .init = require_probes);

#define EVERY_MARK "--usdt 'shop:*' --usdt 'shop:item(int,str)' --usdt 'shop:indexed(int,str)'"

static void check_arguments(const char *flags)
{
    build_probed("marks", flags);
    const struct outcome outcome = shell_ok("tracer record " EVERY_MARK " -- ./marks");
    assert_lacks(outcome.out, "semaphore 0");
    const json_t *report = report_json("--probes");
    cr_assert_eq(probe_number(report, "shop:item", "hits"), 60);
    cr_assert_eq(hits_with(report, "shop:item", 1, "42"), 10);
    cr_assert_eq(hits_with(report, "shop:item", 1, "-5"), 20);
    cr_assert_eq(hits_with(report, "shop:item", 1, "-77"), 30);
    cr_assert_eq(hits_with(report, "shop:item", 2, "memory"), 30);
    const char *script = shell_ok("tracer script").out;
    assert_contains(script, "shop:wide: arg1=-1 arg2=65535 arg3=3 arg4=4 arg5=5 arg6=6 arg7=7 "
                            "arg8=8 arg9=9 arg10=10 arg11=11 arg12=-12\n");
    require_bpf();
    assert_contains(script, "shop:indexed: arg1=99 arg2=\"pear\"\n");
    assert_contains(script, "arg2=\"plum\\x1b[2J\"\n");
}

Test(probe_marks, every_site_gives_its_arguments)
{
    check_arguments("");
    check_arguments("-O0");
    check_arguments("-fno-pie -no-pie");
}

Test(probe_marks, spans_are_reported_and_exported)
{
    build_probed("marks", "");
    const json_t *report = record_and_report("--usdt 'shop:order*' -- ./marks", "--probes");
    const json_t *span = json_named(report, "spans", "shop:order");
    cr_assert_eq(json_u64(span, "count"), 10);
    cr_assert_geq(json_u64(span, "total_ns"), 10000000);
    cr_assert_eq(json_sum(span, "histogram", "count"), 10);
    assert_contains(shell_ok("tracer report --probes").out, "Durations of shop:order");

    const char *perfetto = shell_ok("tracer export --format perfetto -o -").out;
    const json_t *slice = json_named(parse_json(perfetto), "traceEvents", "shop:order");
    cr_assert_geq(json_number_value(json_object_get(slice, "dur")), 2000);
    const json_t *profiles =
        json_object_get(parse_json(shell_ok("tracer export -o -").out), "profiles");
    const json_t *last = json_array_get(profiles, json_array_size(profiles) - 1);
    assert_contains(json_text(last, "name"), "spans of shop:order");
    cr_assert_eq(json_array_size(json_object_get(last, "events")), 20);
}

Test(probe_marks, speedscope_opens_spans)
{
    require_viewer();
    build_probed("marks", "");
    shell_ok("tracer record --usdt 'shop:order*' -- ./marks && tracer export");
    viewer_load_ok("tracer.speedscope.json");
}

/* The program stops its recorder, and then hits more often than any ring holds. */
Test(probe_marks, lost_hits_are_reported)
{
    build_probed("allocates", "");
    const json_t *report = record_and_report(
        "--alloc --call-graph none -- bash -c 'kill -STOP $PPID; "
        "taskset -c \"$(taskset -pc $$ | grep -oE \"[0-9]+$\")\" ./allocates 12000; kill -CONT "
        "$PPID'",
        "--allocs");
    cr_assert_gt(json_u64(report, "lost_hits"), 0);
    cr_assert_geq(json_u64(report, "lost"), json_u64(report, "lost_hits"));
    assert_contains(shell_ok("tracer report --allocs").out, "counts are too low");
}

Test(probe_marks, perf_reads_the_hits)
{
    require_tool("perf");
    build_probed("marks", "");
    shell_ok("tracer record " EVERY_MARK " --probe order -- ./marks");
    cr_assert_str_eq(
        shell_ok("perf script -i tracer.data | grep -c 'shop:item: .*arg1=-77 arg2=\"memory\"'")
            .out,
        "30\n");
    assert_contains(shell_ok("perf report -i tracer.data --stdio").out, "look_up");
}

Test(probe_marks, python_gives_spans_and_strings)
{
    require_file("/usr/bin/python3", "python3");
    require_usdt("/usr/bin/python3", "gc__start");
    shell_ok("printf '%%s\\n' 'import gc' 'gc.disable()' 'def visit(): gc.collect(1)' "
             "'for _ in range(25): visit()' >script.py");
    const json_t *report =
        record_and_report("--usdt 'python:gc__*' --usdt 'python:import__find__load__start(str)' -- "
                          "/usr/bin/python3 -IS script.py",
                          "--probes");
    cr_assert_eq(hits_with(report, "python:import__find__load__start", 1, "gc"), 1);
    cr_assert_geq(hits_with(report, "python:gc__start", 1, "1"), 25);
    cr_assert_eq(json_u64(json_named(report, "spans", "python:gc"), "count"),
                 probe_number(report, "python:gc__start", "hits"));

    /* CPython 3.12 dropped this probe. */
    if (!text_contains(shell_ok("readelf -n /usr/bin/python3").out, "function__entry"))
        return;
    report = record_and_report(
        "--usdt 'python:function__entry(str,str,int)' -- /usr/bin/python3 -IS script.py",
        "--probes");
    cr_assert_eq(hits_with(report, "python:function__entry", 2, "visit"), 25);
}

Test(probe_marks, a_library_has_probes_too)
{
    build_probed("throws", "");
    require_usdt(shell_ok("realpath -z \"$(g++ -print-file-name=libstdc++.so)\"").out, "throw");
    assert_contains(shell_ok("tracer list --probes ./throws").out, "libstdcxx:throw");
    const json_t *report = record_and_report("--usdt libstdcxx:throw -- ./throws", "--probes");
    cr_assert_eq(hits_under(report, "libstdcxx:throw", "thrower(int)", 0), 20);
}

Test(probe_marks, nested_allocators_count_once)
{
    build_probed("allocates", "");
    const json_t *report = record_and_report(
        "--alloc --alloc=pool_take:size=arg2,type=arg3 -- ./allocates", "--allocs");
    cr_assert_eq(allocated(report, "use_family", NULL, "count"), 7);
    cr_assert_eq(allocated(report, "use_family", "unknown type", "bytes"), 1270);
    cr_assert_eq(allocated(report, "use_wrapper", NULL, "count"), 40);
    cr_assert_eq(allocated(report, "use_wrapper", NULL, "bytes"), 1000);
    cr_assert_eq(allocated(report, "use_pool", "Point", "bytes"), 1200);
    cr_assert_eq(allocated(report, "use_pool", "unknown type", "bytes"), 50000);
    cr_assert_eq(allocated(report, "refill", NULL, "count"), 0);
    cr_assert_eq(folded_weight(folded_stacks(""), "main;use_pool"), 51200);
    cr_assert_str_eq(shell_ok("tracer script | grep -c 'bytes=24 type=\"Point\"'").out, "50\n");

    build_probed("throws", "");
    static const char *const starts[] = {"./throws", "sh -c ./throws"};
    for (size_t i = 0; i < ARRAY_COUNT(starts); i++) {
        report = record_and_report(test_printf("--alloc -- %s", starts[i]), "--allocs");
        cr_assert_eq(allocated(report, "make_things()", NULL, "count"), 300);
        cr_assert_eq(allocated(report, "make_things()", NULL, "bytes"), 12000);
    }
}

/* Every tenth allocation is large, so keeping every tenth would find all of those or none. */
Test(probe_marks, a_fraction_is_unbiased_by_a_pattern)
{
    build_probed("allocates", "");
    const json_t *report = record_and_report(
        "--alloc --alloc-rate 0.1 --call-graph dwarf,1024 -- ./allocates 4000", "--allocs");
    cr_assert(json_is_true(json_object_get(report, "estimate")));
    /* Six standard deviations. */
    cr_assert_float_eq((double)allocated(report, "seldom", NULL, "count"), 4000, 1140);
    cr_assert_float_eq((double)allocated(report, "often", NULL, "count"), 36000, 3420);
    cr_assert_lt(json_u64(report, "kept"), 5000);
    cr_assert_leq(json_u64(report, "lost_backtraces"), json_u64(report, "kept") / 2);
    assert_contains(shell_ok("tracer report --allocs").out, "estimate");
}

/* The recorder is stopped meanwhile, and no ring has room for the stacks of all the allocations.
   A process that has ended before must not have taken the filter with it. */
Test(probe_marks, the_kernel_drops_allocations_before_they_take_room)
{
    require_bpf();
    build_probed("allocates", "");
    const json_t *report = record_and_report(
        "--alloc --alloc-rate 0.002 -- "
        "sh -c './allocates; kill -STOP $PPID; ./allocates 10000; kill -CONT $PPID'",
        "--allocs");
    /* Six standard deviations. */
    cr_assert_float_eq((double)json_u64(report, "kept"), 200, 85);
    cr_assert_eq(json_u64(report, "lost_backtraces"), 0);
}

Test(probe_marks, malloc_totals_agree_with_valgrind)
{
    require_tool("valgrind");
    if (shell("valgrind true").status != 0)
        skip_test("valgrind does not run on this CPU");
    require_tool("lua5.4");
    static const char program[] =
        "lua5.4 -e 'local t = {} for i = 1, 5000 do t[i] = {i, tostring(i)} end'";
    const json_t *report = record_and_report(test_printf("--alloc -- %s", program), "--allocs");
    const struct outcome valgrind = shell_ok("valgrind %s 2>&1 | tr -d , | sed -nE 's/.*usage: "
                                             "([0-9]+) allocs .* ([0-9]+) bytes.*/\\1 \\2/p'",
                                             program);
    char *bytes;
    const double count = strtod(valgrind.out, &bytes);
    cr_assert_float_eq((double)json_u64(report, "count") / count, 1, 0.001);
    cr_assert_float_eq((double)json_u64(report, "bytes") / strtod(bytes, NULL), 1, 0.001);
}
