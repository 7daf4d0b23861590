/*
 * The interpreters among a recording's functions. Each function is looked at when a profile first
 * has it hot, or jumps within it, and the outcome is kept. The cache owns its lists. Zero is empty.
 */
#pragma once

#include "symbolize/evidence/draft.h"

struct interpreter_cache {
    VEC(struct known_interpreter *) by_function; /* NULL for one that is none */
    struct id_map function_index;
    uint64_t work;
    struct id_map counted_callees; /* in that */
    bool has_used_list;
};

void interpreter_cache_free(struct interpreter_cache *cache);

/* Once a profile has its costs: gives it its handlers, and tells its frames whose they are. */
void interpreters_describe(struct interpreter_cache *cache, const struct draft *draft);
