#include "sampler/live/perf_events.h"

#include "core/base/cursor.h"
#include "sampler/events/brisk_clock.h"
#include "sampler/events/bursts.h"
#include "sampler/events/tracepoints.h"
#include "sampler/live/shortfall.h"
#include "sampler/live/trigger_options.h"
#include "sampler/off_cpu/sleepers.h"
#include "sampler/output/describe.h"
#include "sampler/output/spool.h"
#include "sampler/probes/compilers/watch.h"
#include "sampler/probes/probing.h"
#include "sampler/region/stopwatch.h"
#include "sampler/target/affinity.h"
#include "sampler/target/privilege.h"
#include "sampler/target/process.h"
#include "sampler/target/synthesize.h"
#include "sampler/trace/tracing.h"

#include <sys/resource.h>

enum {
    /* The longest that a record stays in a ring, and so what a killed recorder loses. */
    DRAIN_INTERVAL_MS = 100,
    /* What a hit points to may be read when it is drained. */
    PROBE_DRAIN_INTERVAL_MS = 2,
};

/* Past this, records stay in the rings, where the kernel counts those that do not fit. */
static const size_t SPOOL_LIMIT = 64 * MIB;

struct perf_events {
    struct live_session *live;

    struct derived_options derived;
    struct pmu_table pmus;
    struct event_support support;
    event_list events;
    struct ring_set rings;
    struct counter_set counters;
    struct sample_reader reader;
    struct burst_rings bursts;
    struct brisk_clock brisk;
    struct tracing tracing;
    struct probing probing;
    struct stopwatch stopwatch;
    struct compiler_watch compilers;
    struct perf_event_info first_event; /* a copy for the draining thread, which borrows its IDs */
    struct sleeper_watch sleepers;
    struct script_watch *scripts; /* or NULL */

    struct privilege_watch privileges;
    bool has_excerpt;
    uint64_t start_time;
    uint64_t drained_bytes;
    u32_vec home_cpus;
    VEC(struct pollfd) fds;
    struct spool *spool;
    uint64_t lost;      /* by the kernel's final count */
    bool was_triggered; /* set when it stops */

    /* While the spool runs, only its thread uses these. */
    struct store store;
    struct keeper *keeper;
};

static bool is_trace(const struct perf_events *source)
{
    return source->live->options->trace != TRACE_NONE;
}

static void *create(struct live_session *live)
{
    const struct record_options *options = live->options;
    struct notices *notices = live->notices;
    struct perf_events *source = xmalloc(sizeof *source);
    *source = (struct perf_events){
        .live = live,
        .derived = derive_options(options),
        .counters = {.support = &source->support,
                     .events = &source->events,
                     .rings = &source->rings},
        .reader = {.counters = &source->counters},
        .tracing = {.options = &options->tracing,
                    .snapshots = &options->snapshots,
                    .counters = &source->counters,
                    .notices = notices},
        .probing = {.requests = &source->derived.requests, .notices = notices},
    };
    if (source->derived.requests.trigger) {
        source->probing.accompanies_trace = is_trace(source);
        source->stopwatch = (struct stopwatch){.options = &options->snapshots,
                                               .drain = &source->probing.drain,
                                               .event = &source->first_event,
                                               .is_paused = options->control.starts_paused};
    }
    source->keeper = keeper_create(&source->live->metadata, notices);
    pmu_table_read(&source->pmus, live->kernel);
    return source;
}

static void destroy(void *state)
{
    struct perf_events *source = state;
    script_watch_close(source->scripts);
    tracing_free(&source->tracing);
    probing_free(&source->probing);
    stopwatch_free(&source->stopwatch);
    compiler_watch_free(&source->compilers);
    sleeper_watch_free(&source->sleepers);
    privilege_watch_free(&source->privileges);
    sample_reader_free(&source->reader);
    brisk_clock_close(&source->brisk);
    counter_set_close(&source->counters);
    burst_rings_close(&source->bursts);
    ring_set_close(&source->rings);
    store_close(&source->store);
    keeper_destroy(source->keeper);
    vec_free(&source->fds);
    vec_free(&source->home_cpus);
    event_list_free(&source->events);
    pmu_table_free(&source->pmus);
    free(source);
}

