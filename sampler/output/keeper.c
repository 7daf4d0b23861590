#include "sampler/output/keeper.h"

#include "core/base/file.h"
#include "core/base/text.h"
#include "sampler/kernel.h"
#include "sampler/output/reserve.h"
#include "sampler/output/salvage.h"
#include "sampler/output/spool.h"
#include "sampler/runtimes/memory.h"
#include "symbolize/elf/parts.h"
#include "symbolize/machine/address_space.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum {
    REMEMBERED_PROCESSES = 8,
    MAX_DESCRIPTORS = 4096, /* of a process, that are looked at */
};

/* Recording all CPUs of a busy host can meet any number of containers. */
static const uint64_t MAX_KEPT_BYTES = 1024 * MIB;

struct keeper {
    struct perf_metadata *metadata;
    struct notices *notices;
    uint64_t started_wall_ns;
    struct id_map settled_builds; /* by a hash of the path and the build ID */
    struct id_map stamp_by_state; /* by a hash of the path and the file's status */
    VEC(struct file_stamp) known;
    struct string_pool kept_keys;
    uint64_t kept_bytes;
    struct reserve *reserve;
    /* Processes that have supplied a file, and so may have those of one that has ended. */
    int32_t suppliers[REMEMBERED_PROCESSES];
    size_t supplier_count;

    struct spool *copier; /* of pointers to images, which it closes */
    struct archive_writer archive;
    struct error copy_error;
};

struct mapping_seen {
    struct perf_mmap mmap;
    const char *path;
    uint64_t time;
    uint64_t wall_ns; /* the latest that it can have been made */
};

struct place {
    const char *path;
    int32_t pid;    /* through which it is reached; zero for the recorder's own view */
    bool is_direct; /* it is the mapping process's view */
};

typedef VEC(struct place) place_list;

static uint64_t wall_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return timespec_ns(now);
}

struct keeper *keeper_create(struct perf_metadata *metadata, struct notices *notices)
{
    struct keeper *keeper = xmalloc(sizeof *keeper);
    *keeper = (struct keeper){.metadata = metadata,
                              .notices = notices,
                              .started_wall_ns = wall_ns(),
                              .reserve = reserve_create(),
                              .archive.fd = -1};
    return keeper;
}

static void stop_copier(struct keeper *keeper)
{
    struct error impossible;
    if (keeper->copier)
        spool_finish(keeper->copier, &impossible);
    keeper->copier = NULL;
}

void keeper_destroy(struct keeper *keeper)
{
    if (!keeper)
        return;
    stop_copier(keeper);
    reserve_destroy(keeper->reserve);
    close_indirect(&keeper->archive.fd);
    archive_writer_free(&keeper->archive);
    id_map_free(&keeper->settled_builds);
    id_map_free(&keeper->stamp_by_state);
    vec_free(&keeper->known);
    string_pool_free(&keeper->kept_keys);
    free(keeper);
}

/* The copier never fails as a consumer, since the images that follow must still be closed. */
static bool begin_copying(void *context, struct error *error)
{
    (void)error;
    struct keeper *keeper = context;
    keeper->archive.fd = file_open_temporary(&keeper->copy_error);
    return true;
}

static bool copy_images(void *context, struct bytes pointers, struct error *error)
{
    (void)error;
    struct keeper *keeper = context;
    for (struct cursor cursor = cursor_over(pointers); cursor_remaining(&cursor);) {
        struct elf_image *image = (struct elf_image *)(uintptr_t)cursor_u64(&cursor);
        if (image && !keeper->copy_error.kind)
            archive_add(&keeper->archive, image->archive_key, image->path, image->contents,
                        &keeper->copy_error);
        elf_image_close(image);
    }
    return true;
}

