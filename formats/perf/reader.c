#include "formats/perf/reader.h"

#include "core/base/cursor.h"
#include "core/base/limits.h"
#include "formats/perf/expander.h"
#include "formats/perf/sideband.h"
#include "formats/perf/symbol_piece.h"

#include <inttypes.h>
#include <sys/mman.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

enum {
    HEADER_SIZE = sizeof(struct perf_event_header)
};

/* Pages this far behind are given back, so that resident memory does not grow with the file. */
static const uint64_t RESIDENT_WINDOW = 32 * MIB;

/* So many pages are mapped with one call, which is cheaper than their faults. */
static const uint64_t PAGING_STEP = 2 * MIB;

/* What held records may keep in use. The parts of a directory share as much again. */
static const size_t MAX_HELD_BYTES = 128 * MIB;
static const size_t MIN_PART_SHARE = 2 * MIB;
static const size_t BYTES_PER_HELD_RECORD = 256;

struct perf_reader {
    struct perf_file *file;
    struct notices *notices;
    const char *name;
    struct perf_reader *whole; /* itself, unless it reads a part */
    struct cursor records;
    uint64_t resident_from;
    uint64_t resident_end;
    uint64_t resident_window;
    size_t share;
    size_t held_records;
    size_t held_part_bytes;
    struct id_map event_by_id; /* only that of `whole` is used */
    bool needs_symbols;        /* of the kernel, as the file lacks their final list */

    struct perf_expander *expander; /* from the first compressed record on */
    uint64_t compressed_offset;
    struct perf_run run;
    struct cursor undelivered; /* of the run */
    size_t chunks_in_use;
    uint64_t expanded_records;
    uint64_t expanded_bytes;
};

static void index_event(struct perf_reader *reader, size_t index)
{
    vec_foreach (id, &reader->file->metadata.events.items[index].ids)
        id_map_put(&reader->whole->event_by_id, *id, (uint32_t)index);
}

struct perf_reader *perf_reader_create(struct perf_file *file, struct notices *notices)
{
    struct perf_reader *reader = xcalloc(1, sizeof *reader);
    reader->file = file;
    reader->notices = notices;
    reader->name = file->name;
    reader->whole = reader;
    reader->resident_window = RESIDENT_WINDOW;
    reader->share = MAX_HELD_BYTES;
    reader->needs_symbols = file->metadata.kallsyms.count == 0;
    reader->run.is_last = true;
    reader->records =
        cursor_at((struct bytes){file->contents.data, file->data_end}, file->data_start);
    for (size_t i = 0; i < file->metadata.events.count; i++)
        index_event(reader, i);
    return reader;
}

struct perf_reader *perf_reader_create_for_part(struct perf_reader *whole,
                                                const struct perf_part *part)
{
    const size_t share = align_up(MAX_HELD_BYTES / whole->file->parts.count, MIN_PART_SHARE);
    struct perf_reader *reader = xmalloc(sizeof *reader);
    *reader = (struct perf_reader){.file = whole->file,
                                   .notices = whole->notices,
                                   .name = part->name,
                                   .whole = whole,
                                   .records = cursor_over(part->contents),
                                   .resident_window = share,
                                   .share = share,
                                   .run.is_last = true};
    return reader;
}

void perf_reader_destroy(struct perf_reader *reader)
{
    if (!reader)
        return;
    perf_expander_destroy(reader->expander);
    id_map_free(&reader->event_by_id);
    free(reader);
}

static void settle_chunk(struct perf_reader *reader, struct perf_chunk *chunk)
{
    if (chunk && --chunk->unsettled == 0)
        reader->chunks_in_use--;
}

static void release_chunk(struct perf_reader *reader, struct perf_chunk *chunk)
{
    if (chunk && --chunk->references == 0)
        perf_expander_recycle(reader->expander, chunk);
}

/* A part has no rounds, so nothing else limits how many of its pages are needed at once. */
static size_t part_bytes_of(const struct perf_reader *reader, const struct perf_record *record)
{
    return reader != reader->whole && !record->chunk ? record->bytes.size : 0;
}

void perf_reader_hold(struct perf_reader *reader, const struct perf_record *record)
{
    reader->held_records++;
    reader->held_part_bytes += part_bytes_of(reader, record);
    if (record->chunk) {
        record->chunk->references++;
        record->chunk->unsettled++;
    }
}

