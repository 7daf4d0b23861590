/*
 * What `tracer stat` counts, and the results of its runs. A row is an event as the user wrote it;
 * on a hybrid CPU it sums one event of each core PMU. The table owns everything in it.
 */
#pragma once

#include "core/base/notices.h"
#include "sampler/events/support.h"

enum count_state {
    COUNT_OK,
    COUNT_NOT_SUPPORTED,
    COUNT_NOT_PERMITTED,
    COUNT_NOT_COUNTED, /* it opened, but never got a counter */
};

struct count_row {
    const char *name;
    enum count_state state;
    struct perf_event_attr attr; /* says what it counts; in the same way on every PMU */
    uint32_t group;              /* numbered from 1; zero outside any */
    const char *only_on;         /* the one kind of core that has it, on a hybrid CPU; or NULL */
    const char *unit;            /* of `value * scale`, or NULL for occurrences */
    double scale;

    u64_vec values; /* of each run in which it was counted, scaled up if it was multiplexed */
    uint64_t raw;   /* these three are sums over all runs */
    uint64_t enabled_ns;
    uint64_t running_ns;
};

struct count_table {
    struct string_pool strings;
    VEC(struct count_row) rows;
    event_list events;    /* those that can be opened */
    u32_vec row_of_event; /* for each of them */
    u64_vec elapsed_ns;   /* of each run */
    u64_vec user_ns;      /* of each run's program; empty unless that is what was counted */
    u64_vec system_ns;
};

/* Appends the events that the lists name, or else the default ones, and then those of `detail`. */
bool count_events_parse(event_list *events, struct pmu_table *pmus, const string_vec *lists,
                        unsigned detail, struct error *error);

/* Makes a row for each event, and takes over those that this machine and user can count. */
bool count_table_plan(struct count_table *table, const struct event_support *support,
                      event_list *events, struct notices *notices, struct error *error);
void count_table_free(struct count_table *table);

/* Completes the attribute for counting, and tries it. Fails if the request itself is at fault. */
bool count_event_settle(const struct event_support *support, struct event *event,
                        enum count_state *state, struct error *error);

/* Whether it had to take turns with others, so that its values are estimates. */
bool count_is_scaled(const struct count_row *row);

bool count_is_clock(const struct count_row *row);
