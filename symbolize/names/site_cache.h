/*
 * What kind of branch each location is, and which label it has if it is a jump's target. The cache
 * owns its lists, and its strings are the machine's. Zero is empty.
 */
#pragma once

#include "symbolize/machine/locations.h"

struct kept_site {
    bool is_described;
    bool is_labelled;
    uint8_t kind; /* enum site_kind */
    bool is_linkage;
    bool is_constant;
    const char *callee;
    const char *label;
};

struct site_cache {
    VEC(struct kept_site) sites;
    u32_vec numbers; /* by location: one more than its site's index, or zero */
};

void site_cache_free(struct site_cache *cache);

/* Studies what is new among `ids`, which has each module's together, by address. */
void site_cache_fill(struct site_cache *cache, const struct locations *locations,
                     const u32_vec *ids, bool raw_names, struct thread_pool *threads);

/* For a location that existed at the last filling. NULL if nothing is known of it. */
static inline const struct kept_site *site_cache_get(const struct site_cache *cache,
                                                     uint32_t location)
{
    const uint32_t number = cache->numbers.items[location];
    return number ? &cache->sites.items[number - 1] : NULL;
}
