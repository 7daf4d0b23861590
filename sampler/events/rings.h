/*
 * The buffers through which the kernel delivers records: one for each CPU, shared by all events
 * there. Each belongs to an idle event on the recorder itself, so it can be sized before any
 * target is opened, and outlives every thread that writes to it. The set owns those events.
 *
 * A ring may have an AUX area for a hardware trace, if its owner is an event of that hardware.
 *
 * Locked memory is scarce, so it goes first to the target's home: the CPUs on which it may run at
 * the start. The others get smaller, spare rings, as it can always widen its affinity.
 */
#pragma once

#include "formats/perf/record.h"
#include "sampler/events/sampling.h"

#define LOCKED_MEMORY_FIX "raise 'ulimit -l' or kernel.perf_event_mlock_kb"

#define ANY_CPU UINT32_MAX

struct ring {
    uint32_t cpu;
    int fd;
    struct perf_event_mmap_page *control; /* the data follows, from the next page on */
    uint8_t *aux;                         /* or NULL */
    size_t data_size;
    size_t aux_size;
};

/* Sizes are of each ring, and come from ring_size_for(). */
struct ring_plan {
    struct perf_event_attr owner;
    int32_t owner_tid; /* TID_ALL if it traces a whole CPU, which only one event may do */
    size_t data_size;
    const u32_vec *aux_cpus; /* borrowed; NULL without AUX areas */
    size_t aux_size;
    bool overwrites_aux;
    const u32_vec *home_cpus; /* borrowed; NULL for all */
    size_t spare_size;        /* a limit on both sizes, for the other CPUs */
    bool wakes_at_once;       /* at every record, rather than when a part is full */
};

struct ring_set {
    struct kernel *kernel;
    struct ring_plan plan;
    VEC(struct ring) rings;
};

/* The nearest size that a ring can have, rounded up. */
size_t ring_size_for(uint64_t bytes);

/* How much all the rings of this process can lock together, if the user runs no other profiler. */
uint64_t ring_memory_limit(const struct pmu_table *pmus);

/* For events that only count: a ring with no descriptor for each CPU, and one for ANY_CPU. */
void ring_set_without_buffers(struct ring_set *set, const struct pmu_table *pmus);

/* Opens all rings or none. Zero or an errno. */
int ring_set_try(struct ring_set *set, const struct pmu_table *pmus, const struct ring_plan *plan);

/*
 * Opens a set again, with spare rings as near to `wanted` as limits allow. After a refusal, they
 * get no more than `modest`. Zero, or an errno if no rings are left.
 */
int ring_set_enlarge_spares(struct ring_set *set, const struct pmu_table *pmus, size_t wanted,
                            size_t modest);

/* Appends the list of CPUs whose spare rings are smaller than the others, and got records. */
void ring_set_list_used_spares(const struct ring_set *set, byte_buffer *out);

/* Explains such an errno, and returns false. `own_limit` is RLIMIT_MEMLOCK. */
bool ring_explain_failure(int errno_value, size_t size, uint64_t own_limit, struct error *error);

/* Sizes the rings for the flow, or as near to it as the limits on locked memory allow. */
bool ring_set_open(struct ring_set *set, const struct pmu_table *pmus, struct sample_flow flow,
                   struct notices *notices, struct error *error);
void ring_set_close(struct ring_set *set);

/* Appends `size` bytes of a circular area, from a position that may be beyond its end. */
void ring_copy(const uint8_t *area, size_t area_size, uint64_t position, size_t size,
               byte_buffer *out);

/* How many bytes of records the ring has ever got. */
uint64_t ring_head(const struct ring *ring);

/* Moves every waiting record to `out`, whole and in each ring's order. */
void ring_set_drain(struct ring_set *set, byte_buffer *out);