static void send_to_copier(struct keeper *keeper, struct elf_image *image)
{
    const size_t known = keeper->kept_keys.strings.count;
    string_pool_intern(&keeper->kept_keys, image->archive_key);
    const bool is_new = keeper->kept_keys.strings.count > known;
    const bool fits = keeper->kept_bytes + image->contents.size <= MAX_KEPT_BYTES;
    if (is_new && !fits)
        notices_add(keeper->notices,
                    "only the first 1 GiB of deleted and containers' binaries is kept in the "
                    "recording; report the others with --symfs DIR");
    struct error error;
    if (!keeper->copier &&
        !(keeper->copier = spool_start((struct spool_consumer){keeper, begin_copying, copy_images},
                                       SIZE_MAX, &error)))
        notices_add(keeper->notices, "binaries cannot be kept in the recording: %s", error.message);
    if (!is_new || !fits || !keeper->copier) {
        elf_image_close(image);
        return;
    }
    keeper->kept_bytes += image->contents.size;
    buffer_append_u64(spool_begin_round(keeper->copier), (uintptr_t)image);
    spool_end_round(keeper->copier);
}

/* Takes over the image. Its debug files are sought in the view of `pid`, unless that is zero. */
static void keep(struct keeper *keeper, struct elf_image *image, const char *path, int32_t pid)
{
    AUTO_FREE char *root = xasprintf("/proc/%d/root", pid);
    CLEANUP(notices_free) struct notices left_to_the_report = {0};
    struct binary_search search = {
        .metadata = keeper->metadata,
        .symfs = pid ? root : NULL,
        .path = path,
        .build_id = image->build_id,
        .is_offline = true,
        .notices = &left_to_the_report,
    };
    if (!image->build_id.size)
        search.origin.checksum = file_checksum(image->contents);
    image->archive_key = binary_archive_key(&search);
    const struct debug_parts parts = find_debug_parts(&search, image);
    free(image->path);
    image->path = xstrdup(path);
    struct elf_image *const images[] = {image, parts.debug, parts.supplement, parts.package};
    for (size_t i = 0; i < ARRAY_COUNT(images); i++)
        if (images[i])
            send_to_copier(keeper, images[i]);
    if (pid && (!keeper->supplier_count ||
                keeper->suppliers[(keeper->supplier_count - 1) % REMEMBERED_PROCESSES] != pid))
        keeper->suppliers[keeper->supplier_count++ % REMEMBERED_PROCESSES] = pid;
}

/* Without root, a deleted library or a memfd is within reach only while its process has it open. */
static void add_descriptors(place_list *places, const struct mapping_seen *seen,
                            struct string_pool *pool)
{
    const struct perf_mmap *mmap = &seen->mmap;
    const char *path = string_pool_printf(pool, "/proc/%d/fd", mmap->tid);
    DIR *folder = opendir(path);
    if (!folder)
        return;
    const struct dirent *entry;
    for (size_t i = 0; i < MAX_DESCRIPTORS && (entry = readdir(folder)); i++) {
        char target[PATH_MAX] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
            text_starts_with(target, seen->path))
            vec_push(places,
                     (struct place){.path = string_pool_printf(pool, "%s/%s", path, entry->d_name),
                                    .pid = mmap->tid});
    }
    closedir(folder);
}

/* The last two of the process's own reach a deleted file: any for root, the program for all. */
static place_list list_places(const struct keeper *keeper, const struct mapping_seen *seen,
                              struct string_pool *pool)
{
    const struct perf_mmap *mmap = &seen->mmap;
    const char *const own[] = {
        string_pool_printf(pool, "/proc/%d/root%s", mmap->tid, seen->path),
        string_pool_printf(pool, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, mmap->tid,
                           mmap->runtime_address, mmap->runtime_address + mmap->size),
        string_pool_printf(pool, "/proc/%d/exe", mmap->tid),
    };
    place_list places = {0};
    vec_push(&places, (struct place){.path = seen->path});
    for (size_t i = 0; i < ARRAY_COUNT(own); i++)
        vec_push(&places, (struct place){own[i], mmap->tid, .is_direct = i == 0});
    for (size_t i = 0; i < MIN_OF(keeper->supplier_count, REMEMBERED_PROCESSES); i++)
        vec_push(&places,
                 (struct place){.path = string_pool_printf(pool, "/proc/%d/root%s",
                                                           keeper->suppliers[i], seen->path),
                                .pid = keeper->suppliers[i]});
    return places;
}

