#include "formats/perf/reader.h"

#include "core/cursor.h"
#include "formats/perf/sideband.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <zstd.h>

enum {
    CHUNK_SIZE = 512 * 1024,
    HEADER_SIZE = sizeof(struct perf_event_header)
};

/* Pages this far behind are given back, so that resident memory does not grow with the file. */
static const uint64_t RESIDENT_WINDOW = 32 * MIB;

struct perf_chunk {
    size_t references;
    size_t filled;
    uint8_t bytes[CHUNK_SIZE];
};

struct perf_reader {
    struct perf_file *file;
    struct notices *notices;
    struct cursor records;
    uint64_t resident_from;
    struct id_map event_by_id;

    ZSTD_DCtx *decompressor;
    ZSTD_inBuffer compressed;
    uint64_t compressed_offset;
    bool output_may_remain;
    struct perf_chunk *chunk;
    size_t chunk_position;
    VEC(struct perf_chunk *) all_chunks;
    VEC(struct perf_chunk *) spare_chunks;
};

static void index_event(struct perf_reader *reader, size_t index)
{
    vec_foreach (id, &reader->file->metadata.events.items[index].ids)
        id_map_put(&reader->event_by_id, *id, (uint32_t)index);
}

struct perf_reader *perf_reader_create(struct perf_file *file, struct notices *notices)
{
    struct perf_reader *reader = xcalloc(1, sizeof *reader);
    reader->file = file;
    reader->notices = notices;
    reader->records =
        cursor_at((struct bytes){file->contents.data, file->data_end}, file->data_start);
    for (size_t i = 0; i < file->metadata.events.count; i++)
        index_event(reader, i);
    return reader;
}

void perf_reader_destroy(struct perf_reader *reader)
{
    if (!reader)
        return;
    vec_foreach (chunk, &reader->all_chunks)
        free(*chunk);
    vec_free(&reader->all_chunks);
    vec_free(&reader->spare_chunks);
    id_map_free(&reader->event_by_id);
    ZSTD_freeDCtx(reader->decompressor);
    free(reader);
}

static void release_chunk(struct perf_reader *reader, struct perf_chunk *chunk)
{
    if (chunk && --chunk->references == 0)
        vec_push(&reader->spare_chunks, chunk);
}

void perf_reader_hold(const struct perf_record *record)
{
    if (record->chunk)
        record->chunk->references++;
}

void perf_reader_release(struct perf_reader *reader, const struct perf_record *record)
{
    release_chunk(reader, record->chunk);
}

size_t perf_reader_held_bytes(const struct perf_reader *reader)
{
    return (reader->all_chunks.count - reader->spare_chunks.count) * CHUNK_SIZE;
}

uint32_t perf_reader_event_by_id(const struct perf_reader *reader, uint64_t event_id)
{
    return id_map_get(&reader->event_by_id, event_id);
}

uint32_t perf_reader_event_of(const struct perf_reader *reader, const struct perf_record *record)
{
    const struct perf_metadata *metadata = &reader->file->metadata;
    if (metadata->events.count <= 1)
        return metadata->events.count ? 0 : NO_ID;
    const uint64_t id = perf_record_event_id(&metadata->events.items[0].attr, record->bytes);
    const uint32_t index = id ? perf_reader_event_by_id(reader, id) : 0;
    return index == NO_ID && record->type != PERF_RECORD_SAMPLE ? 0 : index;
}

static void stop_at_damage(struct perf_reader *reader, uint64_t file_offset, const char *cause)
{
    notices_add(reader->notices,
                "%s is damaged at offset %" PRIu64 " (%s); the %" PRIu64
                " bytes from there on are ignored",
                reader->file->name, file_offset, cause, reader->file->data_end - file_offset);
    reader->records.failed = true;
    reader->compressed = (ZSTD_inBuffer){0};
    reader->output_may_remain = false;
    reader->chunk_position = reader->chunk ? reader->chunk->filled : 0;
}

