#include "core/base/arena.h"

/* Pages grow, so that a large arena gets the kernel's huge ones. */
static const size_t FIRST_PAGE_SIZE = 256 * KIB;
static const size_t LARGEST_PAGE_SIZE = 16 * MIB;

void arena_free(struct arena *arena)
{
    vec_foreach (page, &arena->pages)
        free(*page);
    vec_free(&arena->pages);
    *arena = (struct arena){0};
}

void *arena_allocate(struct arena *arena, size_t size)
{
    size = align_up(size, sizeof(uint64_t));
    if (arena->pages.count == 0 || size > arena->page_size - arena->used) {
        const size_t grown = MIN_OF(2 * arena->page_size, LARGEST_PAGE_SIZE);
        arena->page_size = MAX_OF(size, MAX_OF(grown, FIRST_PAGE_SIZE));
        arena->used = 0;
        vec_push(&arena->pages, xcalloc(1, arena->page_size));
    }
    arena->used += size;
    return *vec_last(&arena->pages) + (arena->used - size);
}

void *arena_allocate_aligned(struct arena *arena, size_t size, size_t alignment)
{
    uint8_t *room = arena_allocate(arena, size + alignment);
    const size_t lead = -(uintptr_t)room % alignment;
    arena->used -= alignment - lead;
    return room + lead;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_allocate(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}
