/* What CoreSight's sinks do to a trace on its way: they mix, delay, pad, pause and overwrite it. */
#include "tests/symbolize/evidence/trace/etm_encoder.h"
#include "tests/symbolize/evidence/trace/replayed.h"
#include "tests/symbolize/evidence/trace/traced.h"

#include <inttypes.h>

enum {
    TURNS = 41, /* into which the scheduler cuts the thread's run */
    OTHER_TID = 78,
    OTHER_CPU = 3,
};

static const struct record_options SYSTEM_WIDE = {.trace = TRACE_BEST, .is_system_wide = true};

static const struct execution *execution;
static struct etm_encoder units[STAND_IN_CPUS];

static struct stand_in *prepare(enum trace_hardware hardware, const char *scenes)
{
    execution = emulate_scenes(ARCH_ARM64, scenes);
    return machine_that_traces(hardware);
}

static struct run record_program(struct stand_in *machine, bool is_snapshot)
{
    return record_on(machine, (struct record_options){.trace = TRACE_BEST,
                                                      .snapshots.is_asked = is_snapshot,
                                                      .program = WAITING_PROGRAM});
}

/* The units do as the recorder asked. */
static void start(struct stand_in *machine)
{
    const uint64_t config = stand_in_event_of_type(machine, TYPE_TRACE)->attr.config;
    for (size_t cpu = 0; cpu < STAND_IN_CPUS; cpu++) {
        etm_encoder_free(&units[cpu]);
        units[cpu] =
            (struct etm_encoder){.instructions = &execution->instructions,
                                 .has_timestamps = config & 0x100000f0,
                                 .names_threads_by_vmid = config & ETM_CONFIG_CONTEXT_ID_EL2};
    }
    start_program(machine, execution);
}

/* The trace of the thread's turns from `first` up to `end`, in the form that the sink takes. */
static struct bytes trace_of_turns(const struct stand_in *machine, int32_t cpu, size_t first,
                                   size_t end)
{
    const size_t count = execution->instructions.count;
    /* Only an event of the whole CPU stays on while the thread is away. */
    units[cpu].is_on &= stand_in_event_of_type(machine, TYPE_TRACE)->tid == -1;
    const struct bytes trace =
        encode_etm(&units[cpu], EXECUTION_TID, count * first / TURNS, count * end / TURNS);
    if (machine->trace != HARDWARE_ETM_WITH_ETR)
        return trace;
    byte_buffer frames = {0};
    append_frames((uint8_t)(ETM_FIRST_TRACE_ID + 2 * cpu), trace, &frames);
    return (struct bytes){test_keep(frames.items), frames.count};
}

static void take_turn(struct stand_in *machine, int32_t cpu, size_t turn)
{
    stand_in_trace(machine, cpu, EXECUTION_TID, trace_of_turns(machine, cpu, turn, turn + 1));
}

static int32_t cpu_of_turn(size_t turn)
{
    return (int32_t)(turn * 2 % 3);
}

/* Another thread keeps the sink in use, and so gets all the trace in the end. */
static bool migrate(struct stand_in *machine, unsigned step)
{
    (void)step;
    start(machine);
    stand_in_keep_running(machine, OTHER_CPU, OTHER_TID, (struct bytes){0});
    for (size_t turn = 0; turn < TURNS; turn++)
        take_turn(machine, cpu_of_turn(turn), turn);
    return false;
}

/* The trace of one CPU waits in a buffer of its cluster, and is overtaken. */
static bool migrate_past_a_slow_link(struct stand_in *machine, unsigned step)
{
    (void)step;
    start(machine);
    stand_in_keep_running(machine, OTHER_CPU, OTHER_TID, (struct bytes){0});
    for (size_t place = 0; place < TURNS; place++) {
        const size_t turn = (place ^ 1) < TURNS ? place ^ 1 : place;
        take_turn(machine, cpu_of_turn(turn), turn);
    }
    return false;
}

Test(coresight_sinks, a_thread_that_migrates_within_a_shared_etr_keeps_its_callers)
{
    struct stand_in *machine = prepare(HARDWARE_ETM_WITH_ETR, "tails jumps");
    machine->script = migrate_past_a_slow_link;
    record_program(machine, false);
    cr_assert_eq(count_records(read_recording("tracer.data"), PERF_RECORD_AUX), 1);
    assert_all_is_as_emulated();

    stand_in_set_file(machine, PMU_FOLDER "/cs_etm/format/timestamp", "config:4-7");
    record_program(machine, false);
    assert_all_is_as_emulated();
}

Test(coresight_sinks, without_timestamps_the_order_within_the_etr_serves)
{
    struct stand_in *machine = prepare(HARDWARE_ETM_WITH_ETR, "tails jumps");
    stand_in_set_file(machine, PMU_FOLDER "/cs_etm/cpu1/nr_cntr", "0x0");
    machine->script = migrate;
    record_program(machine, false);
    cr_assert(!units[0].has_timestamps);
    assert_all_is_as_emulated();
}

