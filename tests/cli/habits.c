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

Test(habits, perf_record_options_do_what_they_do_there, .init = require_perf_events)
{
    require_tool("perf");
    cr_assert_str_empty(
        shell_ok("tracer record -gqF 8k -z -m 64 --call-graph dwarf,8k -e cpu-clock:u true").err);
    const char *attr = shell_ok("perf evlist -v -i tracer.data").out;
    assert_contains(attr, "sample_stack_user: 8192");
    if (atoi(shell_ok("cat /proc/sys/kernel/perf_event_max_sample_rate").out) >= 8000)
        assert_contains(attr, "sample_freq }: 8000,");
    shell_ok("tracer record --call-graph fp,9 -z3 -m 1M true");
    assert_contains(shell_ok("perf evlist -v -i tracer.data").out, "sample_max_stack: 9");
    assert_contains(shell_ok("tracer record -F max true").err, " Hz, the most that");
    assert_refused("record -C 0 true", "taskset");
    assert_refused("record -p 1 -t 1", "either processes");
    assert_refused("stat -I 100 true", "--duration");
}

Test(habits, one_thread_can_be_recorded_alone, .init = require_perf_events)
{
    build_program("regions.c", "regions", "-pthread");
    const char *tid =
        shell_ok("mkfifo ctl ack; ./regions steer 8<>ctl 9<>ack & trap \"kill $!\" EXIT; "
                 "head -1 ctl >/dev/null; tid=$(ls /proc/$!/task | grep -vx $!); "
                 "tracer record --off-cpu -t $tid --duration 100ms; echo $tid")
            .out;
    const json_t *threads = json_object_get(report_json(""), "threads");
    cr_assert_eq(json_array_size(threads), 1);
    cr_assert_eq(json_u64(json_array_get(threads, 0), "tid"), strtoull(tid, NULL, 10));
}

Test(habits, stat_has_the_details_and_fields_of_perf, .init = require_perf_events)
{
    shell_ok("tracer stat -x, -e task-clock,page-faults true >fields; "
             "grep -Ex '[0-9]+\\.[0-9]{2},msec,task-clock,[0-9]+,100.00,[0-9.]+,CPUs used' fields; "
             "tracer stat -x';' -r2 -e page-faults true | grep -Ex "
             "'[0-9]+;;page-faults;[0-9.]+%%;[0-9]+;100.00;;'");
    cr_assert_eq(count_lines(shell_ok("tracer stat -dx, true").out), 12);
    cr_assert_eq(count_lines(shell_ok("tracer stat -ddd -x, true").out), 20);
}