static bool choose_events(struct perf_events *source, struct error *error)
{
    const struct record_options *options = source->live->options;
    if (is_trace(source))
        return tracing_choose_events(&source->tracing, options->trace, options->is_system_wide,
                                     &source->pmus, &source->support, &source->events, error);
    return sampling_parse_events(&options->sampling, &source->pmus, &source->events, error) &&
           event_support_probe(&source->support, &source->pmus, options->is_system_wide, error) &&
           sampling_configure(&source->derived.sampling, &source->support, &source->events,
                              source->live->notices, error);
}

static bool open_counters(struct perf_events *source, struct counter_set *counters,
                          event_list *events, struct error *error)
{
    if (source->live->options->is_system_wide)
        return counter_set_open_thread(counters, TID_ALL, TID_ALL, error);
    if (source->live->pids.count)
        return counter_set_attach(counters, &source->live->pids, source->live->notices, error);
    const bool is_paused = source->live->is_paused && counters != &source->probing.anchor_counters;
    vec_foreach (event, events)
        event->attr.enable_on_exec =
            !event->is_group_member && (!is_paused || event_outlasts_pauses(event));
    return counter_set_open_thread(counters, source->live->program.pid, source->live->program.pid,
                                   error);
}

static bool open_probes(struct perf_events *source, struct error *error)
{
    struct probing *probing = &source->probing;
    struct probe_events *events = &probing->events;
    if (!probing_is_active(probing))
        return true;
    vec_foreach (event, &source->events)
        event->attr.sample_type |= PERF_SAMPLE_IDENTIFIER;
    if (!probing_define(probing, &source->support, &source->derived.probe_sampling, error) ||
        !open_counters(source, &probing->anchor_counters, &probing->anchors, error) ||
        !open_counters(source, &events->backtrace_counters, &events->backtraces, error) ||
        !open_counters(source, &events->hit_counters, &events->hits, error) ||
        (probing_uses_breakpoints(probing) &&
         !open_counters(source, &probing->lookout.counters, &probing->lookout.events, error)))
        return false;
    probing_prepare(probing);
    return true;
}

/* The user's own probes come first: they may need the breakpoints, and would distort the times. */
static void watch_compilers(struct perf_events *source)
{
    const struct record_options *options = source->live->options;
    if (probing_is_active(&source->probing) || options->is_system_wide)
        return;
    compiler_watch_init(&source->compilers, &source->support, &options->sampling,
                        &options->runtimes, source->live->notices);
    compiler_watch_reserve(&source->compilers, options->program, &source->live->pids);
    struct lookout *lookout = &source->compilers.lookout;
    struct error error;
    if (lookout->events.count &&
        !open_counters(source, &lookout->counters, &lookout->events, &error))
        lookout_close(lookout);
}

/* Among thousands of threads, a fair share would leave the rings full. The program has its own. */
static void get_ahead_of_target(void)
{
    setpriority(PRIO_PROCESS, 0, PRIO_MIN);
    ask_for_prompt_turns();
}

static bool open_for_samples(struct perf_events *source, struct error *error)
{
    watch_compilers(source);
    struct sample_flow flow = sampling_estimate_flow(&source->events, &source->home_cpus);
    flow.asked_ring_size = source->derived.sampling.ring_size;
    if (!probing_reserve(&source->probing, &source->support, &source->derived.probe_sampling,
                         error) ||
        !ring_set_open(&source->rings, &source->pmus, flow, source->live->notices, error) ||
        !open_probes(source, error))
        return false;
    burst_rings_open(&source->bursts, &source->counters, source->derived.sampling.ring_size);
    if (source->bursts.set.rings.count)
        get_ahead_of_target();
    if (!open_counters(source, &source->counters, &source->events, error))
        return false;
    /* A rate that the user has chosen stays. */
    if (records_program(source->live->options) && !source->derived.sampling.frequency_hz &&
        source->events.items[0].attr.sample_freq == DEFAULT_FREQUENCY_HZ)
        brisk_clock_open(&source->brisk, &source->counters, source->live->program.pid);
    return true;
}

static bool open_for_trace(struct perf_events *source, struct error *error)
{
    const struct record_options *options = source->live->options;
    struct tracing *tracing = &source->tracing;
    return tracing_place(tracing, &source->live->pids, options->program, error) &&
           probing_reserve(&source->probing, &source->support, &source->derived.probe_sampling,
                           error) &&
           tracing_open_rings(tracing, &source->home_cpus, &source->rings, error) &&
           open_probes(source, error) &&
           open_counters(source, &source->counters, &source->events, error) &&
           (!tracing->trigger.events.count ||
            open_counters(source, &tracing->trigger.counters, &tracing->trigger.events, error)) &&
           tracing_prepare(tracing, &source->live->pids, error);
}

