#include "formats/export/inverted.h"

/* Whole, the tree would have a node for every frame of every stack, so only what shows is built. */
struct inverter {
    const struct profile *profile;
    struct grouped_stacks stacks;
    uint32_t max_depth;
    size_t max_rows;
    uint64_t least; /* a row weighs more than this */
    uint64_t cutoff;
    cost_rows rows;
};

/* A cost on its way from its leaf to its root. */
struct climber {
    uint32_t stack;
    uint32_t frame; /* that stack's last */
    uint64_t weight;
};

typedef VEC(struct climber) climbers;

struct group {
    struct climber *first;
    size_t count;
    uint64_t weight;
};

static int compare_climbers(const void *left, const void *right)
{
    return COMPARE(((const struct climber *)left)->frame, ((const struct climber *)right)->frame);
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left;
    const struct group *b = right;
    return COMPARE(b->weight, a->weight) ?: COMPARE(a->first->frame, b->first->frame);
}

/* Moves each to its caller, and drops those that have none. */
static void climb(const struct inverter *inverter, struct group *group)
{
    const struct stack_node *nodes = inverter->stacks.table.nodes.items;
    size_t count = 0;
    for (size_t i = 0; i < group->count; i++) {
        const uint32_t caller = nodes[group->first[i].stack].caller;
        if (caller != EMPTY_STACK)
            group->first[count++] =
                (struct climber){caller, nodes[caller].item, group->first[i].weight};
    }
    group->count = count;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is limited
static void add_level(struct inverter *inverter, struct group all, uint32_t depth)
{
    if (!all.count || depth > inverter->max_depth)
        return;
    qsort(all.first, all.count, sizeof *all.first, compare_climbers);
    VEC(struct group) groups = {0};
    for (struct climber *climber = all.first; climber < all.first + all.count; climber++) {
        if (!groups.count || vec_last(&groups)->first->frame != climber->frame)
            vec_push(&groups, (struct group){.first = climber});
        vec_last(&groups)->count++;
        vec_last(&groups)->weight += climber->weight;
    }
    vec_sort(&groups, compare_groups);
    vec_foreach (group, &groups) {
        if (group->weight <= inverter->least || inverter->rows.count > inverter->max_rows) {
            inverter->cutoff = MAX_OF(inverter->cutoff, group->weight);
            break;
        }
        vec_push(&inverter->rows, (struct cost_row){.frame = group->first->frame,
                                                    .depth = depth,
                                                    .total = group->weight});
        climb(inverter, group);
        add_level(inverter, *group, depth + 1);
    }
    vec_free(&groups);
}

/* By stack: a hash of more than `depth` of its innermost frames. Each round doubles their number.
 */
static uint64_t *hash_innermost_frames(const struct stack_table *stacks, uint32_t depth)
{
    const size_t count = stacks->nodes.count;
    uint64_t *hashes = xcalloc(count, sizeof *hashes);
    AUTO_FREE uint32_t *beyond = xcalloc(count, sizeof *beyond);
    for (size_t stack = 1; stack < count; stack++) {
        hashes[stack] = hash_u64(1 + (uint64_t)stacks->nodes.items[stack].item);
        beyond[stack] = stacks->nodes.items[stack].caller;
    }
    for (uint64_t covered = 1; covered <= depth; covered *= 2) {
        for (size_t stack = count; stack-- > 1;) {
            hashes[stack] = hash_combine(hashes[stack], hashes[beyond[stack]]);
            beyond[stack] = beyond[beyond[stack]];
        }
    }
    return hashes;
}

/* Stacks that differ only beyond the greatest depth, as a deep recursion's do, climb as one. */
static climbers gather_leaves(const struct inverter *inverter, uint32_t event)
{
    const struct stack_table *stacks = &inverter->stacks.table;
    AUTO_FREE uint64_t *hashes = hash_innermost_frames(stacks, inverter->max_depth);
    CLEANUP(id_map_free) struct id_map by_hash = {0};
    climbers leaves = {0};
    vec_foreach (cost, &inverter->profile->costs) {
        const uint32_t stack = inverter->stacks.of_stack[cost->stack];
        if (cost->event != event || stack == EMPTY_STACK)
            continue;
        const uint32_t known = id_map_get(&by_hash, hashes[stack]);
        if (known < leaves.count) {
            leaves.items[known].weight += cost->weight;
            continue;
        }
        id_map_put(&by_hash, hashes[stack], (uint32_t)leaves.count);
        vec_push(&leaves, (struct climber){stack, stacks->nodes.items[stack].item, cost->weight});
    }
    return leaves;
}

/* By function: whether it is inlined wherever it is. */
static void mark_inlined(const struct profile *profile, cost_rows *rows)
{
    AUTO_FREE bool *has_own_frame = xcalloc(profile->functions.count, sizeof *has_own_frame);
    vec_foreach (frame, &profile->frames)
        has_own_frame[frame->function] |= !frame_is_inlined(frame);
    vec_foreach (row, rows)
        row->is_inlined = !has_own_frame[profile->frames.items[row->frame].function];
}

cost_rows inverted_tree_build(const struct profile *profile, uint32_t event,
                              struct inverted_limits limits, uint64_t *cutoff)
{
    struct inverter inverter = {
        .profile = profile, .max_depth = limits.depth, .max_rows = 8 * limits.rows};
    grouped_stacks_init(&inverter.stacks, profile, GROUP_BY_FUNCTION);
    const uint64_t total = profile_event_totals(profile, event).weight;
    for (inverter.least = total / limits.rows;; inverter.least = 4 * inverter.least + 1) {
        inverter.rows.count = inverter.cutoff = 0;
        climbers leaves = gather_leaves(&inverter, event);
        add_level(&inverter, (struct group){.first = leaves.items, .count = leaves.count}, 0);
        vec_free(&leaves);
        if (inverter.rows.count <= inverter.max_rows)
            break;
    }
    grouped_stacks_free(&inverter.stacks);
    mark_inlined(profile, &inverter.rows);
    *cutoff = inverter.cutoff;
    return inverter.rows;
}
