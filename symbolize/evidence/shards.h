/*
 * Unwinds the samples that are about to be read on all threads, a batch at a time, and looks up
 * their stacks. A batch ends before any record that changes mappings, and the reading thread works
 * on it too, so nothing changes meanwhile. Whatever is new is left to the sample's turn. Locations
 * and stacks are thus added in the same order, and results are the same, for any number of jobs.
 */
#pragma once

#include "formats/perf/order.h"
#include "symbolize/evidence/sampled_stacks.h"

struct sharded_sample {
    struct perf_sample sample;
    struct early_sample early;
};

struct shards;

/* Borrows its arguments. NULL for one job, which the others accept. */
struct shards *shards_create(struct evidence *evidence, struct perf_order *order);
void shards_destroy(struct shards *shards);

/* Whether they have been through the records that come next. */
bool shards_are_ahead(const struct shards *shards);

/*
 * Call it for every record that `order` returns. True for script frames that are woven already:
 * the machine then gets the record from shards_take(), if it needs it.
 */
bool shards_hold_over(struct shards *shards, const struct perf_timed_record *timed);

/*
 * Call it for every sample. The result is valid until the next call, and is NULL unless it has a
 * stack that stands. `is_wanted` tells whether to unwind later samples of this event.
 */
struct sharded_sample *shards_take(struct shards *shards, const struct perf_timed_record *timed,
                                   bool is_wanted);
