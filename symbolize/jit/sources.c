#include "symbolize/jit/sources.h"

#include "core/base/file.h"
#include "core/base/limits.h"
#include "core/base/text.h"
#include "formats/perf/reader.h"
#include "symbolize/elf/origin.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

static const size_t MAX_TOTAL_SIZE = 2048 * MIB;

static bool add_piece(struct jit_file *file, const struct jit_piece *piece)
{
    if (piece->file_offset != file->contents.count || piece->file_offset >= JIT_MAX_FILE_SIZE ||
        !jit_piece_expand(piece, &file->contents))
        return false;
    vec_push(&file->growth, (struct jit_growth){piece->file_offset, piece->written_after});
    return true;
}

/* What another command of perf's has written may have come from tracer. */
static bool is_straight_from_perf(const struct perf_file *recording)
{
    const struct perf_metadata *metadata = &recording->metadata;
    return metadata->recorder_version && !text_starts_with(metadata->recorder_version, "tracer") &&
           !metadata->is_packed && metadata->command_line.count > 1 &&
           text_equal(metadata->command_line.items[1], "record");
}

void jit_files_from_recording(struct perf_file *recording, jit_file_list *files,
                              struct notices *notices)
{
    if (is_straight_from_perf(recording))
        return;
    struct notices said_again_later = {0};
    struct perf_reader *reader = perf_reader_create(recording, &said_again_later);
    struct id_map file_by_number = {0};
    const uint64_t allowance = expansion_allowance(recording->contents.size);
    const uint64_t size_limit = MIN_OF(allowance, MAX_TOTAL_SIZE);
    size_t total_size = 0;
    struct jit_piece piece;
    for (struct perf_record record; perf_reader_next_stored(reader, &record);) {
        if (!jit_piece_parse(record.bytes, &piece))
            continue;
        if (id_map_get(&file_by_number, piece.file_number) == NO_ID) {
            id_map_put(&file_by_number, piece.file_number, (uint32_t)files->count);
            vec_push(files, jit_file_create(piece.format, piece.pid, piece.path));
            (*vec_last(files))->process_time = piece.process_time;
        }
        struct jit_file *file = files->items[id_map_get(&file_by_number, piece.file_number)];
        if (file->has_gap)
            continue;
        file->has_gap = total_size >= size_limit || !add_piece(file, &piece);
        if (file->has_gap)
            notices_add(notices,
                        "%s: its copy of %s is damaged or too large at offset %" PRIu64
                        "; the part before is used",
                        recording->name, file->path, record.file_offset);
        else
            total_size += file->contents.count - piece.file_offset;
    }
    id_map_free(&file_by_number);
    perf_reader_destroy(reader);
    notices_free(&said_again_later);
}

bool jit_files_may_be_on_disk(const struct perf_file *recording)
{
    const char *recorder = recording->metadata.recorder_version;
    return recording->is_incomplete || !recorder || !text_starts_with(recorder, "tracer");
}

static bool check_status(const struct stat *status, const u32_vec *owners, struct error *error)
{
    if (S_ISLNK(status->st_mode))
        return error_set(error, ERROR_FORMAT, "it is a symbolic link");
    if (!S_ISREG(status->st_mode))
        return error_set(error, ERROR_FORMAT, "it is not a regular file");
    if (status->st_nlink > 1)
        return error_set(error, ERROR_FORMAT, "it is a hard link to another file");
    vec_foreach (owner, owners)
        if (*owner == status->st_uid)
            return true;
    return error_set(error, ERROR_FORMAT, "it belongs to another user (%u)", status->st_uid);
}

int jit_file_open_trusted(int folder_fd, const char *name, const u32_vec *owners,
                          struct error *error)
{
    /* Checked before opening too, because opening a device can have effects of its own. */
    struct stat status;
    if (fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        error_set_errno(error, errno, "it cannot be found");
        return -1;
    }
    if (!check_status(&status, owners, error))
        return -1;
    const int fd =
        openat(folder_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0 && fstat(fd, &status) == 0) {
        if (check_status(&status, owners, error))
            return fd;
    } else {
        error_set(error, ERROR_FORMAT, "it cannot be opened: %s", strerror(errno));
    }
    close_indirect(&fd);
    return -1;
}

/* A recording does not say whose its programs were, so these users stand in. */
static u32_vec trusted_owners(const struct perf_file *recording)
{
    u32_vec owners = {0};
    vec_push(&owners, 0);
    vec_push(&owners, geteuid());
    struct stat status;
    if (stat(recording->name, &status) == 0)
        vec_push(&owners, status.st_uid);
    return owners;
}

static bool read_trusted(const char *path, const struct perf_file *recording, byte_buffer *contents,
                         struct notices *notices)
{
    u32_vec owners = trusted_owners(recording);
    struct error error;
    AUTO_CLOSE const int fd = jit_file_open_trusted(AT_FDCWD, path, &owners, &error);
    vec_free(&owners);
    if (fd < 0 && error.kind != ERROR_SYSTEM)
        notices_add(notices, "%s is not read: %s", path, error.message);
    for (ssize_t got = fd >= 0; got > 0 && contents->count < JIT_MAX_FILE_SIZE;) {
        vec_reserve(contents, contents->count + MIB);
        got = TEMP_FAILURE_RETRY(read(fd, contents->items + contents->count, MIB));
        contents->count += (size_t)MAX_OF(got, 0);
    }
    if (contents->count >= JIT_MAX_FILE_SIZE)
        notices_add(notices, "only the first %zu MiB of %s are used", JIT_MAX_FILE_SIZE / MIB,
                    path);
    return fd >= 0;
}

char *jit_archive_key(const char *path)
{
    return xasprintf("generated code %s", path);
}

static bool find_packed(const char *path, const struct archive *archive, byte_buffer *contents,
                        struct notices *notices)
{
    AUTO_FREE char *key = jit_archive_key(path);
    const struct archive_member *member = archive_find(archive, key);
    struct error error;
    if (!member || archive_read(archive, member, contents, &error))
        return member != NULL;
    notices_add(notices, "%s", error.message);
    contents->count = 0;
    return false;
}

static bool find_on_disk(const char *path, const struct perf_file *recording, const char *symfs,
                         byte_buffer *contents, struct notices *notices)
{
    if (find_packed(path, &recording->metadata.archive, contents, notices))
        return true;
    if (symfs) {
        AUTO_FREE char *whole = xasprintf("%s/%s", symfs, path);
        AUTO_FREE char *base = xasprintf("%s/%s", symfs, path_base_name(path));
        if (read_trusted(whole, recording, contents, notices) ||
            read_trusted(base, recording, contents, notices))
            return true;
    }
    /* On another machine, a file of that name is about some other process. */
    return !recording->metadata.is_packed && recorded_on_this_host(&recording->metadata) &&
           read_trusted(path, recording, contents, notices);
}

bool jit_file_complete_from_disk(struct jit_file *file, const struct perf_file *recording,
                                 const char *symfs, struct notices *notices)
{
    AUTO_BUFFER byte_buffer found = {0};
    const byte_buffer known = file->contents;
    if (file->format == JIT_READ || !find_on_disk(file->path, recording, symfs, &found, notices) ||
        found.count <= known.count ||
        (known.count && memcmp(found.items, known.items, known.count) != 0))
        return false;
    file->contents = found;
    found = known;
    return true;
}
