/* --snapshot and --trigger with samples and emulated traces. */
#include "tests/sampler/region/support.h"

TestSuite(snapshots, .init = require_perf_events);

static const char *prepare_drift(enum source source)
{
    build_regions(source, "late.so", "-shared -fPIC -DLIBRARY");
    return prepare_regions(source);
}

/* The library was mapped in the part that is gone. */
TEST_EACH_SOURCE(snapshots, hold_the_latest_part_with_its_names)
{
    shell_ok("%s --snapshot=64K ./regions drift", prepare_drift(source));
    const char *folded = folded_stacks("");
    assert_share(folded, "late", 0.5, 1);
    assert_lacks(folded, "early");
    const json_t *extent = reported_extent();
    cr_assert(json_is_true(json_object_get(extent, "snapshot")));
    cr_assert_geq(json_u64(extent, "skipped_ns"), 120 * MS);
    assert_contains(shell_ok("tracer report").out, "Snapshot of ");
}

TEST_EACH_SOURCE(snapshots, one_on_the_way_is_kept_too)
{
    shell_ok(
        "mkfifo ctl ack; %s --snapshot=64K --control fd:8,9 ./regions drift snapshot 8<>ctl 9<>ack",
        prepare_drift(source));
    const json_t *report = report_json("");
    cr_assert_eq(json_array_size(json_object_get(json_object_get(report, "extent"), "periods")), 2);
    cr_assert(json_named(report, "functions", "late"));
    cr_assert_null(json_named(report, "functions", "outside"));
}

Test(snapshots, a_thread_that_has_slept_since_before_keeps_its_stack_and_perf_reads_them)
{
    require_tool("perf");
    shell_ok("%s --off-cpu --snapshot=64K ./regions drift", prepare_drift(SAMPLED));
    const uint64_t recorded_ns = json_u64(reported_extent(), "recorded_ns");
    const uint64_t slept_ns = folded_weight(folded_stacks("--event off-cpu"), ";doze;");
    cr_assert(slept_ns <= recorded_ns && slept_ns > recorded_ns / 2, "%lu of %lu", slept_ns,
              recorded_ns);
    const struct outcome perf = shell_ok("perf script -i tracer.data -F ip,sym");
    assert_contains(perf.out, " late\n");
    assert_unsaid(perf.err, "out of order");
}

static const json_t *assert_ends_with_slow_call(const char *record)
{
    assert_contains(shell_ok("%s --trigger handle:250ms ./regions serve 150", record).err,
                    "a call of 'handle' took ");
    const json_t *report = report_json("");
    const json_t *call = json_object_get(json_object_get(report, "extent"), "trigger");
    cr_assert_str_eq(json_text(call, "function"), "handle");
    cr_assert_geq(json_u64(call, "duration_ns"), 300 * MS);
    cr_assert_null(json_named(report, "functions", "afterwards"));
    return report;
}

static void assert_finds_the_wait(const char *tracer)
{
    build_program("regions.c", "regions", "-pthread");
    assert_ends_with_slow_call(test_printf("%s record --off-cpu", tracer));
    cr_assert_eq(probe_number(report_json("--probes"), "handle", "hits"), 150);
    const char *range =
        shell_ok("tracer report | tr '\\n' ' ' | grep -oE -- '--time +[0-9us,]+'").out;
    assert_share(folded_stacks(test_printf("--event off-cpu %s", range)), ";flush_log;", 0.4, 0.51);
}

Test(snapshots, a_trigger_ends_with_the_first_slow_call, .init = require_probes)
{
    assert_finds_the_wait("tracer");
    assert_contains(shell_ok("tracer record --trigger handle:1min ./regions serve 0").err,
                    "no call of 'handle' took over 60.0 s (the longest took ");
    shell_ok("tracer record --trigger regions:flush_log ./regions serve 9");
    assert_contains(shell_ok("tracer report").out, "first call of regions:flush_log");
    assert_contains(folded_stacks("--event flush_log"), ";main;");
}

Test(snapshots, a_trigger_needs_no_root, .init = require_breakpoints)
{
    assert_finds_the_wait(test_printf("%s ./tracer", user_without_uprobes(4472)));
}

TEST_BOTH_ARCHS(snapshots, an_emulated_trace_ends_at_its_trigger)
{
    const char *record = prepare_regions(arch == ARCH_ARM64 ? EMULATED_ARM64 : EMULATED_X86_64);
    const json_t *report = assert_ends_with_slow_call(record);
    cr_assert_eq(json_u64(json_named(report, "functions", "handle"), "calls"), 150);
    shell_ok("%s --trigger flush_log ./regions serve 9", record);
    report = report_json("");
    cr_assert_eq(json_u64(json_named(report, "functions", "handle"), "calls"), 9);
    cr_assert_eq(json_u64(json_named(report, "functions", "flush_log"), "calls"), 1);
    assert_lacks(folded_stacks(""), "flush_log;usleep;");
}

Test(snapshots, a_duration_is_told_from_the_colons_of_a_name)
{
    assert_contains(shell("tracer record --trigger true:ns::f:20ms true").err, "'ns::f'");
    assert_contains(shell("tracer record --trigger ns::f true").err, "'ns::f'");
}