static struct bytes undelivered_bytes(const struct perf_reader *reader)
{
    if (!reader->chunk)
        return (struct bytes){0};
    return (struct bytes){reader->chunk->bytes + reader->chunk_position,
                          reader->chunk->filled - reader->chunk_position};
}

/* Records may span compressed records, so the unfinished one moves to the new chunk. */
static void start_chunk(struct perf_reader *reader)
{
    if (reader->spare_chunks.count == 0) {
        vec_push(&reader->all_chunks, xmalloc(sizeof(struct perf_chunk)));
        vec_push(&reader->spare_chunks, *vec_last(&reader->all_chunks));
    }
    struct perf_chunk *chunk = reader->spare_chunks.items[--reader->spare_chunks.count];
    const struct bytes unfinished = undelivered_bytes(reader);
    if (unfinished.size)
        memcpy(chunk->bytes, unfinished.data, unfinished.size);
    chunk->references = 1;
    chunk->filled = unfinished.size;
    release_chunk(reader, reader->chunk);
    reader->chunk = chunk;
    reader->chunk_position = 0;
}

static void decompress_more(struct perf_reader *reader)
{
    if (!reader->decompressor)
        reader->decompressor = ZSTD_createDCtx();
    if (!reader->decompressor) {
        stop_at_damage(reader, reader->compressed_offset, "no memory to decompress it");
        return;
    }
    if (!reader->chunk || reader->chunk->filled == CHUNK_SIZE)
        start_chunk(reader);
    ZSTD_outBuffer out = {reader->chunk->bytes, CHUNK_SIZE, reader->chunk->filled};
    const size_t result = ZSTD_decompressStream(reader->decompressor, &out, &reader->compressed);
    reader->chunk->filled = out.pos;
    reader->output_may_remain = out.pos == out.size;
    if (ZSTD_isError(result))
        stop_at_damage(reader, reader->compressed_offset, ZSTD_getErrorName(result));
}

static bool next_decompressed(struct perf_reader *reader, struct perf_record *record)
{
    for (;;) {
        const struct bytes available = undelivered_bytes(reader);
        const struct perf_event_header header = perf_record_header(available);
        if (available.size >= HEADER_SIZE && header.size < HEADER_SIZE) {
            stop_at_damage(reader, reader->compressed_offset, "a record has an impossible size");
        } else if (available.size >= HEADER_SIZE && header.size <= available.size) {
            *record = (struct perf_record){.type = header.type,
                                           .bytes = {available.data, header.size},
                                           .file_offset = reader->compressed_offset,
                                           .chunk = reader->chunk};
            reader->chunk_position += header.size;
            return true;
        } else if (reader->compressed.pos < reader->compressed.size || reader->output_may_remain) {
            decompress_more(reader);
        } else {
            return false;
        }
    }
}

static void drop_old_pages(struct perf_reader *reader)
{
    if (!reader->file->is_mapped ||
        reader->records.position < reader->resident_from + 2 * RESIDENT_WINDOW)
        return;
    madvise((void *)(uintptr_t)(reader->records.data + reader->resident_from), RESIDENT_WINDOW,
            MADV_DONTNEED);
    reader->resident_from += RESIDENT_WINDOW;
}

