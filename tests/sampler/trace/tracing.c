/* Hardware traces on the stand-in: configuration, the AUX area, snapshots and refusals. */
#include "core/base/cursor.h"
#include "tests/sampler/run.h"

#include <signal.h>
#include <unistd.h>

#define CPU 1

static const struct record_options FULL = {.trace = TRACE_BEST};
static const struct record_options SNAPSHOT = {.trace = TRACE_BEST, .snapshots.is_asked = true};

/* The trace is a run of words that count up from 1, so that any part tells where it is from. */
static uint64_t words_made;

static struct bytes next_words(size_t size)
{
    byte_buffer trace = {0};
    while (trace.count < size)
        buffer_append_u64(&trace, ++words_made);
    return (struct bytes){test_keep(trace.items), trace.count};
}

static size_t make_trace(struct stand_in *machine, size_t size)
{
    return stand_in_trace(machine, CPU, STAND_IN_PID, next_words(size));
}

/* An ETR that has wrapped writes this over its first two words. */
static const uint64_t ETR_BARRIER = UINT64_C(0x7fffffff7fffffff);

static uint64_t next_after_barrier(struct cursor *cursor)
{
    cursor_u64(cursor);
    return cursor_u64(cursor);
}

/* The runs of consecutive words in the recording, as "FROM-TO" in KiB of the trace. */
static const char *stored_runs(void)
{
    struct cursor cursor = cursor_over(trace_of_cpu(read_recording("tracer.data"), CPU));
    const char *runs = "";
    for (uint64_t word = cursor_u64(&cursor); !cursor.failed;) {
        uint64_t last = word == ETR_BARRIER ? next_after_barrier(&cursor) : word;
        const uint64_t first = word == ETR_BARRIER ? last - 2 : word;
        while ((word = cursor_u64(&cursor)) == last + 1)
            last = word;
        runs = test_printf("%s%s%g-%g", runs, *runs ? " " : "", (double)(first - 1) / 128,
                           (double)last / 128);
    }
    return runs;
}

/* Its limits on locked memory give AUX areas of 256 KiB. */
static struct stand_in *machine_with(enum trace_hardware hardware)
{
    if (sysconf(_SC_PAGESIZE) != 4096)
        skip_test("the sizes in this test are for pages of 4 KiB");
    const bool is_pt = hardware <= HARDWARE_PT_SKYLAKE;
    struct stand_in *machine = stand_in_create(is_pt ? MACHINE_INTEL : MACHINE_ARM_BIG_LITTLE);
    stand_in_add_trace_hardware(machine, hardware);
    machine->memlock_limit = 0;
    words_made = 0;
    return machine;
}

static struct bytes stored_info(void)
{
    return first_record(read_recording("tracer.data"), PERF_TOOL_AUXTRACE_INFO)->bytes;
}

static bool run_briefly(struct stand_in *machine, unsigned step)
{
    (void)step;
    stand_in_switch(machine, CPU, STAND_IN_PID, false);
    make_trace(machine, KIB);
    stand_in_switch(machine, CPU, STAND_IN_PID, true);
    return false;
}

Test(tracing, pt_is_configured_from_sysfs)
{
    struct stand_in *machine = machine_with(HARDWARE_PT_SKYLAKE);
    record_on(machine, FULL);
    const struct stand_in_event *event = stand_in_event_of_type(machine, TYPE_TRACE);
    cr_assert_eq(event->attr.config, 0x300e601); /* perf's default on this CPU */
    cr_assert(event->attr.exclude_kernel && event->attr.inherit && !event->attr.use_clockid);
    cr_assert_eq(event->output->attr.aux_watermark, 64 * KIB);

    /* Periods 4 and 5 for MTC, and 0 and 1 for PSB. */
    stand_in_set_file(machine, PMU_FOLDER "/intel_pt/caps/mtc_periods", "30");
    stand_in_set_file(machine, PMU_FOLDER "/intel_pt/caps/psb_periods", "3");
    record_on(machine, FULL);
    cr_assert_eq(stand_in_cpus_of(machine, TYPE_TRACE, 0x1012601), 0xf);

    machine = machine_with(HARDWARE_PT_BROADWELL);
    record_on(machine, FULL);
    cr_assert_eq(stand_in_cpus_of(machine, TYPE_TRACE, 0x2401), 0xf);
}

