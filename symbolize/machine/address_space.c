#include "symbolize/machine/address_space.h"

#include "core/base/hash.h"
#include "core/base/text.h"
#include "symbolize/elf/origin.h"

#include <sys/mman.h>

/* A lookup in the past reads no more changes than this, and then one state. */
enum {
    CHANGES_PER_STATE = 32
};

bool mmap_is_anonymous(const struct perf_mmap *mmap)
{
    const char *path = mmap->path;
    static const char *const prefixes[] = {PERF_ANONYMOUS_NAME, "/dev/zero", "/anon_hugepage",
                                           "/SYSV"};
    if (is_memfd_path(path))
        return !mmap->build_id.size && !(mmap->flags & MAP_PRIVATE);
    for (size_t i = 0; i < ARRAY_COUNT(prefixes); i++)
        if (text_starts_with(path, prefixes[i]))
            return true;
    return path[0] == '\0' || text_starts_with(path, "[anon") || text_equal(path, "[heap]") ||
           text_starts_with(path, "[stack");
}

bool is_assembly_path(const char *path)
{
    return text_ends_with(path, ".dll") || text_ends_with(path, ".exe");
}

bool mmap_may_be_generated(const struct perf_mmap *mmap)
{
    /* To keep its code from being writable, a runtime may map a temporary file twice. */
    return mmap_is_anonymous(mmap) ||
           (!mmap->build_id.size && mmap->path[0] == '/' &&
            ((mmap->flags & MAP_SHARED) || text_ends_with(mmap->path, " (deleted)") ||
             is_assembly_path(mmap->path)));
}

void mapping_store_free(struct mapping_store *store)
{
    vec_free(&store->mappings);
    range_pool_free(&store->ranges);
}

void address_space_free(struct address_space *space)
{
    vec_free(&space->changes);
    vec_free(&space->resets);
    vec_free(&space->replacements);
}

static void note_change(struct address_space *space, uint64_t time)
{
    static uint64_t last_version;
    space->changed_at = MAX_OF(space->changed_at, time);
    space->version = __atomic_add_fetch(&last_version, 1, __ATOMIC_RELAXED);
}

static void write_state(struct address_space *space)
{
    vec_push(&space->changes,
             (struct space_change){space->changed_at, NO_ID,
                                   range_map_copy(&space->store->ranges, space->live)});
    space->unwritten_count = 0;
}

void address_space_map(struct address_space *space, struct mapping mapping)
{
    if (mapping.runtime_end <= mapping.runtime_address)
        return;
    struct mapping_store *store = space->store;
    const uint32_t id = (uint32_t)store->mappings.count;
    vec_push(&store->mappings, mapping);
    note_change(space, mapping.mapped_at);
    if (range_map_put(&store->ranges, &space->live,
                      (struct id_range){mapping.runtime_address, mapping.runtime_end, id}))
        vec_push(&space->replacements, (struct space_time){space->changed_at});
    vec_push(&space->changes, (struct space_change){.time = space->changed_at, .mapping = id});
    if (++space->unwritten_count == CHANGES_PER_STATE)
        write_state(space);
}

void address_space_reset(struct address_space *space, const struct address_space *parent,
                         uint64_t time)
{
    note_change(space, time);
    if (space->live.root)
        vec_push(&space->replacements, (struct space_time){space->changed_at});
    space->live =
        parent ? range_map_copy(&space->store->ranges, parent->live) : (struct range_map){0};
    space->program = parent ? parent->program : NULL;
    vec_push(&space->resets, (uint32_t)space->changes.count);
    write_state(space);
}

static const struct mapping *find_in(const struct address_space *space, struct range_map state,
                                     uint64_t runtime_address)
{
    const struct id_range range = range_map_at(&space->store->ranges, state, runtime_address);
    return range.end ? &space->store->mappings.items[range.id] : NULL;
}

static const struct mapping *find_after(const struct address_space *space, size_t change_count,
                                        uint64_t runtime_address)
{
    while (change_count--) {
        const struct space_change *change = &space->changes.items[change_count];
        if (change->mapping == NO_ID)
            return find_in(space, change->state, runtime_address);
        const struct mapping *mapping = &space->store->mappings.items[change->mapping];
        if (runtime_address >= mapping->runtime_address && runtime_address < mapping->runtime_end)
            return mapping;
    }
    return NULL;
}

const struct mapping *address_space_find(const struct address_space *space,
                                         uint64_t runtime_address, uint64_t time)
{
    const struct mapping *live = find_in(space, space->live, runtime_address);
    const bool is_since_reset =
        !space->resets.count || time >= space->changes.items[*vec_last(&space->resets)].time;
    if (is_since_reset && (!live || time >= live->mapped_at))
        return live;
    return find_after(space, vec_count_at_most(&space->changes, time, time), runtime_address);
}

/* Between two resets nothing is unmapped. The last of those changes has the address mapped. */
static const struct mapping *find_first(const struct address_space *space, size_t least_count,
                                        size_t most_count, uint64_t runtime_address)
{
    while (least_count < most_count) {
        const size_t middle = (least_count + most_count) / 2;
        if (find_after(space, middle, runtime_address))
            most_count = middle;
        else
            least_count = middle + 1;
    }
    return find_after(space, most_count, runtime_address);
}

const struct mapping *address_space_find_nearest(const struct address_space *space,
                                                 uint64_t runtime_address, uint64_t time)
{
    const struct mapping *found = address_space_find(space, runtime_address, time);
    if (found)
        return found;
    const size_t past = vec_count_at_most(&space->changes, time, time);
    for (size_t i = 0, start = 0; i <= space->resets.count; i++) {
        const size_t end = i < space->resets.count ? space->resets.items[i] : space->changes.count;
        const struct mapping *last = find_after(space, end, runtime_address);
        if (last && end > past)
            return find_first(space, MAX_OF(start, past) + 1, end, runtime_address);
        found = last ?: found;
        start = end;
    }
    return found;
}

uint64_t address_space_next_replacement(const struct address_space *space, uint64_t time)
{
    const size_t past = vec_count_at_most(&space->replacements, time, time);
    return past < space->replacements.count ? space->replacements.items[past].time : UINT64_MAX;
}
