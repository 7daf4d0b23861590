/* Probes for an ordinary user, who gets hardware breakpoints. */
#include "core/base/arch.h"
#include "core/base/text.h"
#include "tests/sampler/probes/support.h"
#include "tests/support/sources.h"

TestSuite(breakpoints, .init = require_breakpoints);

static void build_lingering(const char *name, const char *flags)
{
    build_probed(name,
                 test_printf("'%s' %s", project_path("tests/programs/probes/lingers.c"), flags));
}

/* Each test has a user of its own, as a user's buffers share an allowance. */
static struct outcome record_as(int uid, const char *arguments)
{
    return shell("%s ./tracer record %s", user_without_uprobes(uid), arguments);
}

static const json_t *record_and_report_as(int uid, const char *arguments, const char *view)
{
    const struct outcome outcome = record_as(uid, arguments);
    cr_assert_eq(outcome.status, 0, "%s", outcome.err);
    const json_t *report = report_json(view);
    cr_assert_geq(json_u64(json_object_get(report, "breakpoints"), "slots"), 4);
    return report;
}

static uint64_t slot_count(int uid)
{
    const char *finding = strstr(shell_ok("%s ./tracer doctor", user_without_uprobes(uid)).out,
                                 " hardware breakpoints stand in");
    cr_assert(finding);
    return strtoull(finding - 2, NULL, 10);
}

Test(breakpoints, calls_are_counted_timed_and_ranked_by_caller)
{
    static const char *const builds[] = {"", "-O0 -no-pie"};
    for (size_t i = 0; i < ARRAY_COUNT(builds); i++) {
        build_lingering("calls", builds[i]);
        const json_t *report =
            record_and_report_as(61501, "--probe recurse -- ./calls nested", "--probes");
        cr_assert_eq(probe_number(report, "recurse", "hits"), 160);
        cr_assert_eq(probe_number(report, "recurse", "returned"), 160);
        cr_assert_eq(probe_number(report, "recurse", "outermost"), 40);
        cr_assert_eq(hits_under(report, "recurse", "from_first", 0), 30);
        cr_assert_eq(hits_under(report, "recurse", "from_second", 0), 10);
        cr_assert_gt(json_u64(report, "call_cost_ns"), 0);
        cr_assert_gt(json_u64(json_object_get(report, "breakpoints"), "longest_delay_ns"), 0);
    }
    assert_contains(shell_ok("tracer report --probes").out, "The probes were hardware breakpoints");
    require_tool("perf");
    cr_assert_str_eq(shell_ok("perf script -f -i tracer.data -G -F event | grep -c 'recurse:'").out,
                     "160\n");
}

/* An allocator's site is one breakpoint, so each call is one hit, whether kept or lost. */
#define COUNT_LEAF(module) "--alloc=" module "leaf:size=arg1"

static uint64_t kept_and_lost(const json_t *report)
{
    return json_u64(report, "count") + json_u64(report, "lost_hits");
}

Test(breakpoints, threads_and_forks_inherit_them_in_a_library)
{
    build_probed("calls", "-shared -fPIC");
    shell_ok("mv calls libcalls.so");
    build_program("probes/lingers.c", "host", "libcalls.so -Wl,-rpath,'$ORIGIN'");
    const json_t *report =
        record_and_report_as(61502, COUNT_LEAF("libcalls:") " -- ./host family", "--allocs");
    cr_assert_eq(kept_and_lost(report), 8000);
    cr_assert_eq(json_u64(json_object_get(report, "breakpoints"), "missed_processes"), 0);
}

Test(breakpoints, each_exec_gets_them_at_its_own_address)
{
    build_lingering("calls", "");
    const json_t *report = record_and_report_as(61503,
                                                "--probe ./calls:recurse -- sh -c './calls nested "
                                                "& ./calls nested; wait; exec ./calls nested'",
                                                "--probes");
    cr_assert_eq(probe_number(report, "recurse", "hits"), 3 * 160);
}

