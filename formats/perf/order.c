#include "formats/perf/order.h"

#include <inttypes.h>

/* Beyond either, the older half goes out early, so that memory stays bounded without rounds. */
static const size_t MAX_HELD_BYTES = 128 * MIB;
static const size_t MAX_HELD_RECORDS = 500000;

struct queued_record {
    struct perf_timed_record timed;
    uint64_t sort_time;
    uint64_t sequence;
};

struct perf_order {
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
    uint64_t first_unreadable_offset;
};

struct perf_order *perf_order_create(struct perf_reader *reader, const struct perf_file *file,
                                     struct notices *notices)
{
    struct perf_order *order = xcalloc(1, sizeof *order);
    *order = (struct perf_order){.reader = reader, .file = file, .notices = notices};
    return order;
}

void perf_order_destroy(struct perf_order *order)
{
    if (!order)
        return;
    vec_free(&order->queue);
    free(order);
}

static int compare_queued(const void *left, const void *right)
{
    const struct queued_record *a = left;
    const struct queued_record *b = right;
    return a->sort_time != b->sort_time ? COMPARE(a->sort_time, b->sort_time)
                                        : COMPARE(a->sequence, b->sequence);
}

static void release_until(struct perf_order *order, uint64_t time)
{
    vec_sort(&order->queue, compare_queued);
    order->ready = vec_count_at_most(&order->queue, sort_time, time);
}

static void drop_delivered(struct perf_order *order)
{
    if (order->ready == 0)
        return;
    for (size_t i = 0; i < order->ready; i++)
        perf_reader_release(order->reader, &order->queue.items[i].timed.record);
    order->queue.count -= order->ready;
    memmove(order->queue.items, order->queue.items + order->ready,
            order->queue.count * sizeof *order->queue.items);
    order->ready = order->delivered = 0;
}

static void enqueue(struct perf_order *order, const struct perf_record *record)
{
    struct queued_record queued = {
        .timed = {.record = *record, .event = perf_reader_event_of(order->reader, record)},
        .sequence = order->sequence++,
    };
    if (queued.timed.event == NO_ID ||
        !perf_sample_id_parse(&order->file->metadata.events.items[queued.timed.event].attr,
                              record->bytes, &queued.timed.id)) {
        if (order->unreadable++ == 0)
            order->first_unreadable_offset = record->file_offset;
        return;
    }
    /* Records without a time describe what was there before, and so go out first. */
    queued.sort_time = queued.timed.id.time == UINT64_MAX ? 0 : queued.timed.id.time;
    order->latest_time = MAX_OF(order->latest_time, queued.sort_time);
    perf_reader_hold(record);
    vec_push(&order->queue, queued);

    if (order->queue.count > MAX_HELD_RECORDS ||
        perf_reader_held_bytes(order->reader) > MAX_HELD_BYTES) {
        vec_sort(&order->queue, compare_queued);
        order->ready = (order->queue.count + 1) / 2;
    }
}

static void finish(struct perf_order *order)
{
    order->at_end = true;
    release_until(order, UINT64_MAX);
    if (order->unreadable)
        notices_add(order->notices,
                    "%s: %" PRIu64 " records are too short or belong to no event, and are ignored; "
                    "the first is at offset %" PRIu64,
                    order->file->name, order->unreadable, order->first_unreadable_offset);
}

/* A record has left the cache by its turn, or is in another core's. Most of what is read of a
   sample is at its start, and the size of its stack dump is at its end. */
static void fetch_ahead(struct bytes record)
{
    enum {
        LINE_SIZE = 64,
        FETCHED_SIZE = 2048,
    };
    for (size_t at = 0; at < MIN_OF(record.size, FETCHED_SIZE); at += LINE_SIZE)
        __builtin_prefetch(record.data + at);
    __builtin_prefetch(record.data + record.size - 1);
}

const struct perf_timed_record *perf_order_next(struct perf_order *order)
{
    while (order->delivered == order->ready) {
        drop_delivered(order);
        if (order->at_end)
            return NULL;
        struct perf_record record;
        if (!perf_reader_next(order->reader, &record)) {
            finish(order);
        } else if (record.type == PERF_TOOL_FINISHED_ROUND) {
            release_until(order, order->previous_round_time);
            order->previous_round_time = order->latest_time;
        } else if (record.type < PERF_TOOL_RECORD_FIRST) {
            enqueue(order, &record);
        } else {
            order->untimed = (struct perf_timed_record){.record = record, .event = NO_ID};
            return &order->untimed;
        }
    }
    if (order->delivered + 1 < order->ready)
        fetch_ahead(order->queue.items[order->delivered + 1].timed.record.bytes);
    return &order->queue.items[order->delivered++].timed;
}
