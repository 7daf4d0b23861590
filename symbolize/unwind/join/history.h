/*
 * What the samples of one thread saw, in order. Only the calls that differ from the sample before
 * are kept, in about 13 bytes each.
 */
#pragma once

#include "core/base/buffer.h"
#include "core/base/cursor.h"
#include "symbolize/unwind/sighting.h"

/* Where a reader can begin, other than at the start. */
struct history_stop {
    size_t position;
    sightings previous;
};

/* Zero is empty. */
struct history {
    byte_buffer log;
    VEC(struct history_stop) stops;
    sightings previous;
    uint64_t previous_mark; /* of its draft, or zero */
    uint32_t sample_count;
};

void history_free(struct history *history);
void history_append(struct history *history, const struct sighted_stack *sighted);

/* A sample's entry, made before its turn and on any thread. It owns its buffer. */
struct history_draft {
    uint64_t mark;          /* not zero, and no other sample's */
    uint64_t previous_mark; /* of the sample that it should follow; zero without an entry */
    byte_buffer entry;
};

void history_encode(const sightings *previous, const struct sighted_stack *sighted,
                    byte_buffer *out);

/* history_append(), which uses the entry if it fits. It swaps the frames for spare storage. */
void history_append_drafted(struct history *history, struct sighted_stack *sighted,
                            const struct history_draft *draft);

struct history_reader {
    struct cursor log;
    sightings frames; /* of the sample that was read last */
    bool reaches_root;
    size_t unchanged_count; /* of its outermost frames, since the sample before */
    sightings spare;
};

/* Reads one of `count` pieces, which together are the whole. Some may be empty. */
struct history_reader history_reader_for(const struct history *history, size_t piece, size_t count);
void history_reader_free(struct history_reader *reader);
bool history_read(struct history_reader *reader);
