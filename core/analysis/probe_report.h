/*
 * What each probe of a profile adds up to: hits, times, backtraces and arguments. A branch trace
 * gives the same for any functions, without probes. The report owns its lists.
 */
#pragma once

#include "core/analysis/slow_calls.h"
#include "core/analysis/spans.h"
#include "core/base/error.h"
#include "core/profile/profile.h"

/* Stacks that pass through the same lines count as one. */
struct ranked_stack {
    uint32_t stack;
    uint64_t hits;
    int64_t inclusive;
};

struct ranked_value {
    struct probe_argument value;
    uint64_t hits;
};

typedef VEC(struct ranked_value) ranked_values;

enum {
    MAX_SLOW_CALLS = 20
};

enum call_percentile {
    CALL_P50,
    CALL_P90,
    CALL_P99,
    CALL_MAX,
    CALL_PERCENTILES,
};

/* A time from which the cost of probes has been taken off. */
struct corrected_time {
    uint64_t ns;
    uint64_t uncertainty_ns;
};

/* The truth may be anywhere from nothing to the sum of the two. */
static inline bool is_too_short_to_measure(struct corrected_time time)
{
    return time.uncertainty_ns && time.ns <= time.uncertainty_ns;
}

struct probe_totals {
    struct probe probe;
    uint64_t hits;
    uint64_t outermost;
    struct call_times times;         /* inclusive ones are of outermost calls; none is negative */
    struct corrected_time inclusive; /* these two are also in `times` */
    struct corrected_time exclusive;
    uint64_t endings[CALL_ENDINGS];
    VEC(struct ranked_stack) stacks; /* of outermost hits; the longest, or most often, first */
    size_t argument_count;
    ranked_values values[MAX_PROBE_ARGUMENTS]; /* the most often first */

    /* Of the outermost calls that probes have timed, which a trace has none of: */
    uint64_t timed_calls;
    struct corrected_time percentiles[CALL_PERCENTILES];
    VEC(struct slow_call) slowest; /* the slowest first */
    size_t outlier_count;          /* of those, which stand out from the usual calls */
    struct slow_call most_delayed; /* zero unless preemption made another call last longest */
};

struct probe_report {
    bool is_from_trace;
    bool counts_instructions; /* in place of every time */
    bool has_waits;           /* their stacks, for the causes of slow calls */
    bool has_several_threads; /* so a time alone does not select a call */
    VEC(struct probe_totals) probes;
    struct probe_spans spans;
};

/*
 * `names` picks probes, or functions of a trace, by name or glob, and is borrowed. The report must
 * be freed even after a failure.
 */
bool probe_report_build(struct probe_report *report, const struct profile *profile,
                        const string_vec *names, struct error *error);
void probe_report_free(struct probe_report *report);
