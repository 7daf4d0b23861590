#include "sampler/trace/tracing.h"

#include "sampler/output/describe.h"
#include "sampler/plan/needed.h"
#include "sampler/target/affinity.h"
#include "sampler/target/process.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

enum {
    TRACE_EVENT,
    TRACKING_EVENT,
};

/* A busy CPU makes some hundred megabytes a second. */
static const size_t FULL_AUX_SIZE = 32 * MIB;
static const size_t SNAPSHOT_AUX_SIZE = 4 * MIB;
static const size_t MAX_TOTAL_AUX_SIZE = 512 * MIB;
/* Twice the distance between the points at which decoding can start. */
static const size_t MIN_AUX_SIZE = 32 * KIB;
static const size_t SIDEBAND_SIZE = 256 * KIB;
/* A sink without an interrupt must be emptied before it wraps; others only lest trace grow old. */
static const uint64_t SHARED_SINK_FLUSH_NS = NS_PER_SECOND / 20;
static const uint64_t FLUSH_NS = NS_PER_SECOND / 3;

void tracing_free(struct tracing *tracing)
{
    trigger_close(&tracing->trigger);
    trace_hardware_free(&tracing->hardware);
    trace_filter_free(&tracing->filter);
    trace_activity_free(&tracing->activity);
    vec_free(&tracing->heads_at_flush);
    vec_foreach (area, &tracing->areas)
        trace_area_free(area);
    vec_free(&tracing->areas);
}

static bool is_snapshot(const struct tracing *tracing)
{
    return keeps_only_latest(tracing->snapshots);
}

static bool is_filtered(const struct tracing *tracing)
{
    return tracing->filter.ranges.count > 0;
}

static struct event trace_event(const struct trace_hardware *hardware,
                                const struct event_support *support)
{
    struct event event = {.name = xasprintf("%s//u", hardware->pmu->name),
                          .attr = {.type = hardware->pmu->type,
                                   .config = hardware->config,
                                   .sample_period = 1,
                                   .exclude_kernel = true,
                                   .exclude_hv = true}};
    vec_foreach (cpu, &hardware->cpus)
        vec_push(&event.cpus, *cpu);
    sampling_set_common_fields(support, &event);
    return event;
}

static size_t smallest_aux_size(void)
{
    return MAX_OF(MIN_AUX_SIZE, 2 * ring_size_for(1));
}

static size_t wanted_aux_size(const struct tracing *tracing, const u32_vec *cpus)
{
    if (tracing->snapshots->size)
        return MAX_OF(ring_size_for(tracing->snapshots->size), smallest_aux_size());
    size_t size = is_snapshot(tracing) ? SNAPSHOT_AUX_SIZE : FULL_AUX_SIZE;
    while (size * cpus->count > MAX_TOTAL_AUX_SIZE && size > MIB)
        size /= 2;
    return size;
}

/*
 * The lack of a sink shows only when an AUX area is mapped, and as a lack of memory. The largest
 * size comes first, as an ETR's buffer is freed late, and serves the recording if it still exists.
 */
static bool lacks_sink(const struct tracing *tracing, const struct event_support *support,
                       const struct event *event, uint32_t cpu)
{
    struct pmu_table one_cpu = *support->pmus;
    one_cpu.online_cpus = (u32_vec){&cpu, 1, 1};
    struct ring_plan plan = {.owner = event->attr,
                             .owner_tid = support->probe_tid,
                             .data_size = ring_size_for(1),
                             .aux_cpus = &one_cpu.online_cpus,
                             .aux_size = wanted_aux_size(tracing, &tracing->hardware.cpus)};
    plan.owner.inherit = false;
    int failure = ENOMEM;
    for (; (failure == ENOMEM || failure == EPERM) && plan.aux_size >= smallest_aux_size();
         plan.aux_size /= 2) {
        struct ring_set rings;
        failure = ring_set_try(&rings, &one_cpu, &plan);
        ring_set_close(&rings);
    }
    return failure == ENOMEM;
}

static bool drop_cpus_without_sink(struct tracing *tracing, const struct event_support *support,
                                   struct event *event, struct error *error)
{
    struct trace_hardware *hardware = &tracing->hardware;
    AUTO_BUFFER byte_buffer dropped = {0};
    event->cpus.count = 0;
    vec_foreach (unit, &hardware->etm.units) {
        if (lacks_sink(tracing, support, event, unit->cpu)) {
            buffer_printf(&dropped, "%s%u", dropped.count ? "," : "", unit->cpu);
            continue;
        }
        hardware->etm.units.items[event->cpus.count] = *unit;
        hardware->cpus.items[event->cpus.count] = unit->cpu;
        vec_push(&event->cpus, unit->cpu);
    }
    hardware->cpus.count = hardware->etm.units.count = event->cpus.count;
    if (event->cpus.count == 0)
        return error_set(error, ERROR_UNSUPPORTED, "CoreSight has no sink for its trace (%s)",
                         hardware->has_sink
                             ? "no CPU reaches any of those in cs_etm/sinks"
                             : "the module coresight-tmc or coresight-trbe may not be loaded");
    if (dropped.count)
        notices_add(tracing->notices,
                    "no trace sink can be reached from CPU %s; keep the program on the others "
                    "with taskset",
                    buffer_text(&dropped));
    return true;
}

