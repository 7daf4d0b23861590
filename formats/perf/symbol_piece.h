/*
 * How a recording holds kernel symbols before it is finished: lines of /proc/kallsyms, ahead of the
 * first sample that needs them, in records that perf ignores. See tracer.data(5).
 */
#pragma once

#include "formats/perf/sample.h"

/* Appends as many records as the lines need. */
void symbol_piece_append(const struct perf_event_attr *attr, uint64_t event_id, struct bytes lines,
                         byte_buffer *out);

/* False if the record is anything else. The lines borrow the record. */
bool symbol_piece_parse(struct bytes record, struct bytes *lines);
