/* An event that is ready to be sampled or counted. A list owns its events. */
#pragma once

#include "sampler/events/pmu.h"

struct event {
    char *name;
    const char *tracepoint;      /* its SYSTEM:NAME, which the PMU table owns; or NULL */
    struct perf_event_attr attr; /* the period or frequency is zero unless a term gave one */
    struct perf_attr_tail attr_tail;
    u32_vec cpus;           /* where to open it; the same for a whole group */
    uint32_t group_size;    /* on the leader of a group, which its members follow */
    uint32_t core_versions; /* on a hybrid CPU: how many copies of its group are in a row */
    bool is_group_member;
    bool needs_kernel;        /* the user asked for kernel mode, so it may not be left out */
    bool takes_any_precision; /* :P */
};

typedef VEC(struct event) event_list;

void event_list_free(event_list *events);
