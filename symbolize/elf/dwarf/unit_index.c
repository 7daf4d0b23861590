#include "symbolize/elf/dwarf/unit_index.h"

#include "core/base/cursor.h"
#include "core/base/user_cache.h"
#include "symbolize/elf/inflate.h"

#include <libdeflate.h>

enum {
    MIN_SPAN_SIZE = 128 * 1024, /* as each costs a window */
    MAX_HEAD_SIZE = 128,
    MAX_LENGTH_SIZE = 12,
    USUAL_BLOCK_SIZE = 128 * 1024, /* at most, when expanded */
    STORED_VERSION = 1,
};

void unit_index_free(struct unit_index *index)
{
    vec_free(&index->spans);
    vec_free(&index->units);
    arena_free(&index->copies);
    buffer_free(&index->stored);
}

struct scan {
    const struct stored_section *section;
    struct arena *copies;
    enum inflate_result state;
    uint64_t bit_position;
    uint32_t checksum;
    uint64_t block_offset; /* of the last block */
    uint64_t block_bit_position;
    struct unit_span span; /* the one that is growing */
    VEC(struct indexed_unit) units;
    byte_buffer inflated;
    byte_buffer carried;
};

static uint64_t window_offset(const struct unit_span *span)
{
    return span->block_offset - span->window.size;
}

static uint64_t inflated_end(const struct scan *scan)
{
    return window_offset(&scan->span) + scan->inflated.count;
}

static struct cursor inflated_from(const struct scan *scan, uint64_t offset)
{
    return cursor_at(buffer_bytes(&scan->inflated), offset - window_offset(&scan->span));
}

static void inflate_to(struct scan *scan, uint64_t offset)
{
    while (scan->state == INFLATE_MORE && inflated_end(scan) < offset) {
        scan->block_offset = inflated_end(scan);
        scan->block_bit_position = scan->bit_position;
        const size_t before = scan->inflated.count;
        scan->state = inflate_block(scan->section->bytes, &scan->bit_position, &scan->inflated,
                                    scan->section->expanded_size - window_offset(&scan->span));
        if (scan->inflated.count > before)
            scan->checksum = libdeflate_adler32(scan->checksum, scan->inflated.items + before,
                                                scan->inflated.count - before);
    }
}

/* Its length is cut short too, so that it reads as a unit. */
static struct bytes copy_head(struct scan *scan, uint64_t offset, size_t length_size, uint64_t size)
{
    struct cursor unit = inflated_from(scan, offset);
    const struct bytes head = cursor_bytes(&unit, MIN_OF(size, MAX_HEAD_SIZE));
    uint8_t *copy = arena_copy(scan->copies, head.data, head.size);
    const uint64_t length = head.size - length_size;
    const size_t mark_size = length_size == MAX_LENGTH_SIZE ? sizeof(uint32_t) : 0;
    memcpy(copy + mark_size, &length, length_size - mark_size);
    return (struct bytes){copy, head.size};
}

/* False if no whole unit follows. */
static bool pass_unit(struct scan *scan)
{
    const uint64_t offset = scan->span.end;
    inflate_to(scan, offset + MAX_LENGTH_SIZE);
    struct cursor header = inflated_from(scan, offset);
    const uint32_t short_length = cursor_u32(&header);
    const uint64_t length = short_length == UINT32_MAX ? cursor_u64(&header) : short_length;
    const size_t length_size = short_length == UINT32_MAX ? MAX_LENGTH_SIZE : sizeof(uint32_t);
    if (header.failed || length > scan->section->expanded_size)
        return false;
    const uint64_t size = length_size + length;
    inflate_to(scan, offset + size);
    if (scan->state == INFLATE_DAMAGED || inflated_end(scan) < offset + size)
        return false;
    if (length)
        vec_push(&scan->units,
                 (struct indexed_unit){offset, copy_head(scan, offset, length_size, size)});
    scan->span.end = offset + size;
    return true;
}

/* The next span starts within the last block. */
static bool end_span(struct scan *scan, span_listener *listener, void *context)
{
    const size_t window_size = MIN_OF(scan->block_offset, DEFLATE_WINDOW_SIZE);
    struct cursor rest = inflated_from(scan, scan->block_offset - window_size);
    const struct bytes carried = cursor_rest(&rest);
    scan->carried.count = 0;
    buffer_append(&scan->carried, carried.data, carried.size);
    const bool goes_on =
        listener(context, &scan->span, scan->units.items, scan->units.count, &scan->inflated);
    scan->units.count = scan->inflated.count = 0;
    buffer_append(&scan->inflated, scan->carried.items, scan->carried.count);
    scan->span = (struct unit_span){
        scan->span.end,
        scan->span.end,
        scan->block_offset,
        scan->block_bit_position,
        {arena_copy(scan->copies, scan->carried.items, window_size), window_size}};
    return goes_on;
}

/* RFC 1950: deflate, with a window that it allows, and no dictionary. */
static bool has_zlib_header(struct bytes stream)
{
    struct cursor cursor = cursor_over(stream);
    const uint16_t header = __builtin_bswap16(cursor_u16(&cursor));
    return header % 31 == 0 && (header & 0x8f20) == 0x0800;
}

