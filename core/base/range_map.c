/* An AVL tree, all of whose changes are made by splitting and joining. */
#include "core/base/range_map.h"

struct halves {
    uint32_t below;
    uint32_t above;
};

void range_pool_free(struct range_pool *pool)
{
    vec_free(&pool->nodes);
    *pool = (struct range_pool){0};
}

struct range_map range_map_copy(struct range_pool *pool, struct range_map map)
{
    pool->shared_count = (uint32_t)pool->nodes.count;
    pool->first_free = 0;
    return map;
}

static uint32_t height_of(const struct range_pool *pool, uint32_t tree)
{
    return tree ? pool->nodes.items[tree].height : 0;
}

/* The node leaves its tree, and its place is free unless other maps may have it. */
static struct range_node take(struct range_pool *pool, uint32_t tree)
{
    const struct range_node node = pool->nodes.items[tree];
    if (tree >= pool->shared_count) {
        pool->nodes.items[tree].below = pool->first_free;
        pool->first_free = tree;
    }
    return node;
}

static uint32_t make(struct range_pool *pool, uint32_t below, struct range_node node,
                     uint32_t above)
{
    uint32_t place = pool->first_free;
    if (place) {
        pool->first_free = pool->nodes.items[place].below;
    } else {
        place = (uint32_t)MAX_OF(pool->nodes.count, 1);
        vec_resize(&pool->nodes, (size_t)place + 1);
    }
    node.below = below;
    node.above = above;
    node.height = 1 + MAX_OF(height_of(pool, below), height_of(pool, above));
    pool->nodes.items[place] = node;
    return place;
}

/* For sides whose heights differ by at most two. */
static uint32_t balance(struct range_pool *pool, uint32_t below, struct range_node node,
                        uint32_t above)
{
    if (height_of(pool, below) > height_of(pool, above) + 1) {
        const struct range_node tall = take(pool, below);
        if (height_of(pool, tall.below) >= height_of(pool, tall.above))
            return make(pool, tall.below, tall, make(pool, tall.above, node, above));
        const struct range_node inner = take(pool, tall.above);
        below = make(pool, tall.below, tall, inner.below);
        return make(pool, below, inner, make(pool, inner.above, node, above));
    }
    if (height_of(pool, above) > height_of(pool, below) + 1) {
        const struct range_node tall = take(pool, above);
        if (height_of(pool, tall.above) >= height_of(pool, tall.below))
            return make(pool, make(pool, below, node, tall.below), tall, tall.above);
        const struct range_node inner = take(pool, tall.below);
        above = make(pool, inner.above, tall, tall.above);
        return make(pool, make(pool, below, node, inner.below), inner, above);
    }
    return make(pool, below, node, above);
}

// NOLINTBEGIN(misc-no-recursion): only as deep as a balanced tree is high

static uint32_t join(struct range_pool *pool, uint32_t below, struct range_node node,
                     uint32_t above)
{
    if (height_of(pool, below) > height_of(pool, above) + 1) {
        const struct range_node top = take(pool, below);
        return balance(pool, top.below, top, join(pool, top.above, node, above));
    }
    if (height_of(pool, above) > height_of(pool, below) + 1) {
        const struct range_node top = take(pool, above);
        return balance(pool, join(pool, below, node, top.below), top, top.above);
    }
    return make(pool, below, node, above);
}

static struct halves split(struct range_pool *pool, uint32_t tree, uint64_t address)
{
    if (!tree)
        return (struct halves){0};
    const struct range_node top = take(pool, tree);
    if (address <= top.start) {
        const struct halves inner = split(pool, top.below, address);
        return (struct halves){inner.below, join(pool, inner.above, top, top.above)};
    }
    if (address >= top.end) {
        const struct halves inner = split(pool, top.above, address);
        return (struct halves){join(pool, top.below, top, inner.below), inner.above};
    }
    struct range_node lower = top, upper = top;
    lower.end = upper.start = address;
    const uint32_t below = join(pool, top.below, lower, 0);
    return (struct halves){below, join(pool, 0, upper, top.above)};
}

static void release(struct range_pool *pool, uint32_t tree)
{
    if (!tree || tree < pool->shared_count)
        return;
    const struct range_node top = take(pool, tree);
    release(pool, top.below);
    release(pool, top.above);
}

// NOLINTEND(misc-no-recursion)

static struct halves cut_out(struct range_pool *pool, uint32_t tree, uint64_t start, uint64_t end)
{
    const struct halves first = split(pool, tree, start);
    const struct halves second = split(pool, first.above, end);
    release(pool, second.below);
    return (struct halves){first.below, second.above};
}

static bool overlaps(const struct range_pool *pool, struct range_map map, uint64_t start,
                     uint64_t end)
{
    const struct id_range next = range_map_from(pool, map, start);
    return start < end && next.end && next.start < end;
}

static uint32_t join_around(struct range_pool *pool, struct halves halves, struct id_range range)
{
    return join(pool, halves.below,
                (struct range_node){.start = range.start, .end = range.end, .id = range.id},
                halves.above);
}

bool range_map_put(struct range_pool *pool, struct range_map *map, struct id_range range)
{
    const bool replaces = overlaps(pool, *map, range.start, range.end);
    if (range.start < range.end)
        map->root = join_around(pool, cut_out(pool, map->root, range.start, range.end), range);
    return replaces;
}

bool range_map_remove(struct range_pool *pool, struct range_map *map, uint64_t start, uint64_t end)
{
    if (!overlaps(pool, *map, start, end))
        return false;
    /* A join needs a range between the halves, so the next is taken out too. */
    struct id_range next = range_map_from(pool, *map, end);
    next.start = MAX_OF(next.start, end);
    const struct halves halves = cut_out(pool, map->root, start, MAX_OF(next.end, end));
    map->root = next.end ? join_around(pool, halves, next) : halves.below;
    return true;
}

void range_map_unite(struct range_pool *pool, struct range_map *map, uint64_t start, uint64_t end)
{
    if (end <= start || range_map_at(pool, *map, start).end >= end)
        return;
    const struct id_range before = range_map_at(pool, *map, start - (start != 0));
    const struct id_range after = range_map_at(pool, *map, end);
    range_map_put(pool, map,
                  (struct id_range){before.end ? before.start : start, after.end ?: end, 0});
}

struct id_range range_map_from(const struct range_pool *pool, struct range_map map,
                               uint64_t address)
{
    const struct range_node *found = NULL;
    for (uint32_t tree = map.root; tree;) {
        const struct range_node *node = &pool->nodes.items[tree];
        if (address < node->end)
            found = node;
        tree = address >= node->end ? node->above : address < node->start ? node->below : 0;
    }
    return found ? (struct id_range){found->start, found->end, found->id} : (struct id_range){0};
}
