#include "formats/perf/file.h"

#include "core/base/cursor.h"
#include "core/base/file.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "formats/perf/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

static struct cursor section_cursor(const struct perf_file *file, struct perf_section section)
{
    struct cursor cursor = cursor_at(file->contents, section.file_offset);
    return cursor_split(&cursor, section.size);
}

static bool check_magic(struct bytes contents, struct error *error)
{
    char magic[9] = {0};
    struct cursor cursor = cursor_over(contents);
    cursor_copy(&cursor, magic, 8);
    if (text_equal(magic, PERF_FILE_MAGIC))
        return true;
    if (text_equal(magic, "2ELIFREP"))
        return error_set(error, ERROR_UNSUPPORTED,
                         "it was recorded on a big-endian machine, which tracer does not support");
    if (text_equal(magic, "PERFFILE"))
        return error_set(error, ERROR_UNSUPPORTED,
                         "it has version 1 of the perf.data format, which tracer does not support");
    return error_set(error, ERROR_FORMAT, "%s; make one with 'tracer record -- PROGRAM'",
                     contents.size ? "not a recording (it lacks the perf.data signature)"
                                   : "not a recording (it is empty)");
}

static bool read_attributes(struct perf_file *file, const struct perf_file_header *header,
                            struct error *error)
{
    struct cursor entries = section_cursor(file, header->attrs);
    const uint64_t entry_size = header->attr_entry_size;
    if (entries.failed || entry_size < PERF_ATTR_SIZE_VER0 + sizeof(struct perf_section) ||
        entries.size < entry_size || entries.size / entry_size > MAX_EVENTS)
        return error_set(error, ERROR_FORMAT,
                         "its list of events, at offset %" PRIu64 ", is damaged or cut off",
                         header->attrs.file_offset);
    /* Sound ID sections do not overlap, so together they are smaller than the file. */
    uint64_t id_bytes_left = file->contents.size;
    while (cursor_remaining(&entries) >= entry_size) {
        struct perf_section id_section;
        struct perf_event_info event =
            perf_event_from_attr(cursor_bytes(&entries, entry_size - sizeof id_section));
        cursor_copy(&entries, &id_section, sizeof id_section);
        struct cursor ids = section_cursor(file, id_section);
        if (ids.failed || __builtin_sub_overflow(id_bytes_left, ids.size, &id_bytes_left))
            return error_set(error, ERROR_FORMAT,
                             "its event IDs, at offset %" PRIu64 ", are damaged or cut off",
                             id_section.file_offset);
        while (cursor_remaining(&ids) >= sizeof(uint64_t))
            vec_push(&event.ids, cursor_u64(&ids));
        vec_push(&file->metadata.events, event);
    }
    return true;
}

/* Damaged extras cost only their contents; a newer version is an error. */
static bool read_extras(struct perf_file *file, struct bytes bytes, struct notices *notices,
                        struct error *error)
{
    if (!perf_extras_present(bytes) || perf_extras_decode(&file->metadata, bytes, error))
        return true;
    if (error->kind == ERROR_UNSUPPORTED)
        return false;
    notices_add(notices, "%s: at offset %td, %s", file->name, bytes.data - file->contents.data,
                error->message);
    return true;
}

static bool read_features(struct perf_file *file, const struct perf_file_header *header,
                          struct notices *notices, struct error *error)
{
    struct cursor table = cursor_at(file->contents, file->data_end);
    for (uint32_t feature = 0; feature < PERF_FEATURE_LIMIT; feature++) {
        if (!(header->feature_bits[feature / 64] >> (feature % 64) & 1))
            continue;
        struct perf_section section;
        cursor_copy(&table, &section, sizeof section);
        struct cursor cursor = section_cursor(file, section);
        const struct bytes bytes = cursor_rest(&cursor);
        file->sections[feature] = bytes;
        if (table.failed || cursor.failed)
            notices_add(notices,
                        "%s: the descriptions after offset %" PRIu64
                        " are cut off; some names may be missing",
                        file->name, file->data_end);
        else if (!perf_metadata_decode(&file->metadata, feature, bytes))
            notices_add(notices, "%s: section %u, at offset %" PRIu64 ", is damaged", file->name,
                        feature, section.file_offset);
        if (feature == PERF_FEATURE_TRACER_EXTRAS && !read_extras(file, bytes, notices, error))
            return false;
    }
    return true;
}

static bool read_header(struct perf_file *file, struct notices *notices, struct error *error)
{
    if (!check_magic(file->contents, error))
        return false;
    file->data_end = file->contents.size;
    if (bytes_u64_at(file->contents, 1) == PERF_PIPE_HEADER_SIZE) {
        file->data_start = PERF_PIPE_HEADER_SIZE;
        return true;
    }
    struct perf_file_header header;
    struct cursor cursor = cursor_over(file->contents);
    cursor_copy(&cursor, &header, sizeof header);
    if (cursor.failed || header.size < sizeof header || header.data.file_offset > file->data_end)
        return error_set(error, ERROR_FORMAT, "its header is damaged or cut off");
    const struct bytes extras = cursor_rest(&cursor);
    if (!read_attributes(file, &header, error) || !read_extras(file, extras, notices, error))
        return false;
    if (perf_extras_present(extras))
        header.feature_bits[PERF_FEATURE_TRACER_EXTRAS / 64] |=
            UINT64_C(1) << (PERF_FEATURE_TRACER_EXTRAS % 64);

    file->data_start = header.data.file_offset;
    file->is_incomplete = header.data.size == 0 || section_cursor(file, header.data).failed;
    if (file->is_incomplete) {
        notices_add(notices, "%s %s; reading the complete records in its %zu bytes", file->name,
                    header.data.size ? "is cut off"
                                     : "is unfinished (its recorder is running, or was killed)",
                    file->contents.size);
        return true;
    }
    file->data_end = file->data_start + header.data.size;
    return read_features(file, &header, notices, error);
}

