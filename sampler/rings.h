/*
 * The buffers through which the kernel delivers records: one for each CPU, shared by all events
 * there. Each belongs to an idle event on the recorder itself, so it can be sized before any
 * target is opened, and outlives every thread that writes to it. The set owns those events.
 */
#pragma once

#include "sampler/sampling.h"

struct ring {
    uint32_t cpu;
    int fd;
    struct perf_event_mmap_page *control; /* the data follows, from the next page on */
};

struct ring_set {
    struct kernel *kernel;
    size_t data_size; /* of each ring; a power of two */
    VEC(struct ring) rings;
};

/* Sizes the rings for the flow, or as near to it as the limits on locked memory allow. */
bool ring_set_open(struct ring_set *set, const struct pmu_table *pmus, struct sample_flow flow,
                   struct notices *notices, struct error *error);
void ring_set_close(struct ring_set *set);

/* The descriptor to which events on `cpu` send their output. */
int ring_set_fd(const struct ring_set *set, uint32_t cpu);

/* Moves every waiting record to `out`, whole and in each ring's order. */
void ring_set_drain(struct ring_set *set, byte_buffer *out);