static bool ends_soundly(struct scan *scan)
{
    inflate_to(scan, UINT64_MAX);
    struct cursor trailer = cursor_at(scan->section->bytes, (scan->bit_position + 7) / 8);
    return scan->state == INFLATE_ENDED && inflated_end(scan) == scan->section->expanded_size &&
           __builtin_bswap32(cursor_u32(&trailer)) == scan->checksum && !trailer.failed;
}

bool unit_index_scan(const struct stored_section *section, struct arena *copies,
                     span_listener *listener, void *context)
{
    enum {
        HEADER_BITS = 16
    };
    struct scan scan = {section, copies, .bit_position = HEADER_BITS, .checksum = 1,
                        .span.block_bit_position = HEADER_BITS};
    bool goes_on = has_zlib_header(section->bytes);
    while (goes_on && pass_unit(&scan))
        if (scan.span.end - scan.span.offset >= MIN_SPAN_SIZE &&
            scan.block_offset <= scan.span.end && scan.block_offset > scan.span.block_offset)
            goes_on = end_span(&scan, listener, context);
    const bool is_sound =
        goes_on && ends_soundly(&scan) &&
        (scan.span.end == scan.span.offset ||
         listener(context, &scan.span, scan.units.items, scan.units.count, &scan.inflated));
    vec_free(&scan.units);
    buffer_free(&scan.inflated);
    buffer_free(&scan.carried);
    return is_sound;
}

bool unit_span_inflate(const struct unit_span *span, const struct stored_section *section,
                       byte_buffer *inflated)
{
    const uint64_t start = window_offset(span);
    inflated->count = 0;
    vec_reserve(inflated, span->end - start + USUAL_BLOCK_SIZE);
    buffer_append(inflated, span->window.data, span->window.size);
    uint64_t bit_position = span->block_bit_position;
    enum inflate_result state = INFLATE_MORE;
    while (state == INFLATE_MORE && inflated->count < span->end - start)
        state =
            inflate_block(section->bytes, &bit_position, inflated, section->expanded_size - start);
    return state != INFLATE_DAMAGED && inflated->count >= span->end - start;
}

struct bytes unit_span_contents(const struct unit_span *span, const byte_buffer *inflated)
{
    struct cursor cursor = cursor_at(buffer_bytes(inflated), span->offset - window_offset(span));
    return cursor_bytes(&cursor, span->end - span->offset);
}

/* A header, the units, the spans, and then the window of each span. */
void unit_index_store(const struct unit_index *index, const char *name, uint64_t fingerprint)
{
    AUTO_BUFFER byte_buffer tables = {0};
    buffer_append_u64(&tables, STORED_VERSION);
    buffer_append_u64(&tables, fingerprint);
    buffer_append_u64(&tables, index->units.count);
    buffer_append_u64(&tables, index->spans.count);
    vec_foreach (unit, &index->units) {
        buffer_append_u64(&tables, unit->offset);
        buffer_append_u8(&tables, (uint8_t)unit->head.size);
        buffer_append(&tables, unit->head.data, unit->head.size);
    }
    AUTO_FREE struct bytes *parts = xcalloc(1 + index->spans.count, sizeof *parts);
    size_t count = 1;
    vec_foreach (span, &index->spans) {
        buffer_append_u64(&tables, span->end);
        buffer_append_u64(&tables, span->block_offset);
        buffer_append_u64(&tables, span->block_bit_position);
        parts[count++] = span->window;
    }
    parts[0] = buffer_bytes(&tables);
    user_cache_store(name, parts, count);
}

bool unit_index_parse(struct unit_index *index, uint64_t fingerprint, uint64_t expanded_size)
{
    struct cursor cursor = cursor_over(buffer_bytes(&index->stored));
    if (cursor_u64(&cursor) != STORED_VERSION || cursor_u64(&cursor) != fingerprint)
        return false;
    const uint64_t unit_count = cursor_u64(&cursor);
    const uint64_t span_count = cursor_u64(&cursor);
    for (uint64_t i = 0; i < unit_count && !cursor.failed; i++) {
        const uint64_t offset = cursor_u64(&cursor);
        cursor.failed |= i && offset <= vec_last(&index->units)->offset;
        vec_push(&index->units,
                 (struct indexed_unit){offset, cursor_bytes(&cursor, cursor_u8(&cursor))});
    }
    uint64_t end = 0;
    for (uint64_t i = 0; i < span_count && !cursor.failed; i++) {
        struct unit_span span = {.offset = end};
        span.end = end = cursor_u64(&cursor);
        span.block_offset = cursor_u64(&cursor);
        span.block_bit_position = cursor_u64(&cursor);
        cursor.failed |=
            span.end <= span.offset || span.end > expanded_size || span.block_offset > span.offset;
        vec_push(&index->spans, span);
    }
    vec_foreach (span, &index->spans)
        span->window = cursor_bytes(&cursor, MIN_OF(span->block_offset, DEFLATE_WINDOW_SIZE));
    return !cursor.failed && !cursor_remaining(&cursor) &&
           (index->units.count == 0 || vec_last(&index->units)->offset < end);
}
