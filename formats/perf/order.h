/*
 * A reader's records in time order. Each CPU's ring is written in turn, so a file is sorted only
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

struct perf_order;

/* Borrows its arguments. */
struct perf_order *perf_order_create(struct perf_reader *reader, const struct perf_file *file,
                                     struct notices *notices);
void perf_order_destroy(struct perf_order *order);

/* NULL at the end. The record is valid until the next call. */
const struct perf_timed_record *perf_order_next(struct perf_order *order);
