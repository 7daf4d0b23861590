/*
 * Takes the probes' records out of their rings. Of a backtrace it copies only the valid bytes, and
 * of allocations only the fraction that was asked for, unless the kernel has chosen those already.
 * The drain borrows its rings and definitions.
 */
#pragma once

#include "sampler/probes/breakpoints/translate.h"

struct time_range {
    uint64_t from;
    uint64_t to;
};

/* What thinning remembers of one CPU. */
struct cpu_history {
    VEC(struct time_range) kept; /* from a hit that was kept to the next that was not */
    const struct probe_site *last_site;
    uint64_t last_cfa;
    int32_t last_tid;
    bool kept_last;
};

struct probe_drain {
    struct probe_rings *rings;
    const struct probe_definitions *definitions;
    struct site_breakpoints *breakpoints; /* NULL for uprobes */
    bool kernel_thins;                    /* so that all allocations that come are to be kept */
    struct id_map attr_of_id;
    VEC(const struct perf_event_attr *) attrs;
    VEC(struct cpu_history) cpus;
    uint64_t random_state;
    byte_buffer wrapped; /* a record that crosses the end of its ring */
    byte_buffer hit;     /* what a breakpoint's sample has become */
    byte_buffer backtrace;
};

/* As large as the machine allows. Hits get at most half of `memory`, and backtraces a quarter. */
bool probe_rings_open(struct probe_rings *rings, const struct pmu_table *pmus, uint64_t memory,
                      bool has_backtraces, struct error *error);
void probe_rings_close(struct probe_rings *rings);

/* After the events' counters have been opened. */
void probe_drain_init(struct probe_drain *drain, struct probe_rings *rings,
                      const struct probe_events *events,
                      const struct probe_definitions *definitions,
                      struct site_breakpoints *breakpoints);
void probe_drain_free(struct probe_drain *drain);

void probe_drain_run(struct probe_drain *drain, bool keeps_backtraces, byte_buffer *out);

/* The attribute of a sample of the drain's events; NULL for any other record. */
const struct perf_event_attr *probe_drain_attr(const struct probe_drain *drain,
                                               struct bytes record);
