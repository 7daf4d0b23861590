/*
 * Where the units of a zlib-compressed .debug_info are, and how to inflate some without all that
 * comes before. An index owns its lists and the bytes that they refer to. Zero is an empty one.
 */
#pragma once

#include "core/base/arena.h"
#include "symbolize/elf/expand.h"

/* One or more whole units, and the deflate block in which the first starts. */
struct unit_span {
    uint64_t offset; /* in the expanded section, like the next two */
    uint64_t end;
    uint64_t block_offset;
    uint64_t block_bit_position;
    struct bytes window; /* what comes before the block */
};

struct indexed_unit {
    uint64_t offset;
    struct bytes head; /* the unit, cut short after its first entry or so */
};

struct unit_index {
    VEC(struct unit_span) spans;
    VEC(struct indexed_unit) units;
    struct arena copies; /* if it was made */
    byte_buffer stored;  /* if it was parsed */
};

void unit_index_free(struct unit_index *index);

/*
 * Hears of each span and its units, in order. `inflated` starts with the span's window; the
 * listener may take its storage and leave any other. False stops the scan.
 */
typedef bool span_listener(void *context, const struct unit_span *span,
                           const struct indexed_unit *units, size_t unit_count,
                           byte_buffer *inflated);

/* Inflates all of the section once. Windows and heads go to `copies`. False if it is damaged. */
bool unit_index_scan(const struct stored_section *section, struct arena *copies,
                     span_listener *listener, void *context);

/* Replaces what is in `inflated`. False if the span is not one of this section. */
bool unit_span_inflate(const struct unit_span *span, const struct stored_section *section,
                       byte_buffer *inflated);

/* The span's own part of that. */
struct bytes unit_span_contents(const struct unit_span *span, const byte_buffer *inflated);

/* `fingerprint` stands for the bytes of the section. */
void unit_index_store(const struct unit_index *index, const char *name, uint64_t fingerprint);

/* Fills the lists from `stored`. False if that is damaged, or of another section. */
bool unit_index_parse(struct unit_index *index, uint64_t fingerprint, uint64_t expanded_size);
