/*
 * Maps from disjoint ranges of addresses to 32-bit ids. A change and a lookup take logarithmic
 * time. A copy takes none, as maps share the nodes that they have in common; those belong to a
 * pool, and go with it. Zero is an empty map, and an empty pool.
 */
#pragma once

#include "core/base/vec.h"

struct id_range {
    uint64_t start;
    uint64_t end; /* zero for no range */
    uint32_t id;
};

struct range_node {
    uint64_t start;
    uint64_t end;
    uint32_t id;
    uint32_t below; /* zero for none */
    uint32_t above;
    uint32_t height;
};

struct range_pool {
    VEC(struct range_node) nodes;
    uint32_t shared_count; /* so many may be in several maps, and never change */
    uint32_t first_free;
};

/* Copy one only with range_map_copy(). */
struct range_map {
    uint32_t root;
};

void range_pool_free(struct range_pool *pool);

struct range_map range_map_copy(struct range_pool *pool, struct range_map map);

/* These cut back the ranges that overlap, and return whether there were any. */
bool range_map_put(struct range_pool *pool, struct range_map *map, struct id_range range);
bool range_map_remove(struct range_pool *pool, struct range_map *map, uint64_t start, uint64_t end);

/* For a map that is a set: joins the range to those that it touches. */
void range_map_unite(struct range_pool *pool, struct range_map *map, uint64_t start, uint64_t end);

/* The range that holds the address, or else the next. */
struct id_range range_map_from(const struct range_pool *pool, struct range_map map,
                               uint64_t address);

/* The range that holds the address. */
static inline struct id_range range_map_at(const struct range_pool *pool, struct range_map map,
                                           uint64_t address)
{
    const struct id_range range = range_map_from(pool, map, address);
    return range.start <= address ? range : (struct id_range){0};
}
