#include "formats/perf/sorter.h"

#include <inttypes.h>

struct queued_record {
    struct perf_timed_record timed;
    uint64_t sort_time;
    uint64_t sequence;
};

struct perf_sorter {
    struct perf_reader *reader;
    const struct perf_file *file;
    struct notices *notices;
    VEC(struct queued_record) queue;
    size_t ready;     /* this many at the front are sorted and may go out */
    size_t delivered; /* of those */
    uint64_t sequence;
    uint64_t latest_time;
    uint64_t previous_round_time;
    bool at_end;
    struct perf_timed_record untimed;
    uint64_t unreadable;
    struct perf_record first_unreadable;
};

struct perf_sorter *perf_sorter_create(struct perf_reader *reader, const struct perf_file *file,
                                       struct notices *notices)
{
    struct perf_sorter *sorter = xcalloc(1, sizeof *sorter);
    *sorter = (struct perf_sorter){.reader = reader, .file = file, .notices = notices};
    return sorter;
}

void perf_sorter_destroy(struct perf_sorter *sorter)
{
    if (!sorter)
        return;
    vec_free(&sorter->queue);
    free(sorter);
}

static int compare_queued(const void *left, const void *right)
{
    const struct queued_record *a = left;
    const struct queued_record *b = right;
    return a->sort_time != b->sort_time ? COMPARE(a->sort_time, b->sort_time)
                                        : COMPARE(a->sequence, b->sequence);
}

static void release_until(struct perf_sorter *sorter, uint64_t time)
{
    if (sorter->ready == sorter->queue.count)
        return;
    const struct {
        struct queued_record *items;
        size_t count;
    } rest = {sorter->queue.items + sorter->ready, sorter->queue.count - sorter->ready};
    vec_sort(&rest, compare_queued);
    sorter->ready += vec_count_at_most(&rest, sort_time, time);
}

static void drop_delivered(struct perf_sorter *sorter)
{
    if (sorter->ready == 0)
        return;
    for (size_t i = 0; i < sorter->ready; i++)
        perf_reader_release(sorter->reader, &sorter->queue.items[i].timed.record);
    sorter->queue.count -= sorter->ready;
    memmove(sorter->queue.items, sorter->queue.items + sorter->ready,
            sorter->queue.count * sizeof *sorter->queue.items);
    sorter->ready = sorter->delivered = 0;
}

static void enqueue(struct perf_sorter *sorter, const struct perf_record *record)
{
    struct queued_record queued = {
        .timed = {.record = *record, .event = perf_reader_event_of(sorter->reader, record)},
        .sequence = sorter->sequence++,
    };
    if (queued.timed.event == NO_ID ||
        !perf_sample_id_parse(&sorter->file->metadata.events.items[queued.timed.event].attr,
                              record->bytes, &queued.timed.id)) {
        if (sorter->unreadable++ == 0)
            sorter->first_unreadable = *record;
        return;
    }
    queued.sort_time = perf_sort_time(&queued.timed);
    sorter->latest_time = MAX_OF(sorter->latest_time, queued.sort_time);
    perf_reader_hold(sorter->reader, record);
    vec_push(&sorter->queue, queued);

    /* The older half goes out early, so that memory stays bounded without rounds. */
    if (perf_reader_holds_too_much(sorter->reader)) {
        vec_sort(&sorter->queue, compare_queued);
        sorter->ready = (sorter->queue.count + 1) / 2;
    }
}

static void finish(struct perf_sorter *sorter)
{
    sorter->at_end = true;
    release_until(sorter, UINT64_MAX);
    if (sorter->unreadable)
        notices_add(sorter->notices,
                    "%s: %" PRIu64 " records are too short or belong to no event, and are ignored; "
                    "the first is at offset %" PRIu64,
                    sorter->first_unreadable.file_name, sorter->unreadable,
                    sorter->first_unreadable.file_offset);
}

/* A record has left the cache by its turn, or is in another core's. Most of what is read of a
   sample is at its start, and the size of its stack dump is at its end. */
void perf_record_fetch_ahead(struct bytes record)
{
    enum {
        LINE_SIZE = 64,
        FETCHED_SIZE = 2048,
    };
    for (size_t at = 0; at < MIN_OF(record.size, FETCHED_SIZE); at += LINE_SIZE)
        __builtin_prefetch(record.data + at);
    __builtin_prefetch(record.data + record.size - 1);
}

/* One of perf's rounds may have too few samples to share among threads. */
static bool gathers_rounds(const struct perf_sorter *sorter)
{
    enum {
        GATHERED_RECORDS = 1024 /* far from holding too much */
    };
    return sorter->delivered == 0 && sorter->queue.count < GATHERED_RECORDS &&
           perf_reader_may_read_early(sorter->reader);
}

const struct perf_timed_record *perf_sorter_peek(const struct perf_sorter *sorter, size_t skipped)
{
    const size_t index = sorter->delivered + skipped;
    return index < sorter->ready ? &sorter->queue.items[index].timed : NULL;
}

const struct perf_timed_record *perf_sorter_next(struct perf_sorter *sorter)
{
    if (sorter->delivered == sorter->ready)
        drop_delivered(sorter);
    while (sorter->ready == 0 || gathers_rounds(sorter)) {
        if (sorter->at_end)
            return NULL;
        struct perf_record record;
        if (!perf_reader_next(sorter->reader, &record)) {
            finish(sorter);
        } else if (record.type == PERF_TOOL_FINISHED_ROUND) {
            release_until(sorter, sorter->previous_round_time);
            sorter->previous_round_time = sorter->latest_time;
        } else if (record.type < PERF_TOOL_RECORD_FIRST) {
            enqueue(sorter, &record);
        } else {
            sorter->untimed = (struct perf_timed_record){.record = record, .event = NO_ID};
            return &sorter->untimed;
        }
    }
    if (sorter->delivered + 1 < sorter->ready)
        perf_record_fetch_ahead(sorter->queue.items[sorter->delivered + 1].timed.record.bytes);
    return &sorter->queue.items[sorter->delivered++].timed;
}
