/*
 * The one stream that every decoder produces, and the unit of decoding.
 *
 * A step is a path of the graph. A mark is a path of one of the marks' kinds, without code, and
 * is followed by a word that holds its value.
 */
#pragma once

#include "symbolize/trace/graph.h"
#include "symbolize/trace/recording.h"

enum gap_cause {
    GAP_OVERFLOW, /* within the CPU */
    GAP_LOST,     /* the buffer was full, or lies between snapshots */
    GAP_MISSING_CODE,
    GAP_DAMAGE, /* the trace is malformed, or does not fit the code */
    GAP_CAUSE_COUNT,
};

/*
 * STEP_TIME  nanoseconds, on the clock of the records
 * STEP_STOP  nothing; tracing has paused, as it does for the kernel or outside a filter
 * STEP_GAP   an enum gap_cause
 * STEP_BIAS  what makes the following blocks' addresses runtime addresses; only on request
 */
union step {
    const struct code_path *path;
    uint64_t value;
};

/* One thread's steps, from one moment on. */
struct stint {
    const struct thread_life *life;
    uint64_t time;
    size_t first_step;
};

struct decoded_segment {
    VEC(union step) steps;
    VEC(struct stint) stints;
};

/* A part of one buffer's trace that can be decoded by itself. */
struct trace_segment {
    uint32_t buffer;
    uint32_t first_chunk; /* where its bytes start; they go on in the buffer's following chunks */
    size_t start;
    size_t size;
    size_t overlap; /* more bytes, which are the next segment's, but tell where this one ends */
    uint64_t time;
    int32_t tid; /* or -1 */
    int32_t cpu; /* or -1 */
    bool follows_loss;
    bool is_formatted; /* CoreSight's frames */
};

typedef VEC(struct trace_segment) trace_segments;
