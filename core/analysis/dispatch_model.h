/*
 * What dispatching itself costs, as a share of a run. Samples measure that. Counts do not, so there
 * it is an estimate in the time of ordinary instructions; tracer-dispatch(7) gives the method.
 */
#pragma once

#include "core/analysis/work.h"

enum dispatch_evidence {
    EVIDENCE_CALL_STACKS, /* weights are costs */
    EVIDENCE_BRANCH_STACKS,
    EVIDENCE_PROBES,
    EVIDENCE_TRACE,
};

/* In the time of one instruction, on a CPU that runs between two and three in a cycle. */
enum {
    BRANCH_COST = 3,         /* loading the target, and the branch */
    MISPREDICTION_COST = 40, /* about 15 cycles */
};

struct dispatch_model {
    double per_instruction; /* the share of the run that the time of one is; zero in samples */
    double per_cost;        /* the same for one unit of the event */
    double sample_cost;     /* the mean weight of a sample; zero in a trace */
    double steady_share; /* of the run that is not compilation or loading, which short runs are full
                            of */
    /* Probes slow a run down beyond comparison, so their shares are only of what they counted. */
    bool is_of_whole_run;
};

/* Of one event. */
struct run_weights {
    struct profile_totals totals;
    struct work_weights work;
};

/* `dispatches` and `misses` are the sums over all sites. */
struct dispatch_model dispatch_model_of(const struct profile *profile, uint32_t event,
                                        const struct run_weights *run,
                                        enum dispatch_evidence evidence, uint64_t dispatches,
                                        uint64_t misses);

/* Between a predictor that expects the last target again, and one that knows the history. */
struct miss_range {
    uint64_t low;
    uint64_t high;
};

static inline struct miss_range miss_range_of(uint64_t changes, uint64_t history_misses)
{
    return (struct miss_range){MIN_OF(changes, history_misses), MAX_OF(changes, history_misses)};
}
