/*
 * Source positions and inlined calls from DWARF, for many addresses at once. Each unit that holds
 * one of the addresses is walked once, and no other unit is read.
 */
#pragma once

#include "core/base/string_pool.h"
#include "symbolize/elf/image.h"
#include "symbolize/elf/source_frame.h"

struct frame_range {
    uint32_t first;
    uint32_t count;
};

static inline bool frame_range_equal(struct frame_range a, struct frame_range b)
{
    return a.first == b.first && a.count == b.count;
}

struct source_answers {
    VEC(struct source_frame) frames;
    /* For each address: its frames, outermost first, if any. Neighbours may share theirs. */
    VEC(struct frame_range) ranges;
};

struct debug_info;

/*
 * `link_addresses` must be sorted. Strings go to `pool`. The answers are the same for any number of
 * jobs. Without `info`, no address has any frames.
 */
void source_resolve(const struct debug_info *info, const u64_vec *link_addresses,
                    struct string_pool *pool, struct source_answers *answers);

void source_answers_free(struct source_answers *answers);

/* The offsets, in order, of the units that cover any of the addresses. The caller frees the list.
 */
u64_vec source_units_holding(const struct debug_info *info, const u64_vec *link_addresses);

struct covered_code {
    uint64_t link_address;
    uint64_t reach; /* the furthest end of this range and of those before it */
};

/* A vector of the code that is in some unit. No other address has any frames. */
struct source_coverage {
    struct covered_code *items;
    size_t count;
    size_t capacity;
};

struct source_coverage source_coverage_of(const struct debug_info *info);
bool source_covers_any(const struct source_coverage *coverage, uint64_t first_link_address,
                       uint64_t last_link_address);
