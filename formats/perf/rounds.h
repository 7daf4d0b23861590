/*
 * Puts one reader's records in time order. Each CPU's ring is written in turn, so a file is sorted
 * only within rounds; this holds records back until no earlier one can follow.
 */
#pragma once

#include "formats/perf/reader.h"
#include "formats/perf/sample.h"

struct perf_timed_record {
    struct perf_record record;
    uint32_t event; /* index into the metadata's events; NO_ID for the recorder's own records */
    struct perf_sample_id id;
};

/* Records without a time describe what was there before, and so go first. */
static inline uint64_t perf_sort_time(const struct perf_timed_record *timed)
{
    return timed->id.time == UINT64_MAX ? 0 : timed->id.time;
}

/* Records in their final order. They are valid until it is filled again. */
typedef VEC(struct perf_timed_record) perf_block;

struct perf_rounds;

/* Borrows its arguments. The reader may be that of a part of the file. */
struct perf_rounds *perf_rounds_create(struct perf_reader *reader, const struct perf_file *file,
                                       struct notices *notices);
void perf_rounds_destroy(struct perf_rounds *rounds);

/*
 * Replaces the block's records with the next, and reads no further than it must. If that leaves
 * none, the result is a record of the recorder's own, valid until the next call; or NULL at the
 * end.
 */
const struct perf_timed_record *perf_rounds_fill(struct perf_rounds *rounds, perf_block *block);

/*
 * The same with perf_reader_next_early(), until there are enough samples to share among threads.
 * False if only perf_rounds_fill() can go on from there.
 */
bool perf_rounds_fill_early(struct perf_rounds *rounds, perf_block *block);
