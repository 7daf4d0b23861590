#include "formats/perf/order.h"

#include "formats/perf/deferred.h"
#include "formats/perf/merge.h"
#include "formats/perf/unknown.h"

#include <inttypes.h>

struct perf_order {
    const struct perf_file *file;
    struct notices *notices;
    struct perf_merge *merge;
    struct perf_joiner *joiner;
    struct perf_unknown_records unknown;
    const struct perf_timed_record *passing; /* goes out after what it has released */
    bool at_end;
};

struct perf_order *perf_order_create(struct perf_reader *reader, const struct perf_file *file,
                                     struct thread_pool *threads, struct notices *notices)
{
    struct perf_order *order = xmalloc(sizeof *order);
    *order = (struct perf_order){.file = file,
                                 .notices = notices,
                                 .merge = perf_merge_create(reader, file, threads, notices),
                                 .joiner = perf_joiner_create(&file->metadata)};
    return order;
}

void perf_order_destroy(struct perf_order *order)
{
    if (!order)
        return;
    perf_joiner_destroy(order->joiner);
    perf_merge_destroy(order->merge);
    free(order);
}

static void finish(struct perf_order *order)
{
    order->at_end = true;
    const uint64_t unjoined = perf_joiner_finish(order->joiner);
    if (unjoined)
        notices_add(order->notices,
                    "%s: the deferred user stack is missing for %" PRIu64
                    " of the samples, which end in [truncated]; the thread exited, the recording "
                    "ended first, or a record was lost",
                    order->file->name, unjoined);
    perf_unknown_report(&order->unknown, order->file, order->notices);
}

const struct perf_timed_record *perf_order_next(struct perf_order *order)
{
    for (;;) {
        const struct perf_timed_record *timed = perf_joiner_next(order->joiner);
        if (timed || order->at_end)
            return timed;
        if ((timed = order->passing)) {
            order->passing = NULL;
            return timed;
        }
        if (!(timed = perf_merge_next(order->merge))) {
            finish(order);
        } else if (!perf_joiner_take(order->joiner, timed)) {
            perf_unknown_count(&order->unknown, timed->record.type);
            order->passing = timed;
        }
    }
}

struct perf_coming perf_order_peek(const struct perf_order *order)
{
    return order->passing ? (struct perf_coming){0} : perf_merge_peek(order->merge);
}

void perf_order_read_ahead(struct perf_order *order)
{
    perf_merge_read_ahead(order->merge);
}

uint64_t perf_order_bytes_read(const struct perf_order *order)
{
    return perf_merge_bytes_read(order->merge);
}
