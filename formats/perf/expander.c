#include "formats/perf/expander.h"

#include "formats/perf/layout.h"
#include "formats/perf/sideband.h"

#include <zstd.h>

enum {
    HEADER_SIZE = sizeof(struct perf_event_header)
};

struct perf_expander {
    struct cursor stored;
    ZSTD_DCtx *decompressor;
    ZSTD_inBuffer input;
    bool is_within_record;
    struct perf_chunk *chunk;
    size_t filled;
    size_t delivered;
    VEC(struct perf_chunk *) all_chunks;
    VEC(struct perf_chunk *) spare_chunks;
};

struct bytes perf_stored_record(struct cursor *stored, struct bytes *payload)
{
    struct cursor ahead = *stored;
    const struct perf_event_header header = perf_record_header(cursor_rest(&ahead));
    stored->failed |= header.size < HEADER_SIZE;
    const struct bytes record = cursor_bytes(stored, header.size);
    struct cursor body = cursor_at(record, HEADER_SIZE);
    if (header.type == PERF_TOOL_AUXTRACE)
        *payload = cursor_bytes(stored, cursor_u64(&body));
    else if (header.type == PERF_TOOL_TRACING_DATA)
        *payload = cursor_bytes(stored, cursor_u32(&body));
    return record;
}

struct cursor perf_compressed_payload(struct bytes record)
{
    const uint32_t type = perf_record_header(record).type;
    struct cursor body = cursor_at(record, HEADER_SIZE);
    body.failed |= type != PERF_TOOL_COMPRESSED && type != PERF_TOOL_COMPRESSED2;
    return cursor_split(&body,
                        type == PERF_TOOL_COMPRESSED ? cursor_remaining(&body) : cursor_u64(&body));
}

static bool find_input(struct perf_expander *expander)
{
    while (cursor_remaining(&expander->stored)) {
        struct bytes trace;
        const struct cursor payload =
            perf_compressed_payload(perf_stored_record(&expander->stored, &trace));
        expander->input = (ZSTD_inBuffer){payload.data, payload.size, 0};
        if (!payload.failed)
            return true;
    }
    return false;
}

/* Records may span compressed records, so the unfinished one moves to the new chunk. */
static void start_chunk(struct perf_expander *expander)
{
    struct perf_chunk *chunk = expander->spare_chunks.count
                                   ? expander->spare_chunks.items[--expander->spare_chunks.count]
                                   : NULL;
    if (!chunk)
        vec_push(&expander->all_chunks, chunk = xmalloc(sizeof *chunk));
    expander->filled -= expander->delivered;
    if (expander->chunk)
        memcpy(chunk->bytes, expander->chunk->bytes + expander->delivered, expander->filled);
    expander->chunk = chunk;
    expander->delivered = 0;
}

static void take_whole_records(struct perf_expander *expander, struct perf_run *run)
{
    struct cursor cursor =
        cursor_at((struct bytes){expander->chunk->bytes, expander->filled}, expander->delivered);
    while (cursor_remaining(&cursor) >= HEADER_SIZE) {
        struct cursor ahead = cursor;
        const uint16_t size = perf_record_header(cursor_rest(&ahead)).size;
        if (size < HEADER_SIZE)
            run->damage = "a record has an impossible size";
        cursor.failed = size < HEADER_SIZE;
        cursor_skip(&cursor, size);
    }
    run->chunk = expander->chunk;
    run->records =
        (struct bytes){cursor.data + expander->delivered, cursor.position - expander->delivered};
    run->leaves_partial_record = cursor.position < expander->filled;
    expander->delivered = cursor.position;
}

struct perf_run perf_expander_next(struct perf_expander *expander)
{
    struct perf_run run = {.is_last = true};
    if (!expander->decompressor)
        run.damage = "no memory to decompress it";
    if (run.damage || (!expander->is_within_record && !find_input(expander)))
        return run;
    if (!expander->chunk || expander->filled == PERF_CHUNK_SIZE)
        start_chunk(expander);
    ZSTD_outBuffer out = {expander->chunk->bytes, PERF_CHUNK_SIZE, expander->filled};
    const size_t result = ZSTD_decompressStream(expander->decompressor, &out, &expander->input);
    expander->filled = out.pos;
    if (ZSTD_isError(result))
        run.damage = ZSTD_getErrorName(result);
    take_whole_records(expander, &run);
    expander->stored.failed |= run.damage != NULL;
    expander->is_within_record =
        !run.damage && (out.pos == out.size || expander->input.pos < expander->input.size);
    run.is_last = !expander->is_within_record;
    return run;
}

struct perf_expander *perf_expander_create(struct cursor stored)
{
    struct perf_expander *expander = xmalloc(sizeof *expander);
    *expander = (struct perf_expander){.stored = stored, .decompressor = ZSTD_createDCtx()};
    return expander;
}

void perf_expander_destroy(struct perf_expander *expander)
{
    if (!expander)
        return;
    vec_foreach (chunk, &expander->all_chunks)
        free(*chunk);
    vec_free(&expander->all_chunks);
    vec_free(&expander->spare_chunks);
    ZSTD_freeDCtx(expander->decompressor);
    free(expander);
}

void perf_expander_recycle(struct perf_expander *expander, struct perf_chunk *chunk)
{
    vec_push(&expander->spare_chunks, chunk);
}
