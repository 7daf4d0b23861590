/*
 * What an arm64 tracer did on Linux's real PMU driver, in the guest that `make test-arm64` boots.
 * The runs are in tests/arm64/init.
 */
#include "tests/support/results.h"

#include <stdlib.h>

/* In user code, by construction. */
static const uint64_t LOOP_INSTRUCTIONS = 2 * 0x1000000 + 4;

static const char *folder;

static void require_guest(void)
{
    folder = getenv("TRACER_TEST_GUEST");
    if (!folder)
        skip_test("'make test-arm64' runs this, after booting the guest");
}

TestSuite(arm64, .init = require_guest);

static struct outcome guest_run(const char *name)
{
    return shell("cd '%s/results' && cat %s.out && cat %s.err >&2 && exit $(cat %s.status)", folder,
                 name, name, name);
}

static const json_t *guest_json(const char *name)
{
    const struct outcome outcome = guest_run(name);
    cr_assert_eq(outcome.status, 0, "%s: %s", name, outcome.err);
    return parse_json(outcome.out);
}

static const json_t *event_at(const json_t *result, size_t index)
{
    return json_array_get(json_object_get(result, "events"), index);
}

static const char *state_of(const json_t *result, const char *key, const char *name)
{
    return json_text(json_named(result, key, name), "state");
}

/* The arguments with which the host's tracer reads a recording of the guest's. */
static const char *recording(const char *name)
{
    return test_printf("-i '%s/results/%s.data' --symfs '%s/guest'", folder, name, folder);
}

static void assert_near(uint64_t value, uint64_t expected, double tolerance)
{
    cr_assert_float_eq((double)value / (double)expected, 1, tolerance, "%lu, not %lu", value,
                       expected);
}

Test(arm64, counts_the_instructions_of_a_loop_exactly)
{
    const json_t *repeated = event_at(guest_json("exact"), 0);
    cr_assert_eq(json_array_size(json_object_get(repeated, "values")), 3);
    cr_assert_eq(json_u64(repeated, "min"), LOOP_INSTRUCTIONS);
    cr_assert_eq(json_u64(repeated, "max"), LOOP_INSTRUCTIONS);
    /* By libpfm4's name, by the driver's, and by its code. */
    for (size_t i = 0; i < 3; i++)
        cr_assert_eq(json_u64(event_at(guest_json("names"), i), "value"), LOOP_INSTRUCTIONS);
}

Test(arm64, gives_ipc_and_names_what_the_cpu_lacks)
{
    const json_t *instructions = json_named(guest_json("default"), "events", "instructions");
    cr_assert_gt(json_u64(instructions, "value"), LOOP_INSTRUCTIONS);
    cr_assert_float_eq(json_number_value(json_object_get(instructions, "ipc")), 1, 0.001);
    assert_contains(guest_run("text").out, "1.00 instructions per cycle");
    assert_contains(guest_run("text").out, "not supported  branch-misses");
    for (size_t i = 0; i < 3; i++)
        cr_assert_str_eq(json_text(event_at(guest_json("absent"), i), "state"), "not supported");
}

Test(arm64, a_group_fills_every_counter_and_no_more)
{
    const json_t *group = guest_json("group");
    for (size_t i = 0; i < 7; i++) {
        cr_assert_eq(json_u64(event_at(group, i), "value"), LOOP_INSTRUCTIONS);
        cr_assert(json_is_false(json_object_get(event_at(group, i), "scaled")));
    }
    cr_assert_eq(guest_run("large_group").status, 125);
    assert_contains(guest_run("large_group").err, "split the group");
}

Test(arm64, two_full_groups_take_turns_and_are_scaled)
{
    const json_t *result = guest_json("multiplexed");
    for (size_t i = 0; i < 14; i++) {
        const json_t *event = event_at(result, i);
        cr_assert(json_is_true(json_object_get(event, "scaled")));
        assert_near(json_u64(event, "raw"), LOOP_INSTRUCTIONS / 2, 0.3);
        assert_near(json_u64(event, "value"), LOOP_INSTRUCTIONS, 0.02);
    }
    /* One of them is always on. */
    cr_assert_eq(json_u64(event_at(result, 1), "raw") + json_u64(event_at(result, 8), "raw"),
                 LOOP_INSTRUCTIONS);
}

Test(arm64, cycle_samples_unwind_on_the_host)
{
    cr_assert_eq(guest_run("cycles").status, 0);
    cr_assert_str_eq(json_text(event_at(report_json(recording("cycles")), 0), "name"), "cycles");
    const char *folded = folded_stacks(recording("cycles"));
    assert_share(folded, "^_start;.*;main;sixty;spin", 0.57, 0.63);
    assert_share(folded, "^_start;.*;main;thirty;spin", 0.27, 0.33);
    assert_share(folded, "^_start;.*;main;ten;spin", 0.08, 0.12);
    cr_assert(json_equal(json_object_get(guest_json("report"), "functions"),
                         json_object_get(report_json(recording("cycles")), "functions")));

    const json_t *group = report_json(recording("group"));
    assert_near(json_u64(json_named(group, "events", "cycles"), "period"), LOOP_INSTRUCTIONS, 0.1);
    assert_near(json_u64(json_named(group, "events", "cpu-clock"), "period"), LOOP_INSTRUCTIONS,
                0.1);
}

