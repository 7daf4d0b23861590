/* What the parts of a comparison share while it is built. */
#pragma once

#include "core/analysis/call_tree.h"
#include "core/analysis/comparison/alignment.h"
#include "core/analysis/comparison/rows.h"

struct run_functions {
    cost_rows rows;
    struct id_map aligned; /* by the profile's function: its row in the alignment of all runs */
};

struct compared_runs {
    struct run_counts counts;
    const struct compared_profile *profiles;
    struct run_functions *functions;
    struct measure costs;
};

static inline uint64_t hash_text(const char *text)
{
    return text ? hash_bytes(text, strlen(text)) : 0;
}

/* The same in every run for the same function. NO_ID if it has no cost in this one. */
static inline uint32_t aligned_function(const struct compared_runs *runs, size_t run,
                                        uint32_t frame)
{
    return id_map_get(&runs->functions[run].aligned,
                      runs->profiles[run].profile->frames.items[frame].function);
}
