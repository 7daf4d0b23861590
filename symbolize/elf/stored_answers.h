/*
 * What source_resolve() has answered for a list of addresses, in the user's cache. That is worth it
 * for DWARF that is large and compressed, and sound only for DWARF that lies in one file.
 */
#pragma once

#include "formats/perf/metadata.h"
#include "symbolize/elf/dwarf/file.h"
#include "symbolize/elf/source.h"

/*
 * Fills empty answers. False unless this build of tracer has stored them for these very sections.
 * The file need not have been started.
 */
bool stored_answers_load(const struct dw_file *file, const u64_vec *link_addresses,
                         struct string_pool *pool, struct source_answers *answers);

void stored_answers_save(const struct dw_file *file, const u64_vec *link_addresses,
                         const struct source_answers *answers);

/*
 * The addresses are known only once a recording has been read, and by then the sections should be
 * inflated if they are needed. So the cache also tells which recordings have had their answers.
 */
void stored_answers_note_recording(const struct dw_file *file,
                                   const struct perf_metadata *metadata);
bool stored_answers_are_likely(const struct dw_file *file, const struct perf_metadata *metadata);

/* The stored form. Identities are kept as distances from `first_identity`. */
void source_answers_encode(const struct source_answers *answers, uint64_t first_identity,
                           byte_buffer *out);

/* False, leaving the answers empty, if it is damaged or for another number of addresses. */
bool source_answers_decode(struct bytes encoded, size_t address_count, uint64_t first_identity,
                           struct string_pool *pool, struct source_answers *answers);