static bool add_events(const struct trace_hardware *hardware, const struct event_support *support,
                       event_list *events, struct error *error)
{
    vec_push(events, trace_event(hardware, support));
    if (!sampling_add_tracker(support, events, error))
        return false;
    /* A CPU's trace holds all threads that ran there, and these records tell them apart. */
    events->items[TRACKING_EVENT].attr.context_switch = true;
    vec_foreach (event, events) {
        event->attr.sample_type |= PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
        /* With a chosen clock, the kernel would not tell how its times relate to the trace's. */
        event->attr.use_clockid = false;
        event->attr.clockid = 0;
        if (event_support_settle(support, event, error))
            continue;
        if (error->kind == ERROR_UNSUPPORTED)
            error_set(error, ERROR_UNSUPPORTED,
                      "the kernel refuses the event '%s' for %s (tracing takes Linux 4.3 or later)",
                      event->name, hardware->kind->title);
        return false;
    }
    return true;
}

bool tracing_choose_events(struct tracing *tracing, enum trace_source wanted, bool is_system_wide,
                           struct pmu_table *pmus, struct event_support *support,
                           event_list *events, struct error *error)
{
    if (trace_hardware_choose(&tracing->hardware, pmus, wanted, is_system_wide, tracing->notices,
                              error) &&
        event_support_probe(support, pmus, is_system_wide, error) &&
        add_events(&tracing->hardware, support, events, error) &&
        (!tracing->hardware.kind->uses_sinks ||
         drop_cpus_without_sink(tracing, support, &events->items[TRACE_EVENT], error)))
        return true;
    error->kind = ERROR_UNSUPPORTED;
    return false;
}

bool tracing_place(struct tracing *tracing, const u32_vec *pids, char *const *program,
                   struct error *error)
{
    const struct trace_options *options = tracing->options;
    /* One that is timed is a probe. */
    const char *trigger = tracing->snapshots->trigger_ns ? NULL : tracing->snapshots->trigger;
    if (!options->filters.count && !trigger)
        return true;
    const struct event_support *support = tracing->counters->support;
    struct placement placement = {0};
    vec_foreach (pid, pids)
        process_list_binaries(support->pmus->kernel, (int32_t)*pid, &placement.strings,
                              &placement.binaries);
    const bool is_launched = program && !pids->count;
    const char *pinned = is_launched ? affinity_pinned_command(program) : NULL;
    if (pinned)
        needed_binaries(pinned, &placement.strings, &placement.binaries);
    if (is_launched)
        needed_binaries(program[0], &placement.strings, &placement.binaries);
    const bool succeeded =
        (!options->filters.count ||
         trace_filter_build(&tracing->filter, &tracing->hardware, &placement, &options->filters,
                            tracing->notices, error)) &&
        (!trigger || trigger_open(&tracing->trigger, support, &placement, trigger, error));
    placement_free(&placement);
    return succeeded;
}

static struct ring_plan plan_rings(const struct tracing *tracing, const u32_vec *home_cpus,
                                   size_t aux_size)
{
    struct ring_plan plan = {
        .owner = tracing->counters->events->items[TRACE_EVENT].attr,
        .owner_tid = tracing->counters->support->probe_tid,
        .data_size = MIN_OF(SIDEBAND_SIZE, aux_size),
        .aux_cpus = &tracing->hardware.cpus,
        .aux_size = aux_size,
        .overwrites_aux = is_snapshot(tracing),
        .home_cpus = home_cpus,
        .spare_size = smallest_aux_size(),
    };
    plan.owner.inherit = false;
    const size_t wakeups = tracing->hardware.kind->wakeups_per_area;
    if (wakeups && !plan.overwrites_aux)
        plan.owner.aux_watermark = (uint32_t)(aux_size / wakeups);
    return plan;
}