Test(tracing, perf_finds_what_a_pt_decoder_needs)
{
    require_tool("perf");
    struct stand_in *machine = machine_with(HARDWARE_PT_SKYLAKE);
    machine->script = run_briefly;
    record_on(machine, FULL);
    const char *dump = shell_ok("perf report -D -i tracer.data | tr -s ' '").out;
    static const char *const parts[] = {
        "PMU Type 11\n Time Shift 31\n",
        "Time Zero 1000000000\n Cap Time Zero 1\n TSC bit 0x400\n NoRETComp bit 0x800\n",
        " Have sched_switch 2\n Snapshot mode 0\n Per-cpu maps 1\n MTC bit 0x200\n",
        " MTC freq bits 0x3c000\n TSC:CTC numerator 234\n TSC:CTC denominator 2\n CYC bit 0x2\n",
        " Max non-turbo ratio 28\n",
        "PERF_RECORD_TIME_CONV",
        "PERF_RECORD_ITRACE_START pid: 4242 tid: 4242",
        "\n1 1000000001000 ", /* the CPU and time of the switch */
        "PERF_RECORD_SWITCH IN",
        "PERF_RECORD_MMAP2 4242/4242",
    };
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++)
        assert_contains(dump, parts[i]);
    assert_contains(shell_ok("perf report --header-only -i tracer.data").out,
                    "cpuid : GenuineIntel,6,94,3\n");
}

Test(tracing, the_tsc_is_paired_with_the_monotonic_clock_at_both_ends)
{
    struct stand_in *machine = machine_with(HARDWARE_PT_SKYLAKE);
    machine->script = run_briefly;
    const uint64_t start_ns = monotonic_ns(), start_time = machine->time;
    record_on(machine, FULL);
    const struct perf_metadata *metadata = &read_recording("tracer.data")->file.metadata;
    cr_assert_eq(metadata->clock_pairs.count, 2);
    const struct clock_pair *pairs = metadata->clock_pairs.items;
    cr_assert_eq(tsc_to_time(&STAND_IN_CONVERSION, pairs[0].tsc), start_time);
    cr_assert_eq(tsc_to_time(&STAND_IN_CONVERSION, pairs[1].tsc), machine->time);
    cr_assert(start_ns <= pairs[0].monotonic_ns && pairs[0].monotonic_ns < pairs[1].monotonic_ns &&
              pairs[1].monotonic_ns <= monotonic_ns());

    machine->has_unstable_clock = true;
    assert_contains(record_on(machine, FULL).notices, "unstable");
    cr_assert_eq(count_records(read_recording("tracer.data"), PERF_TOOL_TIME_CONV), 0);
}

static bool trace_steadily(struct stand_in *machine, unsigned step)
{
    make_trace(machine, 100 * KIB);
    return step < 19;
}

Test(tracing, a_full_trace_survives_wrapping)
{
    for (enum trace_hardware kind = HARDWARE_PT_SKYLAKE; kind <= HARDWARE_ETM_WITH_ETR; kind++) {
        struct stand_in *machine = machine_with(kind);
        machine->script = trace_steadily;
        const struct record_totals totals = record_on(machine, FULL).totals;
        cr_assert(totals.trace_bytes == 2000 * KIB && totals.trace_gaps == 0);
        cr_assert_str_eq(stored_runs(), "0-2000");
        cr_assert(!first_record(read_recording("tracer.data"), PERF_RECORD_AUX)->is_compressed);
    }
}

static bool overflow_once(struct stand_in *machine, unsigned step)
{
    make_trace(machine, step == 1 ? 300 * KIB : 10 * KIB);
    return step < 2;
}

/* The event stops only after the recorder has made room and enabled it. */
static bool overflow_late(struct stand_in *machine, unsigned step)
{
    vec_foreach (event, &machine->events)
        if (step == 1 && (*event)->attr.type == TYPE_TRACE && (*event)->cpu == CPU)
            (*event)->is_enabled = false;
    make_trace(machine, 10 * KIB);
    return step < 2;
}

Test(tracing, tracing_resumes_after_a_full_buffer)
{
    struct stand_in *machine = machine_with(HARDWARE_PT_SKYLAKE);
    machine->script = overflow_once;
    const struct run run = record_on(machine, FULL);
    cr_assert_eq(run.totals.trace_gaps, 1);
    assert_contains(run.notices, "--filter");
    cr_assert_str_eq(stored_runs(), "0-266 310-320");

    machine = machine_with(HARDWARE_PT_SKYLAKE);
    machine->script = overflow_late;
    record_on(machine, FULL);
    cr_assert_str_eq(stored_runs(), "0-10 20-30");
}

