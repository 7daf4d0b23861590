#include "sampler/probes/drain.h"

#include "formats/perf/sideband.h"
#include "sampler/events/ring_reader.h"

#include <errno.h>
#include <sys/resource.h>

static const size_t HIT_RING_SIZE = 32 * MIB;
static const size_t BACKTRACE_RING_SIZE = 64 * MIB;
static const size_t SMALLEST_RING_SIZE = 128 * KIB;

enum {
    FULL_SIZED_RINGS = 8 /* more CPUs share the memory of this many */
};

static bool open_largest(struct ring_set *set, const struct pmu_table *pmus, size_t wanted,
                         uint64_t memory, struct error *error)
{
    struct ring_plan plan = {.owner = idle_event_attr(), .data_size = wanted};
    while (plan.data_size * pmus->online_cpus.count > wanted * FULL_SIZED_RINGS &&
           plan.data_size > MIB)
        plan.data_size /= 2;
    while (plan.data_size * pmus->online_cpus.count > memory && plan.data_size > SMALLEST_RING_SIZE)
        plan.data_size /= 2;
    const uint64_t own_limit = pmus->kernel->raise_limit(pmus->kernel, RLIMIT_MEMLOCK);
    for (int failure; (failure = ring_set_try(set, pmus, &plan)); plan.data_size /= 2)
        if ((failure != EPERM && failure != ENOMEM) || plan.data_size <= SMALLEST_RING_SIZE)
            return ring_explain_failure(failure, plan.data_size, own_limit, error);
    return true;
}

bool probe_rings_open(struct probe_rings *rings, const struct pmu_table *pmus, uint64_t memory,
                      bool has_backtraces, struct error *error)
{
    return open_largest(&rings->hits, pmus, HIT_RING_SIZE, memory / 2, error) &&
           (!has_backtraces ||
            open_largest(&rings->backtraces, pmus, BACKTRACE_RING_SIZE, memory / 4, error));
}

void probe_rings_close(struct probe_rings *rings)
{
    ring_set_close(&rings->hits);
    ring_set_close(&rings->backtraces);
}

static void add_attrs(struct probe_drain *drain, const struct counter_set *set)
{
    vec_foreach (counter, &set->counters) {
        id_map_put(&drain->attr_of_id, counter->id, (uint32_t)drain->attrs.count);
        vec_push(&drain->attrs, &set->events->items[counter->event_index].attr);
    }
}

void probe_drain_init(struct probe_drain *drain, struct probe_rings *rings,
                      const struct probe_events *events,
                      const struct probe_definitions *definitions,
                      struct site_breakpoints *breakpoints)
{
    *drain = (struct probe_drain){.rings = rings,
                                  .definitions = definitions,
                                  .breakpoints = breakpoints,
                                  .random_state = monotonic_ns()};
    add_attrs(drain, &events->hit_counters);
    add_attrs(drain, &events->backtrace_counters);
    vec_resize(&drain->cpus, rings->hits.rings.count);
}

void probe_drain_free(struct probe_drain *drain)
{
    id_map_free(&drain->attr_of_id);
    vec_free(&drain->attrs);
    vec_foreach (cpu, &drain->cpus)
        vec_free(&cpu->kept);
    vec_free(&drain->cpus);
    buffer_free(&drain->wrapped);
    buffer_free(&drain->hit);
    buffer_free(&drain->backtrace);
}

const struct perf_event_attr *probe_drain_attr(const struct probe_drain *drain, struct bytes record)
{
    const uint32_t index = perf_record_header(record).type == PERF_RECORD_SAMPLE
                               ? id_map_get(&drain->attr_of_id, bytes_u64_at(record, 1))
                               : NO_ID;
    return index == NO_ID ? NULL : drain->attrs.items[index];
}

static bool thins(const struct probe_drain *drain)
{
    return drain->definitions->allocation_rate < 1 && !drain->kernel_thins;
}

/* Each allocation has its own chance, so that no pattern in the program can keep step with it. */
static bool draw(struct probe_drain *drain)
{
    drain->random_state += UINT64_C(0xa0761d6478bd642f);
    const uint64_t random = hash_u64(hash_u64(drain->random_state) ^ drain->random_state);
    return (double)(random >> 11) * 0x1p-53 < drain->definitions->allocation_rate;
}

/* The report needs both an allocator and one that it jumps to, and both a buffer and its array. */
static bool shares_fate(const struct cpu_history *cpu, const struct probe_site *site, uint64_t cfa)
{
    return (cpu->last_cfa == cfa && site_may_follow(cpu->last_site, site)) ||
           (cpu->last_site && (cpu->last_site->flags & ~site->flags & SITE_IS_OF_BUFFER));
}

