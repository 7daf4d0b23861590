#include "sampler/emulated/plugin/mappings.h"

#include "core/base/cursor.h"
#include "core/base/file.h"
#include "core/base/hash.h"
#include "core/base/range_map.h"
#include "formats/elf/segments.h"
#include "sampler/emulated/plugin/guest.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

enum {
    GUEST_PAGE = 4096
};

/* As it was recorded; later ones may have cut it. */
struct mapping {
    uint64_t start;
    uint64_t time;
    uint64_t file_offset;
    struct bytes file; /* all of it, if decoders may read code from it */
};

static VEC(struct mapping) mappings;
static struct range_pool pool;
static struct range_map known;
static VEC(struct bytes) files;
static struct id_map file_by_version;

bool mappings_forget(struct address_range range)
{
    return range_map_remove(&pool, &known, range.start, range.end);
}

/* Narrows `range` to its first part that is not known. False if there is none. */
static bool find_unknown(struct address_range *range)
{
    struct id_range next = range_map_from(&pool, known, range->start);
    while (next.end && next.start <= range->start && range->start < range->end) {
        range->start = next.end;
        next = range_map_from(&pool, known, range->start);
    }
    if (next.end)
        range->end = MIN_OF(range->end, next.start);
    return range->start < range->end;
}

static uint64_t hash_version(const struct stat *status)
{
    const uint64_t version[] = {status->st_dev, status->st_ino, (uint64_t)status->st_size,
                                timespec_ns(status->st_ctim)};
    return hash_bytes(version, sizeof version);
}

/* Nothing unless it is ELF. Each version of a file is mapped once, and stays so. */
static struct bytes map_binary(const char *path)
{
    struct error error;
    struct stat status;
    AUTO_CLOSE const int fd = file_open_regular(path, &error);
    if (fd < 0 || fstat(fd, &status) != 0)
        return (struct bytes){0};
    const uint32_t earlier = id_map_get(&file_by_version, hash_version(&status));
    if (earlier < files.count)
        return files.items[earlier];
    struct bytes contents;
    if (!file_map(fd, path, &contents, &error))
        return (struct bytes){0};
    if (contents.size < SELFMAG || memcmp(contents.data, ELFMAG, SELFMAG) != 0) {
        file_unmap(&contents);
        return (struct bytes){0};
    }
    id_map_put(&file_by_version, hash_version(&status), (uint32_t)files.count);
    vec_push(&files, contents);
    return contents;
}

static void add_part(struct thread *thread, const struct backing *host, struct address_range part,
                     uint32_t protection)
{
    const bool has_file = host->path[0] == '/';
    const struct bytes file = has_file ? map_binary(host->path) : (struct bytes){0};
    const struct perf_mmap record = {
        .runtime_address = part.start,
        .size = part.end - part.start,
        .file_offset = has_file ? host->file_offset + (part.start - host->range.start) : part.start,
        .build_id = build_id_from_elf(file),
        .device_major = major(host->device),
        .device_minor = minor(host->device),
        .inode = host->inode,
        .protection = protection,
        .flags = host->is_shared ? MAP_SHARED : MAP_PRIVATE,
        .path = has_file ? host->path : PERF_ANONYMOUS_NAME,
    };
    range_map_put(&pool, &known, (struct id_range){part.start, part.end, (uint32_t)mappings.count});
    /* Through a shared mapping, the file changes along with the code. */
    vec_push(&mappings,
             (struct mapping){part.start, thread_record_mapping(thread, record), record.file_offset,
                              host->is_shared ? (struct bytes){0} : file});
}

static void add_unknown_parts(struct thread *thread, const struct backing *host,
                              struct address_range range, uint32_t protection)
{
    for (struct address_range part = range; find_unknown(&part); part.end = range.end)
        add_part(thread, host, part, protection);
}

/*
 * The host never runs the guest's code, so it merges that with the read-only segments around it.
 * This gives what the kernel would have mapped as executable for the code at an address.
 */
static struct address_range executable_part(const struct backing *host, uint64_t runtime_address)
{
    const struct bytes file = host->path[0] == '/' ? map_binary(host->path) : (struct bytes){0};
    const uint64_t file_start = host->range.start - host->file_offset;
    Elf64_Phdr segment;
    for (unsigned i = 0; elf_segment_at(file, i, &segment); i++) {
        const struct address_range pages = {
            file_start + segment.p_offset - segment.p_offset % GUEST_PAGE,
            align_up(file_start + segment.p_offset + segment.p_filesz, GUEST_PAGE)};
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && pages.start <= runtime_address &&
            runtime_address < pages.end)
            return (struct address_range){MAX_OF(pages.start, host->range.start),
                                          MIN_OF(pages.end, host->range.end)};
    }
    return host->range;
}

static void learn(struct thread *thread, struct address_range range, uint32_t protection,
                  bool takes_whole_mappings)
{
    for (struct address_range part = range; find_unknown(&part); part.end = range.end) {
        const struct backing host = backing_at(part.start);
        part.end = MIN_OF(part.end, host.range.end);
        add_unknown_parts(thread, &host,
                          takes_whole_mappings ? executable_part(&host, part.start) : part,
                          protection);
    }
}

void mappings_learn(struct thread *thread, struct address_range range, uint32_t protection)
{
    learn(thread, range, protection, false);
}

static bool file_holds(const struct mapping *mapping, struct address_range range)
{
    struct cursor file =
        cursor_at(mapping->file, mapping->file_offset + (range.start - mapping->start));
    const struct bytes code = cursor_bytes(&file, range.end - range.start);
    return code.size && memcmp(code.data, guest_pointer(range.start), code.size) == 0;
}

/* What QEMU itself has mapped, such as the program and its loader, is first met here. */
struct code_origin mappings_find_code(struct thread *thread, struct address_range range)
{
    const struct address_range pages = {range.start - range.start % GUEST_PAGE,
                                        align_up(range.end, GUEST_PAGE)};
    learn(thread, pages, PROT_READ | PROT_EXEC, true);
    struct code_origin origin = {.is_in_file = true};
    while (range.start < range.end) {
        const struct id_range found = range_map_at(&pool, known, range.start);
        const struct mapping *mapping = &mappings.items[found.id];
        const struct address_range part = {range.start, MIN_OF(range.end, found.end)};
        origin.time = MAX_OF(origin.time, mapping->time);
        origin.is_in_file = origin.is_in_file && file_holds(mapping, part);
        range.start = part.end;
    }
    return origin;
}
