/*
 * Samples short-lived threads and processes fairly. Each gets a clock of its own, which first fires
 * after a whole period, so one that ends sooner is never seen. While the target's CPU time goes
 * mostly to such, a second and faster clock takes the first one's place. Every sample holds its
 * period, so the two make one event.
 *
 * It owns its events, and borrows the usual ones. Zero does nothing.
 */
#pragma once

#include "sampler/events/counters.h"

enum {
    BRISK_FREQUENCY_HZ = 10000,
    BRISK_VISIT_INTERVAL_MS = 10,
};

struct brisk_clock {
    const struct counter_set *usual; /* whose first event is the clock */
    event_list events;
    struct counter_set counters;
    uint64_t on_since; /* the latest time for which it was on; the end is UINT64_MAX while it is */
    uint64_t off_since;
    bool has_been_on;

    /* Since it last decided: */
    uint64_t decided_at;
    uint64_t cpu_ns_then;
    uint64_t forks;
    uint64_t exits;
    bool is_alert; /* a thread has started or ended lately */
};

/* Opens on a program that has not started, if the usual counters sample a clock. It cannot fail. */
void brisk_clock_open(struct brisk_clock *clock, const struct counter_set *usual, int32_t pid);
void brisk_clock_close(struct brisk_clock *clock);

/*
 * Reads the records in `round` from `start` on, takes out the samples that it has replaced, and
 * turns itself on or off.
 */
void brisk_clock_visit(struct brisk_clock *clock, bool is_allowed, byte_buffer *round,
                       size_t start);