static bool open_events(struct perf_events *source, struct error *error)
{
    source->live->kernel->raise_limit(source->live->kernel, RLIMIT_NOFILE);
    if (source->live->options->takes_only_threads)
        source->support.only_threads = &source->live->options->pids;
    source->home_cpus = records_program(source->live->options)
                            ? affinity_of_program(&source->pmus, source->live->program.pid,
                                                  source->live->options->program)
                            : affinity_of_processes(&source->pmus, &source->live->pids);
    if (is_trace(source) ? !open_for_trace(source, error) : !open_for_samples(source, error))
        return false;
    sleeper_watch_init(&source->sleepers, &source->counters, source->live->notices);
    describe_events(&source->live->metadata, &source->counters);
    vec_foreach (counter, &source->brisk.counters.counters)
        vec_push(&source->live->metadata.events.items[0].ids, counter->id);
    string_vec tracepoints = {0};
    vec_foreach (event, &source->events)
        if (event->tracepoint)
            vec_push(&tracepoints, event->tracepoint);
    probing_describe(&source->probing, &source->live->metadata, &tracepoints);
    tracepoints_describe(source->live->kernel, &tracepoints, &source->live->metadata.tracing_data);
    vec_free(&tracepoints);
    vec_foreach (event, &source->live->metadata.events)
        if (event->ids.count == 0)
            return error_set(error, ERROR_SYSTEM, "the target ended before it could be recorded");
    return true;
}

static bool begin_file(struct perf_events *source, struct error *error)
{
    const struct record_options *options = source->live->options;
    struct perf_metadata *metadata = &source->live->metadata;
    describe_machine(metadata, &source->pmus);
    if (options->is_system_wide)
        metadata->target = string_pool_intern(&metadata->strings, "all CPUs");
    else if (source->live->pids.count)
        describe_processes(metadata, source->live->kernel, &source->live->pids);
    else
        describe_program(metadata, options->program);
    AUTO_BUFFER byte_buffer trace_info = {0};
    if (is_trace(source))
        tracing_describe(&source->tracing, metadata, &trace_info);
    return (store_open(&source->store, source->live->kernel, source->live->destination.fd, metadata,
                       error) &&
            (!trace_info.count ||
             store_begin_trace(&source->store, buffer_bytes(&trace_info), error))) ||
           destination_explain_failure(&source->live->destination, error);
}

static bool check_can_pause(const struct perf_events *source, struct error *error)
{
    return !is_trace(source) || !source->live->is_paused ||
           error_set(error, ERROR_USAGE,
                     "--delay cannot pause a hardware trace; use --filter or --trigger, or "
                     "--trace=emulated");
}

static bool plan(void *state, struct error *error)
{
    struct perf_events *source = state;
    struct live_session *live = source->live;
    const struct record_options *options = live->options;
    return choose_events(source, error) && check_can_pause(source, error) &&
           process_find_all(live->kernel, &options->pids, &live->pids, error) &&
           probing_plan(&source->probing, &source->support, &live->pids,
                        options->program ? options->program[0] : NULL, error) &&
           check_trigger_is_timed(&options->snapshots, &source->probing, error);
}

static bool watch_scripts(struct perf_events *source, struct error *error)
{
    const struct live_session *live = source->live;
    const struct script_request request = {live->options->scripts, live->options->program,
                                           &live->pids};
    return is_trace(source) ||
           script_watch_open(&source->scripts, &request, &source->counters, live->notices, error);
}

/* Breakpoints stay, and their hits are left out later. */
static void switch_events(const struct perf_events *source)
{
    const struct probe_events *probes = &source->probing.events;
    counter_set_pause(&source->counters, source->live->is_paused);
    (source->live->is_paused ? probe_events_disable : probe_events_enable)(probes);
}