bool perf_reader_next_stored(struct perf_reader *reader, struct perf_record *record)
{
    struct cursor *cursor = &reader->records;
    if (cursor_remaining(cursor) == 0)
        return false;
    drop_old_pages(reader);
    struct cursor ahead = *cursor;
    const struct perf_event_header header = perf_record_header(cursor_rest(&ahead));
    *record = (struct perf_record){.type = header.type, .file_offset = cursor->position};
    const bool has_header = cursor_remaining(cursor) >= HEADER_SIZE;
    if (has_header && header.size < HEADER_SIZE) {
        stop_at_damage(reader, record->file_offset, "a record has an impossible size");
        return false;
    }
    record->bytes = cursor_bytes(cursor, has_header ? header.size : HEADER_SIZE);
    struct cursor body = cursor_at(record->bytes, HEADER_SIZE);
    if (header.type == PERF_TOOL_AUXTRACE)
        record->payload = cursor_bytes(cursor, cursor_u64(&body));
    else if (header.type == PERF_TOOL_TRACING_DATA)
        cursor_skip(cursor, cursor_u32(&body));
    if (!cursor->failed)
        return true;
    if (!reader->file->is_incomplete)
        stop_at_damage(reader, record->file_offset, "a record is cut off, or is not one");
    return false;
}

static void read_pipe_attribute(struct perf_reader *reader, struct cursor *body)
{
    struct cursor ahead = *body;
    cursor_u32(&ahead);
    const uint32_t stated_size = cursor_u32(&ahead);
    const struct bytes attr = cursor_bytes(body, stated_size ? stated_size : PERF_ATTR_SIZE_VER0);
    if (body->failed)
        return;
    struct perf_event_info event = {.attr = perf_attr_from_bytes(attr)};
    while (cursor_remaining(body) >= sizeof(uint64_t))
        vec_push(&event.ids, cursor_u64(body));
    vec_push(&reader->file->metadata.events, event);
    index_event(reader, reader->file->metadata.events.count - 1);
}

static void read_event_update(struct perf_reader *reader, struct cursor *body)
{
    enum {
        UPDATE_NAME = 2
    };
    struct perf_metadata *metadata = &reader->file->metadata;
    const uint64_t kind = cursor_u64(body);
    const uint32_t index = perf_reader_event_by_id(reader, cursor_u64(body));
    if (kind == UPDATE_NAME && index != NO_ID)
        metadata->events.items[index].name =
            string_pool_intern(&metadata->strings, cursor_string(body));
}

/* True if the record was for the reader itself. */
static bool absorb(struct perf_reader *reader, const struct perf_record *record)
{
    struct perf_metadata *metadata = &reader->file->metadata;
    struct cursor body = cursor_at(record->bytes, HEADER_SIZE);
    switch (record->type) {
    case PERF_TOOL_COMPRESSED:
    case PERF_TOOL_COMPRESSED2: {
        const struct bytes payload = record->type == PERF_TOOL_COMPRESSED
                                         ? cursor_rest(&body)
                                         : cursor_bytes(&body, cursor_u64(&body));
        body.failed |= record->chunk != NULL; /* compression does not nest */
        reader->compressed = (ZSTD_inBuffer){payload.data, payload.size, 0};
        reader->compressed_offset = record->file_offset;
        break;
    }
    case PERF_TOOL_ATTR:
        read_pipe_attribute(reader, &body);
        break;
    case PERF_TOOL_EVENT_UPDATE:
        read_event_update(reader, &body);
        break;
    case PERF_TOOL_BUILD_ID:
        perf_metadata_decode(metadata, PERF_FEATURE_BUILD_ID, record->bytes);
        break;
    case PERF_TOOL_FEATURE: {
        const uint64_t feature = cursor_u64(&body);
        if (feature < PERF_FEATURE_LIMIT)
            perf_metadata_decode(metadata, (uint32_t)feature, cursor_rest(&body));
        break;
    }
    default:
        return false;
    }
    if (body.failed)
        stop_at_damage(reader, record->file_offset, "a record does not fit its type");
    return true;
}

bool perf_reader_next(struct perf_reader *reader, struct perf_record *record)
{
    while (next_decompressed(reader, record) || perf_reader_next_stored(reader, record))
        if (!absorb(reader, record))
            return true;
    if (undelivered_bytes(reader).size && !reader->file->is_incomplete)
        stop_at_damage(reader, reader->file->data_end, "the last compressed record is cut off");
    return false;
}
