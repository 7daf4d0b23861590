/* Under load, memory is bounded, and each sample is in the file or counted as lost. */
#include "tests/sampler/run.h"
#include "tests/support/sources.h"

#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

static void assert_accounts_for(uint64_t count)
{
    const uint64_t lost = json_u64(report_json(""), "lost"), stored = touches(SAMPLED);
    cr_assert(stored <= count && stored + lost >= count, "%lu stored, %lu lost", stored, lost);
}

/* Before Linux 6.0, a loss that no later record follows goes uncounted. */
static void require_counts_of_losses(void)
{
    require_linux("6.0", "the count of lost records");
}

Test(load, a_thousand_threads_need_no_descriptors_of_their_own)
{
    require_counts_of_losses();
    shell_ok("ulimit -n $((32 + 2 * $(getconf _NPROCESSORS_ONLN))); %s ./endings threads 1000",
             prepare(SAMPLED));
    assert_accounts_for(1000);
}

Test(load, a_thousand_emulated_threads)
{
    const enum source source = ARCH_HOST == ARCH_ARM64 ? EMULATED_ARM64 : EMULATED_X86_64;
    shell_ok("ulimit -n 32; %s ./endings threads 1000", prepare(source));
    cr_assert_eq(touches(source), 1000);
}

Test(load, five_thousand_processes)
{
    require_counts_of_losses();
    assert_unsaid(shell_ok("%s ./endings processes 5000", prepare(SAMPLED)).err, "does not record");
    assert_accounts_for(5000);
}

Test(load, attaching_to_a_thousand_threads_raises_the_soft_limit_or_names_the_hard_one)
{
    require_counts_of_losses();
    if (shell("ulimit -Sn $((1100 * $(getconf _NPROCESSORS_ONLN)))").status != 0)
        skip_test("the hard limit on descriptors is too low");
    const char *record = prepare(SAMPLED);
    const int program = start_until_pause("./endings threads 1000");
    const struct outcome refused = shell("ulimit -n 900; %s -p %d", record, program);
    const struct outcome attached =
        shell("ulimit -Sn 64; %s -p %d & " AWAIT(
                  "[ -s tracer.data ] || ! kill -0 $!") "echo >go; wait $!",
              record, program);
    cr_assert_eq(refused.status, 125);
    assert_contains(refused.err, "ulimit -Hn");
    cr_assert_eq(attached.status, 0, "%s", attached.err);
    assert_accounts_for(1000);
}

Test(load, any_limit_on_descriptors_gives_a_recording_or_a_message)
{
    const char *record = prepare(SAMPLED);
    const long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    for (long limit = 4; limit < 12 + 2 * cpus;
         limit += 1 + (limit > 12 && limit < 2 * cpus) * 16) {
        const struct outcome outcome =
            shell("rm -f tracer.data; (ulimit -n %ld; exec %s ./endings work 10)", limit,
                  test_printf("%s -e dummy:u", record));
        if (outcome.status == 0)
            assert_accounts_for(10);
        else
            cr_assert(text_contains(outcome.err, "Too many open files") ||
                          text_contains(outcome.err, "Error 24"),
                      "%ld: %s", limit, outcome.err);
    }
}

Test(load, the_highest_rate_agrees_with_the_closing_line)
{
    prepare(SAMPLED);
    const char *closing = shell_ok("tracer record -e cpu-clock -F 1000000 --duration 0.2 ./endings "
                                   "work 100000 2>&1 | tail -1 | tr -d ,")
                              .out;
    const json_t *report = report_json("");
    const uint64_t lost = json_u64(report, "lost");
    assert_contains(closing, test_printf(" %lu sample", json_sum(report, "events", "samples")));
    cr_assert(lost ? text_contains(closing, test_printf(" %lu lost", lost))
                   : !text_contains(closing, "lost"));
}

Test(load, what_a_stopped_recorder_misses_is_counted)
{
    require_counts_of_losses();
    const int recorder =
        start_until_pause(test_printf("%s ./endings pause 100 20000", prepare(SAMPLED)));
    kill(recorder, SIGSTOP);
    shell("echo >go; " AWAIT("grep -q done out"));
    kill(recorder, SIGCONT);
    assert_contains(resume().err, " lost");
    assert_accounts_for(20100);
}

