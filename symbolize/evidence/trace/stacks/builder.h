/*
 * The one consumer that turns steps into costs, whichever decoder made them: it keeps a call stack
 * for each thread, and counts each path in its context. It owns its tables, and borrows the rest.
 */
#pragma once

#include "symbolize/evidence/trace/stacks/run.h"
#include "symbolize/evidence/trace/stacks/successions.h"

struct builder_options {
    bool weighs_time; /* instead of instructions */
    bool counts_transfers;
    bool keeps_timeline;
    bool counts_successions;
    bool loses_across_threads; /* as buffers of CPUs do */
    uint64_t from_ns;          /* since the trace's start; the range leaves out its end */
    uint64_t to_ns;
};

struct pending_fork {
    const struct thread_life *child;
};

struct traced_thread {
    struct call_stack stack;
    VEC(struct pending_fork) forks; /* the earliest last */
};

struct builder {
    struct builder_options options;
    struct code_graph *graph;
    struct stack_tables tables;
    struct timeline timeline;
    struct succession_table successions;
    VEC(struct traced_thread) threads; /* by the profile's thread */
    uint64_t gaps[GAP_CAUSE_COUNT];
    uint64_t first_time;
    uint64_t last_time;
    struct time_to_share time_to_share;
    uint64_t planned_time; /* all that has been shared out */
};

/* The recording must be finished. The builder must not move afterwards. */
void builder_init(struct builder *builder, const struct trace_recording *recording,
                  struct code_graph *graph, struct thread_pool *threads,
                  struct builder_options options);
void builder_free(struct builder *builder);

/* A step_consumer's function. */
bool builder_take(void *builder, const struct stint *stint, const union step *steps, size_t count);

/* Charges what is still open. */
void builder_finish(struct builder *builder);
