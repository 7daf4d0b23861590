/*
 * How a recording says which part of a run it holds: as records that perf ignores, each dated at
 * the moment that it tells of. See tracer.data(5). What is parsed borrows its record.
 */
#pragma once

#include "formats/perf/sample.h"

enum extent_mark_kind {
    EXTENT_STARTED, /* the recorder, whether paused or not */
    EXTENT_BEGINS,  /* a period that the recording holds */
    EXTENT_ENDS,
    EXTENT_SNAPSHOT,
    EXTENT_TRIGGERED, /* the last snapshot; its thread is the caller's */
    EXTENT_COUNTED,
    EXTENT_MARK_KINDS, /* a later release's */
};

struct extent_mark {
    enum extent_mark_kind kind;
    uint64_t count; /* the kernel's, of the first event */

    /* Of the trigger: */
    const char *function;
    uint64_t call_time;
    uint64_t call_ns; /* zero if it fired as the call began */
};

void extent_mark_append(const struct perf_event_attr *attr, const struct perf_sample_id *id,
                        const struct extent_mark *mark, byte_buffer *out);

/* False if the record is anything else. */
bool extent_mark_parse(struct bytes record, struct extent_mark *mark);