static bool start_recording(void *state, struct error *error)
{
    struct perf_events *source = state;
    if (!open_events(source, error) || !watch_scripts(source, error) || !begin_file(source, error))
        return false;
    const struct record_options *options = source->live->options;
    if (!is_trace(source))
        source->store.excerpt = excerpt_create(&source->live->metadata, &options->control,
                                               &options->snapshots, options->max_size);
    source->has_excerpt = source->store.excerpt != NULL;
    /* A recording of the whole machine would show this work as its own hot spot. */
    if (options->is_system_wide && sampling_includes_kernel(&source->events))
        kernel_names_read_table(&source->store.kernel_names, source->live->kernel);
    source->start_time = monotonic_ns();
    source->store.max_size = options->max_size;
    source->store.scripts = source->scripts;
    source->store.jit = source->live->jit;
    if (!records_program(options)) {
        counter_set_enable(&source->counters);
        counter_set_enable(&source->tracing.trigger.counters);
        probe_events_enable(&source->probing.events);
        if (source->live->is_paused)
            switch_events(source);
    }
    source->first_event = source->live->metadata.events.items[0];
    compiler_watch_attach(&source->compilers, &source->live->pids);
    return probing_begin(&source->probing, &source->live->pids, error);
}

/* The events are already on, so that no mapping can fall between this account and theirs. */
static void synthesize_past(struct perf_events *source, byte_buffer *out)
{
    const struct perf_event_info *first = source->live->metadata.events.items;
    const struct synthesizer synthesizer = {source->live->kernel, &first->attr, first->ids.items[0],
                                            out};
    if (sampling_includes_kernel(&source->events) && !synthesize_kernel(&synthesizer))
        notices_add(source->live->notices, "kernel functions will have no names, as /proc/kallsyms "
                                           "hides their addresses; see kernel.kptr_restrict");
    if (source->live->options->is_system_wide) {
        u32_vec pids = process_list_all(source->live->kernel);
        synthesize_processes(&synthesizer, &pids);
        vec_free(&pids);
    } else {
        synthesize_processes(&synthesizer, &source->live->pids);
    }
}

/* Deleting a large PATH.old and reading /proc are both too slow for the draining thread. */
static bool begin_storing(void *context, struct error *error)
{
    struct perf_events *source = context;
    source->store.keeper = source->keeper;
    AUTO_BUFFER byte_buffer records = {0};
    synthesize_past(source, &records);
    return destination_commit(&source->live->destination, error) &&
           store_add_round(&source->store, buffer_bytes(&records), error);
}

static bool store_rounds(void *context, struct bytes records, struct error *error)
{
    struct perf_events *source = context;
    return store_add_round(&source->store, records, error);
}

static void list_descriptors(struct perf_events *source)
{
    source->fds.count = 0;
    vec_push(&source->fds, (struct pollfd){.fd = source->live->signals.fd, .events = POLLIN});
    vec_push(&source->fds,
             (struct pollfd){.fd = source->live->snapshot_signal_fd, .events = POLLIN});
    const struct probe_rings *probed = &source->probing.rings;
    const struct ring_set *sets[] = {
        &source->rings,      &source->tracing.trigger.rings, &probed->hits,
        &probed->backtraces, &source->compilers.rings,       &source->bursts.set};
    for (size_t i = 0; i < ARRAY_COUNT(sets); i++)
        vec_foreach (ring, &sets[i]->rings)
            vec_push(&source->fds, (struct pollfd){.fd = ring->fd, .events = POLLIN});
    if (source->live->control.fd >= 0)
        vec_push(&source->fds, (struct pollfd){.fd = source->live->control.fd, .events = POLLIN});
}

static void add_mark(const struct perf_events *source, enum extent_mark_kind kind, uint64_t time,
                     byte_buffer *round)
{
    if (source->has_excerpt)
        excerpt_mark(&source->first_event, kind, time, round);
}

static bool begin(void *state, struct error *error)
{
    struct perf_events *source = state;
    const struct spool_consumer consumer = {source, begin_storing, store_rounds};
    source->spool = spool_start(consumer, SPOOL_LIMIT, error);
    if (!source->spool)
        return false;
    byte_buffer *round = spool_begin_round(source->spool);
    add_mark(source, EXTENT_STARTED, source->start_time, round);
    if (!source->live->is_paused)
        add_mark(source, EXTENT_BEGINS, source->start_time, round);
    sleeper_watch_add_present(&source->sleepers, &source->live->pids, round);
    spool_end_round(source->spool);
    return true;
}

/* The two descriptors of signals come first, and then the rings. Returns the longest wait. */
static uint64_t share_rings_with_scripts(struct perf_events *source)
{
    const uint64_t interval_ms = script_watch_drain_interval_ms(source->scripts);
    for (size_t i = 0; interval_ms && i < 2 + source->rings.rings.count; i++)
        source->fds.items[i].fd = -1;
    return interval_ms ?: UINT64_MAX;
}

