#include "sampler/output/reserve.h"

#include "core/base/file.h"
#include "core/base/string_pool.h"
#include "core/base/text.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_OPEN_FILES = 512
};

static const uint64_t MAX_COPY_SIZE = 32 * MIB;
static const uint64_t MAX_COPIED_BYTES = 128 * MIB;

struct held_binary {
    const char *path;
    struct build_id build_id;
    struct stat status;
    int fd; /* or -1 if it is copied */
    uint64_t copy_offset;
};

struct reserve {
    VEC(struct held_binary) binaries;
    struct string_pool paths;
    size_t open_count;
    size_t next;
    int copies_fd;
    uint64_t copied_bytes;
    uint64_t room; /* for copies */
};

static uint64_t limit_of(unsigned resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : 0;
}

struct reserve *reserve_create(void)
{
    struct reserve *reserve = xmalloc(sizeof *reserve);
    *reserve =
        (struct reserve){.copies_fd = -1, .room = MIN_OF(MAX_COPIED_BYTES, limit_of(RLIMIT_FSIZE))};
    return reserve;
}

void reserve_destroy(struct reserve *reserve)
{
    vec_foreach (binary, &reserve->binaries)
        close_indirect(&binary->fd);
    close_indirect(&reserve->copies_fd);
    vec_free(&reserve->binaries);
    string_pool_free(&reserve->paths);
    free(reserve);
}

static bool is_packaged(const char *path)
{
    static const char *const folders[] = {"/usr/",  "/lib/", "/lib64/", "/bin/",
                                          "/sbin/", "/nix/", "/snap/"};
    for (size_t i = 0; i < ARRAY_COUNT(folders); i++)
        if (text_starts_with(path, folders[i]))
            return !text_starts_with(path, "/usr/local/") && !text_starts_with(path, "/usr/src/");
    return false;
}

static bool has_same_contents(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           timespec_ns(a->st_mtim) == timespec_ns(b->st_mtim);
}

static bool copy(struct reserve *reserve, struct held_binary *binary, struct bytes contents)
{
    if (is_packaged(binary->path) || contents.size > MIN_OF(MAX_COPY_SIZE, reserve->room))
        return false;
    struct error ignored;
    if (reserve->copies_fd < 0)
        reserve->copies_fd = file_open_temporary(&ignored);
    binary->copy_offset = reserve->copied_bytes;
    if (reserve->copies_fd < 0 || !file_write_all(reserve->copies_fd, contents)) {
        reserve->room = 0;
        return false;
    }
    reserve->copied_bytes += contents.size;
    reserve->room -= contents.size;
    return true;
}

/* An open file keeps its file system from being unmounted, which the program may want to do. */
static bool stays_mounted(const struct stat *file)
{
    static const char *const folders[] = {"/", "/usr", "."};
    struct stat folder;
    for (size_t i = 0; i < ARRAY_COUNT(folders); i++)
        if (stat(folders[i], &folder) == 0 && folder.st_dev == file->st_dev)
            return true;
    return false;
}

static bool hold_open(struct reserve *reserve, struct held_binary *binary)
{
    if (reserve->open_count == MAX_OPEN_FILES || !stays_mounted(&binary->status))
        return false;
    struct error ignored;
    binary->fd = file_open_regular(binary->path, &ignored);
    /* Half of the descriptors are left to the rest of the recorder. */
    if (binary->fd < 0 || (uint64_t)binary->fd > limit_of(RLIMIT_NOFILE) / 2) {
        close_indirect(&binary->fd);
        return false;
    }
    reserve->open_count++;
    return true;
}

void reserve_add(struct reserve *reserve, const char *path, const struct elf_image *image)
{
    struct held_binary binary = {
        .path = string_pool_intern(&reserve->paths, path), .build_id = image->build_id, .fd = -1};
    if (stat(path, &binary.status) != 0)
        binary.status = (struct stat){0};
    if (copy(reserve, &binary, image->contents))
        binary.status.st_size = (off_t)image->contents.size;
    else if (!hold_open(reserve, &binary))
        return;
    vec_push(&reserve->binaries, binary);
}

static bool is_in_place(const struct held_binary *binary)
{
    struct stat status;
    if (stat(binary->path, &status) == 0 && has_same_contents(&status, &binary->status) &&
        timespec_ns(status.st_ctim) == timespec_ns(binary->status.st_ctim))
        return true;
    struct error ignored;
    struct elf_image *image = binary->build_id.size ? elf_image_open(binary->path, &ignored) : NULL;
    const bool is_same_build = image && build_id_equal(&image->build_id, &binary->build_id) &&
                               image->contents.size == (uint64_t)binary->status.st_size;
    elf_image_close(image);
    return is_same_build;
}

static struct elf_image *recover(const struct reserve *reserve, const struct held_binary *binary)
{
    struct error ignored;
    if (binary->fd < 0) {
        AUTO_BUFFER byte_buffer contents = {0};
        vec_resize(&contents, (size_t)binary->status.st_size);
        const ssize_t size =
            pread(reserve->copies_fd, contents.items, contents.count, (off_t)binary->copy_offset);
        return size == binary->status.st_size
                   ? elf_image_from_buffer(binary->path, &contents, &ignored)
                   : NULL;
    }
    struct stat status;
    if (fstat(binary->fd, &status) != 0 || !has_same_contents(&status, &binary->status))
        return NULL;
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", binary->fd);
    struct elf_image *image = elf_image_open(link, &ignored);
    if (image) {
        free(image->path);
        image->path = xstrdup(binary->path);
    }
    return image;
}

struct elf_image *reserve_next_lost(struct reserve *reserve)
{
    struct elf_image *image = NULL;
    while (!image && reserve->next < reserve->binaries.count) {
        const struct held_binary *binary = &reserve->binaries.items[reserve->next++];
        image = is_in_place(binary) ? NULL : recover(reserve, binary);
    }
    return image;
}
