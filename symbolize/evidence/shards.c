#include "symbolize/evidence/shards.h"

#include "formats/perf/record.h"

#include <stdatomic.h>

enum {
    MAX_BATCH = 1024,
    MAX_BATCH_WITH_STATES = 256, /* which are large */
    MIN_BATCH = 32,              /* fewer are not worth waking a thread */
    SLICE = 32,                  /* samples that a thread takes at once */
    MAX_SHARDS = MAX_BATCH / SLICE,
    LINE_SIZE = 64,
};

struct slot {
    bool is_escorted;
    struct sharded_sample result;
};

/* What one thread keeps from batch to batch. */
struct shard {
    struct locations view;
    struct early_unwinder unwinder;
    u32_vec path;
};

struct shards {
    struct evidence *evidence;
    struct perf_order *order;
    struct id_map wanted_events;
    const struct perf_timed_record *records;            /* of the batch */
    const struct perf_timed_record *samples[MAX_BATCH]; /* among those */
    size_t count;
    struct slot slots[MAX_BATCH];
    struct shard *shards[MAX_SHARDS];
    uint64_t earlier_count; /* of the samples in all batches before */
    size_t taken;
    const struct perf_timed_record *held_over; /* or NULL */
    atomic_size_t next_slice;
    atomic_bool keeps_states; /* some sample has had to */
};

struct shards *shards_create(struct evidence *evidence, struct perf_order *order)
{
    if (!evidence->threads)
        return NULL;
    struct shards *shards = xcalloc(1, sizeof *shards);
    shards->evidence = evidence;
    shards->order = order;
    return shards;
}

static void shard_destroy(struct shard *shard)
{
    if (!shard)
        return;
    free(shard->view.cache);
    early_unwinder_free(&shard->unwinder);
    vec_free(&shard->path);
    free(shard);
}

void shards_destroy(struct shards *shards)
{
    if (!shards)
        return;
    for (size_t i = 0; i < MAX_BATCH; i++) {
        early_stack_free(&shards->slots[i].result.early.unwound);
        buffer_free(&shards->slots[i].result.early.draft.entry);
    }
    for (size_t i = 0; i < MAX_SHARDS; i++)
        shard_destroy(shards->shards[i]);
    id_map_free(&shards->wanted_events);
    free(shards);
}

static const struct perf_event_attr *attr_of(const struct shards *shards,
                                             const struct perf_timed_record *timed)
{
    return &shards->evidence->file->metadata.events.items[timed->event].attr;
}

static struct script_escort find_escort(const struct shards *shards,
                                        const struct perf_timed_record *sample)
{
    struct script_escort escort = {0};
    for (const struct perf_timed_record *timed = sample; timed > shards->records; escort.count++) {
        timed--;
        if (timed->record.type != PERF_RECORD_TEXT_POKE || timed->id.tid != sample->id.tid ||
            !sample->id.time || script_sample_time(timed->id.time) != sample->id.time)
            break;
        escort.last = sample[-1].record.bytes;
    }
    return escort;
}

/* Only a sample in the same slice is sure to be done. */
static void draft_history(struct shards *shards, size_t index)
{
    struct early_sample *early = &shards->slots[index].result.early;
    early->draft.mark = shards->earlier_count + index + 1;
    early->draft.previous_mark = early->draft.entry.count = 0;
    for (size_t i = index; i-- > index - index % SLICE;) {
        const struct early_sample *before = &shards->slots[i].result.early;
        if (shards->samples[i]->id.tid != shards->samples[index]->id.tid)
            continue;
        if (before->unwound.progress == EARLY_UNWOUND) {
            early->draft.previous_mark = before->draft.mark;
            history_encode(&before->unwound.sighted.frames, &early->unwound.sighted,
                           &early->draft.entry);
        }
        return;
    }
}

static void limit_states(struct shards *shards, size_t index)
{
    struct early_stack *unwound = &shards->slots[index].result.early.unwound;
    if (!shards->keeps_states)
        shards->keeps_states = true;
    if (index < MAX_BATCH_WITH_STATES)
        return;
    vec_free(&unwound->states);
    unwound->progress = EARLY_GIVEN_UP;
}

static void try_sample(struct shards *shards, struct shard *shard, size_t index)
{
    const struct perf_timed_record *timed = shards->samples[index];
    const struct machine *machine = shard->view.machine;
    struct slot *slot = &shards->slots[index];
    struct sharded_sample *result = &slot->result;
    result->early.unwound.progress = EARLY_GIVEN_UP;
    const uint32_t space = id_map_get(&machine->space_by_pid, (uint32_t)timed->id.pid);
    if (space == NO_ID || id_map_get(&shards->wanted_events, timed->event) == NO_ID ||
        !perf_sample_parse(attr_of(shards, timed), timed->record.bytes, &result->sample))
        return;
    const struct unwind_request request = unwind_request_for(
        &shard->view, machine->spaces.items[space], attr_of(shards, timed), &result->sample);
    const struct script_escort escort = find_escort(shards, timed);
    slot->is_escorted = escort.count > 0;
    unwind_early(&shard->unwinder, &request, escort, &result->early.unwound);
    if (result->early.unwound.progress == EARLY_WALKED)
        limit_states(shards, index);
    if (result->early.unwound.progress != EARLY_UNWOUND)
        return;
    evidence_look_up_stack(shards->evidence, &shard->path, &result->early);
    draft_history(shards, index);
}