/* The archive is set aside, so that what precedes it reads as it did before packing. */
static void open_archive(struct perf_file *file, struct notices *notices)
{
    struct archive *archive = &file->metadata.archive;
    const bool is_sound = archive_open(archive, file->contents);
    if (archive->is_cut_off)
        notices_add(notices,
                    "%s is cut off within its packed files, of which %zu %s whole; the others "
                    "are looked for on this machine",
                    file->name, archive->members.count, archive->members.count == 1 ? "is" : "are");
    else if (!is_sound)
        notices_add(notices, "%s: the list of its packed files is damaged", file->name);
    file->contents.size -= archive->bytes.size;
}

static bool read_packed_extras(struct perf_file *file, struct notices *notices, struct error *error)
{
    struct perf_metadata *metadata = &file->metadata;
    const struct archive_member *member = archive_find(&metadata->archive, PACKED_EXTRAS_KEY);
    metadata->is_packed = member && !metadata->archive.is_cut_off;
    AUTO_BUFFER byte_buffer block = {0};
    if (!member || (archive_read(&metadata->archive, member, &block, error) &&
                    perf_extras_decode(metadata, buffer_bytes(&block), error)))
        return true;
    if (error->kind != ERROR_UNSUPPORTED)
        notices_add(notices, "%s: %s", file->name, error->message);
    return error->kind != ERROR_UNSUPPORTED;
}

bool perf_file_parse(struct perf_file *file, const char *name, struct bytes contents,
                     struct notices *notices, struct error *error)
{
    *file = (struct perf_file){.name = name, .contents = contents};
    open_archive(file, notices);
    return (read_header(file, notices, error) && read_packed_extras(file, notices, error)) ||
           error_prefix(error, "cannot read %s", name);
}

/* A stream goes to a nameless file first, since parts of a recording are read out of order. */
static bool map_stream(int input, const char *name, struct bytes *contents, struct error *error)
{
    AUTO_CLOSE const int copy = file_open_temporary(error);
    if (copy < 0)
        return error_prefix(error, "cannot make a temporary copy of %s", name);
    AUTO_FREE uint8_t *block = xmalloc(MIB);
    for (bool first = true;; first = false) {
        const ssize_t got = read(input, block, MIB);
        if (got < 0)
            return error_set_errno(error, errno, "cannot read %s", name);
        const struct bytes bytes = {block, (size_t)got};
        if (!file_write_all(copy, bytes))
            return error_set_errno(error, errno, "cannot make a temporary copy of %s", name);
        /* Other input may never end, and the caller will refuse it by its start. */
        if (got == 0 || (first && bytes.size >= 8 && !check_magic(bytes, error)))
            return file_map(copy, name, contents, error);
    }
}

static bool map_input(int fd, const char *name, struct bytes *contents, struct error *error)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_set_errno(error, errno, "cannot read %s", name);
    if (isatty(fd))
        return error_set(error, ERROR_FORMAT, "cannot read %s: it is a terminal", name);
    return S_ISREG(status.st_mode) ? file_map(fd, name, contents, error)
                                   : map_stream(fd, name, contents, error);
}

static bool read_descriptor(struct perf_file *file, int fd, const char *name,
                            struct notices *notices, struct error *error)
{
    struct bytes contents = {0};
    if (!map_input(fd, name, &contents, error))
        return false;
    const bool parsed = perf_file_parse(file, name, contents, notices, error);
    file->is_mapped = true;
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        file->metadata.finished_wall_ns = timespec_ns(status.st_mtim);
    return parsed;
}

static bool open_directory(struct perf_file *file, const char *path, struct notices *notices,
                           struct error *error)
{
    AUTO_FREE char *head = xasprintf("%s/" PERF_DIRECTORY_HEAD, path);
    AUTO_CLOSE const int fd = file_open_regular(head, error);
    if (fd < 0 && error->errno_value == ENOENT)
        return error_set(
            error, ERROR_FORMAT,
            "cannot read %s: it is a directory, and lacks the file '" PERF_DIRECTORY_HEAD
            "' that perf's directories have",
            path);
    return fd >= 0 && read_descriptor(file, fd, path, notices, error) &&
           (perf_directory_read(file, path, notices, error) ||
            error_prefix(error, "cannot read %s", path));
}

bool perf_file_open(struct perf_file *file, const char *path, struct notices *notices,
                    struct error *error)
{
    *file = (struct perf_file){0};
    const bool is_stdin = text_equal(path, "-");
    struct stat status;
    if (!is_stdin && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return open_directory(file, path, notices, error);
    const char *name = is_stdin ? "standard input" : path;
    AUTO_CLOSE const int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set_errno(error, errno, "cannot open %s", name);
    return read_descriptor(file, fd, name, notices, error) &&
           (!file->metadata.directory_version ||
            error_set(error, ERROR_FORMAT,
                      "cannot read %s: it is only the header of a recording by 'perf record "
                      "--threads'; name the directory that it is in",
                      name));
}

void perf_file_close(struct perf_file *file)
{
    file->contents.size += file->metadata.archive.bytes.size;
    if (file->is_mapped)
        file_unmap(&file->contents);
    vec_foreach (part, &file->parts)
        file_unmap(&part->contents);
    vec_free(&file->parts);
    perf_metadata_free(&file->metadata);
    *file = (struct perf_file){0};
}
