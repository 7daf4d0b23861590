#include "sampler/probes/probing.h"

#include "sampler/output/describe.h"
#include "sampler/probes/anchors.h"
#include "sampler/target/process.h"

#include <sys/resource.h>
#include <unistd.h>

static const size_t MAX_BACKLOG = 1024 * MIB;

bool probing_plan(struct probing *probing, struct kernel *kernel, const u32_vec *pids,
                  const char *program, struct error *error)
{
    if (!probe_requests_any(probing->requests))
        return true;
    CLEANUP(probe_binaries_free) struct probe_binaries binaries = {0};
    vec_foreach (pid, pids)
        process_list_binaries(kernel, (int32_t)*pid, &binaries.placement.strings,
                              &binaries.placement.binaries);
    if (program && !pids->count)
        probe_binaries_add_program(&binaries, program);
    if (!probe_plan_make(&probing->plan, probing->requests, &binaries, probing->notices, error))
        return false;
    vec_foreach (site, &probing->plan.definitions.sites)
        if (probe_binaries_open(&binaries, site->path)->image->arch != ARCH_HOST)
            return error_set(error, ERROR_USAGE,
                             "%s is for another architecture, and cannot be probed here; "
                             "--trace=emulated counts its calls",
                             site->path);
    return probes_are_available(kernel, error);
}

static bool has_timed_probes(const struct probing *probing)
{
    vec_foreach (probe, &probing->plan.definitions.probes)
        if (probe->is_timed)
            return true;
    return false;
}

bool probing_define(struct probing *probing, const struct event_support *support,
                    const struct sampling_options *sampling, struct error *error)
{
    if (!probing_is_active(probing))
        return true;
    probing->plan.definitions.takes_backtraces = probe_dump_size(sampling) > 0;
    probing->events = (struct probe_events){
        .support = support, .sampling = sampling, .tracefs = &probing->tracefs, .name_prefix = "p"};
    if (!tracefs_open(&probing->tracefs, support->pmus->kernel, error) ||
        !probe_rings_open(&probing->rings, support->pmus,
                          probing->plan.definitions.takes_backtraces, error) ||
        !probe_events_define(&probing->events, &probing->plan, &probing->rings, error))
        return false;
    probing->anchor_counters =
        (struct counter_set){support, &probing->anchors, &probing->rings.hits, {0}};
    if (!probe_anchors_add(support, &probing->anchors))
        notices_add(probing->notices,
                    "before Linux 6.12, a thread or process that is not the program's first may "
                    "lose its probes when one that it started ends");
    /* These records tell a slow call from one whose thread had to wait. */
    probing->events.hits.items[0].attr.context_switch = has_timed_probes(probing);
    return true;
}

/* Hits come up to a thousand times faster than samples. The program has its priority already. */
static void get_ahead_of_program(void)
{
    enum {
        ADVANTAGE = 10
    };
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) - ADVANTAGE);
}

void probing_prepare(struct probing *probing)
{
    if (!probing_is_active(probing))
        return;
    get_ahead_of_program();
    struct error error;
    if (!indexed_reader_open(&probing->indexed, &probing->plan, &probing->events, &error))
        notices_add(probing->notices,
                    "arguments and targets of the form table[i] will be unknown: %s",
                    error.message);
    if (has_timed_probes(probing) &&
        !calibration_open(&probing->calibration, &probing->events, &probing->rings, &error))
        notices_add(probing->notices, "times will include the cost of probes: %s", error.message);
    calibration_measure(&probing->calibration);
    probing->plan.definitions.costs = calibration_result(&probing->calibration);
    probe_drain_init(&probing->drain, &probing->rings, &probing->events,
                     &probing->plan.definitions);
}

void probing_store_definitions(const struct probing *probing, struct perf_metadata *metadata)
{
    metadata->probes.count = 0;
    if (probing_is_active(probing))
        probe_definitions_encode(&probing->plan.definitions, &metadata->probes);
}

void probing_describe(struct probing *probing, struct perf_metadata *metadata)
{
    if (!probing_is_active(probing))
        return;
    describe_events(metadata, &probing->events.hit_counters);
    describe_events(metadata, &probing->events.backtrace_counters);
    if (probing->indexed.output.count)
        describe_events(metadata, &probing->indexed.counters);
    tracefs_describe(&probing->tracefs, &probing->events.names, &metadata->tracing_data);
    probing_store_definitions(probing, metadata);
}

bool probing_cannot_wait(const struct probing *probing)
{
    return probing_is_active(probing) && probing->backlog < MAX_BACKLOG;
}

void probing_drain(struct probing *probing, bool file_is_behind, byte_buffer *out)
{
    const size_t before = out->count;
    probe_drain_run(&probing->drain, !file_is_behind, out);
    probing->backlog = file_is_behind ? probing->backlog + out->count - before : 0;
}

static void close_events(struct probing *probing)
{
    calibration_close(&probing->calibration);
    probe_drain_free(&probing->drain);
    indexed_reader_close(&probing->indexed);
    probe_events_close(&probing->events);
    counter_set_close(&probing->anchor_counters);
    event_list_free(&probing->anchors);
    probe_rings_close(&probing->rings);
    tracefs_close(&probing->tracefs);
}

uint64_t probing_finish(struct probing *probing)
{
    if (!probing_is_active(probing))
        return 0;
    struct probe_definitions *definitions = &probing->plan.definitions;
    calibration_measure(&probing->calibration);
    definitions->costs = calibration_result(&probing->calibration);
    definitions->lost_hits = counter_set_read_lost(&probing->events.hit_counters);
    close_events(probing);
    return definitions->lost_hits;
}

void probing_free(struct probing *probing)
{
    close_events(probing);
    probe_plan_free(&probing->plan);
}
