/*
 * What is known of locations beyond their addresses: their frames, and what kind of branch each is.
 * It is worked out when first wanted, and kept for all later profiles. The cache owns its lists,
 * and its strings are the machine's. Start with the first two fields.
 */
#pragma once

#include "core/analysis/query.h"
#include "symbolize/elf/source.h"
#include "symbolize/machine/locations.h"
#include "symbolize/options.h"
#include "symbolize/runtimes/sources.h"

struct kept_frame {
    const char *file;
    uint32_t line;
    uint32_t function;
    uint16_t column;
    bool is_wrapper;
};

struct kept_location {
    uint32_t id;
    struct frame_range frames; /* outermost first; neighbours may share theirs */
};

struct kept_module {
    VEC(struct kept_location) locations; /* by address */
    VEC(struct kept_frame) frames;
};

struct kept_site {
    bool is_described;
    bool is_labelled;
    uint8_t kind; /* enum site_kind */
    bool is_linkage;
    bool is_constant;
    const char *callee;
    const char *label;
};

struct name_cache {
    const struct locations *locations;
    struct analyzer_options options;
    struct thread_pool *threads;

    VEC(struct kept_module) modules; /* by id */
    VEC(bool) is_named;              /* by location */
    struct function_table functions;
    VEC(struct kept_site) sites;
    struct id_map site_by_location;
    struct library_sources library_sources;
};

void name_cache_free(struct name_cache *cache);

/* Names what is new in a list by location, and says which of its modules lack names. */
void name_cache_fill(struct name_cache *cache, const bool *is_wanted, struct notices *notices);

/*
 * Adds the frames and the binaries of those locations to a profile, with `details` of enum detail.
 * Returns which frames are whose, in a list by location that the caller frees.
 */
struct frame_range *name_cache_add_frames(struct name_cache *cache, const bool *is_wanted,
                                          unsigned details, struct profile *profile);
