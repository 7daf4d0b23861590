/* The description of tracepoints' fields, without which perf opens no file that has any. */
#pragma once

#include "core/buffer.h"

/* The texts are those of files in tracefs, and are borrowed. */
struct tracing_data {
    const char *header_page;
    const char *header_event;
    const char *system; /* the one group that all the events are in */
    string_vec formats;
    uint32_t page_size;
};

/* Appends the contents of PERF_FEATURE_TRACING_DATA. */
void tracing_data_encode(const struct tracing_data *data, byte_buffer *out);