bool tracing_open_rings(struct tracing *tracing, const u32_vec *home_cpus, struct ring_set *rings,
                        struct error *error)
{
    const struct pmu_table *pmus = tracing->counters->support->pmus;
    const uint64_t own_limit = pmus->kernel->raise_limit(pmus->kernel, RLIMIT_MEMLOCK);
    const size_t wanted = wanted_aux_size(tracing, home_cpus);
    size_t size = wanted;
    for (;; size /= 2) {
        const struct ring_plan plan = plan_rings(tracing, home_cpus, size);
        const size_t spare_size = wanted_aux_size(tracing, &tracing->hardware.cpus);
        const int failure = ring_set_try(rings, pmus, &plan)
                                ?: ring_set_enlarge_spares(rings, pmus, spare_size, SIZE_MAX);
        if (!failure)
            break;
        if ((failure != EPERM && failure != ENOMEM) || size <= smallest_aux_size()) {
            ring_explain_failure(failure, size + plan.data_size, own_limit, error);
            error->kind = ERROR_UNSUPPORTED;
            return false;
        }
    }
    if (size < MIN_OF(wanted, SNAPSHOT_AUX_SIZE))
        notices_add(tracing->notices,
                    "trace buffers are limited to %zu KiB per CPU; for %s, " LOCKED_MEMORY_FIX,
                    size / KIB, is_snapshot(tracing) ? "a longer history" : "fewer gaps");
    for (uint32_t index = 0; index < rings->rings.count; index++)
        if (rings->rings.items[index].aux)
            vec_push(&tracing->areas,
                     (struct trace_area){.set = rings,
                                         .index = index,
                                         .cpu = rings->rings.items[index].cpu,
                                         .head_wraps = tracing->hardware.kind->head_wraps});
    vec_resize(&tracing->heads_at_flush, tracing->areas.count);
    return true;
}

bool tracing_prepare(struct tracing *tracing, const u32_vec *pids, struct error *error)
{
    if (is_filtered(tracing) &&
        !trace_filter_set(&tracing->filter, tracing->counters, TRACE_EVENT, pids, error))
        return false;
    tracing->activity.has_code = tracing->hardware.kind->has_code;
    /* Ahead of the trace, which would otherwise start on CPUs whose thread is unknown. */
    counter_set_control(tracing->counters, TRACKING_EVENT, ANY_CPU, PERF_EVENT_IOC_ENABLE, 0);
    return true;
}

/* The kernel may update the page at any time, and counts its updates in `lock`. */
static bool read_conversion(const volatile struct perf_event_mmap_page *page,
                            struct tsc_conversion *conversion)
{
    for (;;) {
        const uint32_t version = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
        const bool is_offered = page->cap_user_time_zero;
        const struct tsc_conversion read = {page->time_shift, page->time_mult, page->time_zero};
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (version % 2 == 0 && version == page->lock) {
            *conversion = is_offered ? read : (struct tsc_conversion){0};
            return is_offered;
        }
    }
}

static void append_info(struct tracing *tracing, byte_buffer *out)
{
    if (tracing->has_conversion)
        perf_time_conversion_append(&tracing->conversion, out);
    const struct trace_setting setting = {
        .conversion = tracing->has_conversion ? &tracing->conversion : NULL,
        .filter = is_filtered(tracing) ? buffer_text(&tracing->filter.text) : NULL,
        .is_snapshot = is_snapshot(tracing),
        .sees_all_switches = tracing->counters->support->probe_tid == TID_ALL,
    };
    tracing->hardware.kind->append_info(&tracing->hardware, &setting, out);
}

void tracing_describe(struct tracing *tracing, struct perf_metadata *metadata, byte_buffer *out)
{
    const struct ring_set *rings = tracing->counters->rings;
    describe_cpu_identity(metadata, rings->kernel);
    describe_clocks(metadata, rings->kernel);
    tracing->has_conversion = read_conversion(rings->rings.items[0].control, &tracing->conversion);
    if (tracing->hardware.kind->needs_tsc && !tracing->has_conversion)
        notices_add(tracing->notices,
                    "the kernel does not relate its clock to the TSC, which it finds unstable, so "
                    "the trace of threads that share a CPU cannot be told apart");
    append_info(tracing, out);
}

static void switch_trace(const struct tracing *tracing, uint32_t cpu, unsigned long request)
{
    counter_set_control(tracing->counters, TRACE_EVENT, cpu, request, 0);
}

/*
 * A full area disables its event, not always with a record. That may take effect only after the
 * visit that made room, so the next visit enables the event once more.
 */
static void drain_area(const struct tracing *tracing, struct trace_area *area, bool goes_on,
                       byte_buffer *out)
{
    const bool gave_trace = trace_area_drain(area, out);
    if (goes_on && (gave_trace || area->gave_trace_before))
        switch_trace(tracing, area->cpu, PERF_EVENT_IOC_ENABLE);
    area->gave_trace_before = gave_trace;
}