void perf_reader_settle(struct perf_reader *reader, const struct perf_record *record)
{
    reader->held_records--;
    reader->held_part_bytes -= part_bytes_of(reader, record);
    settle_chunk(reader, record->chunk);
}

void perf_reader_release(struct perf_reader *reader, const struct perf_record *record)
{
    release_chunk(reader, record->chunk);
}

bool perf_reader_holds_too_much(const struct perf_reader *reader)
{
    return reader->chunks_in_use * PERF_CHUNK_SIZE + reader->held_part_bytes > reader->share ||
           reader->held_records * BYTES_PER_HELD_RECORD > reader->share;
}

uint32_t perf_reader_event_by_id(const struct perf_reader *reader, uint64_t event_id)
{
    return id_map_get(&reader->whole->event_by_id, event_id);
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
                reader->name, file_offset, cause, reader->records.size - file_offset);
    reader->records.failed = true;
    reader->undelivered.failed = true;
    reader->run = (struct perf_run){.chunk = reader->run.chunk, .is_last = true};
}

static void take_run(struct perf_reader *reader)
{
    struct perf_chunk *previous = reader->run.chunk;
    reader->run = perf_expander_next(reader->expander);
    reader->undelivered = cursor_over(reader->run.records);
    reader->whole->expanded_bytes += reader->run.records.size;
    const uint64_t file_size = perf_file_size(reader->file);
    if (reader->whole->expanded_records > item_allowance(file_size) ||
        reader->whole->expanded_bytes > record_byte_allowance(file_size))
        reader->run.damage = "it expands beyond the limit for a file of its size";
    if (reader->run.chunk == previous)
        return;
    settle_chunk(reader, previous);
    release_chunk(reader, previous);
    if (reader->run.chunk) {
        reader->run.chunk->references = reader->run.chunk->unsettled = 1;
        reader->chunks_in_use++;
    }
}

static bool next_decompressed(struct perf_reader *reader, struct perf_record *record)
{
    while (!cursor_remaining(&reader->undelivered)) {
        if (reader->run.damage)
            stop_at_damage(reader, reader->compressed_offset, reader->run.damage);
        if (reader->run.is_last)
            return false;
        take_run(reader);
    }
    reader->whole->expanded_records++;
    struct cursor ahead = reader->undelivered;
    const struct perf_event_header header = perf_record_header(cursor_rest(&ahead));
    *record = (struct perf_record){.type = header.type,
                                   .bytes = cursor_bytes(&reader->undelivered, header.size),
                                   .file_name = reader->name,
                                   .file_offset = reader->compressed_offset,
                                   .chunk = reader->run.chunk};
    return true;
}

static void drop_old_pages(struct perf_reader *reader)
{
    if (!reader->file->is_mapped ||
        reader->records.position < reader->resident_from + 2 * reader->resident_window)
        return;
    madvise((void *)(uintptr_t)(reader->records.data + reader->resident_from),
            reader->resident_window, MADV_DONTNEED);
    reader->resident_from += reader->resident_window;
}

/* It fails before Linux 5.14, and the reader then takes the faults. */
static void map_coming_pages(struct perf_reader *reader)
{
    const struct cursor *records = &reader->records;
    const uint64_t start =
        MAX_OF(reader->resident_end, records->position / PAGING_STEP * PAGING_STEP);
    if (!reader->file->is_mapped ||
        start >= MIN_OF(records->size, records->position + PAGING_STEP / 2))
        return;
    madvise((void *)(uintptr_t)(records->data + start), MIN_OF(PAGING_STEP, records->size - start),
            MADV_POPULATE_READ);
    reader->resident_end = start + PAGING_STEP;
}

/* Each header tells where the next is, so their cache misses would come one after another. Samples
   with stack dumps lie pages apart, but nearly always have one size. */
static void fetch_later_header(const struct cursor *records, size_t sample_size)
{
    enum {
        DISTANCE = 8, /* in samples */
        LINE_SIZE = 64,
    };
    if (cursor_remaining(records) <= DISTANCE * sample_size + LINE_SIZE)
        return;
    const uint8_t *likely = records->data + records->position + DISTANCE * sample_size;
    __builtin_prefetch(likely);
    __builtin_prefetch(likely + LINE_SIZE);
}