/* Each step makes this many KiB, and all but the last then ask for a snapshot. */
static const size_t *snapshot_steps;

static bool trace_and_signal(struct stand_in *machine, unsigned step)
{
    make_trace(machine, snapshot_steps[step] * KIB);
    const bool goes_on = snapshot_steps[step + 1] != SIZE_MAX;
    if (goes_on)
        raise(SIGUSR2);
    return goes_on;
}

Test(tracing, snapshots_hold_the_latest_trace_and_never_repeat_it)
{
    static const struct {
        size_t steps[5];
        const char *runs;
    } cases[] = {
        {{10, SIZE_MAX}, "0-10"},
        {{255, SIZE_MAX}, "0-255"},
        {{256, SIZE_MAX}, "0-256"},
        {{1000, SIZE_MAX}, "744-1000"},
        {{100, 0, 200, 250, SIZE_MAX}, "0-550"},
        {{10, 512, 5, 260, SIZE_MAX}, "0-10 266-527 531-787"},
    };
    for (enum trace_hardware kind = HARDWARE_PT_SKYLAKE; kind <= HARDWARE_ETM_WITH_ETR; kind++) {
        for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
            struct stand_in *machine = machine_with(kind);
            machine->script = trace_and_signal;
            snapshot_steps = cases[i].steps;
            record_on(machine, SNAPSHOT);
            cr_assert_str_eq(stored_runs(), cases[i].runs, "%zu: %s", i, stored_runs());
        }
    }
}

Test(tracing, a_snapshot_is_not_drained_on_the_way)
{
    struct stand_in *machine = machine_with(HARDWARE_PT_SKYLAKE);
    machine->script = trace_steadily;
    record_on(machine, SNAPSHOT);
    cr_assert_str_eq(stored_runs(), "1744-2000");
    struct pt_info info;
    const char *filter;
    cr_assert(pt_info_parse(stored_info(), &info, &filter) && info.is_snapshot && !filter);
}

static bool interrupt_early(struct stand_in *machine, unsigned step)
{
    make_trace(machine, step ? 1000 * KIB : 10 * KIB);
    if (step == 0)
        raise(SIGINT);
    return step == 0;
}

Test(tracing, ctrl_c_takes_a_snapshot_even_if_the_program_runs_on)
{
    struct stand_in *machine = machine_with(HARDWARE_PT_SKYLAKE);
    machine->script = interrupt_early;
    signal(SIGINT, SIG_IGN); /* for the program to inherit */
    struct record_options options = SNAPSHOT;
    options.program = WAITING_PROGRAM;
    record_on(machine, options);
    cr_assert_str_eq(stored_runs(), "0-10 754-1010");
}

Test(tracing, all_cpus_are_traced_by_one_event_each)
{
    struct stand_in *machine = machine_with(HARDWARE_PT_SKYLAKE);
    const struct record_options options = {.trace = TRACE_INTEL_PT, .is_system_wide = true};
    assert_contains(refusal_of(machine, options), "perf_event_paranoid=0");
    stand_in_set_setting(machine, "perf_event_paranoid", 0);
    machine->script = run_briefly;
    record_on(machine, options);
    cr_assert_str_eq(stored_runs(), "0-1");
    cr_assert_eq(count_records(read_recording("tracer.data"), PERF_RECORD_SWITCH_CPU_WIDE), 2);
    struct pt_info info;
    const char *filter;
    cr_assert(pt_info_parse(stored_info(), &info, &filter));
    cr_assert_eq(info.switch_records, PT_SWITCHES_OF_CPUS);
}

Test(tracing, buffers_are_as_large_as_locked_memory_allows)
{
    struct stand_in *machine = machine_with(HARDWARE_PT_SKYLAKE);
    assert_contains(record_on(machine, FULL).notices, "limited to 256 KiB per CPU");
    machine->locked_by_others = 400 * KIB * STAND_IN_CPUS;
    assert_contains(record_on(machine, FULL).notices, "limited to 32 KiB per CPU");
    machine->locked_by_others = 500 * KIB * STAND_IN_CPUS;
    assert_contains(refusal_of(machine, FULL), "'ulimit -l' is 0");
    machine->is_root = true;
    cr_assert_str_eq(record_on(machine, FULL).notices, "");
}

