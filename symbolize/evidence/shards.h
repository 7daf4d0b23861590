/*
 * Unwinds the samples that are about to be read on all threads, a batch at a time. A batch ends
 * before any record that changes mappings, and the reading thread works on it too, so nothing
 * changes meanwhile. A sample that needs anything new is left to be unwound at its turn. Locations
 * are thus found in the same order, and results are the same, for any number of jobs.
 */
#pragma once

#include "formats/perf/order.h"
#include "symbolize/evidence/evidence.h"
#include "symbolize/unwind/unwind.h"

struct sharded_sample {
    struct perf_sample sample;
    struct early_walk *walk;
};

struct shards;

/* Borrows its arguments. NULL for one job, which the others accept. */
struct shards *shards_create(struct evidence *evidence, const struct perf_order *order);
void shards_destroy(struct shards *shards);

/*
 * Call it for every sample that `order` returns. The result is valid until the next call, and is
 * NULL if nothing was done ahead. `is_wanted` tells whether to walk later samples of this event.
 */
const struct sharded_sample *shards_take(struct shards *shards,
                                         const struct perf_timed_record *timed, bool is_wanted);
