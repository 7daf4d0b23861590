/*
 * What all sources of evidence share about one recording: its machine, its distinct addresses and
 * the stacks of those. It owns them, and borrows the file, the threads and the notices. It must not
 * move.
 */
#pragma once

#include "core/analysis/query.h"
#include "symbolize/machine/locations.h"
#include "symbolize/options.h"

/* A stack of locations, which is no stack of a profile's: see draft_stack(). Zero is empty. */
struct raw_stack {
    uint32_t id;
};

struct evidence {
    struct perf_file *file;
    struct analyzer_options options;
    struct thread_pool *threads;
    struct notices *notices;

    struct machine machine;
    struct locations locations;
    struct stack_table raw_stacks;
    struct joiner *joiner; /* borrowed from the source of samples */
    u32_vec previous_path; /* the last stack that was interned, from its root in */

    struct perf_reader *reader; /* while the file is being read */
    bool has_origin;
    uint64_t origin_ns; /* of the first sample, from which queries count */
    uint64_t duration_ns;
    uint64_t sample_count;
    uint64_t lost;
    uint64_t throttled;
};

void evidence_init(struct evidence *evidence, struct perf_file *file,
                   struct analyzer_options options, struct thread_pool *threads,
                   struct notices *notices);
void evidence_free(struct evidence *evidence);

/* Makes the recording last until then. The first moment is its origin. */
void evidence_note_time(struct evidence *evidence, uint64_t time);

/* `locations` has the leaf first, and is not empty. */
struct raw_stack evidence_intern_stack(struct evidence *evidence, const u32_vec *locations);

static inline struct raw_stack evidence_push(struct evidence *evidence, struct raw_stack caller,
                                             uint32_t location)
{
    return (struct raw_stack){stack_table_push(&evidence->raw_stacks, caller.id, location)};
}

static inline uint64_t evidence_elapsed(const struct evidence *evidence, uint64_t time)
{
    return time - MIN_OF(time, evidence->origin_ns);
}
