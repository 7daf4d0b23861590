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
