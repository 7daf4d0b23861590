/*
 * What the samples of one thread saw, in order. Only the calls that differ from the sample before
 * are kept, in about 13 bytes each.
 */
#pragma once

#include "core/base/buffer.h"
#include "core/base/cursor.h"
#include "symbolize/unwind/sighting.h"

/* Zero is empty. */
struct history {
    byte_buffer log;
    sightings previous;
    uint32_t sample_count;
};

void history_free(struct history *history);
void history_add(struct history *history, const sightings *frames, bool reaches_root);

/* Start with a cursor over the log. */
struct history_reader {
    struct cursor log;
    sightings frames; /* of the sample that was read last */
    bool reaches_root;
    sightings spare;
};

void history_reader_free(struct history_reader *reader);
bool history_read(struct history_reader *reader);