static void run_shard(void *context, size_t index)
{
    struct shards *shards = context;
    struct shard *shard = shards->shards[index] =
        shards->shards[index] ?: xcalloc(1, sizeof *shard);
    jmp_buf refusal;
    locations_freeze(&shard->view, &shards->evidence->locations, &refusal);
    for (size_t first; (first = shards->next_slice++ * SLICE) < shards->count;) {
        const size_t end = MIN_OF(first + SLICE, shards->count);
        perf_record_fetch_ahead(shards->samples[first]->record.bytes);
        for (size_t i = first; i < end; i++) {
            if (i + 1 < end)
                perf_record_fetch_ahead(shards->samples[i + 1]->record.bytes);
            try_sample(shards, shard, i);
        }
    }
    shard->view.refusal = NULL;
}

static bool ends_batch(const struct shards *shards, const struct perf_timed_record *timed)
{
    switch (timed->record.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
        return true;
    case PERF_RECORD_SAMPLE:
        return perf_attr_defers_user_stack(attr_of(shards, timed));
    default:
        return false;
    }
}

static void run_batch(struct shards *shards)
{
    const struct perf_coming coming = perf_order_peek(shards->order);
    const size_t limit = shards->keeps_states ? MAX_BATCH_WITH_STATES : MAX_BATCH;
    shards->records = coming.items;
    shards->earlier_count += shards->count;
    shards->count = shards->taken = 0;
    shards->next_slice = 0;
    for (size_t i = 0;
         i < coming.count && shards->count < limit && !ends_batch(shards, &coming.items[i]); i++)
        if (coming.items[i].record.type == PERF_RECORD_SAMPLE)
            shards->samples[shards->count++] = &coming.items[i];
    if (shards->count < MIN_BATCH) {
        shards->count = 0;
        return;
    }
    struct thread_pool *threads = shards->evidence->threads;
    thread_pool_for(threads, MIN_OF(thread_pool_jobs(threads), MAX_SHARDS), run_shard, shards);
    /* It gives the other threads work while this one takes the samples. */
    perf_order_read_ahead(shards->order);
}

bool shards_are_ahead(const struct shards *shards)
{
    return shards && shards->taken < shards->count;
}

bool shards_hold_over(struct shards *shards, const struct perf_timed_record *timed)
{
    if (!shards_are_ahead(shards) || timed != shards->samples[shards->taken] - 1)
        return false;
    const struct slot *slot = &shards->slots[shards->taken];
    if (slot->result.early.unwound.progress == EARLY_UNWOUND && slot->is_escorted)
        shards->held_over = timed;
    return shards->held_over != NULL;
}

static void fetch_ahead(const void *data, size_t size)
{
    for (size_t at = 0; at < size; at += LINE_SIZE)
        __builtin_prefetch((const uint8_t *)data + at);
}

/* Another core has written most of what this thread is about to read. */
static void fetch_later_slots(const struct shards *shards)
{
    enum {
        DISTANCE = 2
    };
    if (shards->taken + 2 * (size_t)DISTANCE >= shards->count)
        return;
    const struct slot *near = &shards->slots[shards->taken + DISTANCE];
    fetch_ahead(near + DISTANCE, sizeof *near);
    if (near->result.early.unwound.progress == EARLY_GIVEN_UP) {
        perf_record_fetch_ahead(shards->samples[shards->taken + DISTANCE]->record.bytes);
        return;
    }
    fetch_ahead(near->result.early.draft.entry.items, near->result.early.draft.entry.count);
    __builtin_prefetch(near->result.early.unwound.stack.items);
}

static struct sharded_sample *take_slot(struct shards *shards)
{
    struct evidence *evidence = shards->evidence;
    fetch_later_slots(shards);
    struct sharded_sample *result = &shards->slots[shards->taken++].result;
    const struct unwind_request request = {.locations = &evidence->locations,
                                           .sample = &result->sample};
    return early_stack_stands(&result->early.unwound, &request) ? result : NULL;
}

struct sharded_sample *shards_take(struct shards *shards, const struct perf_timed_record *timed,
                                   bool is_wanted)
{
    if (!shards)
        return NULL;
    struct machine *machine = &shards->evidence->machine;
    struct sharded_sample *result = NULL;
    if (shards_are_ahead(shards) && shards->samples[shards->taken] == timed)
        result = take_slot(shards);
    else if (!shards_are_ahead(shards) && is_wanted)
        run_batch(shards);
    if (shards->held_over && result)
        script_table_pass_stack(&machine->scripts);
    else if (shards->held_over)
        machine_apply(machine, shards->held_over);
    shards->held_over = NULL;
    if (!result && is_wanted && id_map_get(&shards->wanted_events, timed->event) == NO_ID)
        id_map_put(&shards->wanted_events, timed->event, timed->event);
    return result;
}
