#include "formats/perf/archive.h"

#include "core/base/cursor.h"
#include "core/base/file.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "formats/perf/layout.h"

#include <errno.h>
#include <zstd.h>

#define ARCHIVE_MAGIC "TRACERA1"
#define LABEL_MAGIC "TRACERM1"
#define FRAME_MAGIC "\x28\xb5\x2f\xfd" /* zstd's */

enum {
    COMPRESSION_LEVEL = 3,
    MAX_PAYLOAD = PERF_MAX_RECORD_SIZE - sizeof(struct perf_event_header),
};

struct footer {
    struct perf_event_header header;
    uint64_t index_offset;
    uint64_t index_size;
    uint64_t archive_size; /* with the footer */
    char magic[8];
};

static struct archive_member *probe_for(const struct archive *archive, const char *key,
                                        struct hash_probe *probe)
{
    *probe = (struct hash_probe){hash_bytes(key, strlen(key))};
    for (uint32_t id; (id = hash_index_next(&archive->by_key, probe)) < archive->members.count;)
        if (text_equal(archive->members.items[id].key, key))
            return &archive->members.items[id];
    return NULL;
}

const struct archive_member *archive_find(const struct archive *archive, const char *key)
{
    struct hash_probe probe;
    return probe_for(archive, key, &probe);
}

static void list_member(struct archive *archive, struct archive_member member)
{
    struct hash_probe probe;
    if (probe_for(archive, member.key, &probe))
        return;
    member.key = string_pool_intern(&archive->strings, member.key);
    member.path = string_pool_intern(&archive->strings, member.path);
    hash_index_add(&archive->by_key, &probe, (uint32_t)archive->members.count);
    vec_push(&archive->members, member);
}

/* The buffer grows with what the records yield, as the stated size may be wrong. */
static bool expand(ZSTD_DCtx *decompressor, struct cursor records, size_t end, byte_buffer *out)
{
    for (ZSTD_inBuffer in = {0}; out->count <= end;) {
        if (in.pos == in.size && cursor_remaining(&records)) {
            struct perf_event_header header;
            cursor_copy(&records, &header, sizeof header);
            struct cursor payload = cursor_split(&records, header.size - sizeof header);
            const struct bytes bytes = cursor_bytes(&payload, payload.size - header.misc);
            in = (ZSTD_inBuffer){bytes.data, bytes.size, 0};
        }
        vec_reserve(out, out->count + 128 * KIB);
        ZSTD_outBuffer room = {out->items, out->capacity, out->count};
        const size_t position = in.pos;
        const size_t result = ZSTD_decompressStream(decompressor, &room, &in);
        const bool is_stuck = in.pos == position && room.pos == out->count;
        out->count = room.pos;
        if (result == 0 || ZSTD_isError(result) || is_stuck)
            return result == 0 && out->count == end;
    }
    return false;
}

bool archive_read(const struct archive *archive, const struct archive_member *member,
                  byte_buffer *contents, struct error *error)
{
    if (member->size > expansion_allowance(MIN_OF(member->stored_size, archive->bytes.size)))
        return error_set(error, ERROR_FORMAT,
                         "the recording's copy of %s expands beyond the limit for its size",
                         member->path);
    struct cursor all = cursor_at(archive->bytes, member->offset);
    ZSTD_DCtx *decompressor = ZSTD_createDCtx();
    const bool is_sound =
        decompressor && expand(decompressor, cursor_split(&all, member->stored_size),
                               contents->count + member->size, contents);
    ZSTD_freeDCtx(decompressor);
    return is_sound ||
           error_set(error, ERROR_FORMAT, "the recording's copy of %s is damaged", member->path);
}

static bool is_own_header(struct perf_event_header header)
{
    return header.type == PERF_TOOL_EVENT_TYPE && header.misc < 8 && header.size % 8 == 0 &&
           header.size > sizeof header;
}

/* Follows the archive's records as far as they go. True if that is to the end of the file. */
static bool follow_records(struct bytes file, size_t *offset)
{
    for (struct perf_event_header header;; *offset += header.size) {
        struct cursor cursor = cursor_at(file, *offset);
        cursor_copy(&cursor, &header, sizeof header);
        if (cursor.failed || !is_own_header(header))
            return cursor.failed;
    }
}

