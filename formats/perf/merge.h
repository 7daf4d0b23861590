/* The records of a file and of all its parts, as they were written, merged by time. */
#pragma once

#include "formats/perf/sorter.h"

struct perf_merge;

/*
 * Borrows its arguments. `reader` is the file's own; it makes and owns those of the parts. Only a
 * file without parts is read ahead on `threads`.
 */
struct perf_merge *perf_merge_create(struct perf_reader *reader, const struct perf_file *file,
                                     struct thread_pool *threads, struct notices *notices);
void perf_merge_destroy(struct perf_merge *merge);

/* NULL at the end. The record is valid until the next call. */
const struct perf_timed_record *perf_merge_next(struct perf_merge *merge);

/* As in sorter.h. Nothing is known to be coming from a file with parts. */
struct perf_coming perf_merge_peek(const struct perf_merge *merge);
void perf_merge_read_ahead(struct perf_merge *merge);

/* Roughly how much of perf_file_size() lies behind. */
uint64_t perf_merge_bytes_read(const struct perf_merge *merge);
