/* Two slow calls among many, each with its cause, from one recording and one report. */
#include "core/base/text.h"
#include "tests/sampler/probes/support.h"

static void build_requests(void)
{
    build_probed("requests", test_printf("'%s'", project_path("tests/programs/probes/lingers.c")));
}

static const json_t *main_cause(const json_t *call)
{
    const json_t *inside = json_object_get(call, "inside"), *first = json_array_get(inside, 0);
    return first && text_equal(json_text(first, "kind"), "unseen") ? json_array_get(inside, 1)
                                                                   : first;
}

static const char *outermost_function(const json_t *cause)
{
    const json_t *functions = json_object_get(cause, "functions");
    return json_string_value(json_array_get(functions, json_array_size(functions) - 1));
}

/* A stalled CPU may make any other call slow as well. */
static const json_t *slow_call_with(const json_t *probe, const char *kind, const char *function)
{
    const json_t *slowest = json_object_get(probe, "slowest");
    for (size_t i = 0; i < json_array_size(slowest); i++) {
        const json_t *call = json_array_get(slowest, i);
        if (main_cause(call) && text_equal(json_text(main_cause(call), "kind"), kind) &&
            text_equal(outermost_function(main_cause(call)), function))
            return call;
    }
    cr_assert_fail("no call %s in %s:\n%s", kind, function, shell("tracer report --probes").out);
    return NULL;
}

static void assert_range_is_the_call(const json_t *call, const char *function)
{
    const char *selection = test_printf("--time %s --thread %d", json_text(call, "time"),
                                        (int)json_u64(call, "thread"));
    assert_contains(shell_ok("tracer report --probes -n 20").out, selection);
    const json_t *alone = report_json(test_printf("--probes %s", selection));
    cr_assert_eq(probe_number(alone, "serve", "hits"), 1);
    cr_assert_eq(probe_number(alone, "serve", "max_ns"), json_u64(call, "duration_ns"));
    const char *stacks = folded_stacks(selection);
    cr_assert_gt(folded_weight(stacks, test_printf("serve;%s", function)), 0);
    assert_lacks(stacks, "bystander");

    char *to;
    const double from_s = strtod(json_text(call, "time"), &to);
    cr_assert_float_eq(from_s * 1e9, (double)json_u64(call, "start_ns"), 0.5);
    cr_assert_float_eq((strtod(to + 1, NULL) - from_s) * 1e9,
                       (double)(json_u64(call, "duration_ns") + json_u64(call, "preempted_ns") +
                                json_u64(call, "correction_ns") + 1),
                       0.5);
}

static void assert_both_are_found(void)
{
    const json_t *probe = json_named(report_json("--probes"), "probes", "serve");
    const json_t *computes = slow_call_with(probe, "ran", "rebuild_index");
    const json_t *sleeps = slow_call_with(probe, "blocked", "await_disk");
    cr_assert_geq(json_u64(computes, "duration_ns"), 55000000);
    cr_assert_geq(json_u64(sleeps, "blocked_ns"), 290000000);
    cr_assert_lt(json_u64(computes, "start_ns"), json_u64(sleeps, "start_ns"));
    cr_assert_leq(json_u64(probe, "p50_ns"), json_u64(probe, "p90_ns"));
    cr_assert_leq(json_u64(probe, "p90_ns"), json_u64(probe, "p99_ns"));
    cr_assert_lt(json_u64(probe, "p99_ns"), 55000000);
    cr_assert_geq(json_u64(probe, "max_ns"), json_u64(sleeps, "duration_ns"));
    assert_range_is_the_call(computes, "rebuild_index");
    assert_range_is_the_call(sleeps, "await_disk");
    const char *text = shell_ok("tracer report --probes -n 20 | tr -s ' '").out;
    assert_contains(text, " < await_disk\n");
    assert_contains(text, " rebuild_index [");
    assert_lacks(text, "bystander");
}

Test(slow_calls, are_found_with_their_causes, .init = require_probes)
{
    build_requests();
    shell_ok("tracer record --probe serve --off-cpu -- ./requests");
    assert_both_are_found();
}

Test(slow_calls, are_found_without_root, .init = require_breakpoints)
{
    build_requests();
    shell_ok("%s ./tracer record --probe serve --off-cpu -- ./requests",
             user_without_uprobes(61521));
    assert_both_are_found();
}

Test(slow_calls, a_wait_without_a_stack_names_the_option, .init = require_probes)
{
    build_probed("requests", "");
    shell_ok("tracer record --probe serve -- ./requests");
    const char *text = shell_ok("tracer report --probes -n 20 | tr -s ' '").out;
    assert_contains(text, "ms blocked (record with --off-cpu to see where)");
    assert_contains(text, " rebuild_index [");
}

static bool is_too_short(const json_t *report, const char *probe)
{
    return json_is_true(
        json_object_get(json_named(report, "probes", probe), "inclusive_too_short"));
}

/* A busy machine may spoil a recording, but no more than one in ten. */
Test(slow_calls, an_empty_function_is_too_short_to_measure, .init = require_probes)
{
    build_probed("requests", "");
    const json_t *report = NULL;
    for (int attempt = 0; attempt < 5 && (!report || !is_too_short(report, "idle")); attempt++)
        report =
            record_and_report("--probe idle --probe rebuild_index -- ./requests idle", "--probes");
    cr_assert(is_too_short(report, "idle"));
    cr_assert_leq(probe_number(report, "idle", "inclusive_ns"),
                  probe_number(report, "idle", "inclusive_uncertainty_ns"));
    cr_assert_not(is_too_short(report, "rebuild_index"));
    cr_assert_lt(probe_number(report, "rebuild_index", "inclusive_uncertainty_ns"), 6000000);
    assert_contains(shell_ok("tracer report --probes").out,
                    "idle: 3,000 hits; too short to measure");
}