/* The recorder is stopped meanwhile, with the smallest buffers. Without root it may have to wait
   for those, as the tests that run beside it are the same user's. */
Test(breakpoints, in_a_running_process_every_hit_is_kept_or_counted_as_lost)
{
    require_linux("6.0", "counts of lost records");
    build_probed("calls", "");
    const char *user = user_without_uprobes(61504);
    const char *meanwhile = test_printf(
        "./calls family; kill -STOP $PPID; touch go; %s kill -CONT $PPID", AWAIT("[ -e done ]"));
    shell_ok("%1$s ./calls attached & %2$s ulimit -l 0; "
             "until %1$s ./tracer record %3$s -p $! -- bash -c '%4$s' 2>refusal; do "
             "grep 'allowance is spent' refusal || { cat refusal >&2; exit 1; }; sleep 0.05; done; "
             "wait $!",
             user, AWAIT("[ -e ready ]"), COUNT_LEAF(""), meanwhile);
    const json_t *report = report_json("--allocs");
    cr_assert_gt(json_u64(report, "count"), 0);
    cr_assert_gt(json_u64(report, "lost_hits"), 0);
    cr_assert_eq(kept_and_lost(report), 2500);
}

Test(breakpoints, targets_are_exact_or_unknown)
{
    build_lingering("dispatches", "-DTABLE_STORAGE=const");
    const json_t *report =
        record_and_report_as(61505, "--dispatch sites -- ./dispatches", "--dispatch");
    const uint64_t unknown = json_u64(json_object_get(report, "breakpoints"), "unknown_values");
    cr_assert_eq(dispatches(report, "sites", "red"), 100 + 25);
    cr_assert_eq(dispatches(report, "sites", "green"), 30 + 50);
    /* x86 calls through the writable `hook` without loading it into a register. */
    cr_assert_eq(unknown, ARCH_HOST == ARCH_X86_64 ? 100 : 0);
    cr_assert_eq(dispatches(report, "sites", "blue"), 70 + 25 + 100 - unknown);
    const char *text = shell_ok("tracer report --dispatch").out;
    assert_lacks(text, "go to [unknown]");
    cr_assert_str_eq(shell_ok("tracer report --dispatch | grep -c monomorphic").out,
                     unknown ? "1\n" : "2\n");
}

Test(breakpoints, allocations_have_their_sizes_and_callers)
{
    build_lingering("allocates", "");
    const json_t *report = record_and_report_as(61506, "--alloc -- ./allocates", "--allocs");
    cr_assert_eq(allocated(report, "use_wrapper", NULL, "count"), 40);
    cr_assert_eq(allocated(report, "use_wrapper", NULL, "bytes"), 1000);
}

Test(breakpoints, what_does_not_fit_is_named)
{
    build_lingering("calls", "");
    if (slot_count(61507) != 4)
        skip_test("this CPU has more than four breakpoints");
    const char *four = "--probe leaf --probe recurse --probe from_first --probe from_second";
    const struct outcome refused =
        record_as(61507, test_printf("%s --probe nap -- ./calls coroutines", four));
    cr_assert_eq(refused.status, 125);
    assert_contains(refused.err, "has 4, and these need 5 (leaf 1, ");
    cr_assert_str_empty(refused.out);

    const json_t *report =
        record_and_report_as(61507, test_printf("%s -- ./calls nested", four), "--probes");
    assert_contains(json_text(json_object_get(report, "breakpoints"), "left_out"),
                    "the time of recurse");
    cr_assert_eq(probe_number(report, "recurse", "hits"), 160);
    cr_assert_eq(hits_under(report, "recurse", "from_first", 0), 30);
    cr_assert(json_is_false(json_object_get(json_named(report, "probes", "recurse"), "timed")));
}

Test(breakpoints, a_semaphore_needs_root)
{
    build_probed("marks", "");
    const struct outcome outcome = record_as(61508, "--usdt 'shop:*' -- ./marks");
    cr_assert_eq(outcome.status, 125);
    assert_contains(outcome.err, "semaphore");
    assert_contains(outcome.err, "sudo");
}
