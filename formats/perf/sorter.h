/*
 * Hands out one reader's records in time order. If there are threads, one of those
 * decompresses and sorts the next blocks meanwhile. The records are the same either way.
 */
#pragma once

#include "core/base/thread_pool.h"
#include "formats/perf/rounds.h"

struct perf_sorter;

/* Borrows its arguments. The reader may be that of a part of the file. `threads` may be NULL. */
struct perf_sorter *perf_sorter_create(struct perf_reader *reader, const struct perf_file *file,
                                       struct thread_pool *threads, struct notices *notices);
void perf_sorter_destroy(struct perf_sorter *sorter);

/* NULL at the end. The record is valid until the next call. */
const struct perf_timed_record *perf_sorter_next(struct perf_sorter *sorter);

/* Some of what later calls will return. Each is valid until the call after its own. */
struct perf_coming {
    const struct perf_timed_record *items;
    size_t count;
};

struct perf_coming perf_sorter_peek(const struct perf_sorter *sorter);

/* Starts on another block now, and not when this one ends: for when the other threads fall idle. */
void perf_sorter_read_ahead(struct perf_sorter *sorter);
