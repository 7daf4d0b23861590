#include "formats/perf/rounds.h"

#include <inttypes.h>

/* A block that is filled early ends with the round that brings it to one of these. */
enum {
    ENOUGH_RECORDS = 1024,
    ENOUGH_BYTES = 4 * MIB,
};

struct queued_record {
    struct perf_timed_record timed;
    uint64_t sort_time;
    uint64_t sequence;
};

struct perf_rounds {
    struct perf_reader *reader;
    const struct perf_file *file;
    struct notices *notices;
    VEC(struct queued_record) queue;
    bool is_unsorted;
    size_t block_bytes; /* of the records in the block that is being filled */
    uint64_t sequence;
    uint64_t latest_time;
    uint64_t previous_round_time;
    bool at_end;
    struct perf_timed_record untimed;
    uint64_t unreadable;
    struct perf_record first_unreadable;
};

struct perf_rounds *perf_rounds_create(struct perf_reader *reader, const struct perf_file *file,
                                       struct notices *notices)
{
    struct perf_rounds *rounds = xmalloc(sizeof *rounds);
    *rounds = (struct perf_rounds){.reader = reader, .file = file, .notices = notices};
    return rounds;
}

void perf_rounds_destroy(struct perf_rounds *rounds)
{
    vec_free(&rounds->queue);
    free(rounds);
}

static int compare_queued(const void *left, const void *right)
{
    const struct queued_record *a = left;
    const struct queued_record *b = right;
    return COMPARE(a->sort_time, b->sort_time) ?: COMPARE(a->sequence, b->sequence);
}

static void sort_queue(struct perf_rounds *rounds)
{
    if (rounds->is_unsorted)
        vec_sort(&rounds->queue, compare_queued);
    rounds->is_unsorted = false;
}

static void pass_first(struct perf_rounds *rounds, size_t count, perf_block *block)
{
    if (count == 0)
        return;
    struct queued_record *queued = rounds->queue.items;
    vec_reserve(block, block->count + count);
    for (size_t i = 0; i < count; i++) {
        perf_reader_settle(rounds->reader, &queued[i].timed.record);
        rounds->block_bytes += queued[i].timed.record.bytes.size;
        block->items[block->count++] = queued[i].timed;
    }
    rounds->queue.count -= count;
    memmove(queued, queued + count, rounds->queue.count * sizeof *queued);
}

static void pass_until(struct perf_rounds *rounds, uint64_t time, perf_block *block)
{
    sort_queue(rounds);
    pass_first(rounds, vec_count_at_most(&rounds->queue, sort_time, time), block);
}

static void enqueue(struct perf_rounds *rounds, const struct perf_record *record, perf_block *block)
{
    struct queued_record queued = {
        .timed = {.record = *record, .event = perf_reader_event_of(rounds->reader, record)},
        .sequence = rounds->sequence++,
    };
    if (queued.timed.event == NO_ID ||
        !perf_sample_id_parse(&rounds->file->metadata.events.items[queued.timed.event].attr,
                              record->bytes, &queued.timed.id)) {
        if (rounds->unreadable++ == 0)
            rounds->first_unreadable = *record;
        return;
    }
    queued.sort_time = perf_sort_time(&queued.timed);
    rounds->is_unsorted |= queued.sort_time < rounds->latest_time;
    rounds->latest_time = MAX_OF(rounds->latest_time, queued.sort_time);
    perf_reader_hold(rounds->reader, record);
    vec_push(&rounds->queue, queued);

    /* The older half goes out early, so that memory stays bounded without rounds. */
    if (perf_reader_holds_too_much(rounds->reader)) {
        sort_queue(rounds);
        pass_first(rounds, (rounds->queue.count + 1) / 2, block);
    }
}

/* False for a record that has no place in the order. */
static bool take(struct perf_rounds *rounds, const struct perf_record *record, perf_block *block)
{
    if (record->type < PERF_TOOL_RECORD_FIRST) {
        enqueue(rounds, record, block);
        return true;
    }
    if (record->type != PERF_TOOL_FINISHED_ROUND)
        return false;
    pass_until(rounds, rounds->previous_round_time, block);
    rounds->previous_round_time = rounds->latest_time;
    return true;
}

static void finish(struct perf_rounds *rounds, perf_block *block)
{
    rounds->at_end = true;
    pass_until(rounds, UINT64_MAX, block);
    if (rounds->unreadable)
        notices_add(rounds->notices,
                    "%s: %" PRIu64 " records are too short or belong to no event, and are ignored; "
                    "the first is at offset %" PRIu64,
                    rounds->first_unreadable.file_name, rounds->unreadable,
                    rounds->first_unreadable.file_offset);
}

static void empty(struct perf_rounds *rounds, perf_block *block)
{
    vec_foreach (timed, block)
        perf_reader_release(rounds->reader, &timed->record);
    block->count = rounds->block_bytes = 0;
}

const struct perf_timed_record *perf_rounds_fill(struct perf_rounds *rounds, perf_block *block)
{
    empty(rounds, block);
    while (block->count == 0 && !rounds->at_end) {
        struct perf_record record;
        if (!perf_reader_next(rounds->reader, &record)) {
            finish(rounds, block);
        } else if (!take(rounds, &record, block)) {
            rounds->untimed = (struct perf_timed_record){.record = record, .event = NO_ID};
            return &rounds->untimed;
        }
    }
    return NULL;
}

bool perf_rounds_fill_early(struct perf_rounds *rounds, perf_block *block)
{
    empty(rounds, block);
    while (block->count < ENOUGH_RECORDS && rounds->block_bytes < ENOUGH_BYTES) {
        struct perf_record record;
        if (rounds->at_end || !perf_reader_next_early(rounds->reader, &record))
            return false;
        take(rounds, &record, block);
    }
    return true;
}