/* The events never stop, so each CPU has one record for all the turns that it saw. */
static bool migrate_between_traced_cpus(struct stand_in *machine, unsigned step)
{
    (void)step;
    start(machine);
    for (size_t turn = 0; turn < TURNS; turn++)
        stand_in_keep_running(machine, cpu_of_turn(turn), EXECUTION_TID,
                              trace_of_turns(machine, cpu_of_turn(turn), turn, turn + 1));
    return false;
}

Test(coresight_sinks, a_thread_that_migrates_while_all_cpus_are_traced_keeps_its_callers)
{
    execution = emulate_scenes(ARCH_ARM64, "tails jumps");
    for (enum trace_hardware kind = HARDWARE_ETM_WITH_ETR; kind <= HARDWARE_ETE_WITH_TRBE; kind++) {
        struct stand_in *machine = machine_that_traces(kind);
        stand_in_set_setting(machine, "perf_event_paranoid", 0);
        machine->script = migrate_between_traced_cpus;
        record_on(machine, SYSTEM_WIDE);
        assert_all_is_as_emulated();
    }
}

/* The recorder comes by when the thread is back on the CPU, and again when it has left. */
static bool run_between_visits(struct stand_in *machine, unsigned step)
{
    if (step == 0)
        start(machine);
    if (step % 2)
        take_turn(machine, 1, step / 2);
    else
        stand_in_keep_running(machine, 1, EXECUTION_TID, (struct bytes){0});
    return step < 2 * TURNS;
}

Test(coresight_sinks, the_padding_of_a_trbe_is_no_gap)
{
    struct stand_in *machine = prepare(HARDWARE_ETE_WITH_TRBE, "tails");
    machine->script = run_between_visits;
    for (size_t alignment = 64; alignment <= 4096; alignment *= 64) {
        machine->sink.trbe_alignment = alignment;
        cr_assert_eq(record_program(machine, false).totals.trace_gaps, 0);
        const struct recording *recording = read_recording("tracer.data");
        cr_assert_gt(count_records(recording, PERF_TOOL_AUXTRACE),
                     count_records(recording, PERF_RECORD_AUX));
        assert_all_is_as_emulated();
    }
}

static bool run_at_one_go(struct stand_in *machine, unsigned step)
{
    (void)step;
    start(machine);
    stand_in_trace(machine, 1, EXECUTION_TID, trace_of_turns(machine, 1, 0, TURNS));
    return false;
}

/* It pauses at the wake-up, and a page before the tail. There it pads the rest, and gives up. */
Test(coresight_sinks, a_trbe_that_pads_a_full_area_has_lost_trace_there_once)
{
    struct stand_in *machine = prepare(HARDWARE_ETE_WITH_TRBE, "tails");
    keep_areas_small(machine);
    machine->script = run_at_one_go;
    const struct record_totals totals = record_program(machine, false).totals;
    cr_assert_eq(count_records(read_recording("tracer.data"), PERF_RECORD_AUX), 3);
    cr_expect_eq(totals.trace_gaps, 2);
    cr_expect_eq(trace_figure("tracer.data", "gaps"), 2);
}

/* The instructions from the first synchronization at or after that offset of CPU 1's trace. */
static uint64_t instructions_after(size_t offset)
{
    vec_foreach (point, &units[1].sync_points)
        if (point->offset >= offset)
            return execution->instructions.count - point->instruction;
    return 0;
}

Test(coresight_sinks, a_trbe_snapshot_keeps_the_end_of_an_overwritten_lap)
{
    struct stand_in *machine = prepare(HARDWARE_ETE_WITH_TRBE, "tails");
    keep_areas_small(machine);
    machine->script = run_at_one_go;
    record_program(machine, true);
    const size_t size = units[1].trace.count;
    const size_t last_lap = size - size % SMALL_AREA_SIZE;
    cr_assert_eq(trace_of_cpu(read_recording("tracer.data"), 1).size, SMALL_AREA_SIZE);
    cr_assert_gt(size, 2 * SMALL_AREA_SIZE);

    /* At the lap's end the decoder loses its way until the next synchronization. */
    const uint64_t most = instructions_after(size - SMALL_AREA_SIZE);
    const uint64_t at_stake =
        instructions_after(last_lap - 2 * ETM_SYNC_PERIOD) - instructions_after(last_lap);
    const uint64_t kept = trace_figure("tracer.data", "instructions");
    cr_expect(kept <= most && kept + at_stake >= most, "%" PRIu64 " of %" PRIu64, kept, most);
    cr_expect_eq(trace_figure("tracer.data", "gaps"), 2);
}

Test(coresight_sinks, an_etr_snapshot_that_wrapped_starts_with_a_gap)
{
    struct stand_in *machine = prepare(HARDWARE_ETM_WITH_ETR, "tails");
    keep_areas_small(machine);
    machine->script = run_at_one_go;
    record_program(machine, true);
    const uint64_t kept = trace_figure("tracer.data", "instructions");
    cr_assert(kept > 0 && kept < execution->instructions.count);
    cr_assert_eq(trace_figure("tracer.data", "losses"), 1);
}