static bool decide(struct probe_drain *drain, struct cpu_history *cpu,
                   const struct perf_sample *sample)
{
    const struct probe_definitions *definitions = drain->definitions;
    struct hit_payload payload;
    if (!hit_payload_parse(sample->raw, &payload) || payload.site >= definitions->sites.count)
        return true;
    const struct probe_site *site = &definitions->sites.items[payload.site];
    if (!site_is_thinned(definitions, site))
        return true;
    const uint64_t cfa = payload.stack_pointer + site->frame_size;
    if (cpu->last_tid != sample->id.tid || !shares_fate(cpu, site, cfa))
        cpu->kept_last = draw(drain);
    cpu->last_site = site;
    cpu->last_cfa = cfa;
    cpu->last_tid = sample->id.tid;
    return cpu->kept_last;
}

static bool keeps_hit(struct probe_drain *drain, struct cpu_history *cpu, struct bytes record)
{
    const struct perf_event_attr *attr = thins(drain) ? probe_drain_attr(drain, record) : NULL;
    struct perf_sample sample;
    if (!attr || !perf_sample_parse(attr, record, &sample))
        return true;
    const bool is_kept = decide(drain, cpu, &sample);
    const bool was_kept = cpu->kept.count && vec_last(&cpu->kept)->to == UINT64_MAX;
    if (is_kept && !was_kept)
        vec_push(&cpu->kept, (struct time_range){sample.id.time, UINT64_MAX});
    else if (!is_kept && was_kept)
        vec_last(&cpu->kept)->to = sample.id.time;
    return is_kept;
}

static void translate(struct probe_drain *drain, struct bytes record)
{
    drain->hit.count = drain->backtrace.count = 0;
    site_breakpoints_translate(drain->breakpoints, record, &drain->hit, &drain->backtrace);
}

static void take_hit(struct probe_drain *drain, struct cpu_history *cpu, struct bytes record,
                     bool keeps_backtrace, byte_buffer *out)
{
    if (drain->breakpoints) {
        translate(drain, record);
        record = buffer_bytes(&drain->hit);
    }
    if (!record.size || !keeps_hit(drain, cpu, record))
        return;
    buffer_append(out, record.data, record.size);
    if (keeps_backtrace)
        buffer_append(out, drain->backtrace.items, drain->backtrace.count);
}

/* Losses here are not passed on: a hit without its backtrace shows them. */
static void take_backtraces(struct probe_drain *drain, struct ring_reader *reader,
                            struct cpu_history *cpu, byte_buffer *out)
{
    size_t range = 0;
    for (struct bytes record; (record = ring_reader_next(reader, &drain->wrapped)).size;) {
        if (drain->breakpoints) {
            translate(drain, record);
            record = buffer_bytes(&drain->backtrace);
        }
        const struct perf_event_attr *attr = probe_drain_attr(drain, record);
        struct perf_sample sample;
        if (!attr || !perf_sample_parse(attr, record, &sample))
            continue;
        while (range < cpu->kept.count && cpu->kept.items[range].to <= sample.id.time)
            range++;
        if (!thins(drain) ||
            (range < cpu->kept.count && cpu->kept.items[range].from <= sample.id.time))
            sample_append_shrunk(record, &sample, out);
    }
}

/* A range that ended before the rings were visited has had all its backtraces. */
static void forget_old_ranges(struct cpu_history *cpu, uint64_t before)
{
    size_t count = 0;
    vec_foreach (range, &cpu->kept)
        if (range->to >= before)
            cpu->kept.items[count++] = *range;
    cpu->kept.count = count;
}

void probe_drain_run(struct probe_drain *drain, bool keeps_backtraces, byte_buffer *out)
{
    const struct probe_rings *rings = drain->rings;
    for (size_t i = 0; i < drain->cpus.count; i++) {
        struct cpu_history *cpu = &drain->cpus.items[i];
        const uint64_t now = monotonic_ns();
        /* In this order, the hit of each backtrace that is seen is seen too. */
        struct ring_reader backtraces = {0};
        if (rings->backtraces.rings.count)
            backtraces = ring_reader_begin(&rings->backtraces.rings.items[i]);
        struct ring_reader hits = ring_reader_begin(&rings->hits.rings.items[i]);
        /* No page that was read before one of these hits may stand for its memory. */
        if (drain->breakpoints)
            value_reader_refresh(&drain->breakpoints->values);
        for (struct bytes record; (record = ring_reader_next(&hits, &drain->wrapped)).size;)
            take_hit(drain, cpu, record, keeps_backtraces, out);
        if (!keeps_backtraces)
            backtraces.tail = backtraces.head;
        if (backtraces.control)
            take_backtraces(drain, &backtraces, cpu, out);
        forget_old_ranges(cpu, now);
    }
}
