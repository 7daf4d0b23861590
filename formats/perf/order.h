/*
 * A recording's records as an analysis takes them: from all its files, in time order, and with
 * each sample's stack in the sample. Only a sample that had to wait for its user stack comes late,
 * as deferred.h tells. Whatever tracer does not understand gets a notice.
 */
#pragma once

#include "formats/perf/sorter.h"

struct perf_order;

/* Borrows its arguments. */
struct perf_order *perf_order_create(struct perf_reader *reader, const struct perf_file *file,
                                     struct notices *notices);
void perf_order_destroy(struct perf_order *order);

/* NULL at the end. The record is valid until the next call. */
const struct perf_timed_record *perf_order_next(struct perf_order *order);

/*
 * A record that is to come, after `skipped` others; NULL if that is not settled yet. Samples whose
 * stacks were deferred may come between. It is valid until the call after the one that returns it.
 */
const struct perf_timed_record *perf_order_peek(const struct perf_order *order, size_t skipped);

/* Roughly how much of perf_file_size() lies behind. */
uint64_t perf_order_bytes_read(const struct perf_order *order);