static bool take_by_build_id(struct keeper *keeper, const struct mapping_seen *seen,
                             const struct place *place)
{
    struct error ignored;
    struct elf_image *image = elf_image_open(place->path, &ignored);
    const bool is_it = image && build_id_equal(&image->build_id, &seen->mmap.build_id);
    if (is_it && !place->pid)
        reserve_add(keeper->reserve, seen->path, image);
    if (is_it && place->pid)
        keep(keeper, image, seen->path, place->pid);
    else
        elf_image_close(image);
    return is_it;
}

/* On an overlay or on btrfs, a file has other numbers than its mapping. */
static bool is_mapped_file(const struct mapping_seen *seen, const struct place *place,
                           const struct stat *status)
{
    const struct perf_mmap *mmap = &seen->mmap;
    const bool has_other_device = status->st_dev != makedev(mmap->device_major, mmap->device_minor);
    const bool is_same_node = mmap->inode ? status->st_ino == mmap->inode : !place->pid;
    return (is_same_node || (place->is_direct && has_other_device)) &&
           timespec_ns(status->st_nlink ? status->st_ctim : status->st_mtim) <= seen->wall_ns;
}

static uint64_t hash_state(const char *path, const struct stat *status)
{
    const uint64_t state[] = {hash_bytes(path, strlen(path)), status->st_dev, status->st_ino,
                              (uint64_t)status->st_size, timespec_ns(status->st_ctim)};
    return hash_bytes(state, sizeof state);
}

static bool is_in_plain_view(const char *path, const struct stat *status)
{
    struct stat own;
    return stat(path, &own) == 0 && own.st_dev == status->st_dev && own.st_ino == status->st_ino;
}

/* Sets the kind and the ID, unless the file is not ELF. */
static bool take_by_status(struct keeper *keeper, const struct mapping_seen *seen,
                           const struct place *place, struct file_stamp *stamp)
{
    struct stat status, afterwards;
    if (stat(place->path, &status) != 0 || !is_mapped_file(seen, place, &status))
        return false;
    const uint64_t state = hash_state(seen->path, &status);
    const uint32_t known = id_map_get(&keeper->stamp_by_state, state);
    if (known < keeper->known.count) {
        *stamp = keeper->known.items[known];
        return true;
    }
    struct error ignored;
    struct elf_image *image = elf_image_open(place->path, &ignored);
    if (!image)
        return true;
    const struct file_stamp found = {.kind = image->build_id.size ? STAMP_BUILD_ID : STAMP_CHECKSUM,
                                     .id = image->build_id.size ? image->build_id
                                                                : file_checksum(image->contents)};
    const bool is_unchanged =
        stat(place->path, &afterwards) == 0 && hash_state(seen->path, &afterwards) == state;
    const bool is_in_view = is_in_plain_view(seen->path, &status);
    if (is_unchanged && is_in_view)
        reserve_add(keeper->reserve, seen->path, image);
    if (is_unchanged && !is_in_view)
        keep(keeper, image, seen->path, place->pid);
    else
        elf_image_close(image);
    if (is_unchanged) {
        id_map_put(&keeper->stamp_by_state, state, (uint32_t)keeper->known.count);
        vec_push(&keeper->known, *stamp = found);
    }
    return is_unchanged;
}

static void add_stamp(struct perf_metadata *metadata, const struct mapping_seen *seen,
                      struct file_stamp stamp)
{
    stamp.path = string_pool_intern(&metadata->strings, seen->path);
    stamp.inode = seen->mmap.inode;
    stamp.time = seen->time;
    const struct file_stamp *same =
        stamps_find(&metadata->stamps, stamp.path, stamp.inode, stamp.time);
    if (!same || same->kind != stamp.kind || !build_id_equal(&same->id, &stamp.id))
        stamps_add(&metadata->stamps, stamp);
}

static bool take_from_any(struct keeper *keeper, const struct mapping_seen *seen,
                          const place_list *places, struct file_stamp *stamp)
{
    vec_foreach (place, places)
        if (seen->mmap.build_id.size ? take_by_build_id(keeper, seen, place)
                                     : take_by_status(keeper, seen, place, stamp))
            return true;
    return false;
}

static bool read_process(void *memory, uint64_t runtime_address, void *data, size_t size)
{
    return live_read_fresh(memory, runtime_address, data, size);
}

