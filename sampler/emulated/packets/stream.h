/*
 * What the two packet encoders share. They are inline because they run once per executed block,
 * and they check no bounds: the owner of the bytes keeps room ahead of `at`.
 */
#pragma once

#include "core/base/base.h"

#include <string.h>

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum {
    NO_OUTCOMES = 1,
    /* More than any sequence of packets between two checks for room. */
    STREAM_MARGIN = 256,
};

struct packet_stream {
    uint8_t *at;
    uint32_t outcomes;     /* of branches, not yet written: a one, then each, the newest lowest */
    uint64_t addresses[3]; /* the latest written, newest first; Intel PT keeps only one */
};

static ALWAYS_INLINE void stream_put(struct packet_stream *stream, uint32_t byte)
{
    uint8_t *at = stream->at;
    *at = (uint8_t)byte;
    stream->at = at + 1;
}

/* A header and the low `size` bytes of `payload`. It may overwrite a few bytes beyond them. */
static ALWAYS_INLINE void stream_put_packet(struct packet_stream *stream, uint32_t header,
                                            uint64_t payload, size_t size)
{
    uint8_t *at = stream->at;
    *at = (uint8_t)header;
    memcpy(at + 1, &payload, sizeof payload);
    stream->at = at + 1 + size;
}
