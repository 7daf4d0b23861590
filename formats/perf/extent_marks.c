#include "formats/perf/extent_marks.h"

#include "formats/perf/passenger.h"

#define EXTENT_MARK UINT64_C(0xff4e545845435254) /* "TRCEXTN\xff" */

enum {
    MAX_NAME_LENGTH = 4096
};

void extent_mark_append(const struct perf_event_attr *attr, const struct perf_sample_id *id,
                        const struct extent_mark *mark, byte_buffer *out)
{
    AUTO_BUFFER byte_buffer body = {0};
    buffer_append_u8(&body, (uint8_t)mark->kind);
    if (mark->kind == EXTENT_COUNTED)
        buffer_append_u64(&body, mark->count);
    if (mark->kind == EXTENT_TRIGGERED) {
        buffer_append_u64(&body, mark->call_time);
        buffer_append_u64(&body, mark->call_ns);
        buffer_append(&body, mark->function, strnlen(mark->function, MAX_NAME_LENGTH));
        buffer_append_u8(&body, 0);
    }
    perf_passenger_append(attr, id, EXTENT_MARK, buffer_bytes(&body), out);
}

bool extent_mark_parse(struct bytes record, struct extent_mark *mark)
{
    struct bytes bytes;
    if (!perf_passenger_parse(record, EXTENT_MARK, &bytes))
        return false;
    struct cursor body = cursor_over(bytes);
    const uint8_t kind = cursor_u8(&body);
    *mark = (struct extent_mark){.kind = kind < EXTENT_MARK_KINDS ? kind : EXTENT_MARK_KINDS};
    if (mark->kind == EXTENT_COUNTED)
        mark->count = cursor_u64(&body);
    if (mark->kind == EXTENT_TRIGGERED) {
        mark->call_time = cursor_u64(&body);
        mark->call_ns = cursor_u64(&body);
        mark->function = cursor_string(&body);
    }
    return !body.failed;
}
