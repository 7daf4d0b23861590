/* Snapshots of Intel PT, ours and perf's, say what they lack. */
#include "tests/symbolize/evidence/trace/pt_encoder.h"
#include "tests/symbolize/evidence/trace/replayed.h"

static const struct execution *execution;
static struct encoded_trace encoded;

static struct stand_in *prepare(struct rewriting how)
{
    require_pt_encoder();
    execution = emulate_scenes(ARCH_X86_64, "tails");
    encoded = encode_pt(&execution->instructions, how);
    struct stand_in *machine = machine_that_traces(HARDWARE_PT_BROADWELL);
    machine->time = tsc_to_time(&STAND_IN_CONVERSION, ENCODED_FIRST_TSC / 2);
    return machine;
}

static bool run_at_one_go(struct stand_in *machine, unsigned step)
{
    (void)step;
    start_program(machine, execution);
    stand_in_keep_running(machine, 0, EXECUTION_TID, buffer_bytes(&encoded.buffers[0]));
    machine->time += NS_PER_SECOND;
    return false;
}

static void record_snapshot(struct stand_in *machine)
{
    record_on(machine, (struct record_options){.trace = TRACE_BEST,
                                               .snapshots.is_asked = true,
                                               .program = WAITING_PROGRAM});
}

Test(pt_snapshots, one_that_wrapped_starts_with_a_gap_and_a_whole_one_has_none)
{
    struct stand_in *machine =
        prepare((struct rewriting){.compresses_no_returns = true, .interrupt_every = 100});
    machine->script = run_at_one_go;
    record_snapshot(machine);
    assert_all_is_as_emulated();
    assert_contains(shell_ok("tracer report --dispatch").out, "exact counts");

    keep_areas_small(machine);
    machine->time = tsc_to_time(&STAND_IN_CONVERSION, ENCODED_FIRST_TSC / 2);
    record_snapshot(machine);
    const uint64_t kept = trace_figure("tracer.data", "instructions");
    cr_assert(kept > 0 && kept < execution->instructions.count);
    cr_assert_eq(trace_figure("tracer.data", "losses"), 1);
    assert_lacks(shell_ok("tracer report").out, "No gaps");
    assert_lacks(shell_ok("tracer report --dispatch").out, "exact counts");
}

/* Its second, fourth and later turns are on CPU 1, which overwrites all but the last few. */
static bool stray_from_a_quiet_cpu(struct stand_in *machine, unsigned step)
{
    enum {
        SHORT_TURN = 20000
    };
    (void)step;
    start_program(machine, execution);
    for (size_t turn = 0; turn < 4; turn++) {
        const size_t from = turn * SHORT_TURN;
        const executed_list part = {execution->instructions.items + from,
                                    turn < 3 ? SHORT_TURN : execution->instructions.count - from,
                                    0};
        struct encoded_trace trace = encode_pt(
            &part, (struct rewriting){.interrupt_every = 100,
                                      .delay = (machine->time - STAND_IN_CONVERSION.zero) * 2});
        stand_in_keep_running(machine, (int32_t)turn % 2, EXECUTION_TID,
                              buffer_bytes(&trace.buffers[0]));
        machine->time += NS_PER_SECOND;
        stand_in_trace(machine, (int32_t)turn % 2, EXECUTION_TID, (struct bytes){0});
        buffer_free(&trace.buffers[0]);
    }
    return false;
}

Test(pt_snapshots, turns_that_another_cpu_overwrote_are_gaps_between_those_that_remain)
{
    struct stand_in *machine = prepare((struct rewriting){0});
    keep_areas_small(machine);
    machine->script = stray_from_a_quiet_cpu;
    record_snapshot(machine);
    cr_assert_eq(trace_figure("tracer.data", "losses"), 2);
}

Test(pt_snapshots, perfs_have_a_gap_for_each_wrap_and_pause_and_repeat_nothing)
{
    enum {
        LARGE = 4 * 1024 * 1024
    };
    static const struct {
        struct snapshots snapshots;
        uint64_t losses;
    } cases[] = {
        {{LARGE, {1}}, 0},
        {{SMALL_AREA_SIZE, {1}}, 1},
        {{SMALL_AREA_SIZE, {0.001, 1}}, 1},
        {{SMALL_AREA_SIZE, {1, 1, 1}}, 1},
        {{SMALL_AREA_SIZE, {0.9, 1}}, 2},
    };
    record_traced(ARCH_X86_64, "control.c", "-static", "tails");
    uint64_t kept[ARRAY_COUNT(cases)];
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        rewrite_as_hardware_trace(
            (struct rewriting){.interrupt_every = 100, .snapshots = cases[i].snapshots},
            "perf.data");
        cr_expect_eq(trace_figure("perf.data", "losses"), cases[i].losses, "case %zu", i);
        kept[i] = trace_figure("perf.data", "instructions");
    }
    cr_expect_eq(kept[0], trace_figure("tracer.data", "instructions"));
    cr_expect_eq(kept[3], kept[1]);
    cr_expect(kept[4] > kept[1] && kept[4] < kept[1] * 3 / 2);
}
