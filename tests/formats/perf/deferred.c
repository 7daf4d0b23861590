/* Recordings by `perf record --call-graph fp,defer`. The numbers are those of perf_event.h. */
#include "tests/robustness/specimens.h"
#include "tests/support/made_up.h"

#include "formats/perf/sideband.h"

#define DEFERRED_MARK ((uint64_t)-640)

static struct synthetic recording;

static void start(void)
{
    uint64_t *words = (uint64_t *)made_up_start(&recording);
    words[5] |= UINT64_C(3) << 38; /* defer_callchain and defer_output */
}

static void sample_in_kernel(int32_t tid, uint64_t cookie, uint64_t period)
{
    made_up_sample(&recording, (struct made_up_sample){.tid = tid,
                                                       .runtime_address = K_READ,
                                                       .period = period,
                                                       .chain = {KERNEL_MARK, K_READ, K_ENTRY + 9,
                                                                 DEFERRED_MARK, cookie}});
}

static void stack_in(const char *function, int32_t tid, uint64_t cookie)
{
    const uint64_t body[] = {cookie, 2, start_of(function) + 8, after_call("main", function)};
    const size_t at = perf_record_begin(&recording.records, 22, PERF_RECORD_MISC_USER);
    buffer_append(&recording.records, body, sizeof body);
    perf_sample_id_append(&recording.metadata.events.items[0].attr,
                          &(struct perf_sample_id){MADE_UP_PID, tid, 0, ++recording.time, 1},
                          &recording.records);
    perf_record_end(&recording.records, at);
}

Test(deferred, each_sample_gets_the_stack_of_its_thread_and_cookie)
{
    start();
    sample_in_kernel(100, 7, 1);
    sample_in_kernel(101, 7, 10);
    sample_in_kernel(100, 7, 2);
    stack_in("thirty", 101, 7);
    stack_in("sixty", 100, 7);
    stack_in("sixty", 100, 7);   /* for a second event */
    sample_in_kernel(100, 7, 4); /* on the way out of the kernel */
    made_up_sample(&recording, (struct made_up_sample){.runtime_address = start_of("ten") + 8,
                                                       .period = 100,
                                                       .chain = {DEFERRED_MARK, 8}});
    stack_in("ten", 100, 8);
    const struct outcome outcome = made_up_stacks(&recording);
    cr_assert_str_eq(outcome.out, "main;sixty;k_entry;k_read 7\n"
                                  "main;ten 100\n"
                                  "main;thirty;k_entry;k_read 10\n");
    cr_assert_str_empty(outcome.err);
    cr_assert_str_eq(shell_ok("tracer script | grep -o ' [a-z]*ty+' | tr -d '\\n'").out,
                     " sixty+ thirty+ sixty+ sixty+");
}

Test(deferred, a_sample_without_its_stack_is_truncated_and_counted)
{
    start();
    sample_in_kernel(100, 1, 1); /* its stack is lost */
    sample_in_kernel(100, 2, 10);
    stack_in("sixty", 100, 2);
    sample_in_kernel(100, 3, 2); /* its stack is lost, and so is the next sample */
    stack_in("thirty", 100, 4);
    sample_in_kernel(101, 5, 4); /* the recording ends first */
    made_up_sample(&recording, (struct made_up_sample){.runtime_address = start_of("ten") + 8,
                                                       .chain = {DEFERRED_MARK, 6}});
    const struct outcome outcome = made_up_stacks(&recording);
    cr_assert_str_eq(outcome.out, "[truncated];k_entry;k_read 7\n"
                                  "[truncated];ten 1\n"
                                  "main;sixty;k_entry;k_read 10\n");
    assert_contains(outcome.err, "deferred user stack is missing for 4 of the samples");
}

Test(deferred, a_stack_after_an_exec_is_of_the_new_program)
{
    start();
    synthetic_comm(&recording, MADE_UP_PID, MADE_UP_PID, "again", true);
    sample_in_kernel(100, 1, 1);
    made_up_map_program(&recording, MADE_UP_PID);
    stack_in("ten", 100, 1);
    cr_assert_str_eq(made_up_stacks(&recording).out, "main;ten;k_entry;k_read 1\n");
}

Test(deferred, only_so_many_samples_wait)
{
    enum {
        COUNT = 500000
    };
    start();
    for (int i = 0; i < COUNT; i++)
        sample_in_kernel(100, 1, 1);
    stack_in("ten", 100, 1);
    synthetic_write(&recording, "tracer.data");
    const char *folded = run_capped("export --format folded -o -").out;
    const uint64_t joined = folded_weight(folded, "^main;ten;");
    cr_assert(joined > 0 && joined < COUNT, "%s", folded);
    cr_assert_eq(folded_weight(folded, "^\\[truncated\\];"), COUNT - joined);
}

/* For each sample: its time, and then its functions in the program. */
#define FRAMES_IN_SPLIT                                                                      \
    " | awk '/^[^\\t]/ { printf \"\\n%%s\", $3 } /\\/split\\)$/ { printf \" %%s\", $2 }' | " \
    "sed 's/+0x[0-9a-f]*//g' | sort"

Test(deferred, stacks_equal_those_of_perf)
{
    require_perf_events();
    require_tool("perf");
    build_program("split.c", "split", "-O0 -fno-omit-frame-pointer");
    if (shell("perf record -q -N --no-bpf-event -e cpu-clock --call-graph fp,defer -- "
              "sh -c './split 100 & ./split 100; wait' && "
              "perf report --stats | grep CALLCHAIN_DEFERRED")
            .status != 0)
        skip_test("deferred call chains need a newer perf or kernel");
    const char *ours = shell_ok("tracer script --ns -i perf.data" FRAMES_IN_SPLIT).out;
    assert_contains(ours, " spin sixty main\n");
    const char *perfs =
        shell_ok("perf script --ns --no-inline -F comm,tid,time,ip,sym,dso" FRAMES_IN_SPLIT).out;
    cr_assert_eq(count_lines(ours), count_lines(perfs));
    /* perf gives no stack to a sample that comes after it, so those may differ. */
    for (char *rest = test_keep(xstrdup(perfs)), *line; (line = strsep(&rest, "\n"));)
        if (strchr(line, ' '))
            assert_contains(ours, test_printf("\n%s\n", line));
}

Test(seeds, deferred_stacks)
{
    start();
    sample_in_kernel(100, 1, 1);
    sample_in_kernel(101, 2, 1);
    stack_in("sixty", 100, 1);
    assert_contains(made_up_stacks(&recording).out, "main;sixty;k_entry;k_read 1\n");
    shell_ok("cp tracer.data deferred.data");
    keep_seeds("recordings", "deferred.data");
}
