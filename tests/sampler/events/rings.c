/* From the kernel's buffers to the file: wrapping, loss, locked memory and a slow writer. */
#include "core/base/cursor.h"
#include "sampler/output/spool.h"
#include "tests/sampler/run.h"

#include <semaphore.h>

enum {
    ROUNDS = 200,
    SAMPLES_EACH_ROUND = 3,
    FLOOD = 300, /* more than a ring holds */
};

static struct stand_in *machine_with_small_rings(void)
{
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    machine->memlock_limit = 0;
    return machine;
}

static bool sample_rising_addresses(struct stand_in *machine, unsigned step)
{
    for (unsigned i = 0; i < SAMPLES_EACH_ROUND; i++)
        stand_in_sample(machine, 2, STAND_IN_PID, SERVER_CODE + step * SAMPLES_EACH_ROUND + i);
    return step + 1 < ROUNDS;
}

Test(rings, records_that_wrap_arrive_whole_and_in_order)
{
    struct stand_in *machine = machine_with_small_rings();
    machine->script = sample_rising_addresses;
    cr_assert_eq(record_on(machine, (struct record_options){0}).totals.lost, 0);

    const struct recording *recording = read_recording("tracer.data");
    uint64_t expected = SERVER_CODE;
    vec_foreach (record, &recording->records) {
        struct perf_sample sample;
        if (record->type != PERF_RECORD_SAMPLE)
            continue;
        cr_assert(perf_sample_parse(&recording->file.metadata.events.items[0].attr, record->bytes,
                                    &sample));
        cr_assert(sample.runtime_address == expected && sample.user_stack.size == 64 &&
                  bytes_u64_at(sample.user_stack, 7) == expected && record->is_compressed);
        expected++;
    }
    cr_assert_eq(expected - SERVER_CODE, ROUNDS * SAMPLES_EACH_ROUND);
}

static bool flood_twice(struct stand_in *machine, unsigned step)
{
    stand_in_throttle(machine, 0, STAND_IN_PID);
    for (unsigned i = 0; i < FLOOD; i++)
        stand_in_sample(machine, 0, STAND_IN_PID, SERVER_CODE);
    return step == 0;
}

/* The second loss is followed by no record, so the kernel never reports it in the ring. */
Test(rings, every_sample_is_either_stored_or_counted_as_lost)
{
    struct stand_in *machine = machine_with_small_rings();
    machine->script = flood_twice;
    const struct record_totals totals = record_on(machine, (struct record_options){0}).totals;
    cr_assert_gt(totals.lost, FLOOD);
    cr_assert_eq(totals.samples + totals.lost, 2 * FLOOD);
    cr_assert_eq(totals.throttles, 2);
    cr_assert_eq(json_u64(report_json(""), "lost"), totals.lost);
}

static bool flood_once(struct stand_in *machine, unsigned step)
{
    return flood_twice(machine, step + 1);
}

static bool skip_samples(struct stand_in *machine, unsigned step)
{
    vec_foreach (event, &machine->events)
        (*event)->lost += (*event)->is_enabled;
    return sample_each_cpu(machine, step);
}

Test(rings, the_advice_on_a_loss_depends_on_whether_a_ring_was_full)
{
    struct stand_in *flooded = machine_with_small_rings();
    flooded->script = flood_once;
    assert_contains(record_on(flooded, (struct record_options){0}).notices, "larger buffers");

    struct stand_in *skipping = machine_with_small_rings();
    skipping->script = skip_samples;
    const struct run run = record_on(skipping, (struct record_options){0});
    cr_assert_gt(run.totals.lost, 0);
    assert_contains(run.notices, "lower -F");
    assert_lacks(run.notices, "larger buffers");
}

static bool check_that_nothing_samples(struct stand_in *machine, unsigned step)
{
    vec_foreach (event, &machine->events)
        cr_assert(!(*event)->is_enabled || !(*event)->attr.sample_stack_user);
    return step < 2;
}

Test(rings, draining_does_not_resume_a_paused_event)
{
    struct stand_in *machine = stand_in_create(MACHINE_INTEL);
    machine->script = check_that_nothing_samples;
    record_on(machine, (struct record_options){.control.starts_paused = true});
    cr_assert_gt(machine->steps, 1);
}

Test(rings, a_low_limit_gives_smaller_buffers_and_leaves_room_for_a_second_recorder)
{
    struct stand_in *machine = machine_with_small_rings();
    assert_contains(record_on(machine, (struct record_options){0}).notices,
                    "limited to 256 KiB per CPU");
    machine->locked_by_others = 260 * KIB * STAND_IN_CPUS;
    assert_contains(record_on(machine, (struct record_options){0}).notices,
                    "limited to 128 KiB per CPU");
    machine->locked_by_others = 516 * KIB * STAND_IN_CPUS;
    assert_contains(refusal_of(machine, (struct record_options){0}), "'ulimit -l' is 0");
}

struct slow_writer {
    sem_t has_started;
    sem_t may_go_on;
    byte_buffer stored;
};

static bool begin_nothing(void *context, struct error *error)
{
    (void)context, (void)error;
    return true;
}

static bool store_when_allowed(void *context, struct bytes records, struct error *error)
{
    if (records.size == 0)
        return true;
    (void)error;
    struct slow_writer *writer = context;
    if (writer->stored.count == 0) {
        sem_post(&writer->has_started);
        sem_wait(&writer->may_go_on);
    }
    buffer_append(&writer->stored, records.data, records.size);
    return true;
}

Test(rings, a_stalled_writer_does_not_stall_draining, .timeout = 120)
{
    struct slow_writer writer = {0};
    sem_init(&writer.has_started, 0, 0);
    sem_init(&writer.may_go_on, 0, 0);
    struct error error;
    struct spool *spool =
        spool_start((struct spool_consumer){&writer, begin_nothing, store_when_allowed},
                    ROUNDS * sizeof(uint64_t), &error);
    for (uint64_t round = 0; round <= ROUNDS; round++) {
        cr_assert(!spool_is_full(spool));
        buffer_append_u64(spool_begin_round(spool), round);
        spool_end_round(spool);
        if (round == 0)
            sem_wait(&writer.has_started);
    }
    cr_assert(spool_is_full(spool));
    sem_post(&writer.may_go_on);
    cr_assert(spool_finish(spool, &error));
    for (uint64_t round = 0; round <= ROUNDS; round++)
        cr_assert_eq(bytes_u64_at(buffer_bytes(&writer.stored), round), round);
    buffer_free(&writer.stored);
}
