/*
 * Rings of their own for the events that come in bursts: tracepoints, and the stacks of waits.
 * Each sample reserves its whole stack dump, so a burst fills any ring. Here it displaces neither
 * mappings nor switches, and times and names stay right.
 *
 * It owns its rings, and borrows the counters. Zero has no rings, and does nothing.
 */
#pragma once

#include "sampler/events/sample_reader.h"

struct burst_rings {
    struct ring_set set;
    struct sample_reader reader;
    uint64_t dropped_stacks;
};

/* Before the counters are opened. If no memory is left, the events share the other rings. */
void burst_rings_open(struct burst_rings *bursts, struct counter_set *counters,
                      uint64_t asked_size);
void burst_rings_close(struct burst_rings *bursts);

/*
 * Drops the stacks of waits once `out` has `stacks_limit` bytes. Their loss is not passed on: a
 * wait without one shows it.
 */
void burst_rings_drain(struct burst_rings *bursts, size_t stacks_limit, byte_buffer *out);

/* How many stacks of waits found no room. Zero if the kernel does not keep that count. */
uint64_t burst_rings_read_lost_stacks(const struct burst_rings *bursts);
