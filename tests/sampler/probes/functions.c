/* --probe and --dispatch on this kernel. */
#include "core/base/text.h"
#include "sampler/probes/tracefs.h"
#include "tests/sampler/probes/support.h"
#include "tests/support/sources.h"

TestSuite(probe_functions, .init = require_probes);

Test(probe_functions, outermost_entries_are_ranked_by_caller)
{
    static const char *const builds[] = {"", "-O0 -no-pie"};
    for (size_t i = 0; i < ARRAY_COUNT(builds); i++) {
        build_probed("calls", builds[i]);
        const json_t *report = record_and_report("--probe recurse -- ./calls nested", "--probes");
        cr_assert_eq(probe_number(report, "recurse", "hits"), 160);
        cr_assert_eq(probe_number(report, "recurse", "returned"), 160);
        cr_assert_eq(probe_number(report, "recurse", "outermost"), 40);
        cr_assert_eq(hits_under(report, "recurse", "from_first", 0), 30);
        cr_assert_eq(hits_under(report, "recurse", "from_second", 0), 10);
    }
    assert_contains(shell_ok("tracer report --probes").out, "+/-");
    cr_assert_eq(folded_weight(folded_stacks("--event recurse"), "from_second;recurse"), 10);
    assert_contains(shell("tracer report --probe recurs").err, "did you mean 'recurse'");
}

/* On x86, the stack protector's last jump takes the probe for the return. */
Test(probe_functions, a_return_is_seen_at_the_jump_before_it)
{
    static const char *const builds[] = {"-fomit-frame-pointer", "-O0"};
    for (size_t i = 0; i < ARRAY_COUNT(builds); i++) {
        build_probed("calls", test_printf("-fstack-protector-all %s", builds[i]));
        const json_t *report =
            record_and_report("--probe recurse --probe from_first -- ./calls nested", "--probes");
        cr_assert_eq(probe_number(report, "recurse", "hits"), 160);
        cr_assert_eq(probe_number(report, "recurse", "returned"), 160);
        cr_assert_eq(probe_number(report, "recurse", "outermost"), 40);
        cr_assert_eq(probe_number(report, "from_first", "returned"), 1);
    }
}

/* On one CPU, the kernel switches straight from a thread to its relatives. */
Test(probe_functions, counts_are_exact_across_threads_and_forks)
{
    build_probed("calls", "");
    shell_ok("mv calls 'two words#'");
    const struct outcome outcome =
        shell_ok("tracer record --probe './two words#:leaf' -- taskset -c "
                 "\"$(taskset -pc $$ | grep -oE '[0-9]+$')\" './two words#' family");
    if (text_contains(outcome.err, "before Linux 6.12"))
        require_linux("6.12", "probes that miss no grandchild");
    assert_unsaid(outcome.err, "before Linux");
    const json_t *report = report_json("--probes");
    cr_assert_eq(json_u64(report, "lost_hits"), 0);
    cr_assert_eq(probe_number(report, "leaf", "hits"), 8000);
    cr_assert_eq(probe_number(report, "leaf", "returned"), 8000);
}

Test(probe_functions, counts_are_exact_in_a_running_process_and_only_there)
{
    build_probed("calls", "");
    const struct outcome outcome = shell_ok("./calls attached & " AWAIT(
        "[ -e ready ]") "tracer record --probe leaf -p $! -- bash -c "
                        "'./calls family; touch go; " AWAIT("[ -e done ]") "'; wait $!");
    if (text_contains(outcome.err, "before Linux 6.12"))
        require_linux("6.12", "probes that miss no grandchild");
    assert_unsaid(outcome.err, "before Linux");
    cr_assert_eq(probe_number(report_json("--probes"), "leaf", "hits"), 2500);
}

Test(probe_functions, tail_calls_are_timed_and_loops_are_no_calls)
{
    build_probed("calls", "");
    const json_t *report =
        record_and_report("--probe forward --probe count_down -- ./calls tails", "--probes");
    cr_assert_eq(probe_number(report, "forward", "returned"), 3);
    cr_assert_geq(probe_number(report, "forward", "inclusive_ns"), 50000000);
    cr_assert_eq(probe_number(report, "count_down", "hits"), 3);
}

Test(probe_functions, exceptions_pass_through)
{
    build_probed("throws", "");
    cr_assert_str_eq(shell_ok("tracer record --probe thrower --probe middle -- ./throws").out,
                     "20 caught\n");
    const json_t *report = report_json("--probes");
    cr_assert_eq(probe_number(report, "thrower", "outermost"), 40);
    cr_assert_eq(probe_number(report, "thrower", "threw"), 20);
    cr_assert_eq(probe_number(report, "middle", "returned"), 20);
}