static bool take_all_turns(struct stand_in *machine, unsigned step)
{
    (void)step;
    start(machine);
    for (size_t turn = 0; turn < TURNS; turn++)
        take_turn(machine, cpu_of_turn(turn), turn);
    return false;
}

Test(coresight_sinks, a_snapshot_that_holds_everything_has_no_gap)
{
    execution = emulate_scenes(ARCH_ARM64, "tails");
    for (enum trace_hardware kind = HARDWARE_ETM_WITH_ETR; kind <= HARDWARE_ETE_WITH_TRBE; kind++) {
        struct stand_in *machine = machine_that_traces(kind);
        machine->script = take_all_turns;
        record_program(machine, true);
        assert_all_is_as_emulated();
    }
}

Test(coresight_sinks, perf_finds_the_same_calls_in_either_sink)
{
    require_perf_decoder(ARCH_ARM64);
    execution = emulate_scenes(ARCH_ARM64, "jumps");
    const uint64_t calls = calls_of(report_json("-i emulated.data"), "landmark");
    cr_assert_gt(calls, 0);
    for (enum trace_hardware kind = HARDWARE_ETM_WITH_ETR; kind <= HARDWARE_ETE_WITH_TRBE; kind++) {
        struct stand_in *machine = machine_that_traces(kind);
        const bool is_shared = kind == HARDWARE_ETM_WITH_ETR;
        /* As since Linux 6.12, where each sink has IDs of its own. */
        for (int cpu = 0; cpu < STAND_IN_CPUS; cpu++)
            machine->trace_ids[cpu] = (uint8_t)(ETM_FIRST_TRACE_ID + (is_shared ? 2 * cpu : 0));
        machine->script = is_shared ? migrate : take_all_turns;
        record_program(machine, false);
        cr_expect_str_eq(shell_ok("perf script -i tracer.data --itrace=i1i -F ip,sym,symoff | "
                                  "grep -cE ' landmark\\+0x0$'")
                             .out,
                         test_printf("%" PRIu64 "\n", calls));
        assert_all_is_as_emulated();
    }
}

/* CPU 0 keeps two short turns. What came between them is overwritten on CPU 1. */
static bool stray_from_a_quiet_cpu(struct stand_in *machine, unsigned step)
{
    (void)step;
    start(machine);
    for (size_t turn = 0; turn < TURNS; turn++)
        take_turn(machine, turn == 0 || turn == 5 ? 0 : 1, turn);
    return false;
}

Test(coresight_sinks, turns_that_another_cpu_overwrote_are_gaps_between_those_that_remain)
{
    struct stand_in *machine = prepare(HARDWARE_ETM_WITH_ETR, "tails");
    keep_areas_small(machine);
    machine->script = stray_from_a_quiet_cpu;
    record_program(machine, true);
    cr_assert_eq(trace_figure("tracer.data", "losses"), 2);
}

Test(coresight_sinks, a_run_that_the_size_limit_cuts_keeps_its_start)
{
    struct stand_in *machine = prepare(HARDWARE_ETE_WITH_TRBE, "tails");
    machine->script = run_at_one_go;
    record_on(machine, (struct record_options){
                           .trace = TRACE_BEST, .max_size = 64 * KIB, .program = WAITING_PROGRAM});
    const size_t size = trace_of_cpu(read_recording("tracer.data"), 1).size;
    cr_assert_lt(size, units[1].trace.count);
    cr_expect_geq(trace_figure("tracer.data", "instructions"),
                  execution->instructions.count - instructions_after(size - 2 * ETM_SYNC_PERIOD));
    cr_expect_eq(trace_figure("tracer.data", "losses"), 1);
}

/* The second turn's record finds no room in its ring. */
static bool lose_a_record(struct stand_in *machine, unsigned step)
{
    (void)step;
    start(machine);
    for (size_t turn = 0; turn < TURNS; turn++) {
        const struct stand_in_event *event = stand_in_event_of_type(machine, TYPE_TRACE);
        struct perf_event_mmap_page *control = event->output->buffer.control;
        const uint64_t tail = control->data_tail;
        if (turn == 1)
            control->data_tail = control->data_head - event->output->buffer.data_size;
        take_turn(machine, event->cpu, turn);
        control->data_tail = tail;
    }
    return false;
}

Test(coresight_sinks, trace_whose_record_was_lost_is_still_decoded)
{
    struct stand_in *machine = prepare(HARDWARE_ETE_WITH_TRBE, "tails");
    machine->script = lose_a_record;
    cr_assert_eq(record_program(machine, false).totals.lost, 1);
    cr_expect_eq(trace_figure("tracer.data", "instructions"), execution->instructions.count);
    cr_expect_eq(trace_figure("tracer.data", "losses"), 1);
}