static void await_records(void *state, uint64_t longest_ms)
{
    struct perf_events *source = state;
    struct kernel *kernel = source->live->kernel;
    if (source->stopwatch.has_fired)
        return;
    const uint64_t interval_ms =
        source->sleepers.follows_switches ? SLEEPER_VISIT_INTERVAL_MS : DRAIN_INTERVAL_MS;
    if (jit_watch_is_in_haste(source->live->jit))
        longest_ms = MIN_OF(longest_ms, JIT_HASTY_INTERVAL_MS);
    if (source->brisk.is_alert)
        longest_ms = MIN_OF(longest_ms, BRISK_VISIT_INTERVAL_MS);
    list_descriptors(source);
    if (probing_reads_process(&source->probing) || source->probing.accompanies_trace ||
        compiler_watch_is_expectant(&source->compilers))
        longest_ms = MIN_OF(longest_ms, PROBE_DRAIN_INTERVAL_MS);
    const uint64_t scripts_ms = share_rings_with_scripts(source);
    longest_ms = MIN_OF(longest_ms, scripts_ms);
    kernel->poll(kernel, source->fds.items, source->fds.count,
                 (int)MIN_OF(longest_ms, interval_ms));
}

static bool must_end(void *state)
{
    struct perf_events *source = state;
    return trigger_has_fired(&source->tracing.trigger) || source->stopwatch.has_fired ||
           spool_has_failed(source->spool) || source->store.is_full;
}

static bool has_survivors(void *state, uint64_t *progress)
{
    struct perf_events *source = state;
    *progress = source->drained_bytes;
    return counter_set_has_tasks(&source->counters);
}

/* Events on whole CPUs go on through a change of user. */
static void watch_privileges(struct perf_events *source, struct bytes records)
{
    if (!source->live->options->is_system_wide)
        privilege_watch_visit(&source->privileges, &source->events.items[0].attr, records,
                              source->live->notices);
}

/* The caller may add marks to the round that this returns, and ends it. */
static byte_buffer *drain(struct perf_events *source, enum trace_visit visit)
{
    struct spool *spool = source->spool;
    const bool is_behind = visit != VISIT_LAST && spool_is_full(spool);
    byte_buffer *round = spool_begin_round(spool);
    const size_t earlier = round->count;
    if (is_trace(source))
        tracing_collect(&source->tracing, visit, round);
    const size_t start = round->count;
    sample_reader_drain(&source->reader, round);
    /* The frames of scripts are taken only with the usual clock. */
    brisk_clock_visit(&source->brisk,
                      visit != VISIT_LAST && !source->live->is_paused &&
                          !script_watch_has_interpreters(source->scripts),
                      round, start);
    struct cursor drained = cursor_at(buffer_bytes(round), start);
    const struct bytes records = cursor_rest(&drained);
    watch_privileges(source, records);
    tracing_observe(&source->tracing, records);
    if (visit == VISIT_LAST)
        sleeper_watch_add_end(&source->sleepers, round);
    else
        sleeper_watch_visit(&source->sleepers, round, start);
    compiler_watch_visit(&source->compilers, &source->first_event, round, start);
    if (visit == VISIT_LAST)
        compiler_watch_finish(&source->compilers, &source->first_event, round);
    /* Stacks must not fill the spool, or switches would be lost with them. */
    burst_rings_drain(&source->bursts, SPOOL_LIMIT / 4 * 3, round);
    const size_t first_hit = round->count;
    probing_drain(&source->probing, is_behind, round);
    stopwatch_visit(&source->stopwatch, round, first_hit);
    if (source->probing.accompanies_trace)
        round->count = first_hit;
    source->drained_bytes += round->count - earlier;
    return round;
}

static void collect(void *state, bool takes_snapshot)
{
    struct perf_events *source = state;
    if (!takes_snapshot && spool_is_full(source->spool) && !probing_cannot_wait(&source->probing))
        return;
    const uint64_t time = monotonic_ns();
    byte_buffer *round = drain(source, takes_snapshot ? VISIT_SNAPSHOT : VISIT_ROUTINE);
    if (takes_snapshot)
        add_mark(source, EXTENT_SNAPSHOT, time, round);
    spool_end_round(source->spool);
}