Test(tracing, cpus_that_reach_no_sink_are_named_and_the_others_traced)
{
    struct stand_in *machine = machine_with(HARDWARE_ETM_WITH_ETR);
    machine->cpus_without_sink = 0x9;
    machine->script = run_briefly;
    assert_contains(record_on(machine, FULL).notices, "from CPU 0,3;");
    cr_assert_eq(stand_in_cpus_of(machine, TYPE_TRACE, 1 << 28 | 1 << 14), 0x6);
    cr_assert_str_eq(stored_runs(), "0-1");
}

static bool leave_the_sink_to_another_cpu(struct stand_in *machine, unsigned step)
{
    stand_in_trace(machine, 3, STAND_IN_PID, (struct bytes){0});
    return run_briefly(machine, step);
}

static bool find_the_sink_taken(struct stand_in *machine, unsigned step)
{
    (void)step;
    return stand_in_trace(machine, CPU, STAND_IN_PID, (struct bytes){0});
}

Test(tracing, a_silent_sink_is_named_but_not_a_cpu_whose_trace_another_took)
{
    struct stand_in *machine = machine_with(HARDWARE_ETM_WITH_ETR);
    machine->script = leave_the_sink_to_another_cpu;
    assert_unsaid(record_on(machine, FULL).notices, "no trace");
    machine->script = find_the_sink_taken;
    assert_contains(record_on(machine, FULL).notices, "the sink gave no trace");
}

/* Longer than the recorder lets trace wait. */
static void pass_time(const struct stand_in *machine)
{
    usleep(machine->trace == HARDWARE_ETM_WITH_ETR ? 60000 : 350000);
}

static bool never_leave_the_cpu(struct stand_in *machine, unsigned step)
{
    stand_in_keep_running(machine, CPU, STAND_IN_PID, next_words(100 * KIB));
    pass_time(machine);
    return step < 2;
}

Test(tracing, the_trace_of_a_thread_that_never_leaves_its_cpu_is_flushed_without_a_gap)
{
    for (enum trace_hardware kind = HARDWARE_PT_SKYLAKE; kind <= HARDWARE_ETM_WITH_ETR; kind++) {
        struct stand_in *machine = machine_with(kind);
        machine->script = never_leave_the_cpu;
        cr_assert_eq(record_on(machine, FULL).totals.trace_gaps, 0);
        cr_assert_str_eq(stored_runs(), "0-300");
    }
}

static bool fail_to_start_once(struct stand_in *machine, unsigned step)
{
    vec_foreach (event, &machine->events)
        if (step == 1 && (*event)->attr.type == TYPE_TRACE)
            (*event)->is_enabled = false;
    if (step == 2)
        make_trace(machine, KIB);
    pass_time(machine);
    return step < 2;
}

Test(tracing, an_event_that_was_disabled_without_any_trace_starts_again)
{
    struct stand_in *machine = machine_with(HARDWARE_ETM_WITH_ETR);
    machine->script = fail_to_start_once;
    record_on(machine, FULL);
    cr_assert_str_eq(stored_runs(), "0-1");
}

Test(tracing, coresight_takes_no_more_filters_than_its_units_have_comparators)
{
    build_program("known_calls.c", "known", "");
    struct stand_in *machine = machine_with(HARDWARE_ETM_WITH_ETR);
    const struct record_options options = {
        .trace = TRACE_BEST, .tracing.filters = list_of("./known:outer", "./known:inner")};
    record_on(machine, options);
    stand_in_set_file(machine, PMU_FOLDER "/cs_etm/cpu2/nr_addr_cmp", "0x1");
    assert_contains(refusal_of(machine, options), "this CPU has 1");
}

Test(tracing, the_wraps_of_a_snapshot_are_not_counted_as_gaps)
{
    struct stand_in *machine = machine_with(HARDWARE_ETE_WITH_TRBE);
    machine->script = trace_steadily;
    const struct run run = record_on(machine, SNAPSHOT);
    cr_assert_eq(run.totals.trace_gaps, 0);
    cr_assert_str_eq(stored_runs(), "1744-2000");
}

/* Plain --trace emulates after exactly these errors. */
static void assert_unsupported(struct stand_in *machine, enum trace_source source,
                               const char *reason)
{
    const struct run run = try_recording(
        machine, (struct record_options){.trace = source, .program = WAITING_PROGRAM});
    cr_assert(!run.succeeded && run.error.kind == ERROR_UNSUPPORTED);
    assert_contains(run.error.message, reason);
}

