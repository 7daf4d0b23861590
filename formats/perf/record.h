/* The header that starts every record. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/cursor.h"
#include "formats/perf/layout.h"

/* Zero if `record` is too short. */
static inline struct perf_event_header perf_record_header(struct bytes record)
{
    struct perf_event_header header;
    struct cursor cursor = cursor_over(record);
    cursor_copy(&cursor, &header, sizeof header);
    return header;
}

/* Steps over one of a run of whole records. Empty at their end. */
static inline struct bytes perf_record_next(struct cursor *records)
{
    struct cursor ahead = *records;
    const size_t size = perf_record_header(cursor_rest(&ahead)).size;
    return size < sizeof(struct perf_event_header) ? (struct bytes){0}
                                                   : cursor_bytes(records, size);
}

/* A record has left the cache by its turn, or is in another core's. Most of what is read of a
   sample is at its start, and the size of its stack dump is at its end. */
static inline void perf_record_fetch_ahead(struct bytes record)
{
    enum {
        LINE_SIZE = 64,
        FETCHED_SIZE = 2048,
    };
    for (size_t at = 0; at < MIN_OF(record.size, FETCHED_SIZE); at += LINE_SIZE)
        __builtin_prefetch(record.data + at);
    __builtin_prefetch(record.data + record.size - 1);
}

/* For other records: begin, append the body, then end with the position that begin returned. */
static inline size_t perf_record_begin(byte_buffer *out, uint32_t type, uint16_t misc)
{
    const size_t start = out->count;
    const struct perf_event_header header = {.type = type, .misc = misc};
    buffer_append(out, &header, sizeof header);
    return start;
}

static inline void perf_record_end(byte_buffer *out, size_t start)
{
    const uint16_t size = (uint16_t)(out->count - start);
    memcpy(out->items + start + offsetof(struct perf_event_header, size), &size, sizeof size);
}
