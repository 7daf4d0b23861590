/*
 * A large zlib-compressed .debug_info, of which only the units in use are in memory. Its index
 * comes from the user's cache. Failing that, one thread scans the section, and the others can read
 * what it has passed. Threads may share a stream. It borrows the bytes of the section.
 */
#pragma once

#include "core/base/thread_pool.h"
#include "symbolize/elf/dwarf/unit_index.h"

struct unit_stream;

struct unit_stream *unit_stream_open(const struct stored_section *section,
                                     const struct build_id *build_id);

/* Sets about the index. Before that, it has only its fingerprint. */
void unit_stream_start(struct unit_stream *stream, struct thread_pool *threads);
void unit_stream_close(struct unit_stream *stream);

/* Waits for the whole index. NULL if the section is damaged, which voids all that was read. */
const struct unit_index *unit_stream_index(struct unit_stream *stream);

/* That of its section, worked out once. */
uint64_t unit_stream_fingerprint(struct unit_stream *stream);

/* Says which offsets, in order, are about to be held, so that a scan keeps them as it passes. */
void unit_stream_expect(struct unit_stream *stream, const u64_vec *offsets);

/* Where the last unit starts that does so at or before `offset`. False if none does. */
bool unit_stream_find(struct unit_stream *stream, uint64_t offset, uint64_t *start);

/* The bytes from a unit's start to at least its end, until it is released. Empty if it is not held.
 */
struct bytes unit_stream_hold(struct unit_stream *stream, uint64_t start);
void unit_stream_release(struct unit_stream *stream, uint64_t start);
