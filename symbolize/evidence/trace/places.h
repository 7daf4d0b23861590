/*
 * The locations of all that a builder has counted. Finding them means decoding each block's
 * instructions, so it is done once for all queries. The lists are owned, and the rest borrowed.
 */
#pragma once

#include "symbolize/evidence/draft.h"
#include "symbolize/evidence/trace/tallies.h"

struct context_places {
    uint32_t entry;
    uint32_t site; /* unless it is a root */
};

struct transfer_places {
    uint32_t site;
    uint32_t target;
};

/* Where a binary has only symbols, one location may stand for all that is in a function. */
struct block_places {
    uint32_t first;
    uint16_t count;
    uint16_t instructions_each;
};

struct trace_places {
    const struct builder *builder;
    const struct tallies *tallies;
    bool is_by_instruction; /* in every binary */
    struct context_places *contexts;
    struct transfer_places *transfers;
    u32_vec pair_firsts;
    u32_vec path_ends;               /* by the tallies' path, in the next */
    u32_vec blocks_of_paths;         /* indices into the next */
    VEC(struct block_places) blocks; /* into the next */
    u32_vec instructions;
};

/* The tallies need only have been started. */
void trace_places_init(struct trace_places *places, struct tallies *tallies,
                       struct locations *locations, bool is_by_instruction);
void trace_places_free(struct trace_places *places);

void trace_places_want(const struct trace_places *places, struct draft *draft);
