#include "symbolize/evidence/trace/stacks/goroutines.h"

#define MANY_FRAMES (NO_ID - 1)

enum {
    MAX_DEPTH = 1024, /* as each switch takes time for each frame */
    MAX_FRAMES = 1 << 20,
};

void goroutine_table_free(struct goroutine_table *table)
{
    vec_free(&table->frames);
    hash_index_free(&table->index);
    id_map_free(&table->frame_by_place);
    id_map_free(&table->roots);
    vec_free(&table->found);
}

static uint32_t keep_frame(struct goroutine_table *table, uint32_t caller,
                           const struct call_frame *frame)
{
    struct hash_probe probe = {
        hash_combine(id_pair(caller, frame->function->id), frame->return_place)};
    for (uint32_t id; (id = hash_index_next(&table->index, &probe)) != NO_ID;) {
        const struct kept_frame *kept = &table->frames.items[id];
        if (kept->caller == caller && kept->frame.function == frame->function &&
            kept->frame.return_place == frame->return_place)
            return id;
    }
    if (table->frames.count == MAX_FRAMES)
        return MANY_FRAMES;
    hash_index_add(&table->index, &probe, (uint32_t)table->frames.count);
    vec_push(&table->frames, (struct kept_frame){*frame, caller});
    return (uint32_t)table->frames.count - 1;
}

void goroutine_park(struct goroutine_table *table, uint32_t process, const call_frames *frames,
                    enum callers_known known)
{
    /* Its earlier frames may yet come, as one thread's steps can be taken before another's. */
    if (known == CALLERS_UNSEEN)
        return;
    const size_t first = frames->count - MIN_OF(frames->count, MAX_DEPTH);
    uint32_t caller = known == CALLERS_KNOWN && first == 0 ? NO_ID : MANY_FRAMES;
    for (size_t i = first; i + 1 < frames->count; i++) {
        if (caller != MANY_FRAMES)
            caller = keep_frame(table, caller, &frames->items[i]);
        if (frames->items[i + 1].is_tail)
            continue;
        const uint64_t key = hash_combine(process, frames->items[i + 1].return_place);
        const uint32_t before = id_map_get(&table->frame_by_place, key);
        if (before != caller)
            id_map_put(&table->frame_by_place, key, before == NO_ID ? caller : MANY_FRAMES);
    }
}

enum callers_known goroutine_find(struct goroutine_table *table, uint32_t process, uint64_t place)
{
    const uint32_t top = id_map_get(&table->frame_by_place, hash_combine(process, place));
    if (top == NO_ID || top == MANY_FRAMES)
        return top == NO_ID ? CALLERS_UNSEEN : CALLERS_DIFFER;
    size_t depth = 0;
    for (uint32_t id = top; id != NO_ID; id = table->frames.items[id].caller)
        depth++;
    vec_resize(&table->found, depth);
    for (uint32_t id = top; id != NO_ID; id = table->frames.items[id].caller)
        table->found.items[--depth] = table->frames.items[id].frame;
    return CALLERS_KNOWN;
}
