/* What perf's users type, and values as people write them. */
#include "tests/support/results.h"

static void assert_refused(const char *arguments, const char *message)
{
    const struct outcome outcome = shell("tracer %s", arguments);
    cr_assert_neq(outcome.status, 0, "%s", arguments);
    assert_contains(outcome.err, message);
    assert_lacks(outcome.err, "\\x0a");
    cr_assert_eq(count_lines(outcome.err), 1, "%s", outcome.err);
}

Test(habits, slips_are_named_in_one_line)
{
    assert_refused("record --trace emulated true", "write --trace=emulated");
    assert_refused("report --color never", "write --color=never");
    assert_refused("record -p ''", "pgrep finds no process");
    assert_refused("record -p $'1\\nnginx'", "'nginx' is not the number");
    assert_refused("stat -p 12 34", "in one word");
    assert_refused("record -alloc true", "did you mean '--alloc'");
    assert_refused("record --alloc --alloc-rate 101% true", "up to 1");
    assert_refused("report a b", "usage: tracer report [");
}

Test(habits, a_list_of_processes_may_come_from_pgrep, .init = require_perf_events)
{
    const char *out =
        shell_ok("sleep 60 & a=$!; sleep 60 & b=$!; trap 'kill $a $b' EXIT; "
                 "tracer stat -p \"$(printf '%%s\\n' $a '' \" $b\")\" --duration 10msec")
            .out;
    assert_contains(out, "processes ");
}
