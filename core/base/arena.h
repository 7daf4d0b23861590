/* Many small objects that never move, and are freed together. Zero is an empty arena. */
#pragma once

#include "core/base/vec.h"

struct arena {
    VEC(uint8_t *) pages;
    size_t used; /* of the last page */
    size_t page_size;
};

void arena_free(struct arena *arena);

/* Zeroed, and aligned for pointers and 64-bit integers. */
ALLOCATES void *arena_allocate(struct arena *arena, size_t size);

/* The same at a multiple of a power of two. */
ALLOCATES void *arena_allocate_aligned(struct arena *arena, size_t size, size_t alignment);

ALLOCATES void *arena_copy(struct arena *arena, const void *data, size_t size);
