#include "formats/perf/copy.h"

#include "core/base/cursor.h"
#include "core/base/file.h"
#include "formats/perf/merge.h"
#include "formats/perf/writer.h"

#include <errno.h>

static const size_t ROUND_SIZE = MIB;

static bool copy_bytes(const struct perf_file *file, int fd)
{
    const struct bytes all = file->contents;
    const struct bytes stored = file->sections[PERF_FEATURE_COMPRESSED];
    struct perf_compression section;
    if (stored.size < sizeof section)
        return file_write_all(fd, all);
    memcpy(&section, stored.data, sizeof section);
    section.buffer_size = (uint32_t)align_up(section.buffer_size, PERF_COMPRESSION_BUFFER_UNIT);
    struct cursor rest = cursor_over(all);
    const struct bytes before = cursor_bytes(&rest, (size_t)(stored.data - all.data));
    cursor_skip(&rest, sizeof section);
    return file_write_all(fd, before) &&
           file_write_all(fd, (struct bytes){(const uint8_t *)&section, sizeof section}) &&
           file_write_all(fd, cursor_rest(&rest));
}

struct copier {
    struct perf_writer *writer;
    bool compresses;
    byte_buffer round; /* the kernel's records, not yet written */
};

static bool write_round(struct copier *copier, struct error *error)
{
    const struct bytes records = buffer_bytes(&copier->round);
    copier->round.count = 0;
    return records.size == 0 ||
           ((copier->compresses ? perf_writer_add_compressed(copier->writer, records, error)
                                : perf_writer_add_plain(copier->writer, records, error)) &&
            perf_writer_finish_round(copier->writer, error));
}

static bool copy_record(struct copier *copier, const struct perf_record *record,
                        struct error *error)
{
    if (record->type < PERF_TOOL_RECORD_FIRST) {
        buffer_append(&copier->round, record->bytes.data, record->bytes.size);
        return copier->round.count < ROUND_SIZE || write_round(copier, error);
    }
    struct perf_auxtrace head;
    if (record->type != PERF_TOOL_AUXTRACE)
        return perf_writer_add_plain(copier->writer, record->bytes, error);
    return !perf_auxtrace_parse(record->bytes, &head) ||
           perf_writer_add_trace(copier->writer, head, record->payload, error);
}

/* Each part is a zstd stream of its own, so even their compressed records cannot stay as they are.
 */
static bool merge_parts(struct perf_file *file, struct perf_writer *writer, struct notices *notices,
                        struct error *error)
{
    struct copier copier = {writer, .compresses = file->sections[PERF_FEATURE_COMPRESSED].size > 0};
    struct perf_reader *reader = perf_reader_create(file, notices);
    struct perf_merge *merge = perf_merge_create(reader, file, NULL, notices);
    bool is_written = true;
    for (const struct perf_timed_record *timed; is_written && (timed = perf_merge_next(merge));)
        is_written = copy_record(&copier, &timed->record, error);
    is_written = is_written && write_round(&copier, error);
    perf_merge_destroy(merge);
    perf_reader_destroy(reader);
    buffer_free(&copier.round);
    return is_written;
}

bool perf_file_copy(struct perf_file *file, int fd, uint64_t *size, struct notices *notices,
                    struct error *error)
{
    *size = file->contents.size;
    if (file->parts.count == 0)
        return copy_bytes(file, fd) || error_set_errno(error, errno, "write failed");
    struct perf_writer *writer = perf_writer_create(fd, &file->metadata, error);
    if (!writer)
        return false;
    perf_writer_keep_sections(writer, file->sections);
    const bool is_written =
        merge_parts(file, writer, notices, error) && perf_writer_finish(writer, error);
    *size = perf_writer_file_size(writer);
    perf_writer_destroy(writer);
    return is_written;
}