Test(load, an_emulated_program_waits_for_a_stopped_recorder)
{
    const enum source source = ARCH_HOST == ARCH_ARM64 ? EMULATED_ARM64 : EMULATED_X86_64;
    const int recorder =
        start_until_pause(test_printf("%s ./endings pause 100 40000", prepare(source)));
    kill(recorder, SIGSTOP);
    const struct outcome meanwhile = shell("echo >go; sleep 0.7; cat out");
    kill(recorder, SIGCONT);
    cr_assert_str_eq(meanwhile.out, "paused\n");
    cr_assert_eq(resume().status, 0);
    cr_assert_eq(touches(source), 40100);
}

enum {
    FLOOD_STEPS = 400,
    SAMPLES_PER_STEP = 16,
    TRACE_PER_STEP = 512 * 1024,
};

static uint32_t stack_depth; /* as for an event of the stand-in */
static sem_t disk;
static int (*read_promptly)(struct kernel *, const char *, size_t, byte_buffer *);

/* The writing thread starts by reading the target's mappings, which stands in for a slow disk. */
static int read_when_the_disk_is_back(struct kernel *kernel, const char *path, size_t limit,
                                      byte_buffer *contents)
{
    if (gettid() != getpid() && text_contains(path, "/maps"))
        sem_wait(&disk);
    return read_promptly(kernel, path, limit, contents);
}

static bool flood(struct stand_in *machine, unsigned step)
{
    static uint8_t trace[TRACE_PER_STEP];
    vec_foreach (event, &machine->events)
        (*event)->stack_depth = stack_depth;
    for (int i = 0; i < SAMPLES_PER_STEP; i++)
        stand_in_sample(machine, i % STAND_IN_CPUS, STAND_IN_PID, SERVER_CODE);
    stand_in_trace(machine, 0, STAND_IN_PID, (struct bytes){trace, sizeof trace});
    if (step + 1 < FLOOD_STEPS)
        return true;
    sem_post(&disk);
    return false;
}

static struct record_totals record_flood(struct record_options options)
{
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    stand_in_add_trace_hardware(machine, HARDWARE_PT_SKYLAKE);
    sem_init(&disk, 0, 0);
    read_promptly = machine->kernel.read_file;
    machine->kernel.read_file = read_when_the_disk_is_back;
    machine->script = flood;
    return record_on(machine, options).totals;
}

/* Each flood is 200 MiB, of which 64 MiB may wait in memory, beside what the rings hold. */
Test(load, a_stalled_disk_costs_counted_samples_and_not_memory)
{
    stack_depth = DEFAULT_STACK_DUMP_SIZE;
    const struct record_totals totals = record_flood((struct record_options){0});
    cr_assert_eq(totals.samples + totals.lost, FLOOD_STEPS * SAMPLES_PER_STEP);
    const uint64_t held = totals.samples * DEFAULT_STACK_DUMP_SIZE;
    cr_assert(held > 60 * MIB && held < 80 * MIB, "%lu", held);
    cr_assert_eq(json_u64(report_json(""), "lost"), totals.lost);
}

Test(load, only_the_valid_part_of_a_dump_waits_for_the_disk)
{
    const struct record_totals totals = record_flood((struct record_options){0});
    cr_assert_eq(totals.samples, FLOOD_STEPS * SAMPLES_PER_STEP);
}

Test(load, a_stalled_disk_costs_a_marked_gap_in_a_hardware_trace_and_not_memory)
{
    const struct record_totals totals = record_flood((struct record_options){.trace = TRACE_BEST});
    cr_assert(totals.trace_bytes > 60 * MIB && totals.trace_bytes < 80 * MIB);
    cr_assert_geq(totals.trace_gaps, 1);
}

Test(load, max_size_cuts_a_hardware_trace_and_counts_the_samples_that_it_drops)
{
    struct record_totals totals =
        record_flood((struct record_options){.trace = TRACE_BEST, .max_size = MIB});
    cr_assert(totals.file_size >= MIB && totals.file_size < MIB + 32 * KIB, "%lu",
              totals.file_size);
    cr_assert(!read_recording("tracer.data")->file.is_incomplete);
    totals = record_flood((struct record_options){.max_size = 20 * KIB});
    cr_assert_lt(totals.file_size, 28 * KIB);
    cr_assert_eq(totals.samples + totals.lost, FLOOD_STEPS * SAMPLES_PER_STEP);
    cr_assert_eq(json_u64(report_json(""), "lost"), totals.lost);
}

Test(load, more_emulated_processes_than_there_are_channels)
{
    const enum source source = ARCH_HOST == ARCH_ARM64 ? EMULATED_ARM64 : EMULATED_X86_64;
    shell_ok("%s ./endings processes 2100", prepare(source));
    cr_assert_eq(touches(source), 2100);
}
