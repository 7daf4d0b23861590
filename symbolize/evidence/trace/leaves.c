#include "symbolize/evidence/trace/leaves.h"

/* For each frame, the first that is as inlined as it and has its function, and its line too. */
static uint32_t *find_equal_frames(const struct profile *profile, bool by_line)
{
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
        first_of[id] = id_map_get(&known, key);
    }
    return first_of;
}

struct block_leaves {
    u32_vec starts; /* with one more, for the end */
    VEC(struct leaf) all;
};

static uint32_t chain_of(struct leaves *leaves, struct frame_range frames)
{
    const uint32_t callers = leaves_push_callers(leaves, &leaves->chains, EMPTY_STACK, frames);
    return stack_table_push(&leaves->chains, callers,
                            leaves->first_of_innermost[frames.first + frames.count - 1]);
}

static void group_blocks(struct leaves *leaves, const struct trace_places *places,
                         const struct frame_range *frames_of, struct block_leaves *blocks)
{
    struct frame_range last_frames = {0};
    uint32_t chain = EMPTY_STACK;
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

static void add_to_path(struct leaves *leaves, const struct block_leaves *blocks, uint32_t block)
{
    for (uint32_t i = blocks->starts.items[block]; i < blocks->starts.items[block + 1]; i++) {
        const struct leaf leaf = blocks->all.items[i];
        if (leaves->all.count > *vec_last(&leaves->path_starts) &&
            vec_last(&leaves->all)->chain == leaf.chain)
            vec_last(&leaves->all)->instruction_count += leaf.instruction_count;
        else
            vec_push(&leaves->all, leaf);
    }
}

void leaves_init(struct leaves *leaves, const struct trace_places *places,
                 const struct draft *draft, const bool *is_kept_apart)
{
    const struct profile *profile = draft->profile;
    *leaves = (struct leaves){.first_of_line = find_equal_frames(profile, true),
                              .first_of_innermost =
                                  find_equal_frames(profile, draft->query->details & DETAIL_LINES)};
    for (uint32_t frame = 0; is_kept_apart && frame < profile->frames.count; frame++)
        if (is_kept_apart[frame])
            leaves->first_of_line[frame] = leaves->first_of_innermost[frame] = frame;
    stack_table_init(&leaves->chains);
    struct block_leaves blocks = {0};
    group_blocks(leaves, places, draft->frames_of, &blocks);
    uint32_t next = 0;
    vec_push(&leaves->path_starts, 0);
    vec_foreach (end, &places->path_ends) {
        while (next < *end)
            add_to_path(leaves, &blocks, places->blocks_of_paths.items[next++]);
        vec_push(&leaves->path_starts, (uint32_t)leaves->all.count);
    }
    vec_free(&blocks.starts);
    vec_free(&blocks.all);
}

void leaves_free(struct leaves *leaves)
{
    free(leaves->first_of_line);
    free(leaves->first_of_innermost);
    stack_table_free(&leaves->chains);
    vec_free(&leaves->path_starts);
    vec_free(&leaves->all);
}