/* Where the first run of records starts that ends with the file, and has `mark` at that offset. */
static size_t find_last_records(struct bytes file, struct bytes mark, size_t mark_offset)
{
    for (size_t from = mark_offset; from < file.size;) {
        const uint8_t *found = memmem(file.data + from, file.size - from, mark.data, mark.size);
        if (!found)
            break;
        const size_t start = (size_t)(found - file.data) - mark_offset;
        size_t end = start;
        if (follow_records(file, &end))
            return start;
        from = MAX_OF(end, start + 1) + mark_offset;
    }
    return file.size;
}

/* The start of a member, or with `may_be_within` also of one of its full records. */
static size_t find_unended_archive(struct bytes file, bool may_be_within)
{
    const struct perf_event_header full = {PERF_TOOL_EVENT_TYPE, 0, PERF_MAX_RECORD_SIZE};
    const struct bytes label = {(const uint8_t *)LABEL_MAGIC, strlen(LABEL_MAGIC)};
    const struct bytes frame = {(const uint8_t *)FRAME_MAGIC, strlen(FRAME_MAGIC)};
    const size_t labelled = find_last_records(file, label, sizeof full);
    const size_t framed = find_last_records(file, frame, sizeof full);
    const size_t within =
        may_be_within
            ? find_last_records(file, (struct bytes){(const uint8_t *)&full, sizeof full}, 0)
            : file.size;
    return MIN_OF(MIN_OF(labelled, framed), within);
}

/* A member is whole if the next label follows it. */
static void list_labelled_members(struct archive *archive)
{
    struct archive_member member = {0};
    struct perf_event_header header;
    for (size_t offset = 0;; offset += header.size) {
        struct cursor cursor = cursor_at(archive->bytes, offset);
        cursor_copy(&cursor, &header, sizeof header);
        if (cursor.failed || !is_own_header(header))
            return;
        struct cursor label = cursor_split(&cursor, header.size - sizeof header);
        char magic[8];
        cursor_copy(&label, magic, sizeof magic);
        if (memcmp(magic, LABEL_MAGIC, sizeof magic) != 0)
            continue;
        member.stored_size = offset - member.offset;
        if (member.key && *member.key)
            list_member(archive, member);
        member.offset = offset + header.size;
        member.size = cursor_u64(&label);
        member.key = cursor_string(&label);
        member.path = cursor_string(&label);
        if (label.failed)
            return;
    }
}

/* Only a file whose end looks like an archive's records is searched as a whole. */
static bool salvage(struct archive *archive, struct bytes file)
{
    const size_t tail_size = MIN_OF(file.size, 3 * (size_t)PERF_MAX_RECORD_SIZE);
    struct cursor tail = cursor_at(file, file.size - tail_size);
    if (find_unended_archive(cursor_rest(&tail), true) == tail_size)
        return false;
    struct cursor start = cursor_at(file, find_unended_archive(file, false));
    archive->bytes = cursor_rest(&start);
    list_labelled_members(archive);
    return true;
}

static bool read_index(struct archive *archive, struct bytes file, struct footer footer)
{
    struct cursor start = cursor_at(file, file.size - footer.archive_size);
    archive->bytes = cursor_rest(&start);
    const struct archive_member place = {.path = "",
                                         .offset = footer.index_offset,
                                         .stored_size = archive->bytes.size - footer.index_offset,
                                         .size = footer.index_size};
    AUTO_BUFFER byte_buffer index = {0};
    struct error ignored;
    if (!archive_read(archive, &place, &index, &ignored)) {
        archive->bytes = (struct bytes){0};
        return false;
    }
    for (struct cursor cursor = cursor_over(buffer_bytes(&index)); cursor_remaining(&cursor);) {
        struct archive_member member;
        member.offset = cursor_u64(&cursor);
        member.stored_size = cursor_u64(&cursor);
        member.size = cursor_u64(&cursor);
        member.key = cursor_string(&cursor);
        member.path = cursor_string(&cursor);
        if (cursor.failed)
            return false;
        list_member(archive, member);
    }
    return true;
}

bool archive_open(struct archive *archive, struct bytes file)
{
    struct footer footer;
    struct cursor end = cursor_at(file, file.size - sizeof footer);
    cursor_copy(&end, &footer, sizeof footer);
    if (memcmp(footer.magic, ARCHIVE_MAGIC, sizeof footer.magic) != 0) {
        archive->is_cut_off = salvage(archive, file);
        return !archive->is_cut_off;
    }
    if (read_index(archive, file, footer))
        return true;
    if (!archive->bytes.size)
        salvage(archive, file);
    return false;
}