/* A period holds all that the events gave, and its mark comes with all that went before. */
static void pause_or_resume(void *state)
{
    struct perf_events *source = state;
    if (is_trace(source)) {
        notices_add(source->live->notices, "--control: a hardware trace cannot be paused");
        source->live->is_paused = false;
        return;
    }
    const bool is_paused = source->live->is_paused;
    const uint64_t time_before = monotonic_ns();
    switch_events(source);
    const uint64_t time = is_paused ? monotonic_ns() : time_before;
    source->stopwatch.switch_time = time;
    source->stopwatch.is_paused = is_paused;
    add_mark(source, is_paused ? EXTENT_ENDS : EXTENT_BEGINS, time, drain(source, VISIT_ROUTINE));
    spool_end_round(source->spool);
}

/* So that a report can tell how much of it the samples stand for. */
static void add_count(const struct perf_events *source, uint64_t time, byte_buffer *round)
{
    const struct record_options *options = source->live->options;
    if (is_trace(source) || options->is_system_wide || keeps_only_latest(&options->snapshots))
        return;
    /* On a hybrid CPU, the event's group comes once for each kind of core. */
    const struct event *first = source->events.items;
    struct extent_mark mark = {.kind = EXTENT_COUNTED};
    for (uint32_t i = 0; i < MAX_OF(first->core_versions, 1); i++)
        mark.count += counter_set_read(&source->counters, i * MAX_OF(first->group_size, 1)).count;
    const struct perf_sample_id id = {
        .pid = -1, .tid = -1, .time = time, .event_id = source->first_event.ids.items[0]};
    if (mark.count)
        extent_mark_append(&source->first_event.attr, &id, &mark, round);
}

static bool stop(void *state, struct error *error)
{
    struct perf_events *source = state;
    probing_stop(&source->probing);
    counter_set_disable(&source->counters);
    counter_set_disable(&source->brisk.counters);
    script_watch_stop(source->scripts);
    byte_buffer *round = drain(source, VISIT_LAST);
    const uint64_t time = monotonic_ns();
    add_mark(source, EXTENT_ENDS, time, round);
    add_count(source, time, round);
    if (keeps_only_latest(&source->live->options->snapshots))
        add_mark(source, EXTENT_SNAPSHOT, time, round);
    spool_end_round(source->spool);
    watch_privileges(source, (struct bytes){0});
    CLEANUP(shortfall_free) struct shortfall shortfall = {0};
    shortfall_note_rings(&shortfall, &source->reader, &source->bursts);
    shortfall.lost = counter_set_read_lost(&source->counters) -
                     burst_rings_read_lost_stacks(&source->bursts) +
                     counter_set_read_lost(&source->brisk.counters);
    source->lost = shortfall.lost + probing_finish(&source->probing);
    if (source->brisk.has_been_on)
        notices_add(source->live->notices,
                    "while most threads lived for under a few milliseconds, they were sampled at "
                    "%d Hz; -F keeps one rate",
                    BRISK_FREQUENCY_HZ);
    source->was_triggered = trigger_has_fired(&source->tracing.trigger);
    /* The program may run on, and should do so at its own speed. */
    trigger_close(&source->tracing.trigger);
    brisk_clock_close(&source->brisk);
    counter_set_close(&source->counters);
    burst_rings_close(&source->bursts);
    ring_set_close(&source->rings);
    if (!spool_finish(source->spool, error))
        return false;
    shortfall_explain(&shortfall, source->live->options, &source->store.totals,
                      source->live->notices);
    probing_store_definitions(&source->probing, &source->live->metadata);
    return true;
}

static bool finish(void *state, struct record_totals *totals, struct error *error)
{
    struct perf_events *source = state;
    struct store *store = &source->store;
    if ((is_trace(source) && !tracing_finish(&source->tracing, store, error)) ||
        !store_finish(store, source->lost, error) ||
        !keeper_finish(source->keeper, source->live->destination.fd, &store->totals.file_size,
                       error))
        return false;
    *totals = store->totals;
    totals->trigger = (struct trigger_account){source->was_triggered || source->stopwatch.has_fired,
                                               source->stopwatch.longest_ns};
    return true;
}

const struct live_source perf_events_source = {
    .create = create,
    .plan = plan,
    .open = start_recording,
    .begin = begin,
    .wait = await_records,
    .must_end = must_end,
    .has_survivors = has_survivors,
    .collect = collect,
    .pause_or_resume = pause_or_resume,
    .stop = stop,
    .finish = finish,
    .destroy = destroy,
};
