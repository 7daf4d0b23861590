#include "sampler/probes/probing.h"

#include "sampler/output/describe.h"
#include "sampler/probes/anchors.h"
#include "sampler/probes/bpf/thinning.h"
#include "sampler/probes/breakpoints/fit.h"
#include "sampler/probes/breakpoints/slots.h"
#include "sampler/target/process.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

static const size_t MAX_BACKLOG = 1024 * MIB;
/* On each CPU, the least that samples and the lookout need. */
static const size_t OTHER_RINGS_SIZE = 192 * KIB;

enum {
    SHORT_DUMP_SIZE = 256 /* to get from a site to a frame pointer */
};

static bool choose_means(struct probing *probing, const struct event_support *support,
                         struct error *error)
{
    const bool has_uprobes = probes_are_available(support->pmus->kernel, error);
    if (has_uprobes && !probing->accompanies_trace)
        return true;
    struct error why_none = {.message = "hardware breakpoints do not work with -a"};
    if (support->probe_tid != TID_ALL)
        probing->plan.breakpoint_slots = breakpoint_slot_count(support, &why_none);
    return probing_uses_breakpoints(probing) || has_uprobes ||
           error_prefix(error, "%s, and without those", why_none.message);
}

bool probing_plan(struct probing *probing, const struct event_support *support, const u32_vec *pids,
                  const char *program, struct error *error)
{
    if (!probe_requests_any(probing->requests))
        return true;
    struct kernel *kernel = support->pmus->kernel;
    struct error why_not;
    const bool has_means = choose_means(probing, support, &why_not);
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
    if (!has_means)
        *error = why_not;
    return has_means && (!probing_uses_breakpoints(probing) ||
                         plan_fit_breakpoints(&probing->plan, probing->notices, error));
}

bool probing_reserve(struct probing *probing, const struct event_support *support,
                     const struct sampling_options *sampling, struct error *error)
{
    if (!probing_uses_breakpoints(probing))
        return true;
    const struct pmu_table *pmus = support->pmus;
    const uint64_t limit = ring_memory_limit(pmus);
    const uint64_t for_others = MIN_OF(OTHER_RINGS_SIZE * pmus->online_cpus.count, limit);
    const bool has_backtrace_rings = probe_dump_size(sampling) && probing->plan.has_backtrace_slots;
    return probe_rings_open(&probing->rings, pmus, limit - for_others, has_backtrace_rings,
                            error) &&
           lookout_open(&probing->lookout, support, error);
}

static bool has_timed_probes(const struct probing *probing)
{
    vec_foreach (probe, &probing->plan.definitions.probes)
        if (probe->is_timed)
            return true;
    return false;
}

static bool prepare_for_uprobes(struct probing *probing, const struct event_support *support,
                                struct error *error)
{
    probing->events.tracefs = &probing->tracefs;
    if (!tracefs_open(&probing->tracefs, support->pmus->kernel, error) ||
        !probe_rings_open(&probing->rings, support->pmus, UINT64_MAX,
                          probing->plan.definitions.takes_backtraces, error))
        return false;
    if (!probe_anchors_add(support, &probing->anchors))
        notices_add(probing->notices,
                    "before Linux 6.12, a thread or process that is not the program's first may "
                    "lose its probes when one that it started ends");
    return true;
}

bool probing_define(struct probing *probing, const struct event_support *support,
                    const struct sampling_options *sampling, struct error *error)
{
    if (!probing_is_active(probing))
        return true;
    probing->sampling = *sampling;
    if (probing->plan.has_frame_pointers && !sampling->stack_dump_size)
        probing->sampling.stack_dump_size = SHORT_DUMP_SIZE;
    probing->plan.definitions.takes_backtraces = probe_dump_size(sampling) > 0;
    probing->events = (struct probe_events){
        .support = support, .sampling = &probing->sampling, .name_prefix = "p"};
    probing->anchor_counters = (struct counter_set){
        .support = support, .events = &probing->anchors, .rings = &probing->rings.hits};
    if ((!probing_uses_breakpoints(probing) && !prepare_for_uprobes(probing, support, error)) ||
        !probe_events_define(&probing->events, &probing->plan, &probing->rings, error))
        return false;
    /* These records tell a slow call from one whose thread had to wait. */
    if (probing->events.hits.items)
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
    struct site_breakpoints *breakpoints =
        probing_uses_breakpoints(probing) ? &probing->breakpoints : NULL;
    if (breakpoints)
        site_breakpoints_open(breakpoints, &probing->plan, &probing->events, &probing->rings,
                              probing->notices);
    struct error error;
    if (!indexed_reader_open(&probing->indexed, &probing->plan, &probing->events, &error))
        notices_add(probing->notices,
                    "arguments and targets of the form table[i] will be unknown: %s",
                    error.message);
    if (has_timed_probes(probing) && !probing->accompanies_trace &&
        !calibration_open(&probing->calibration, &probing->plan, &probing->events, &probing->rings,
                          probing->notices, &error))
        notices_add(probing->notices, "times will include the cost of probes: %s", error.message);
    calibration_measure(&probing->calibration);
    probing->plan.definitions.costs = calibration_result(&probing->calibration);
    if (sites_need_naming(&probing->plan.definitions))
        probing->naming = (struct hit_naming){.plan = &probing->plan,
                                              .drain = &probing->drain,
                                              .hit_counters = &probing->events.hit_counters,
                                              .notices = probing->notices};
    probe_drain_init(&probing->drain, &probing->rings, &probing->events, &probing->plan.definitions,
                     breakpoints);
    probing->drain.kernel_thins =
        thinning_start(&probing->thinning, &probing->plan, &probing->events);
}

