#include "sampler/emulated/plugin/backing.h"

#include "core/base/file.h"
#include "core/base/range_map.h"
#include "core/base/string_pool.h"
#include "sampler/emulated/plugin/guest.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    GUEST_PAGE = 4096
};

/* Anonymous memory comes and goes too often to have an entry each time. */
static const uint32_t PRIVATE_MEMORY = NO_ID - 2;
static const uint32_t SHARED_MEMORY = NO_ID - 1;

static struct range_pool pool;
static struct range_map known;
static VEC(struct backing) files;
static struct string_pool paths;

static void put(struct backing backing)
{
    uint32_t id = backing.is_shared ? SHARED_MEMORY : PRIVATE_MEMORY;
    if (backing.path[0] == '/') {
        id = (uint32_t)files.count;
        backing.path = string_pool_intern(&paths, backing.path);
        vec_push(&files, backing);
    }
    range_map_put(&pool, &known, (struct id_range){backing.range.start, backing.range.end, id});
}

/* False if nothing is known there. */
static bool find(uint64_t runtime_address, struct backing *backing)
{
    const struct id_range range = range_map_at(&pool, known, runtime_address);
    *backing = (struct backing){.path = "", .is_shared = range.id == SHARED_MEMORY};
    if (range.end && range.id < files.count) {
        *backing = files.items[range.id];
        backing->file_offset += range.start - backing->range.start;
    }
    backing->range = (struct address_range){range.start, range.end};
    return range.end != 0;
}

void backing_forget(struct address_range range)
{
    range_map_remove(&pool, &known, range.start, range.end);
}

/* QEMU maps the guest's files as they are, so the host knows the real path, even in a sysroot. */
void backing_note_mapping(struct address_range range, int fd, uint64_t file_offset, bool is_shared)
{
    char path[PATH_MAX] = "";
    struct stat status = {.st_nlink = 1};
    AUTO_FREE char *link = fd < 0 ? NULL : xasprintf("/proc/thread-self/fd/%d", fd);
    if (link && (readlink(link, path, sizeof path - 1) <= 0 || fstat(fd, &status) != 0)) {
        backing_forget(range);
        return;
    }
    put((struct backing){.range = range,
                         .file_offset = file_offset,
                         .path = path,
                         .device = status.st_nlink ? 0 : status.st_dev,
                         .inode = status.st_nlink ? 0 : status.st_ino,
                         .is_shared = is_shared});
}

void backing_note_move(uint64_t old_start, struct address_range range)
{
    struct backing backing;
    if (!find(old_start, &backing)) {
        backing_forget(range);
        return;
    }
    backing.file_offset += old_start - backing.range.start;
    backing.range = range;
    put(backing);
}

void backing_note_break(uint64_t end)
{
    static uint64_t last_end;
    end = align_up(end, GUEST_PAGE);
    if (last_end)
        put((struct backing){.range = {last_end, end}, .path = ""});
    last_end = end;
}

static const char *skip_field(const char *text)
{
    text += strcspn(text, " ");
    return text + strspn(text, " ");
}

/* START-END PERMISSIONS OFFSET DEVICE INODE PATH */
static struct backing parse_host_mapping(const char *line)
{
    struct backing host = {0};
    char *rest;
    host.range.start = strtoull(line, &rest, 16) - guest.host_offset;
    host.range.end = strtoull(rest + (*rest == '-'), NULL, 16) - guest.host_offset;
    const char *permissions = skip_field(line);
    const char *offset = skip_field(permissions);
    host.is_shared = memchr(permissions, 's', (size_t)(offset - permissions));
    host.file_offset = strtoull(offset, NULL, 16);
    host.path = skip_field(skip_field(skip_field(offset)));
    return host;
}

/* For what QEMU has mapped by itself: the program, its loader and its stack. */
static void ask_host(uint64_t runtime_address)
{
    struct error error;
    AUTO_BUFFER byte_buffer maps = {0};
    file_read("/proc/thread-self/maps", &maps, &error);
    buffer_append_u8(&maps, '\0');
    for (char *rest = (char *)maps.items; rest;) {
        const struct backing host = parse_host_mapping(strsep(&rest, "\n"));
        if (host.range.start <= runtime_address && runtime_address < host.range.end)
            put(host);
    }
}

struct backing backing_at(uint64_t runtime_address)
{
    struct backing backing;
    if (!find(runtime_address, &backing))
        ask_host(runtime_address);
    const uint64_t page = runtime_address - runtime_address % GUEST_PAGE;
    if (!find(runtime_address, &backing))
        backing.range = (struct address_range){page, page + GUEST_PAGE};
    return backing;
}
