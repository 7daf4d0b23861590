/* The result of a comparison. It owns its lists, and borrows from the profiles and their reports.
 */
#pragma once

#include "core/analysis/comparison/change.h"
#include "core/analysis/dispatch.h"

/* The ends of a trace's range of estimates. Their margins are for chance in the models. */
struct compared_misses {
    struct change low;
    struct change high;
};

enum {
    MAX_GROWN_CALLERS = 8
};

/* A function's own cost under one chain of callers. */
struct grown_callers {
    struct change self;
    const struct profile_function *functions[MAX_GROWN_CALLERS]; /* the nearest first */
    size_t count;
};

struct compared_function {
    const struct profile_function *function; /* the new one, unless it is gone */
    struct change self;
    struct change total;
    VEC(struct grown_callers) callers; /* only if its own cost rose beyond noise */
};

struct compared_target {
    const char *name;
    const char *shown_name;
    struct change weight;
};

struct compared_site {
    const struct dispatch_site *sites[SIDE_COUNT]; /* in one run; either may be NULL */
    uint32_t target_counts[SIDE_COUNT];            /* in all its runs together */
    const char *function;
    const char *shown_function;
    const char *file; /* or NULL */
    uint32_t lines[SIDE_COUNT];
    bool is_jump;
    struct change weight;
    struct compared_misses misses;
    VEC(struct compared_target) targets;
};

struct compared_profile {
    const struct profile *profile;
    uint32_t event;
    const struct dispatch_report *dispatch;
};

/* Each list has the greatest changes beyond noise first, and then the rest. */
struct comparison {
    struct run_counts runs;
    struct change total;
    VEC(struct compared_function) functions;
    VEC(struct compared_site) sites; /* none if the runs have different kinds of evidence */
    bool estimates_misses;           /* all are traces */
    struct compared_misses misses;   /* of all the sites */
};

/* As a share of the old total: the measure of every change in cost. */
static inline double change_percent(const struct comparison *comparison, struct change change)
{
    return 100 * change_amount(change) / (double)comparison->total.old;
}

/* The end that tells most: the one for CPUs of today, unless only the other has moved. */
static inline struct change misses_change(struct compared_misses misses)
{
    return change_is_real(misses.high) && !change_is_real(misses.low) ? misses.high : misses.low;
}
