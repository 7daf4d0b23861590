/* The description of tracepoints and their fields, without which perf opens no file that has any.
 */
#pragma once

#include "core/base/buffer.h"
#include "core/base/cursor.h"
#include "core/base/hash.h"
#include "core/base/string_pool.h"

struct tracepoint_format {
    const char *system;
    const char *text;
};

/* The texts are those of files in tracefs, and are borrowed. */
struct tracing_data {
    const char *header_page;
    const char *header_event;
    VEC(struct tracepoint_format) formats;
    uint32_t page_size;
};

/* Appends the contents of PERF_FEATURE_TRACING_DATA. */
void tracing_data_encode(const struct tracing_data *data, byte_buffer *out);

/* Zero is empty. The names belong to a pool. */
struct tracepoint_names {
    struct id_map index_by_id;
    string_vec names;
};

void tracepoint_names_free(struct tracepoint_names *tracepoints);

/* Adds the names in such contents. At damage the cursor fails, and those before it are kept. */
void tracing_data_decode_names(struct cursor *data, struct string_pool *strings,
                               struct tracepoint_names *tracepoints);

/* "SYSTEM:NAME" for the `config` of a tracepoint event, or NULL. */
const char *tracepoint_name(const struct tracepoint_names *tracepoints, uint64_t id);
