/* How much one weight has changed between two sets of runs, and whether that is beyond noise. */
#pragma once

#include "core/base/base.h"

enum side {
    SIDE_OLD,
    SIDE_NEW,
    SIDE_COUNT,
};

enum {
    MAX_RUNS_A_SIDE = 100,
    MAX_RUNS = SIDE_COUNT * MAX_RUNS_A_SIDE,
};

/* Runs are numbered through both sides, the old ones first. Each side has at least one. */
struct run_counts {
    size_t old;
    size_t all;
};

static inline enum side side_of_run(struct run_counts runs, size_t run)
{
    return run < runs.old ? SIDE_OLD : SIDE_NEW;
}

static inline size_t first_run(struct run_counts runs, enum side side)
{
    return side == SIDE_OLD ? 0 : runs.old;
}

static inline size_t runs_on(struct run_counts runs, enum side side)
{
    return side == SIDE_OLD ? runs.old : runs.all - runs.old;
}

/* How one kind of weight was measured in each run. */
struct measure {
    struct run_counts runs;
    double quanta[MAX_RUNS]; /* the weight of one sample; zero for exact counts */
    double scales[MAX_RUNS];
};

struct change {
    uint64_t old; /* these two are the means of their sides' runs */
    uint64_t new;
    double margin; /* by how much sampling, or the spread of the runs, may part them */
};

/* `weights` has one for each run. */
struct change change_of(const struct measure *measure, const uint64_t *weights);

/* For sorting: those beyond noise first, and then the greatest. */
int compare_changes(struct change a, struct change b);

static inline double change_amount(struct change change)
{
    return change.new >= change.old ? (double)(change.new - change.old)
                                    : -(double)(change.old - change.new);
}

static inline bool change_is_real(struct change change)
{
    return __builtin_fabs(change_amount(change)) > change.margin;
}