bool perf_reader_next_stored(struct perf_reader *reader, struct perf_record *record)
{
    struct cursor *cursor = &reader->records;
    if (cursor_remaining(cursor) == 0)
        return false;
    drop_old_pages(reader);
    struct cursor ahead = *cursor;
    const struct perf_event_header header = perf_record_header(cursor_rest(&ahead));
    *record = (struct perf_record){
        .type = header.type, .file_name = reader->name, .file_offset = cursor->position};
    const bool has_header = cursor_remaining(cursor) >= HEADER_SIZE;
    if (has_header && header.size < HEADER_SIZE) {
        stop_at_damage(reader, record->file_offset, "a record has an impossible size");
        return false;
    }
    if (header.type == PERF_RECORD_SAMPLE) {
        map_coming_pages(reader);
        fetch_later_header(cursor, header.size);
    }
    record->bytes = perf_stored_record(cursor, &record->payload);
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
    body->failed |= reader->file->metadata.events.count >= MAX_EVENTS;
    if (body->failed)
        return;
    struct perf_event_info event = perf_event_from_attr(attr);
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
    /* No recorder compresses these, and what they say stays in memory. So nothing nests. */
    body.failed = record->chunk != NULL;
    switch (record->type) {
    case PERF_TOOL_COMPRESSED:
    case PERF_TOOL_COMPRESSED2:
        body.failed |= perf_compressed_payload(record->bytes).failed;
        if (!body.failed && !reader->expander) {
            struct cursor stored = reader->records;
            cursor_seek(&stored, record->file_offset);
            reader->expander = perf_expander_create(stored);
        }
        reader->compressed_offset = record->file_offset;
        reader->run.is_last = false;
        break;
    case PERF_TOOL_ATTR:
        read_pipe_attribute(reader, &body);
        break;
    case PERF_TOOL_EVENT_UPDATE:
        read_event_update(reader, &body);
        break;
    case PERF_TOOL_BUILD_ID:
        if (!body.failed)
            perf_metadata_decode(metadata, PERF_FEATURE_BUILD_ID, record->bytes);
        break;
    case PERF_TOOL_TRACING_DATA:
        if (!perf_metadata_decode(metadata, PERF_FEATURE_TRACING_DATA, record->payload))
            notices_add(reader->notices,
                        "%s: its tracing data is damaged, so tracepoints may lack their names",
                        reader->name);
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
        stop_at_damage(reader, record->file_offset,
                       metadata->events.count >= MAX_EVENTS ? "it has too many events"
                                                            : "a record does not fit its type");
    return true;
}

static bool absorb_symbols(struct perf_reader *reader, const struct perf_record *record)
{
    static const size_t MAX_SYMBOLS_SIZE = 64 * MIB;
    byte_buffer *kallsyms = &reader->file->metadata.kallsyms;
    struct bytes lines;
    if (record->type != PERF_RECORD_TEXT_POKE || !symbol_piece_parse(record->bytes, &lines))
        return false;
    if (reader->needs_symbols && kallsyms->count < MAX_SYMBOLS_SIZE)
        buffer_append(kallsyms, lines.data, lines.size);
    return true;
}

bool perf_reader_next(struct perf_reader *reader, struct perf_record *record)
{
    while (next_decompressed(reader, record) || perf_reader_next_stored(reader, record))
        if (!absorb_symbols(reader, record) && !absorb(reader, record))
            return true;
    if (reader->run.leaves_partial_record && !reader->file->is_incomplete)
        stop_at_damage(reader, reader->records.size, "the last compressed record is cut off");
    return false;
}

/* Empty unless a whole one is there. */
static struct bytes peek_record(struct cursor records)
{
    return perf_record_next(&records);
}

static bool is_passed_on(struct bytes record)
{
    const uint32_t type = perf_record_header(record).type;
    struct bytes lines;
    return record.size && (type < PERF_TOOL_RECORD_FIRST || type == PERF_TOOL_FINISHED_ROUND) &&
           !(type == PERF_RECORD_TEXT_POKE && symbol_piece_parse(record, &lines));
}

bool perf_reader_next_early(struct perf_reader *reader, struct perf_record *record)
{
    while (!cursor_remaining(&reader->undelivered)) {
        if (reader->run.damage)
            return false;
        if (!reader->run.is_last) {
            take_run(reader);
            continue;
        }
        const struct bytes stored = peek_record(reader->records);
        if (is_passed_on(stored))
            return perf_reader_next_stored(reader, record);
        if (perf_compressed_payload(stored).failed || !perf_reader_next_stored(reader, record))
            return false;
        absorb(reader, record);
    }
    return is_passed_on(peek_record(reader->undelivered)) && next_decompressed(reader, record);
}
