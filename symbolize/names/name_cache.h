/*
 * What is known of locations beyond their addresses: their frames, and what kind of branch each is.
 * It is worked out when first wanted, and kept for all later profiles. The cache owns its lists,
 * and its strings are the machine's. Start with the first two fields.
 */
#pragma once

#include "core/analysis/query.h"
#include "symbolize/names/kept_module.h"
#include "symbolize/names/site_cache.h"
#include "symbolize/names/want.h"
#include "symbolize/options.h"

struct name_cache {
    const struct locations *locations;
    struct analyzer_options options;
    struct thread_pool *threads;

    VEC(struct kept_module) modules; /* by id */
    VEC(bool) is_named;              /* by location */
    struct site_cache sites;
    struct library_sources library_sources;
};

void name_cache_free(struct name_cache *cache);

/* Names what is new in a list of enum location_want, and says which of its modules lack names. */
void name_cache_fill(struct name_cache *cache, const uint8_t *wants, struct notices *notices);

/*
 * Adds the frames and the binaries of those locations to a profile, with `details` of enum detail.
 * Returns which frames are whose, in a list by location that the caller frees.
 */
struct frame_range *name_cache_add_frames(struct name_cache *cache, const uint8_t *wants,
                                          unsigned details, struct profile *profile);
