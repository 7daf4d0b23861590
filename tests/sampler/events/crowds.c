/* Totals where threads and processes are many, on a program whose work is known. */
#include "tests/support/results.h"

#define MS UINT64_C(1000000)

TestSuite(crowds, .init = require_perf_events);

/* Each function has 300 ms. A sample that counted for both clocks would add a tenth or more. */
Test(crowds, short_processes_get_their_share)
{
    build_program("crowds.c", "crowds", "-pthread");
    shell_ok("tracer record -e cpu-clock --call-graph dwarf,1024 ./crowds brief");
    const char *folded = folded_stacks("");
    cr_assert_geq(folded_weight(folded, ";blink"), 150 * MS, "%s", folded);
    cr_assert_leq(folded_weight(folded, "."), json_u64(report_json(""), "counted") / 100 * 103);
    const json_t *steady = json_named(report_json("--focus steady"), "events", "cpu-clock");
    cr_assert_lt(json_u64(steady, "samples"), 2000, "the usual rate has not come back");
}

Test(crowds, a_report_says_how_much_is_in_no_sample)
{
    build_program("crowds.c", "crowds", "-pthread");
    shell_ok("tracer record -e cpu-clock -F 100 ./crowds brief");
    cr_assert_geq(json_u64(report_json(""), "counted"), 600 * MS);
    assert_contains(shell_ok("tracer report | tr '\\n' ' '").out, "is in no sample");
}

/* A buffer of this size holds seven stacks, or all the switches. */
Test(crowds, waits_are_timed_even_if_their_stacks_are_lost)
{
    require_linux("6.0", "counts of lost records");
    if (!kernel_sampling_is_permitted())
        skip_test("this user may not sample the kernel");
    build_program("crowds.c", "crowds", "-pthread");
    const char *err = shell_ok("tracer record --off-cpu -F 1 -m 512K --call-graph dwarf,65528 "
                               "sh -c 'kill -STOP $PPID; ./crowds naps; kill -CONT $PPID'")
                          .err;
    assert_contains(err, "timed under [no stack]; copy less stack");
    const json_t *report = report_json("");
    cr_assert_eq(json_u64(report, "lost"), 0);
    cr_assert_geq(json_u64(json_named(report, "events", "off-cpu"), "samples"), 3000);
}
