/*
 * One reader's records in time order. Each CPU's ring is written in turn, so a file is sorted only
 * within rounds; this holds records back until no earlier one can follow.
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

struct perf_sorter;

/* Borrows its arguments. The reader may be that of a part of the file. */
struct perf_sorter *perf_sorter_create(struct perf_reader *reader, const struct perf_file *file,
                                       struct notices *notices);
void perf_sorter_destroy(struct perf_sorter *sorter);

/* NULL at the end. The record is valid until the next call. */
const struct perf_timed_record *perf_sorter_next(struct perf_sorter *sorter);

/*
 * What a later call will return, after `skipped` others; NULL if that is not settled yet. It is
 * valid until the call after that one.
 */
const struct perf_timed_record *perf_sorter_peek(const struct perf_sorter *sorter, size_t skipped);

/* Starts to bring into the cache those parts of a record that are likely to be read. */
void perf_record_fetch_ahead(struct bytes record);
