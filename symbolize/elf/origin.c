#include "symbolize/elf/origin.h"

#include "core/base/file.h"
#include "core/base/text.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#define DELETED_MARK " (deleted)"
#define OVERRULE "; --symfs DIR names a copy to trust"

size_t mapped_path_length(const char *path)
{
    return strlen(path) - (text_ends_with(path, DELETED_MARK) ? strlen(DELETED_MARK) : 0);
}

bool is_memfd_path(const char *path)
{
    return text_starts_with(path, "/memfd:");
}

struct mapped_file mapped_file_of(const struct perf_metadata *metadata,
                                  const struct perf_mmap *mmap, uint64_t time)
{
    struct mapped_file file = {.path = xstrndup(mmap->path, mapped_path_length(mmap->path)),
                               .build_id = mmap->build_id};
    if (file.build_id.size)
        return file;
    const struct file_stamp *stamp = stamps_find(&metadata->stamps, file.path, mmap->inode, time);
    if (!stamp)
        file.origin = (struct file_origin){
            .was_replaced = !text_equal(file.path, mmap->path),
            .is_unstamped = true,
            .device = makedev(mmap->device_major, mmap->device_minor),
            .inode = mmap->inode,
            .generation = mmap->inode_generation,
        };
    else if (stamp->kind == STAMP_BUILD_ID)
        file.build_id = stamp->id;
    else if (stamp->kind == STAMP_CHECKSUM)
        file.origin.checksum = stamp->id;
    else
        file.origin.was_replaced = true;
    return file;
}

/* Mappings that were read from /proc have none. */
static bool generations_differ(uint64_t a, uint64_t b)
{
    return a && b && (uint32_t)a != (uint32_t)b;
}

bool file_origin_equal(const struct file_origin *a, const struct file_origin *b)
{
    return build_id_equal(&a->checksum, &b->checksum) && a->was_replaced == b->was_replaced &&
           a->is_unstamped == b->is_unstamped && a->inode == b->inode &&
           !generations_differ(a->generation, b->generation);
}

bool recorded_on_this_host(const struct perf_metadata *metadata)
{
    struct utsname host;
    return !metadata->hostname ||
           (uname(&host) == 0 && text_equal(metadata->hostname, host.nodename));
}

/* A linker removes its output first, and the new file often gets the old one's inode. */
static bool has_other_inode(const struct file_origin *origin, int fd, const struct stat *status)
{
    long generation = 0;
    return origin->inode && (origin->inode != status->st_ino ||
                             (ioctl(fd, FS_IOC_GETVERSION, &generation) == 0 &&
                              generations_differ(origin->generation, (uint64_t)generation)));
}

bool file_origin_allows(const struct file_origin *origin, const struct perf_metadata *metadata,
                        const char *path, bool is_listed, struct error *error)
{
    AUTO_CLOSE const int fd = file_open_regular(path, error);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return false;
    const uint64_t finished = metadata->finished_wall_ns ? metadata->finished_wall_ns : UINT64_MAX;
    if (is_listed)
        return !recorded_on_this_host(metadata) || origin->device != status.st_dev ||
               timespec_ns(status.st_ctim) > finished || !has_other_inode(origin, fd, &status) ||
               error_set(error, ERROR_FORMAT, "%s was replaced while it was recorded" OVERRULE,
                         path);
    if (!recorded_on_this_host(metadata))
        return error_set(
            error, ERROR_FORMAT,
            "the recording is from another machine and has no build ID for %s" OVERRULE, path);
    return (timespec_ns(status.st_mtim) <= finished && !has_other_inode(origin, fd, &status)) ||
           error_set(error, ERROR_FORMAT, "%s has changed since it was recorded" OVERRULE, path);
}
