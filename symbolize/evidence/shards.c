#include "symbolize/evidence/shards.h"

#include <stdatomic.h>

enum {
    MAX_BATCH = 256,
    MIN_BATCH = 32, /* fewer are not worth waking a thread */
    MAX_PEEKED_RECORDS = 8 * MAX_BATCH,
    SLICE = 8, /* samples that a thread takes at once */
    MAX_SHARDS = MAX_BATCH / SLICE / 2,
};

struct slot {
    const struct perf_timed_record *timed;
    bool is_tried;
    struct sharded_sample result;
};

struct shards {
    struct evidence *evidence;
    const struct perf_order *order;
    struct id_map wanted_events;
    struct slot slots[MAX_BATCH];
    size_t count;
    size_t taken;
    atomic_size_t next_slice;
    struct locations views[MAX_SHARDS];
};

struct shards *shards_create(struct evidence *evidence, const struct perf_order *order)
{
    if (!evidence->threads)
        return NULL;
    struct shards *shards = xcalloc(1, sizeof *shards);
    shards->evidence = evidence;
    shards->order = order;
    return shards;
}

void shards_destroy(struct shards *shards)
{
    if (!shards)
        return;
    for (size_t i = 0; i < MAX_BATCH; i++)
        early_walk_destroy(shards->slots[i].result.walk);
    for (size_t i = 0; i < MAX_SHARDS; i++)
        free(shards->views[i].cache);
    id_map_free(&shards->wanted_events);
    free(shards);
}

static void try_slot(const struct shards *shards, struct locations *view, struct slot *slot)
{
    const struct perf_timed_record *timed = slot->timed;
    const struct machine *machine = view->machine;
    const struct perf_event_attr *attr =
        &shards->evidence->file->metadata.events.items[timed->event].attr;
    struct sharded_sample *result = &slot->result;
    if (id_map_get(&shards->wanted_events, timed->event) == NO_ID ||
        !perf_sample_parse(attr, timed->record.bytes, &result->sample))
        return;
    const uint32_t space = id_map_get(&machine->space_by_pid, (uint32_t)result->sample.id.pid);
    if (space == NO_ID)
        return;
    const struct unwind_request request =
        unwind_request_for(view, machine->spaces.items[space], attr, &result->sample);
    result->walk = result->walk ?: early_walk_create();
    early_walk_try(result->walk, &request);
    slot->is_tried = true;
}

static void run_shard(void *context, size_t index)
{
    struct shards *shards = context;
    struct locations *view = &shards->views[index];
    jmp_buf refusal;
    locations_freeze(view, &shards->evidence->locations, &refusal);
    for (size_t first; (first = shards->next_slice++ * SLICE) < shards->count;) {
        const size_t end = MIN_OF(first + SLICE, shards->count);
        for (size_t i = first; i < end; i++) {
            if (i + 1 < end)
                perf_record_fetch_ahead(shards->slots[i + 1].timed->record.bytes);
            try_slot(shards, view, &shards->slots[i]);
        }
    }
    view->refusal = NULL;
}

static bool may_change_mappings(uint32_t record_type)
{
    return record_type == PERF_RECORD_MMAP || record_type == PERF_RECORD_MMAP2 ||
           record_type == PERF_RECORD_COMM || record_type == PERF_RECORD_FORK;
}

static void run_batch(struct shards *shards)
{
    shards->count = shards->taken = 0;
    shards->next_slice = 0;
    for (size_t i = 0; i < MAX_PEEKED_RECORDS && shards->count < MAX_BATCH; i++) {
        const struct perf_timed_record *timed = perf_order_peek(shards->order, i);
        if (!timed || may_change_mappings(timed->record.type))
            break;
        if (timed->record.type != PERF_RECORD_SAMPLE)
            continue;
        struct slot *slot = &shards->slots[shards->count++];
        slot->timed = timed;
        slot->is_tried = false;
    }
    struct thread_pool *threads = shards->evidence->threads;
    if (shards->count >= MIN_BATCH)
        thread_pool_for(threads, MIN_OF(thread_pool_jobs(threads), MAX_SHARDS), run_shard, shards);
}

const struct sharded_sample *shards_take(struct shards *shards,
                                         const struct perf_timed_record *timed, bool is_wanted)
{
    if (!shards)
        return NULL;
    if (shards->taken < shards->count && shards->slots[shards->taken].timed == timed) {
        const struct slot *slot = &shards->slots[shards->taken++];
        if (slot->is_tried)
            return &slot->result;
    } else if (shards->taken == shards->count && is_wanted) {
        run_batch(shards);
    }
    if (is_wanted)
        id_map_put(&shards->wanted_events, timed->event, timed->event);
    return NULL;
}