Test(probe_functions, longjmp_and_coroutines_pass_through)
{
    build_probed("calls", "");
    const json_t *report = record_and_report("--probe jumper -- ./calls longjmp", "--probes");
    cr_assert_eq(probe_number(report, "jumper", "outermost"), 10);
    cr_assert_eq(probe_number(report, "jumper", "abandoned"), 10);
    cr_assert_geq(probe_number(report, "jumper", "inclusive_ns"), 8000000);

    cr_assert_str_eq(shell_ok("tracer record --probe yielder -- ./calls coroutines").out, "20\n");
    report = report_json("--probes");
    cr_assert_eq(probe_number(report, "yielder", "outermost"), 20);
    cr_assert_eq(probe_number(report, "yielder", "returned"), 20);
}

static const char *definitions_in(const struct tracefs *tracefs)
{
    return test_keep(kernel_read_text(tracefs->kernel, "%s/uprobe_events", tracefs->root));
}

/* Starts a tracer that waits, and returns its PID. */
static int start_waiting_tracer(void)
{
    const char *pid =
        shell_ok("rm -f ready go done; tracer record --probe leaf -- ./calls attached "
                 ">/dev/null 2>&1 & " AWAIT("[ -e ready ]") "echo $!")
            .out;
    return (int)strtol(pid, NULL, 10);
}

static void end_tracer(int pid, const char *signal)
{
    shell_ok("kill -%s %d; " AWAIT("! grep -qs '^State:.[^Z]' /proc/%d/status"), signal, pid, pid);
}

Test(probe_functions, definitions_are_removed_but_never_those_of_others)
{
    build_probed("calls", "");
    CLEANUP(tracefs_close) struct tracefs tracefs;
    struct error error;
    cr_assert(tracefs_open(&tracefs, running_kernel(), &error));
    /* This process stands for another tracer, whose probe is not in use at the moment. */
    const struct uprobe other = {"other", test_printf("%s/calls", scratch_dir()), .fields = ""};
    cr_assert(tracefs_define(&tracefs, &other, &error), "%s", error.message);

    const int ended = start_waiting_tracer();
    assert_contains(definitions_in(&tracefs), test_printf("p:tracer_%d_", ended));
    end_tracer(ended, "TERM");
    assert_unsaid(definitions_in(&tracefs), test_printf("p:tracer_%d_", ended));

    const int killed = start_waiting_tracer();
    const char *own_line = strstr(definitions_in(&tracefs), test_printf("p:tracer_%d_", killed));
    cr_assert(!uprobe_is_abandoned(tracefs.kernel, own_line));
    end_tracer(killed, "KILL");
    cr_assert(uprobe_is_abandoned(tracefs.kernel, own_line));
    shell_ok("touch go; " AWAIT("[ -e done ]") "tracer record --probe leaf -- ./calls");
    assert_unsaid(definitions_in(&tracefs), test_printf("p:tracer_%d_", killed));
    assert_contains(definitions_in(&tracefs), test_printf("p:%s/other", tracefs.group));

    static const char *const foreign[] = {"p:uprobes/f /x:0x1", "p:tracer_4194305/f /x:0x1",
                                          "p:tracer_4194305_1_1/f /x:0x1", "p:tracer_a_b_c/f"};
    for (size_t i = 0; i < ARRAY_COUNT(foreign); i++)
        cr_assert(!uprobe_is_abandoned(tracefs.kernel, foreign[i]), "%s", foreign[i]);
}

/* A process that ends first must not take the reader of `table[i]` with it. */
static void check_dispatches(const char *flags)
{
    build_probed("dispatches", flags);
    require_bpf();
    shell_ok("tracer record --dispatch ./dispatches:sites --dispatch ./dispatches:send -- "
             "sh -c 'cat </dev/null; exec ./dispatches'");
    const json_t *report = report_json("--dispatch --through send");
    cr_assert_str_eq(json_text(report, "evidence"), "probes");
    cr_assert_eq(dispatches(report, "sites", "red"), 100 + 25, "%s", flags);
    cr_assert_eq(dispatches(report, "sites", "green"), 30 + 50, "%s", flags);
    cr_assert_eq(dispatches(report, "sites", "blue"), 70 + 25 + 100, "%s", flags);
    cr_assert_eq(dispatches(report, "paint_red", "red"), 7, "%s", flags);
    cr_assert_eq(dispatches(report, "paint_mixed", "green"), 5, "%s", flags);
}

Test(probe_functions, dispatch_counts_are_exact)
{
    check_dispatches("");
    check_dispatches("-fno-pie -no-pie");
#ifdef __x86_64__
    check_dispatches("-mindirect-branch=thunk -fcf-protection=none");
#endif
}
