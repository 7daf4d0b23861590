/*
 * Which part of a run a profile is about, if its recording was paused or is a snapshot. Times count
 * from the profile's origin, as those of a query do. All is borrowed from the analyzer. Zero is a
 * whole run.
 */
#pragma once

#include "core/base/vec.h"

struct recorded_period {
    uint64_t from_ns;
    uint64_t to_ns;
};

struct trigger_call {
    const char *function; /* NULL if no trigger fired */
    int32_t tid;
    int64_t start_ns;     /* negative if it began before the first period */
    uint64_t duration_ns; /* zero if it fired as the call began */
};

struct profile_extent {
    bool is_excerpt;
    bool is_snapshot;
    uint64_t skipped_ns; /* from the start of the recorder to the origin */
    VEC(struct recorded_period) periods;
    struct trigger_call trigger;

    /* What the kernel counted of the first event, sampled or not. Zero if it is not known for the
       time that the profile is about. */
    uint64_t counted;
};

static inline uint64_t extent_recorded_ns(const struct profile_extent *extent)
{
    uint64_t sum = 0;
    vec_foreach (period, &extent->periods)
        sum += period->to_ns - period->from_ns;
    return sum;
}
