/* Chooses what to sample: the events, their rates, and what each sample holds. */
#pragma once

#include "core/base/notices.h"
#include "sampler/events/support.h"

enum call_graph {
    CALL_GRAPH_DWARF, /* registers and a stack dump, to be unwound later */
    CALL_GRAPH_FP,    /* the kernel follows frame pointers */
    CALL_GRAPH_LBR,   /* the CPU keeps the call stack in its branch records */
    CALL_GRAPH_NONE,
};

enum {
    DEFAULT_FREQUENCY_HZ = 999,    /* out of step with work that recurs every millisecond */
    HIGHEST_FREQUENCY = INT32_MAX, /* stands for what the kernel allows */
    DEFAULT_STACK_DUMP_SIZE = 49152,
    TRACEPOINT_STACK_DUMP_SIZE = 8192, /* they come in bursts */
    MAX_STACK_DUMP_SIZE = 65528,
};

/* Zero gives the defaults. */
struct sampling_options {
    string_vec event_lists;
    uint64_t frequency_hz; /* may be HIGHEST_FREQUENCY */
    uint64_t period;       /* instead of a frequency */
    enum call_graph call_graph;
    uint32_t stack_dump_size; /* a multiple of 8 */
    uint64_t max_depth;       /* of a chain of frame pointers */
    uint64_t ring_size;       /* for each CPU */
    bool wants_branches;      /* not with CALL_GRAPH_LBR */
    bool wants_off_cpu;
    bool omits_fields;      /* of tracepoints, which beside probes would be taken for hits */
    bool needs_own_tracker; /* as the sampled events will not be on for every thread and moment */
};

/* Appends the events that the options name, or else the default. Needs no permission. */
bool sampling_parse_events(const struct sampling_options *options, struct pmu_table *pmus,
                           event_list *events, struct error *error);

/*
 * Completes the attributes so that they open, disabled. The default event may be replaced, and an
 * event that only tracks processes may be added.
 */
bool sampling_configure(const struct sampling_options *options, const struct event_support *support,
                        event_list *events, struct notices *notices, struct error *error);

/* What all events of a file must agree on. */
void sampling_set_common_fields(const struct event_support *support, struct event *event);

/* Makes an event's samples hold what `options->call_graph` needs. */
void sampling_set_call_graph(const struct sampling_options *options,
                             const struct event_support *support, struct perf_event_attr *attr);

/* Appends an event on all CPUs that only reports maps, names, forks and exits. */
bool sampling_add_tracker(const struct event_support *support, event_list *events,
                          struct error *error);

/* Whether the event follows the target's state, which is needed after a pause, instead of costs. */
bool event_outlasts_pauses(const struct event *event);

bool event_comes_in_bursts(const struct event *event);

bool sampling_includes_kernel(const event_list *events);

/* Estimates of what the events write to the ring of a busy CPU. */
struct sample_flow {
    size_t largest_sample;
    uint64_t bytes_per_second;
    uint64_t asked_ring_size; /* by the user; or zero */
    const u32_vec *home_cpus; /* borrowed: where the target may run, or NULL for anywhere */
};

struct sample_flow sampling_estimate_flow(const event_list *events, const u32_vec *home_cpus);
