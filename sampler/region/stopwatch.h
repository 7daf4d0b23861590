/*
 * Finds the call that fires a trigger, among the hits of its function's probe. It times a call as
 * the report does, without the time for which its thread was preempted.
 *
 * Start with the first three fields, which are borrowed. The stopwatch owns the rest. Zero
 * finds nothing.
 */
#pragma once

#include "formats/perf/extent_marks.h"
#include "sampler/probes/drain.h"
#include "sampler/region/options.h"

struct timed_call {
    uint64_t cfa;
    uint64_t start_time;
    uint64_t preempted_at_start_ns;
    bool is_looping; /* it is about to jump to its first instruction */
};

struct timed_thread {
    VEC(struct timed_call) calls; /* that are open, outermost first */
    uint64_t preempted_ns;
    uint64_t preempted_since; /* or zero */
};

struct stopwatch_step {
    struct perf_sample_id id;
    struct bytes record;
};

struct stopwatch {
    const struct snapshot_options *options;
    const struct probe_drain *drain;     /* whose first probe is the trigger's */
    const struct perf_event_info *event; /* the recording's first */
    bool is_paused;                      /* the caller keeps these two up to date */
    uint64_t switch_time;

    VEC(struct timed_thread) threads;
    struct id_map thread_by_tid;
    VEC(struct stopwatch_step) steps;
    uint64_t longest_ns;
    bool has_fired;
};

void stopwatch_free(struct stopwatch *watch);

/* Reads the probes' records in `round` from `start` on. If one fires, appends the mark. */
void stopwatch_visit(struct stopwatch *watch, byte_buffer *round, size_t start);
