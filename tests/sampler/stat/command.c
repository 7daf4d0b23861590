/* `tracer stat`, `list` and `doctor` on this machine's kernel. */
#include "core/base/text.h"
#include "tests/support/results.h"

#include <stdlib.h>

TestSuite(stat, .init = require_perf_events);

static const json_t *stat_json(const char *arguments)
{
    return parse_json(shell_ok("tracer stat --json %s", arguments).out);
}

static uint64_t count_of(const json_t *result, const char *name)
{
    return json_u64(json_named(result, "events", name), "value");
}

Test(stat, counts_in_threads_and_children_as_perf_does)
{
    build_program("touch_pages.c", "touch", "-pthread");
    const uint64_t base = count_of(stat_json("-e page-faults:u ./touch 0"), "page-faults:u");
    const uint64_t ours = count_of(stat_json("-e page-faults:u ./touch 2000"), "page-faults:u");
    cr_assert(labs((long)(ours - base) - 4000) <= 20, "%lu and %lu", base, ours);

    require_tool("perf");
    const long perfs = atol(shell_ok("perf stat -x, -e page-faults:u -o perf.txt ./touch 2000 && "
                                     "grep page-faults perf.txt")
                                .out);
    cr_assert(labs(perfs - (long)ours) <= 20, "perf has %ld, tracer %lu", perfs, ours);
}

Test(stat, supports_the_same_events_as_perf_and_never_shows_zero_for_the_others)
{
    require_tool("perf");
    const char *const names[] = {"cycles", "branch-misses", "bus-cycles", "node-prefetches"};
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        const struct outcome perf = shell("perf stat -x, -e %s:u true", names[i]);
        const json_t *event = json_array_get(
            json_object_get(stat_json(test_printf("-e %s:u true", names[i])), "events"), 0);
        const bool is_absent = text_equal(json_text(event, "state"), "not supported");
        cr_assert_eq(is_absent, perf.status || text_contains(perf.err, "<not supported>"), "%s",
                     perf.err);
        if (!is_absent)
            continue;
        cr_assert(json_is_null(json_object_get(event, "value")));
        assert_contains(shell_ok("tracer stat -e %s:u true", names[i]).out,
                        test_printf("not supported  %s", names[i]));
    }
}

Test(stat, repeats_give_the_mean_and_the_spread)
{
    build_program("touch_pages.c", "touch", "-pthread");
    /* 2,000, 4,000 and 6,000 faults on top of a constant. */
    const char *run = "-r 3 -e faults:u -- sh -c 'echo >>runs; ./touch $(wc -l <runs)000'";
    const json_t *result = stat_json(run);
    cr_assert_eq(json_u64(result, "runs"), 3);
    const json_t *faults = json_named(result, "events", "faults:u");
    cr_assert_eq(json_array_size(json_object_get(faults, "values")), 3);
    cr_assert_float_eq(json_number_value(json_object_get(faults, "stddev")), 2000, 50);
    cr_assert_float_eq((double)(json_u64(faults, "value") - json_u64(faults, "min")), 2000, 50);
    assert_contains(shell_ok("tracer stat %s", run).out, "mean of 3 runs");
}

Test(stat, exits_as_the_program_does)
{
    cr_assert_eq(shell("tracer stat -- sh -c 'kill -TERM $$'").status, 143);
    cr_assert_eq(shell("tracer stat -- ./missing").status, 127);
    cr_assert_eq(shell("tracer stat -- /").status, 126);
    const struct outcome failed = shell("tracer stat -r 5 -- sh -c 'exit 7'");
    cr_assert_eq(failed.status, 7);
    assert_contains(failed.err, "stopped after run 1 of 5");
    assert_contains(failed.out, "task-clock");
}

Test(stat, a_signal_ends_the_program_and_the_repeats_but_not_the_results)
{
    const struct outcome outcome =
        shell("tracer stat -r 100 --json -- sh -c 'trap \"exit 0\" TERM; touch started; "
              "while :; do sleep 0.01; done' & until [ -e started ]; do sleep 0.01; done; kill $!; "
              "wait $!");
    cr_assert_eq(outcome.status, 0, "%s", outcome.err);
    cr_assert_eq(json_u64(parse_json(outcome.out), "runs"), 1);
}

Test(stat, refuses_bad_requests_before_running_anything)
{
    const char *const cases[][2] = {
        {"-e cylces touch ran", "did you mean 'cycles'"},
        {"-r 0 touch ran", "not a whole number"},
        {"-p 2147483647 touch ran", "no process"},
        {"-o no/such/folder touch ran", "cannot write"},
        {"-r 2 -p $$", "-r needs runs that end"},
        {"-o kept -e '{faults' touch ran", "'}' is missing"},
        {"", "nothing to count"},
    };
    shell_ok("echo earlier >kept");
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        const struct outcome outcome = shell("tracer stat %s", cases[i][0]);
        cr_assert_eq(outcome.status, 125, "%s", cases[i][0]);
        cr_assert_eq(count_lines(outcome.err), 1, "%s", outcome.err);
        assert_contains(outcome.err, cases[i][1]);
    }
    cr_assert_str_eq(shell_ok("ls; cat kept").out, "kept\nearlier\n");
}

Test(stat, keeps_its_results_apart_from_the_programs_output)
{
    cr_assert_str_eq(shell_ok("tracer stat --json -o counts -- echo $'a\\e\"b'").out, "a\033\"b\n");
    assert_contains(json_text(parse_json(shell_ok("cat counts").out), "target"), "a\033\"b");
    assert_lacks(shell_ok("tracer stat -- true $'\\e[2J'").out, "\033");
}

Test(stat, attaches_to_a_process_and_its_later_children)
{
    build_program("touch_pages.c", "touch", "-pthread");
    const json_t *result = parse_json(
        shell_ok("mkfifo go; sh -c 'read x <go; ./touch 1000; echo >go; read x <go' & "
                 "tracer stat --json -e faults:u -p $! -- sh -c 'echo >go; read x <go'; kill $!")
            .out);
    cr_assert(count_of(result, "faults:u") >= 2000 && count_of(result, "faults:u") < 2500);
    cr_assert_null(json_object_get(result, "user_ns"));
}

Test(stat, a_duration_ends_the_program)
{
    const json_t *result = stat_json("--duration 50ms -- sleep 1000");
    cr_assert_geq(json_u64(json_object_get(result, "elapsed_ns"), "value"), 50000000);
}

Test(stat, list_names_only_what_stat_can_count)
{
    const json_t *list = parse_json(shell_ok("tracer list --json --all").out);
    cr_assert_str_eq(json_text(json_named(list, "events", "task-clock"), "state"), "supported");
    size_t index, tried = 0;
    const json_t *entry;
    json_array_foreach(json_object_get(list, "events"), index, entry)
    {
        const char *name = json_text(entry, "name");
        if (json_is_true(json_object_get(entry, "system_wide")) ||
            text_equal(json_text(entry, "source"), "libpfm4") ||
            (index % 400 && strchr(name, ':')) || (index % 5 && strchr(name, '-')) || tried++ > 30)
            continue;
        const json_t *events =
            json_object_get(stat_json(test_printf("-e %s true", name)), "events");
        const char *state = json_text(json_array_get(events, 0), "state");
        cr_assert_str_eq(text_ends_with(state, "counted") ? "supported" : state,
                         json_text(entry, "state"), "%s", name);
    }
    const char *faults = shell_ok("tracer list 'M*-faults'").out;
    assert_contains(faults, "minor-faults");
    assert_lacks(faults, "task-clock");
    cr_assert_eq(shell("tracer list no-such-event").status, 1);
}