Test(arm64, counts_and_records_the_whole_machine)
{
    const uint64_t counted = json_u64(event_at(guest_json("stat_all"), 0), "value");
    cr_assert_gt(counted, LOOP_INSTRUCTIONS);
    assert_near(counted, LOOP_INSTRUCTIONS, 0.01);

    cr_assert_eq(guest_run("all").status, 0);
    const char *on_cpu = test_printf("%s --event cpu-clock", recording("all"));
    assert_share(folded_stacks(on_cpu), ";main;sixty;spin", 0.2, 0.7);
    const char *loop = folded_stacks(test_printf("%s --thread known_loop", recording("all")));
    assert_share(loop, "\\[preempted\\]", 0.2, 0.8);
    assert_share(loop, "\\[blocked\\]", 0, 0.01);
    assert_near(folded_weight(loop, "_start( |$)"), LOOP_INSTRUCTIONS, 0.2);
}

Test(arm64, times_sleeps_with_and_without_root)
{
    const char *const names[] = {"off_cpu", "user_off_cpu"};
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        const char *folded = folded_stacks(test_printf("%s --event off-cpu", recording(names[i])));
        assert_near(folded_weight(folded, "^_start;.*;main;short_nap;"), 150000000, 0.01);
        assert_near(folded_weight(folded, "^_start;.*;main;long_nap;"), 300000000, 0.01);
        assert_near(folded_weight(folded, ";listener;await_input;"),
                    json_u64(guest_json(names[i]), "await_input"), 0.02);
    }
}

Test(arm64, frame_pointers_do_not_skip_the_caller_of_a_leaf)
{
    assert_share(folded_stacks(recording("leaf")), ";main;caller;leaf$", 0.8, 1);
}

Test(arm64, probes_count_calls_and_measure_their_own_cost)
{
    const json_t *report = report_json(test_printf("%s --probes", recording("probe")));
    cr_assert_eq(json_u64(json_named(report, "probes", "spin"), "returned"), 3);
    assert_contains(shell_ok("tracer report --probes %s", recording("probe")).out, "+/-");
}

/* This C library's malloc and realloc both may end in a jump. */
Test(arm64, allocations_count_once)
{
    const char *folded = folded_stacks(recording("alloc"));
    cr_assert_eq(folded_weight(folded, "main;use_family"), 1270);
    cr_assert_eq(folded_weight(folded, "main;use_wrapper"), 1000);
}

/* Debian's kernel starts at level 3, and init then does as the doctor says. */
Test(arm64, an_ordinary_user_is_told_the_fix_and_it_works)
{
    cr_assert_eq(guest_run("refused").status, 125);
    assert_contains(guest_run("refused").err, "perf_event_paranoid=2");
    cr_assert_eq(guest_run("user_doctor").status, 1);
    assert_contains(guest_run("user_doctor").out, "sudo sysctl kernel.perf_event_paranoid=2");

    const json_t *result = guest_json("user");
    cr_assert_eq(json_u64(json_named(result, "events", "instructions"), "value"),
                 LOOP_INSTRUCTIONS);
    cr_assert_str_eq(state_of(result, "events", "context-switches"), "not permitted");
    cr_assert_eq(guest_run("user_all").status, 125);
    assert_contains(guest_run("user_all").err, "perf_event_paranoid=0");
}

Test(arm64, list_and_doctor_find_the_pmu)
{
    const json_t *list = guest_json("list");
    cr_assert_str_eq(state_of(list, "events", "cycles"), "supported");
    cr_assert_str_eq(state_of(list, "events", "INST_RETIRED"), "supported");
    cr_assert_str_eq(state_of(list, "events", "L1D_CACHE_REFILL"), "not supported");
    cr_assert_str_eq(state_of(guest_json("doctor"), "checks", "PMU"), "ok");
    cr_assert_str_eq(state_of(guest_json("doctor"), "checks", "CoreSight"), "missing");
}

/* On x86-64 the trace is Intel PT, which the arm64 build has to decode without libipt. */
Test(arm64, the_arm64_build_reads_a_trace_of_the_hosts)
{
    const char *tracer = test_printf("qemu-aarch64 -L '%s/guest' '%s/tracer'", folder, folder);
    assert_lacks(shell_ok("readelf -d '%s/tracer'", folder).out, "libipt");
    build_program("split.c", "split", "");
    shell_ok("tracer record --trace=emulated ./split 0");
    const char *const views[] = {"report --json", "report --dispatch --json",
                                 "export --format folded -o -"};
    for (size_t i = 0; i < ARRAY_COUNT(views); i++) {
        const char *expected = shell_ok("tracer %s", views[i]).out;
        assert_contains(expected, "main");
        cr_assert_str_eq(shell_ok("%s %s", tracer, views[i]).out, expected, "%s", views[i]);
    }
}
