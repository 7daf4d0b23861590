/* Where locked memory goes on a large machine, for an ordinary user. */
#include "tests/sampler/run.h"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    HOME = 40,
    AWAY = 50
};

static struct stand_in *large_machine(void)
{
    if (sysconf(_SC_PAGESIZE) != 4096)
        skip_test("the sizes in this test are for pages of 4 KiB");
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    stand_in_enlarge(machine);
    stand_in_add_trace_hardware(machine, HARDWARE_PT_SKYLAKE);
    return machine;
}

static struct stand_in_buffer buffers[STAND_IN_MAX_CPUS];

static bool note_buffers(struct stand_in *machine, unsigned step)
{
    (void)step;
    vec_foreach (event, &machine->events)
        if ((*event)->is_open && (*event)->buffer.control)
            buffers[(*event)->cpu] = (*event)->buffer;
    return false;
}

static const char *notices_of(struct stand_in *machine, struct record_options options)
{
    memset(buffers, 0, sizeof buffers);
    machine->script = note_buffers;
    return record_on(machine, options).notices;
}

Test(affinity, a_trace_gets_the_allowance_on_the_cpus_of_the_recorder)
{
    struct stand_in *machine = large_machine();
    const struct record_options options = {.trace = TRACE_BEST, .program = WAITING_PROGRAM};
    assert_contains(notices_of(machine, options), "limited to 256 KiB per CPU");
    machine->affinity = "40";
    cr_assert_str_eq(notices_of(machine, options), "");
    cr_assert_eq(buffers[HOME].aux_size, 32 * MIB);
    cr_assert_eq(buffers[AWAY].aux_size, 32 * KIB);
    machine->affinity = "8-10,40";
    notices_of(machine, options);
    cr_assert(buffers[9].aux_size == 8 * MIB && buffers[HOME].aux_size == 8 * MIB);

    /* Whoever can afford it keeps useful buffers elsewhere too. */
    machine->is_root = true;
    notices_of(machine, options);
    cr_assert(buffers[HOME].aux_size == 32 * MIB && buffers[AWAY].aux_size == 8 * MIB);
}

Test(affinity, samples_get_it_on_the_cpus_of_all_running_threads)
{
    struct stand_in *machine = large_machine();
    stand_in_set_file(machine, "/proc/4242/task/4242/status", "Cpus_allowed_list:\t3");
    stand_in_set_file(machine, "/proc/4242/task/4243/status", "Cpus_allowed_list:\t40,70-80");
    assert_unsaid(notices_of(machine, (struct record_options){0}), "limited");
    cr_assert(buffers[3].data_size == 8 * MIB && buffers[HOME].data_size == 8 * MIB);
    cr_assert(buffers[AWAY].data_size >= 128 * KIB && buffers[AWAY].data_size < MIB);
}

Test(affinity, all_cpus_are_equal_in_a_recording_of_the_whole_machine)
{
    struct stand_in *machine = large_machine();
    machine->affinity = "40";
    stand_in_set_setting(machine, "perf_event_paranoid", 0);
    notices_of(machine,
               (struct record_options){.is_system_wide = true, .program = WAITING_PROGRAM});
    cr_assert_eq(buffers[HOME].data_size, buffers[AWAY].data_size);
}

/* The real one would refuse CPUs that only the stand-in has, or end before the stand-in's step. */
static void write_waiting_taskset(void)
{
    shell_ok("printf '#!/bin/sh\\nexec sleep 100\\n' >taskset && chmod +x taskset");
}

static const char *affinity_for(const char *arguments)
{
    write_waiting_taskset();
    char *words[8] = {0};
    char *rest = test_keep(xasprintf("./taskset %s", arguments));
    for (size_t i = 0; rest; i++)
        words[i] = strsep(&rest, " ");
    struct stand_in *machine = large_machine();
    machine->affinity = "0-63";
    notices_of(machine, (struct record_options){.trace = TRACE_BEST, .program = words});
    return machine->affinity;
}

