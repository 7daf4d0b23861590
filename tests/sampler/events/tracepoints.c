/* The kernel's tracepoints, compared with perf and with a program whose calls are known. */
#include "tests/sampler/probes/support.h"

#define WRITES "dd if=/dev/zero of=/dev/null count=500 status=none"

static void require_tracepoints(void)
{
    require_probes();
    require_tool("perf");
    if (shell("perf stat -e syscalls:sys_enter_write true").status != 0)
        skip_test("this kernel has no tracepoints for system calls");
}

Test(tracepoints, are_counted_and_recorded_for_perf_too, .init = require_tracepoints)
{
    assert_same_output(
        "perf stat -x, -e 'syscalls:sys_e*_write' " WRITES " 2>&1 | grep ,, | cut -d, -f1-3 | sort",
        "tracer stat -x, -e 'syscalls:sys_e*_write' " WRITES " | cut -d, -f1-3 | sort");
    assert_contains(
        shell_ok("tracer record -e syscalls:sys_exit_write,sched:sched_process_exit " WRITES).err,
        "501 samples in");
    cr_assert_eq(folded_weight(folded_stacks("--event syscalls:sys_exit_write"), "write"), 500);
    cr_assert_str_eq(
        shell_ok("perf script -G -i tracer.data | grep -c 'sys_exit_write: 0x200$'").out, "500\n");
    assert_contains(shell_ok("tracer list sys_enter_write").out, "syscalls:sys_enter_write ");
    assert_contains(shell("tracer stat -e sched:sched_swich true").err,
                    "did you mean 'sched:sched_switch'");
}

Test(tracepoints, are_not_taken_for_probes, .init = require_tracepoints)
{
    shell_ok("tracer record -e syscalls:sys_enter_write --probe libc:write " WRITES);
    cr_assert_eq(probe_number(report_json("--probes"), "write", "hits"), 500);
    cr_assert_str_eq(shell_ok("perf script -G -i tracer.data | grep -c sys_enter_write").out,
                     "500\n");
}

Test(tracepoints, need_permission, .init = require_tracepoints)
{
    const struct outcome outcome =
        shell("%s ./tracer record -e sched:sched_switch true", user_without_uprobes(4473));
    cr_assert_eq(outcome.status, 125);
    assert_contains(outcome.err, " root");
}
