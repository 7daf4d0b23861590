#include "sampler/events/bursts.h"

#include "formats/perf/switches.h"

static const size_t USUAL_SIZE = 64 * MIB;
static const size_t SMALLEST_SIZE = 256 * KIB;
static const size_t MAX_TOTAL_SIZE = 512 * MIB;

void burst_rings_open(struct burst_rings *bursts, struct counter_set *counters, uint64_t asked_size)
{
    bool has_bursts = false;
    vec_foreach (event, counters->events)
        has_bursts |= event_comes_in_bursts(event);
    if (!has_bursts)
        return;
    const struct pmu_table *pmus = counters->support->pmus;
    struct ring_plan plan = {.owner = idle_event_attr(), .data_size = SMALLEST_SIZE};
    const size_t share = MAX_TOTAL_SIZE / pmus->online_cpus.count;
    while (asked_size ? plan.data_size < asked_size
                      : 2 * plan.data_size <= MIN_OF(USUAL_SIZE, share))
        plan.data_size *= 2;
    while (ring_set_try(&bursts->set, pmus, &plan))
        if ((plan.data_size /= 2) < SMALLEST_SIZE)
            return;
    bursts->reader.counters = counters;
    counters->burst_rings = &bursts->set;
}

void burst_rings_close(struct burst_rings *bursts)
{
    ring_set_close(&bursts->set);
    sample_reader_free(&bursts->reader);
}

static void take_record(struct burst_rings *bursts, struct bytes record, bool keeps_stacks,
                        byte_buffer *out)
{
    const uint32_t type = perf_record_header(record).type;
    const struct event *event = sample_reader_event(&bursts->reader, record);
    if (type == PERF_RECORD_SAMPLE && event && !event->tracepoint && !keeps_stacks)
        bursts->dropped_stacks++;
    else if (type != PERF_RECORD_LOST || !event || event->tracepoint)
        sample_reader_copy(&bursts->reader, record, out);
}

void burst_rings_drain(struct burst_rings *bursts, size_t stacks_limit, byte_buffer *out)
{
    vec_foreach (ring, &bursts->set.rings) {
        struct ring_reader records = sample_reader_begin(&bursts->reader, ring);
        for (struct bytes record;
             (record = ring_reader_next(&records, &bursts->reader.wrapped)).size;)
            take_record(bursts, record, out->count < stacks_limit, out);
    }
}

uint64_t burst_rings_read_lost_stacks(const struct burst_rings *bursts)
{
    const struct counter_set *counters = bursts->reader.counters;
    for (uint32_t i = 0; counters && i < counters->events->count; i++)
        if (text_equal(counters->events->items[i].name, OFF_CPU_STACKS_EVENT))
            return counter_set_read(counters, i).lost;
    return 0;
}