static bool take_from_memory(struct keeper *keeper, const struct mapping_seen *seen)
{
    CLEANUP(live_memory_free) struct live_memory memory = {.pid = seen->mmap.tid};
    AUTO_BUFFER byte_buffer file = {0};
    struct error ignored;
    struct elf_image *image =
        salvage_library((struct loaded_memory){read_process, &memory}, seen->mmap.runtime_address,
                        seen->mmap.file_offset, &file)
            ? elf_image_from_buffer(seen->path, &file, &ignored)
            : NULL;
    if (!image || !build_id_equal(&image->build_id, &seen->mmap.build_id)) {
        elf_image_close(image);
        return false;
    }
    notices_add(keeper->notices,
                "%s is gone, and only its exported functions could be named from memory; record as "
                "root, or report with a copy in --symfs DIR",
                seen->path);
    keep(keeper, image, seen->path, 0);
    return true;
}

/* False if the file was found nowhere. */
static bool look_for(struct keeper *keeper, const struct mapping_seen *seen)
{
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    place_list places = list_places(keeper, seen, &pool);
    const bool has_build_id = seen->mmap.build_id.size;
    struct file_stamp stamp = {.kind = STAMP_REPLACED};
    bool is_found = take_from_any(keeper, seen, &places, &stamp);
    if (!is_found && (seen->mmap.flags & MAP_PRIVATE)) {
        places.count = 0;
        add_descriptors(&places, seen, &pool);
        is_found = take_from_any(keeper, seen, &places, &stamp) ||
                   (has_build_id && take_from_memory(keeper, seen));
    }
    vec_free(&places);
    if (!has_build_id && (!is_found || stamp.id.size))
        add_stamp(keeper->metadata, seen, stamp);
    return is_found;
}

void keeper_note(struct keeper *keeper, struct bytes record)
{
    const struct perf_event_attr *attr = &keeper->metadata->events.items[0].attr;
    struct mapping_seen seen;
    struct perf_mmap *mmap = &seen.mmap;
    struct perf_sample_id id;
    if (!perf_mmap_parse(record, mmap) || mmap->is_kernel || !(mmap->protection & PROT_EXEC) ||
        mmap->path[0] != '/' || mmap_is_anonymous(mmap) || !perf_sample_id_parse(attr, record, &id))
        return;
    const uint64_t build = hash_combine(hash_bytes(mmap->path, strlen(mmap->path)),
                                        hash_bytes(mmap->build_id.bytes, mmap->build_id.size));
    if (id_map_get(&keeper->settled_builds, build) != NO_ID)
        return;
    AUTO_FREE char *path = xstrndup(mmap->path, mapped_path_length(mmap->path));
    seen.path = path;
    seen.time = id.time == UINT64_MAX ? 0 : id.time;
    const uint64_t now = monotonic_ns();
    const uint64_t age = attr->use_clockid && seen.time ? now - MIN_OF(now, seen.time) : 0;
    seen.wall_ns = wall_ns() - age;
    seen.wall_ns = MAX_OF(seen.wall_ns, keeper->started_wall_ns);
    if (look_for(keeper, &seen) && mmap->build_id.size)
        id_map_put(&keeper->settled_builds, build, 0);
}

bool keeper_finish(struct keeper *keeper, int fd, uint64_t *file_size, struct error *error)
{
    for (struct elf_image *image; (image = reserve_next_lost(keeper->reserve));) {
        AUTO_FREE char *path = xstrdup(image->path);
        keep(keeper, image, path, 0);
    }
    if (!keeper->copier)
        return true;
    stop_copier(keeper);
    struct error *problem = &keeper->copy_error;
    CLEANUP(file_unmap) struct bytes copies = {0};
    if (problem->kind || !archive_finish(&keeper->archive, problem) ||
        !file_map(keeper->archive.fd, "a temporary file", &copies, problem)) {
        notices_add(
            keeper->notices,
            "binaries cannot be kept in the recording: %s; set TMPDIR to a folder with room",
            problem->message);
        return true;
    }
    *file_size += copies.size;
    return file_write_all(fd, copies) || error_set_errno(error, errno, "write failed");
}