Test(affinity, a_program_under_taskset_starts_where_it_is_going)
{
    cr_assert_str_eq(affinity_for("-c 40 prog"), "40");
    cr_assert_eq(buffers[HOME].aux_size, 32 * MIB);
    cr_assert_str_eq(affinity_for("--cpu-list 1-2,40 prog"), "1-2,40");
    cr_assert_str_eq(affinity_for("0x10000000006 prog"), "1-2,40");
    cr_assert_str_eq(affinity_for("100,0000000A prog"), "1,3,40");
    static const char *const others[] = {"-p 1 77", "-cp 1 77", "-c 3",      "-c 0-9:2 prog",
                                         "zz prog", "0 prog",   "-c 99 prog"};
    for (size_t i = 0; i < ARRAY_COUNT(others); i++)
        cr_assert_str_eq(affinity_for(others[i]), "0-63", "%s", others[i]);
}

Test(affinity, a_filter_looks_in_the_program_that_taskset_runs)
{
    write_waiting_taskset();
    build_program("known_calls.c", "known", "");
    char *const words[] = {(char[]){"./taskset"}, (char[]){"0xffffffff"}, (char[]){"./known"},
                           NULL};
    struct stand_in *machine = large_machine();
    record_on(machine, (struct record_options){.trace = TRACE_BEST,
                                               .tracing.filters = list_of("outer", NULL),
                                               .program = words});
    cr_assert(text_ends_with(stand_in_event_of_type(machine, TYPE_TRACE)->filter, "/known"));
}

static size_t trace_size;

static bool trace_elsewhere(struct stand_in *machine, unsigned step)
{
    (void)step;
    uint8_t *trace = test_keep(memset(xmalloc(trace_size), 1, trace_size));
    stand_in_trace(machine, AWAY, STAND_IN_PID, (struct bytes){trace, trace_size});
    return false;
}

Test(affinity, a_program_that_leaves_its_cpus_is_still_traced_and_what_it_loses_is_said)
{
    struct stand_in *machine = large_machine();
    machine->affinity = "40";
    machine->script = trace_elsewhere;
    struct record_options options = {.trace = TRACE_BEST};
    trace_size = 16 * KIB;
    struct run run = record_on(machine, options);
    cr_assert(run.totals.trace_bytes == trace_size && !*run.notices, "%s", run.notices);
    trace_size = MIB;
    run = record_on(machine, options);
    cr_assert_eq(run.totals.trace_gaps, 1);
    assert_contains(run.notices, "ran on CPU 50,");
    options.snapshots.is_asked = true;
    assert_contains(record_on(machine, options).notices, "ran on CPU 50,");
}

static bool flood_elsewhere(struct stand_in *machine, unsigned step)
{
    for (int i = 0; i < 100; i++)
        stand_in_sample(machine, AWAY + i % 2, STAND_IN_PID, SERVER_CODE);
    return step == 0;
}

Test(affinity, samples_elsewhere_are_kept_or_counted)
{
    struct stand_in *machine = large_machine();
    machine->affinity = "40";
    machine->script = flood_elsewhere;
    const struct run run = record_on(machine, (struct record_options){0});
    cr_assert(run.totals.samples && run.totals.samples + run.totals.lost == 200);
    assert_contains(run.notices, "ran on CPU 50-51,");
}

static long preemptions(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

Test(affinity, the_running_kernel_preempts_a_thread_that_keeps_its_cpu, .timeout = 120)
{
    struct kernel *kernel = running_kernel();
    uint32_t cpu = (uint32_t)sched_getcpu();
    cr_assert_eq(kernel->set_affinity(kernel, 0, &(u32_vec){&cpu, 1, 1}), 0);
    /* More often than an idle machine would on its own, within the time limit. */
    for (int round = 0; round < 200; round++) {
        const long before = preemptions();
        cr_assert_eq(kernel->preempt(kernel, cpu), 0);
        while (preemptions() == before)
            cr_assert_eq(sched_getcpu(), (int)cpu);
    }
    cr_assert_lt(kernel->preempt(kernel, 8000), 0);
}
