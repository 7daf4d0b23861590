/*
 * A recording's records as an analysis takes them: from all its files, in time order, and with
 * each sample's stack in the sample. Only a sample that had to wait for its user stack comes late,
 * as deferred.h tells. Whatever tracer does not understand gets a notice.
 */
#pragma once

#include "formats/perf/sorter.h"

struct perf_order;

/* Borrows its arguments. With `threads` it reads ahead; ask the reader only for events then. */
struct perf_order *perf_order_create(struct perf_reader *reader, const struct perf_file *file,
                                     struct thread_pool *threads, struct notices *notices);
void perf_order_destroy(struct perf_order *order);

/* NULL at the end. The record is valid until the next call. */
const struct perf_timed_record *perf_order_next(struct perf_order *order);

/*
 * Some of the records that are to come. Each is valid until the call after the one that returns it.
 * Those of events with deferred stacks may come later than they are listed, or never.
 */
struct perf_coming perf_order_peek(const struct perf_order *order);

/* As perf_sorter_read_ahead(). */
void perf_order_read_ahead(struct perf_order *order);

/* Roughly how much of perf_file_size() lies behind. */
uint64_t perf_order_bytes_read(const struct perf_order *order);