bool probing_begin(struct probing *probing, const u32_vec *pids, struct error *error)
{
    if (!probing_uses_breakpoints(probing))
        return true;
    if (!lookout_start(&probing->lookout, &probing->breakpoints.armer, error))
        return false;
    ask_for_prompt_turns();
    if (pids->count)
        counter_set_enable(&probing->lookout.counters);
    vec_foreach (pid, pids)
        armer_attach(&probing->breakpoints.armer, (int32_t)*pid);
    return true;
}

void probing_stop(struct probing *probing)
{
    if (lookout_close(&probing->lookout))
        notices_add(
            probing->notices,
            "files were mapped too fast to follow, so some processes may have had no breakpoints");
    armer_stop(&probing->breakpoints.armer);
    probe_events_disable(&probing->events);
}

void probing_store_definitions(const struct probing *probing, struct perf_metadata *metadata)
{
    metadata->probes.count = 0;
    if (probing_is_active(probing) && !probing->accompanies_trace)
        probe_definitions_encode(&probing->plan.definitions, &metadata->probes);
}

void probing_describe(struct probing *probing, struct perf_metadata *metadata,
                      string_vec *tracepoints)
{
    if (!probing_is_active(probing) || probing->accompanies_trace)
        return;
    describe_events(metadata, &probing->events.hit_counters);
    describe_events(metadata, &probing->events.backtrace_counters);
    if (probing->indexed.output.count)
        describe_events(metadata, &probing->indexed.counters);
    if (!probing_uses_breakpoints(probing))
        vec_foreach (name, &probing->events.names)
            vec_push(tracepoints, string_pool_printf(&metadata->strings, "%s:%s",
                                                     probing->tracefs.group, *name));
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
    if (probing->naming.plan)
        hit_naming_run(&probing->naming, out, before);
    probing->backlog = file_is_behind ? probing->backlog + out->count - before : 0;
}

static void close_events(struct probing *probing)
{
    lookout_close(&probing->lookout);
    calibration_close(&probing->calibration);
    site_breakpoints_close(&probing->breakpoints);
    hit_naming_free(&probing->naming);
    probe_drain_free(&probing->drain);
    bpf_attachments_close(&probing->thinning);
    indexed_reader_close(&probing->indexed);
    probe_events_close(&probing->events);
    counter_set_close(&probing->anchor_counters);
    event_list_free(&probing->anchors);
    probe_rings_close(&probing->rings);
    tracefs_close(&probing->tracefs);
}

static void account_for_breakpoints(struct probing *probing)
{
    const struct armer *armer = &probing->breakpoints.armer;
    struct breakpoint_account *account = &probing->plan.definitions.breakpoints;
    probing->plan.definitions.lost_hits += armer->lost_hits;
    account->longest_delay_ns = armer->longest_delay_ns;
    account->missed_processes = armer->missed_processes;
    account->unknown_values = probing->breakpoints.values.unknown_count;
    if (account->missed_processes)
        notices_add(
            probing->notices,
            "%" PRIu64
            " process%s ran wholly or partly without breakpoints, so counts may be too low; "
            "with sudo, probes are in place from the start",
            account->missed_processes, account->missed_processes == 1 ? "" : "es");
}

uint64_t probing_finish(struct probing *probing)
{
    if (!probing_is_active(probing))
        return 0;
    struct probe_definitions *definitions = &probing->plan.definitions;
    calibration_measure(&probing->calibration);
    definitions->costs = calibration_result(&probing->calibration);
    definitions->lost_hits = counter_set_read_lost(&probing->events.hit_counters);
    if (probing_uses_breakpoints(probing))
        account_for_breakpoints(probing);
    close_events(probing);
    return probing->accompanies_trace ? 0 : definitions->lost_hits;
}

void probing_free(struct probing *probing)
{
    close_events(probing);
    probe_plan_free(&probing->plan);
}
