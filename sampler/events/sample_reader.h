/*
 * Copies the records of sampling events out of their rings. The kernel reserves a whole stack dump
 * for each sample, and most of that is unused, so only the valid bytes are copied.
 *
 * Start with the counters, which are borrowed, and open by the first use.
 */
#pragma once

#include "sampler/events/counters.h"
#include "sampler/events/ring_reader.h"

struct sample_reader {
    const struct counter_set *counters;
    struct id_map event_by_id;
    byte_buffer wrapped;
    bool has_met_full_ring; /* one that may have had no room for a record */
};

void sample_reader_free(struct sample_reader *reader);

struct ring_reader sample_reader_begin(struct sample_reader *reader, const struct ring *ring);

/* Of a sample or a loss. NULL if it is none of the counters'. */
const struct event *sample_reader_event(const struct sample_reader *reader, struct bytes record);

void sample_reader_copy(struct sample_reader *reader, struct bytes record, byte_buffer *out);

/* Copies every record that waits in the counters' usual rings, in each ring's order. */
void sample_reader_drain(struct sample_reader *reader, byte_buffer *out);
