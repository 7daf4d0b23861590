/* --delay and --control, on a program that says itself what is to be recorded. */
#include "tests/sampler/region/support.h"

#define FIFOS "rm -f ctl ack; mkfifo -m 666 ctl ack; exec 8<>ctl 9<>ack; "
#define STEERED " -D -1 --control fifo:ctl,ack ./regions steer"

TestSuite(regions, .init = require_perf_events);

static uint64_t steer(const char *command)
{
    return strtoull(shell_ok(FIFOS "%s" STEERED, command).out, NULL, 10);
}

TEST_EACH_SOURCE(regions, only_what_is_enabled_is_recorded)
{
    const uint64_t allowed_ns = steer(prepare_regions(source));
    const char *folded = folded_stacks("");
    assert_share(folded, "inside", 0.8, 1);
    assert_lacks(folded, "outside");
    const json_t *report = report_json("");
    const json_t *extent = json_object_get(report, "extent");
    cr_assert_eq(json_array_size(json_object_get(extent, "periods")), 2);
    cr_assert_geq(json_u64(extent, "skipped_ns"), 60 * MS);
    cr_assert(json_u64(extent, "recorded_ns") >= 80 * MS &&
              json_u64(extent, "recorded_ns") <= allowed_ns);
    assert_contains(shell_ok("tracer report").out, " in 2 periods, from ");
    if (source != SAMPLED)
        cr_assert_eq(json_u64(json_named(report, "functions", "inside"), "calls"), 2);
}

/* The second thread fell asleep before the first period, and sleeps through both. */
Test(regions, a_wait_counts_only_within_the_periods)
{
    build_program("regions.c", "regions", "-pthread");
    steer("tracer record --off-cpu");
    const uint64_t recorded_ns = json_u64(reported_extent(), "recorded_ns");
    const char *folded = folded_stacks("--event off-cpu");
    const uint64_t slept_ns = folded_weight(folded, ";doze;");
    cr_assert(slept_ns <= recorded_ns && slept_ns + MS >= recorded_ns, "%lu:\n%s", recorded_ns,
              folded);
    assert_lacks(folded, ";steer;usleep");
}

/* Paired wrongly, the entry of a call that pauses and the exit of one that resumes take 160 ms. */
static void assert_probes_only_the_periods(const char *tracer)
{
    build_program("regions.c", "regions", "-pthread");
    const uint64_t allowed_ns = steer(test_printf("%s record --probe cross", tracer));
    const json_t *report = report_json("--probes");
    cr_assert_eq(probe_number(report, "cross", "hits"), 2);
    cr_assert_leq(probe_number(report, "cross", "inclusive_ns"), allowed_ns - 80 * MS);
}

Test(regions, no_call_is_timed_across_a_pause, .init = require_probes)
{
    assert_probes_only_the_periods("tracer");
}

Test(regions, breakpoints_count_only_within_the_periods, .init = require_breakpoints)
{
    assert_probes_only_the_periods(test_printf("%s ./tracer", user_without_uprobes(4471)));
}

Test(regions, stat_counts_and_times_only_the_periods)
{
    build_program("regions.c", "regions", "-pthread");
    const uint64_t allowed_ns = steer("tracer stat --json -o counts -e task-clock");
    const json_t *counts = parse_json(shell_ok("cat counts").out);
    const uint64_t cpu_ns = json_u64(json_named(counts, "events", "task-clock"), "value");
    const uint64_t elapsed_ns = json_u64(json_object_get(counts, "elapsed_ns"), "value");
    cr_assert(cpu_ns >= 75 * MS && cpu_ns <= elapsed_ns + MS && elapsed_ns <= allowed_ns,
              "%lu %lu %lu", cpu_ns, elapsed_ns, allowed_ns);
    cr_assert_null(json_object_get(counts, "user_ns"));
}

Test(regions, the_answers_are_those_of_perf)
{
    require_tool("perf");
    const char *session =
        FIFOS "$tool record -e cpu-clock:u -D -1 --control fd:8,9 -- sleep 100 >&2 & "
              "for word in ping enable disable stop; do echo $word >&8; "
              "head -c 5 <&9; done | od -c; wait $! || test $? = 143";
    assert_same_output(test_printf("tool=perf; %s", session),
                       test_printf("tool=tracer; %s", session));
}

Test(regions, a_delay_gives_ranges_of_time)
{
    shell_ok("tracer record -D 100-150,0.3s-400ms --duration 450ms sleep 100");
    const json_t *extent = reported_extent();
    cr_assert_eq(json_array_size(json_object_get(extent, "periods")), 2);
    cr_assert_geq(json_u64(extent, "skipped_ns"), 100 * MS);
    assert_contains(shell_ok("tracer record -D 1h true").err, "paused from start to end");
}
