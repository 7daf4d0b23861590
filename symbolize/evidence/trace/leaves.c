#include "symbolize/evidence/trace/leaves.h"

/* For each frame, the first that is as inlined as it and has its function, and its line too. */
static uint32_t *find_equal_frames(const struct leaves *leaves, bool by_line)
{
    const struct profile *profile = leaves->draft->profile;
    uint32_t *first_of = xcalloc(profile->frames.count, sizeof *first_of);
    CLEANUP(id_map_free) struct id_map files = {0};
    CLEANUP(id_map_free) struct id_map known = {0};
    for (uint32_t id = 0; id < profile->frames.count; id++) {
        const struct profile_frame *frame = &profile->frames.items[id];
        uint32_t owner = frame->function << 1 | frame_is_inlined(frame);
        if (by_line) {
            const uint64_t file_key = hash_combine((uintptr_t)frame->file, owner);
            if (id_map_get(&files, file_key) == NO_ID)
                id_map_put(&files, file_key, id);
            owner = id_map_get(&files, file_key);
        }
        const uint64_t key = id_pair(owner, by_line ? frame->line : 0);
        if (id_map_get(&known, key) == NO_ID)
            id_map_put(&known, key, id);
        first_of[id] =
            leaves->is_kept_apart && leaves->is_kept_apart[id] ? id : id_map_get(&known, key);
    }
    return first_of;
}

struct leaf {
    uint32_t chain;
    uint32_t instruction_count;
};

/* Those of each block, or of each path. */
struct leaf_lists {
    u32_vec starts; /* with one more, for the end */
    VEC(struct leaf) all;
};

static void leaf_lists_free(struct leaf_lists *lists)
{
    vec_free(&lists->starts);
    vec_free(&lists->all);
}

static uint32_t chain_of(struct leaves *leaves, struct frame_range frames)
{
    const uint32_t callers = leaves_push_callers(leaves, &leaves->chains, EMPTY_STACK, frames);
    return stack_table_push(&leaves->chains, callers,
                            leaves->first_of_innermost[frames.first + frames.count - 1]);
}

static void group_by_block(struct leaves *leaves, struct leaf_lists *blocks)
{
    const struct trace_places *places = leaves->places;
    const struct frame_range *frames_of = leaves->draft->frames_of;
    struct frame_range last_frames = {0};
    uint32_t chain = EMPTY_STACK;
    vec_reserve(&blocks->all, places->blocks.count);
    vec_push(&blocks->starts, 0);
    vec_foreach (block, &places->blocks) {
        for (uint32_t i = 0; i < block->count; i++) {
            const struct frame_range frames =
                frames_of[places->instructions.items[block->first + i]];
            chain = frame_range_equal(frames, last_frames) ? chain : chain_of(leaves, frames);
            last_frames = frames;
            size_t same = *vec_last(&blocks->starts);
            while (same < blocks->all.count && blocks->all.items[same].chain != chain)
                same++;
            if (same == blocks->all.count)
                vec_push(&blocks->all, (struct leaf){chain, 0});
            blocks->all.items[same].instruction_count += block->instructions_each;
        }
        vec_push(&blocks->starts, (uint32_t)blocks->all.count);
    }
}

static void add_to_path(struct leaf_lists *paths, const struct leaf_lists *blocks, uint32_t block)
{
    for (uint32_t i = blocks->starts.items[block]; i < blocks->starts.items[block + 1]; i++) {
        const struct leaf leaf = blocks->all.items[i];
        if (paths->all.count > *vec_last(&paths->starts) &&
            vec_last(&paths->all)->chain == leaf.chain)
            vec_last(&paths->all)->instruction_count += leaf.instruction_count;
        else
            vec_push(&paths->all, leaf);
    }
}

static void group_by_path(struct leaves *leaves, struct leaf_lists *paths)
{
    CLEANUP(leaf_lists_free) struct leaf_lists blocks = {0};
    group_by_block(leaves, &blocks);
    uint32_t next = 0;
    vec_reserve(&paths->all, leaves->places->path_ends.count);
    vec_push(&paths->starts, 0);
    vec_foreach (end, &leaves->places->path_ends) {
        while (next < *end)
            add_to_path(paths, &blocks, leaves->places->blocks_of_paths.items[next++]);
        vec_push(&paths->starts, (uint32_t)paths->all.count);
    }
}

/*
 * Adds to the last context's costs. A path's time is shared out by instructions, without losing a
 * remainder. `cost_numbers` has one more than the index of each chain's latest cost.
 */
static void weigh_path(struct leaves *leaves, const struct leaf_lists *paths, struct tally tally,
                       uint32_t *cost_numbers)
{
    uint64_t each = tally.amount;
    uint64_t remainder = 0;
    if (leaves->places->builder->options.weighs_time && tally.amount) {
        const uint64_t instructions =
            leaves->places->tallies->paths.items[tally.path]->instruction_count;
        each = tally.amount / instructions;
        remainder = tally.amount % instructions;
    }
    for (uint32_t i = paths->starts.items[tally.path]; i < paths->starts.items[tally.path + 1];
         i++) {
        const struct leaf leaf = paths->all.items[i];
        const uint64_t extra = MIN_OF(remainder, leaf.instruction_count);
        const uint64_t weight = each * leaf.instruction_count + extra;
        remainder -= extra;
        if (cost_numbers[leaf.chain] > *vec_last(&leaves->context_starts)) {
            leaves->costs.items[cost_numbers[leaf.chain] - 1].weight += weight;
        } else if (weight) {
            vec_push(&leaves->costs, (struct leaf_cost){weight, leaf.chain});
            cost_numbers[leaf.chain] = (uint32_t)leaves->costs.count;
        }
    }
}

void leaves_weigh(void *context)
{
    struct leaves *leaves = context;
    const struct tallies *tallies = leaves->places->tallies;
    const size_t context_count = leaves->places->builder->tables.contexts.contexts.count;
    leaves->first_of_innermost =
        find_equal_frames(leaves, leaves->draft->query->details & DETAIL_LINES);
    CLEANUP(leaf_lists_free) struct leaf_lists paths = {0};
    group_by_path(leaves, &paths);
    AUTO_FREE uint32_t *cost_numbers = xcalloc(leaves->chains.nodes.count, sizeof *cost_numbers);
    vec_reserve(&leaves->costs, 2 * (size_t)tallies->count);
    vec_reserve(&leaves->context_starts, context_count + 1);
    vec_push(&leaves->context_starts, 0);
    for (size_t id = 0; id < context_count; id++) {
        for (uint32_t i = tallies->contexts[id].first; i < tallies->contexts[id + 1].first; i++)
            weigh_path(leaves, &paths, tallies->all[i], cost_numbers);
        vec_push(&leaves->context_starts, (uint32_t)leaves->costs.count);
    }
}

void leaves_init(struct leaves *leaves, const struct trace_places *places,
                 const struct draft *draft, const bool *is_kept_apart)
{
    *leaves = (struct leaves){.places = places, .draft = draft, .is_kept_apart = is_kept_apart};
    leaves->first_of_line = find_equal_frames(leaves, true);
    stack_table_init(&leaves->chains);
}

void leaves_free(struct leaves *leaves)
{
    free(leaves->first_of_line);
    free(leaves->first_of_innermost);
    stack_table_free(&leaves->chains);
    vec_free(&leaves->context_starts);
    vec_free(&leaves->costs);
}
