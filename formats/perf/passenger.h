/*
 * tracer's own data among the records. perf aborts at an unknown type, so it travels as a TEXT_POKE
 * that replaces old text by nothing, with a mark in place of the address. See tracer.data(5).
 */
#pragma once

#include "formats/perf/sample.h"

/* The top bit of `mark` must be set, which keeps it apart from any code of a program's. */
void perf_passenger_append(const struct perf_event_attr *attr, const struct perf_sample_id *id,
                           uint64_t mark, struct bytes body, byte_buffer *out);

/* False if the record is anything else. The body borrows the record. */
bool perf_passenger_parse(struct bytes record, uint64_t mark, struct bytes *body);
