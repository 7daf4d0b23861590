#include "core/base/user_cache.h"

#include "core/base/cursor.h"
#include "core/base/file.h"
#include "core/base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* It marks the files that may be removed. Each ends with a CRC-32 of the rest. */
#define NAME_PREFIX "index-"

static const size_t MAX_FILE_SIZE = USER_CACHE_SIZE / 4;

/* Under sudo, HOME may be another user's, who could neither trust nor remove what root leaves. */
static int open_own_folder(int parent, const char *name, bool creates)
{
    if (creates)
        mkdirat(parent, name, 0700);
    const int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_uid == geteuid())
        return fd;
    close_indirect(&fd);
    return -1;
}

static int open_cache_home(bool creates)
{
    const char *chosen = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    AUTO_FREE char *path = chosen && *chosen == '/' ? xstrdup(chosen)
                           : home && *home == '/'   ? xasprintf("%s/.cache", home)
                                                    : NULL;
    const int existing = path ? open_own_folder(AT_FDCWD, path, false) : -1;
    if (existing >= 0 || !path || !creates)
        return existing;
    for (size_t end = strlen(path); end > 1 && path[end - 1] == '/';)
        path[--end] = '\0';
    const char *name = path_base_name(path);
    AUTO_FREE char *above = xstrndup(path, (size_t)(name - path));
    AUTO_CLOSE const int parent = open_own_folder(AT_FDCWD, above, false);
    return parent < 0 ? -1 : open_own_folder(parent, name, true);
}

static int open_cache(bool creates)
{
    const char *refusal = getenv("TRACER_NO_CACHE");
    AUTO_CLOSE const int home = refusal && *refusal ? -1 : open_cache_home(creates);
    const int fd = home < 0 ? -1 : open_own_folder(home, "tracer", creates);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && !(status.st_mode & (S_IWGRP | S_IWOTH)))
        return fd;
    close_indirect(&fd);
    return -1;
}

bool user_cache_is_on(void)
{
    AUTO_CLOSE const int folder = open_cache(true);
    return folder >= 0;
}

/* It is read, not mapped, as another process may shorten it. */
static bool read_checked(int fd, byte_buffer *contents)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
        (size_t)status.st_size < sizeof(uint32_t) || (size_t)status.st_size > MAX_FILE_SIZE)
        return false;
    vec_reserve(contents, (size_t)status.st_size);
    if (read(fd, contents->items, (size_t)status.st_size) != status.st_size)
        return false;
    struct cursor cursor = cursor_over((struct bytes){contents->items, (size_t)status.st_size});
    const struct bytes stored = cursor_bytes(&cursor, cursor.size - sizeof(uint32_t));
    contents->count = stored.size;
    return cursor_u32(&cursor) == libdeflate_crc32(0, stored.data, stored.size);
}

bool user_cache_load(const char *name, byte_buffer *contents)
{
    AUTO_CLOSE const int folder = open_cache(false);
    AUTO_FREE char *file = xasprintf(NAME_PREFIX "%s", name);
    AUTO_CLOSE const int fd =
        folder < 0 ? -1 : openat(folder, file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || !read_checked(fd, contents)) {
        buffer_free(contents);
        return false;
    }
    futimens(fd, NULL);
    return true;
}

struct cached_file {
    char *name;
    uint64_t used_ns;
    uint64_t size;
};

static int compare_newest_first(const void *left, const void *right)
{
    const struct cached_file *a = left;
    const struct cached_file *b = right;
    return COMPARE(b->used_ns, a->used_ns);
}

/* What a killed writer has left grows old, and goes like the rest. */
static void make_room(int folder, uint64_t needed)
{
    const int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fdopendir(fd);
    if (!listing) {
        close_indirect(&fd);
        return;
    }
    VEC(struct cached_file) files = {0};
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (text_starts_with(entry->d_name, NAME_PREFIX) &&
            fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            vec_push(&files,
                     (struct cached_file){xstrdup(entry->d_name), timespec_ns(status.st_mtim),
                                          (uint64_t)status.st_size});
    closedir(listing);
    vec_sort(&files, compare_newest_first);
    vec_foreach (file, &files) {
        needed += MIN_OF(file->size, USER_CACHE_SIZE);
        if (needed > USER_CACHE_SIZE)
            unlinkat(folder, file->name, 0);
        free(file->name);
    }
    vec_free(&files);
}

static bool write_checked(int fd, const struct bytes *parts, size_t part_count)
{
    uint32_t checksum = 0;
    for (size_t i = 0; i < part_count; i++) {
        if (parts[i].size)
            checksum = libdeflate_crc32(checksum, parts[i].data, parts[i].size);
        if (!file_write_all(fd, parts[i]))
            return false;
    }
    return file_write_all(fd, (struct bytes){(const uint8_t *)&checksum, sizeof checksum});
}

void user_cache_store(const char *name, const struct bytes *parts, size_t part_count)
{
    size_t size = sizeof(uint32_t);
    for (size_t i = 0; i < part_count; i++)
        size += parts[i].size;
    /* Passing the limit of `ulimit -f` would end the process. */
    struct rlimit limit;
    if (size > MAX_FILE_SIZE || getrlimit(RLIMIT_FSIZE, &limit) != 0 || size > limit.rlim_cur)
        return;
    AUTO_CLOSE const int folder = open_cache(true);
    if (folder < 0)
        return;
    make_room(folder, size);
    AUTO_FREE char *file = xasprintf(NAME_PREFIX "%s", name);
    AUTO_FREE char *partial = xasprintf("%s.%d", file, (int)gettid());
    AUTO_CLOSE const int fd =
        openat(folder, partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || !write_checked(fd, parts, part_count) ||
        renameat(folder, partial, folder, file) != 0)
        unlinkat(folder, partial, 0);
}
