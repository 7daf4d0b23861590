/* What the kernel could not deliver, and what the user can do about it. Start from zero. */
#pragma once

#include "sampler/events/bursts.h"
#include "sampler/live/options.h"
#include "sampler/output/store.h"

struct shortfall {
    uint64_t lost; /* by the kernel's final count, without hits and the stacks of waits */
    uint64_t lost_stacks;
    bool has_had_full_ring;
    size_t ring_size;
    size_t spare_size;
    byte_buffer spare_cpus; /* on which the target ran with rings of that size */
};

void shortfall_free(struct shortfall *shortfall);

/* While the rings and their counters are still open. */
void shortfall_note_rings(struct shortfall *shortfall, const struct sample_reader *reader,
                          const struct burst_rings *bursts);

void shortfall_explain(struct shortfall *shortfall, const struct record_options *options,
                       const struct record_totals *totals, struct notices *notices);