Test(tracing, missing_hardware_is_explained)
{
    assert_unsupported(stand_in_create(MACHINE_AMD_BRS), TRACE_INTEL_PT, "not Intel's");
    assert_unsupported(stand_in_create(MACHINE_WITHOUT_PMU), TRACE_BEST, "hypervisor");
    assert_unsupported(stand_in_create(MACHINE_INTEL), TRACE_INTEL_PT, "no intel_pt PMU");
    assert_unsupported(stand_in_create(MACHINE_ARM_BIG_LITTLE), TRACE_BEST, "no cs_etm PMU");
    assert_unsupported(machine_with(HARDWARE_PT_SKYLAKE), TRACE_CORESIGHT, "not an Arm");
    assert_unsupported(machine_with(HARDWARE_ETM_WITHOUT_SINK), TRACE_BEST, "no sink");

    struct stand_in *machine = machine_with(HARDWARE_PT_SKYLAKE);
    assert_contains(refusal_of(machine, with_events("intel_pt//u")), "use --trace");
    machine->version = LINUX(4, 1);
    assert_unsupported(machine, TRACE_BEST, "Linux 4.3");
    stand_in_set_setting(machine, "perf_event_paranoid", 3);
    assert_unsupported(machine, TRACE_BEST, "perf_event_paranoid is 3");
}

Test(tracing, a_unit_that_another_profiler_holds_is_named)
{
    struct stand_in *machine = machine_with(HARDWARE_PT_SKYLAKE);
    machine->is_traced_by_others = true;
    assert_unsupported(machine, TRACE_BEST, "another profiler");
}

static bool call_in_the_third_step(struct stand_in *machine, unsigned step)
{
    cr_assert_leq(step, 2);
    make_trace(machine, 2048 * KIB);
    if (step == 2)
        stand_in_hit_uprobe(machine, 3, STAND_IN_PID + 1, 0);
    return true;
}

Test(tracing, a_trigger_keeps_the_history_up_to_the_first_call)
{
    build_program("known_calls.c", "known", "");
    struct stand_in *machine = machine_with(HARDWARE_PT_SKYLAKE);
    const struct record_options options = {.trace = TRACE_BEST,
                                           .snapshots.trigger = "./known:finish"};
    assert_contains(refusal_of(machine, options), "probes need");
    machine->is_root = true;
    cr_assert_not(record_on(machine, options).totals.trigger.has_fired);

    machine->script = call_in_the_third_step;
    cr_assert(record_on(machine, options).totals.trigger.has_fired);
    cr_assert_str_eq(stored_runs(), "2048-6144");
    cr_assert_eq(count_records(read_recording("tracer.data"), PERF_RECORD_SAMPLE), 0);
    const struct stand_in_event *probe = stand_in_event_of_type(machine, PERF_TYPE_TRACEPOINT);
    cr_assert(probe->attr.inherit && probe->attr.wakeup_events == 1);
}

/* Each step is a call that takes 10 ms longer than the one before, and ends on another CPU. */
static bool call_ever_more_slowly(struct stand_in *machine, unsigned step)
{
    enum {
        ENTRY,
        EXIT
    };
    cr_assert_leq(step, 2);
    stand_in_hit_uprobe(machine, 3, STAND_IN_PID, ENTRY);
    make_trace(machine, 2048 * KIB);
    machine->time += step * UINT64_C(10000000);
    stand_in_hit_uprobe(machine, 1, STAND_IN_PID, EXIT);
    return true;
}

Test(tracing, a_trigger_with_a_duration_keeps_the_history_up_to_the_first_slow_call)
{
    build_program("regions.c", "regions", "-pthread -O0");
    struct stand_in *machine = machine_with(HARDWARE_PT_SKYLAKE);
    machine->is_root = true;
    machine->script = call_ever_more_slowly;
    const struct run run =
        record_on(machine, (struct record_options){.trace = TRACE_BEST,
                                                   .snapshots = {.trigger = "./regions:flush_log",
                                                                 .trigger_ns = 15000000}});
    cr_assert(run.totals.trigger.has_fired && run.totals.trigger.longest_ns >= 20000000);
    cr_assert_str_eq(stored_runs(), "2048-6144");
    cr_assert_eq(count_records(read_recording("tracer.data"), PERF_RECORD_SAMPLE), 0);
}