void archive_free(struct archive *archive)
{
    string_pool_free(&archive->strings);
    vec_free(&archive->members);
    hash_index_free(&archive->by_key);
}

void archive_writer_free(struct archive_writer *writer)
{
    archive_free(&writer->written);
}

static bool write_bytes(struct archive_writer *writer, const void *data, size_t size,
                        struct error *error)
{
    writer->size += size;
    return file_write_all(writer->fd, (struct bytes){data, size}) ||
           error_set_errno(error, errno, "write failed");
}

static bool write_records(struct archive_writer *writer, ZSTD_CCtx *compressor,
                          struct bytes contents, struct error *error)
{
    struct perf_event_header header = {.type = PERF_TOOL_EVENT_TYPE};
    AUTO_FREE uint8_t *record = xmalloc(PERF_MAX_RECORD_SIZE);
    ZSTD_inBuffer in = {contents.data, contents.size, 0};
    for (size_t left = 1; left;) {
        ZSTD_outBuffer out = {record + sizeof header, MAX_PAYLOAD, 0};
        left = ZSTD_compressStream2(compressor, &out, &in, ZSTD_e_end);
        if (ZSTD_isError(left))
            return error_set(error, ERROR_SYSTEM, "compression failed: %s",
                             ZSTD_getErrorName(left));
        header.misc = (uint16_t)(align_up(out.pos, 8) - out.pos);
        header.size = (uint16_t)(sizeof header + out.pos + header.misc);
        memcpy(record, &header, sizeof header);
        memset(record + sizeof header + out.pos, 0, header.misc);
        if (!write_bytes(writer, record, header.size, error))
            return false;
    }
    return true;
}

static bool write_compressed(struct archive_writer *writer, struct bytes contents,
                             struct error *error)
{
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    if (!compressor)
        return error_set_errno(error, ENOMEM, "compression failed");
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
    const bool is_written = write_records(writer, compressor, contents, error);
    ZSTD_freeCCtx(compressor);
    return is_written;
}

/* It repeats what the index will say, for a file that loses its end. */
static bool write_label(struct archive_writer *writer, const char *key, const char *path,
                        uint64_t size, struct error *error)
{
    AUTO_BUFFER byte_buffer label = {0};
    buffer_append(&label, LABEL_MAGIC, strlen(LABEL_MAGIC));
    buffer_append_u64(&label, size);
    buffer_append(&label, key, strlen(key) + 1);
    buffer_append(&label, path, strlen(path) + 1);
    if (label.count > MAX_PAYLOAD)
        return true;
    struct perf_event_header header = {.type = PERF_TOOL_EVENT_TYPE};
    for (; label.count % 8; header.misc++)
        buffer_append_u8(&label, 0);
    header.size = (uint16_t)(sizeof header + label.count);
    return write_bytes(writer, &header, sizeof header, error) &&
           write_bytes(writer, label.items, label.count, error);
}

bool archive_add(struct archive_writer *writer, const char *key, const char *path,
                 struct bytes contents, struct error *error)
{
    if (archive_find(&writer->written, key))
        return true;
    if (!write_label(writer, key, path, contents.size, error))
        return false;
    const uint64_t offset = writer->size;
    if (!write_compressed(writer, contents, error))
        return false;
    list_member(&writer->written,
                (struct archive_member){key, path, offset, writer->size - offset, contents.size});
    writer->expanded_size += contents.size;
    return true;
}

bool archive_finish(struct archive_writer *writer, struct error *error)
{
    AUTO_BUFFER byte_buffer index = {0};
    vec_foreach (member, &writer->written.members) {
        buffer_append_u64(&index, member->offset);
        buffer_append_u64(&index, member->stored_size);
        buffer_append_u64(&index, member->size);
        buffer_append(&index, member->key, strlen(member->key) + 1);
        buffer_append(&index, member->path, strlen(member->path) + 1);
    }
    if (!write_label(writer, "", "", index.count, error))
        return false;
    struct footer footer = {.header = {.type = PERF_TOOL_EVENT_TYPE, .size = sizeof footer},
                            .index_offset = writer->size,
                            .index_size = index.count};
    if (!write_compressed(writer, buffer_bytes(&index), error))
        return false;
    footer.archive_size = writer->size + sizeof footer;
    memcpy(footer.magic, ARCHIVE_MAGIC, sizeof footer.magic);
    return write_bytes(writer, &footer, sizeof footer, error);
}
