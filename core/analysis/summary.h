/* What a selection adds up to, by event and by thread. The summary owns its lists. */
#pragma once

#include "core/analysis/selection.h"

/* Of the samples whose stacks go on beyond their dumps. */
struct deep_stacks {
    uint64_t joined;
    uint64_t cut;
    bool dump_may_grow;
};

struct event_row {
    uint32_t event;
    struct profile_totals totals;
    struct deep_stacks deep;
};

struct thread_row {
    uint32_t thread;
    uint64_t samples;
    uint64_t weight;
};

struct summary {
    struct profile_totals totals; /* of the selected event */
    struct deep_stacks deep;
    VEC(struct event_row) events;   /* those that are not hidden */
    VEC(struct thread_row) threads; /* those with some of the selected event */
    uint64_t parts_ns[TIME_WALL]; /* of wall-clock time, if that is the event; by enum time_kind */
    /* Of the first event before any filter, if much of what the kernel counted is in no sample and
       the selection is about that event; else zero. */
    uint64_t unsampled;
};

struct summary summary_of(const struct selection *selection);
void summary_free(struct summary *summary);

/* The slices of the timeline that are worth listing, in time order. The caller frees the list. */
typedef VEC(const struct profile_slice *) slice_list;
slice_list selection_slices(const struct selection *selection, bool only_its_event);
