/*
 * Decodes deflate data (RFC 1951) a block at a time, from the start of any block. libdeflate takes
 * only whole streams, and zlib, which can do this, is a third as fast.
 */
#pragma once

#include "core/base/buffer.h"

enum {
    DEFLATE_WINDOW_SIZE = 32768 /* how far back a block may refer */
};

enum inflate_result {
    INFLATE_MORE,
    INFLATE_ENDED,
    INFLATE_DAMAGED,
};

/*
 * Appends the block at `*bit_position` of `input`, and moves that past it. `output` must end with
 * the window of what came before. A block that takes it beyond `max_count` bytes is damaged.
 */
enum inflate_result inflate_block(struct bytes input, uint64_t *bit_position, byte_buffer *output,
                                  size_t max_count);
