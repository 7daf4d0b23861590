/*
 * The open descriptors of a list of events: one for each event, CPU and thread that existed at the
 * start. Later threads and children inherit them. The set owns the descriptors, and borrows the
 * rest. Start with {.support = ..., .events = ..., .rings = ...}.
 */
#pragma once

#include "sampler/events/rings.h"

struct counter {
    int fd;
    uint32_t event_index;
    int32_t pid; /* of the process on which it was opened, or TID_ALL */
    uint32_t cpu;
    bool is_ring_owner; /* the descriptor is then the ring's */
    uint64_t id;        /* by which records name it */
};

struct counter_set {
    const struct event_support *support;
    const event_list *events;
    const struct ring_set *rings;
    VEC(struct counter) counters;
    const struct ring_set *burst_rings; /* or NULL; see bursts.h */
};

/* Opens on one thread of process `pid`, or on TID_ALL. A thread that has ended is passed over. */
bool counter_set_open_thread(struct counter_set *set, int32_t pid, int32_t tid,
                             struct error *error);

/* Opens on every thread of running processes, exactly once. */
bool counter_set_attach(struct counter_set *set, const u32_vec *pids, struct notices *notices,
                        struct error *error);

void counter_set_close(struct counter_set *set);

void counter_set_enable(const struct counter_set *set);
void counter_set_disable(const struct counter_set *set);

/* Enables or disables all but the events that outlast pauses. */
void counter_set_pause(const struct counter_set *set, bool is_paused);

/* Sends a PERF_EVENT_IOC_* request to one event's counters. Zero, or the last errno. */
int counter_set_control(const struct counter_set *set, uint32_t event_index, uint32_t cpu,
                        unsigned long request, uintptr_t argument);

/* Whether any thread is left that has one of the counters, or has inherited it. */
bool counter_set_has_tasks(const struct counter_set *set);

struct counter_totals {
    uint64_t count;
    uint64_t lost;
};

/* Of one sampled event, over all threads so far. */
struct counter_totals counter_set_read(const struct counter_set *set, uint32_t event_index);

/* All records that found no room in a ring. Zero if the kernel does not keep that count. */
uint64_t counter_set_read_lost(const struct counter_set *set);
