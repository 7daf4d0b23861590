/* Reads a ring's records where they lie, for those who copy only a part of each. */
#pragma once

#include "formats/perf/sample.h"
#include "sampler/events/rings.h"

struct ring_reader {
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size;
    uint64_t head;
    uint64_t tail;
};

/* It reads what the ring holds now. */
struct ring_reader ring_reader_begin(const struct ring *ring);

/*
 * Gives the room of the record before back to the kernel. A record that crosses the end of the ring
 * is joined in `wrapped`. Empty at the end.
 */
struct bytes ring_reader_next(struct ring_reader *reader, byte_buffer *wrapped);

/* Appends a sample with only the valid bytes of its stack dump. */
void sample_append_shrunk(struct bytes record, const struct perf_sample *sample, byte_buffer *out);