/* A thread that is still there has caused a record since the last time: that preemption's. */
static void preempt_threads(struct tracing *tracing)
{
    const struct ring_set *rings = tracing->counters->rings;
    for (size_t i = 0; i < tracing->areas.count; i++) {
        const struct ring *ring = &rings->rings.items[tracing->areas.items[i].index];
        const uint64_t head = ring_head(ring);
        if (head == tracing->heads_at_flush.items[i])
            continue;
        const int failure = -rings->kernel->preempt(rings->kernel, ring->cpu);
        if (!failure)
            tracing->heads_at_flush.items[i] = head;
        if (failure == EINVAL && tracing->hardware.shares_sink)
            notices_add(tracing->notices,
                        "tracer may not run on CPU %u, so a thread that stays there for long loses "
                        "filtered trace; run tracer in the target's cpuset",
                        ring->cpu);
    }
}

/*
 * The kernel hands over trace only when a thread leaves the CPU or the watermark is reached, and a
 * shared sink has no watermark. Disabling the event for a moment would lose trace. Setting an empty
 * filter does not, as it stops and restarts every inherited event within one interrupt. But a real
 * filter may move when it is set again, so there the threads are made to leave their CPUs.
 *
 * An event that could not start, as when its sink was busy, was disabled without giving any trace.
 */
static void flush(struct tracing *tracing)
{
    const uint64_t now_ns = monotonic_ns();
    if (now_ns < tracing->next_flush_ns)
        return;
    tracing->next_flush_ns =
        now_ns + (tracing->hardware.shares_sink ? SHARED_SINK_FLUSH_NS : FLUSH_NS);
    if (!is_snapshot(tracing) && is_filtered(tracing))
        preempt_threads(tracing);
    else if (!is_snapshot(tracing))
        counter_set_control(tracing->counters, TRACE_EVENT, ANY_CPU, PERF_EVENT_IOC_SET_FILTER,
                            (uintptr_t) "");
    switch_trace(tracing, ANY_CPU, PERF_EVENT_IOC_ENABLE);
}

void tracing_collect(struct tracing *tracing, enum trace_visit visit, byte_buffer *out)
{
    const size_t start = out->count;
    if (visit == VISIT_ROUTINE)
        flush(tracing);
    if (visit == VISIT_SNAPSHOT)
        switch_trace(tracing, ANY_CPU, PERF_EVENT_IOC_DISABLE);
    vec_foreach (area, &tracing->areas) {
        if (!is_snapshot(tracing))
            drain_area(tracing, area, visit != VISIT_LAST, out);
        else if (visit != VISIT_ROUTINE)
            trace_area_snapshot(area, out);
    }
    if (visit == VISIT_SNAPSHOT)
        switch_trace(tracing, ANY_CPU, PERF_EVENT_IOC_ENABLE);
    struct cursor collected = cursor_at(buffer_bytes(out), start);
    if (is_filtered(tracing))
        trace_activity_observe(&tracing->activity, cursor_rest(&collected));
}

void tracing_observe(struct tracing *tracing, struct bytes records)
{
    struct cursor cursor = cursor_over(records);
    for (struct bytes record; is_filtered(tracing) && (record = perf_record_next(&cursor)).size;) {
        struct perf_mmap map;
        if (perf_record_header(record).type == PERF_RECORD_MMAP2 && perf_mmap_parse(record, &map))
            trace_filter_follow_mapping(&tracing->filter, tracing->counters, TRACE_EVENT, &map);
    }
}

static void say_what_is_missing(const struct tracing *tracing, const struct store *store)
{
    if (store->totals.trace_gaps)
        notices_add(tracing->notices,
                    "the trace came faster than it could be stored; make less with --filter, or "
                    "keep only its end with --snapshot");
    if (is_filtered(tracing) && !tracing->activity.has_seen_code)
        trace_filter_explain_silence(&tracing->filter, store->kernel);
    /* No single CPU can be blamed, as a shared sink gives all its trace to its last user. */
    if (tracing->hardware.kind->uses_sinks && !is_filtered(tracing) &&
        store->cpus_that_traced.count && !store->totals.trace_bytes)
        notices_add(tracing->notices, "the target ran, but the sink gave no trace; another "
                                      "session may hold it, through perf or sysfs");
}

bool tracing_finish(struct tracing *tracing, struct store *store, struct error *error)
{
    describe_clocks(store->metadata, tracing->counters->rings->kernel);
    say_what_is_missing(tracing, store);
    const struct hardware_kind *kind = tracing->hardware.kind;
    if (!kind->adopt_trace_ids ||
        !kind->adopt_trace_ids(&tracing->hardware, &store->trace_id_of_cpu))
        return true;
    AUTO_BUFFER byte_buffer info = {0};
    append_info(tracing, &info);
    return store_correct_trace_info(store, buffer_bytes(&info), error);
}
