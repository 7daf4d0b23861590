/*
 * What a recording of a hardware trace does differently from one of samples. The recorder calls
 * these in order. Start with the first four fields, which are borrowed.
 */
#pragma once

#include "sampler/output/store.h"
#include "sampler/region/options.h"
#include "sampler/trace/activity.h"
#include "sampler/trace/area.h"
#include "sampler/trace/filter.h"
#include "sampler/trace/trigger.h"

struct tracing {
    const struct trace_options *options;
    const struct snapshot_options *snapshots;
    const struct counter_set *counters;
    struct notices *notices;

    struct trace_hardware hardware;
    struct trace_filter filter;
    struct trace_activity activity; /* only with a filter */
    bool has_conversion;
    struct tsc_conversion conversion;
    struct trigger trigger;
    VEC(struct trace_area) areas;
    uint64_t next_flush_ns;
    u64_vec heads_at_flush; /* of each area's ring of records */
};

void tracing_free(struct tracing *tracing);

/*
 * Finds the hardware, probes `support`, and adds the trace's event and one that tracks processes.
 * ERROR_UNSUPPORTED means that this machine cannot trace, or not for this user.
 */
bool tracing_choose_events(struct tracing *tracing, enum trace_source wanted, bool is_system_wide,
                           struct pmu_table *pmus, struct event_support *support,
                           event_list *events, struct error *error);

/* Looks for the code of the filters and the trigger in the processes, or else in the program. */
bool tracing_place(struct tracing *tracing, const u32_vec *pids, char *const *program,
                   struct error *error);

/* Makes the rings and their AUX areas as large as limits allow, first on the CPUs where the target
 * may run. Fails as the first does. */
bool tracing_open_rings(struct tracing *tracing, const u32_vec *home_cpus, struct ring_set *rings,
                        struct error *error);

/* Once the counters are open: sets the filters, and starts to track processes. */
bool tracing_prepare(struct tracing *tracing, const u32_vec *pids, struct error *error);

/* Adds what a decoder must know to the metadata, and appends the records that say the rest. */
void tracing_describe(struct tracing *tracing, struct perf_metadata *metadata, byte_buffer *out);

enum trace_visit {
    VISIT_ROUTINE,  /* takes a full trace, and leaves a snapshot alone */
    VISIT_SNAPSHOT, /* pauses the trace to take a snapshot */
    VISIT_LAST,     /* takes either, after the counters were disabled */
};

/* Appends trace for the store. Drain the rings afterwards, so that its sideband is complete. */
void tracing_collect(struct tracing *tracing, enum trace_visit visit, byte_buffer *out);

/* Takes the records that were then drained. */
void tracing_observe(struct tracing *tracing, struct bytes records);

/* Completes the description of the stored trace, and tells the user what it lacks. */
bool tracing_finish(struct tracing *tracing, struct store *store, struct error *error);
