/* Decompresses the records of a recording for its reader. */
#pragma once

#include "core/base/cursor.h"

enum {
    PERF_CHUNK_SIZE = 512 * 1024
};

/* Decompressed bytes, shared by the records in them. */
struct perf_chunk {
    /* For the reader to use: */
    size_t references;
    size_t unsettled; /* of those */
    uint8_t bytes[PERF_CHUNK_SIZE];
};

/* Some of what one compressed record yields. Runs fill one chunk after another. */
struct perf_run {
    struct perf_chunk *chunk; /* NULL if there is nothing left */
    struct bytes records;     /* whole ones */
    const char *damage;       /* what ends the stream after these, or NULL */
    bool is_last;             /* of its compressed record */
    bool leaves_partial_record;
};

struct perf_expander;

/* `stored` is at the first compressed record of the file, whose bytes it borrows. */
struct perf_expander *perf_expander_create(struct cursor stored);

/* Frees all chunks too. */
void perf_expander_destroy(struct perf_expander *expander);

struct perf_run perf_expander_next(struct perf_expander *expander);

/* Takes back a chunk, once a run in a later one has been delivered. */
void perf_expander_recycle(struct perf_expander *expander, struct perf_chunk *chunk);

/* Steps over a record of the file and what follows it. Fails the cursor if that is not whole. */
struct bytes perf_stored_record(struct cursor *stored, struct bytes *payload);

/* The zstd bytes of a compressed record; the cursor has failed if it has none. */
struct cursor perf_compressed_payload(struct bytes record);
