/*
 * The branches that a thread has run lately, as a CPU keeps them for its predictor: shift registers
 * into which each branch mixes a hash of where it went, until that drops out at the far end.
 *
 * Shifts and exclusive ors are linear, so a whole path goes in at once, and the history is the same
 * however the code is cut into paths.
 */
#pragma once

#include <stdint.h>

enum {
    RECENT_BITS_PER_BRANCH = 4,
    MAX_FOOTPRINT_BRANCHES = 12,
};

/* What some branches in a row add to a history. */
struct footprint {
    uint64_t recent;
    uint32_t distant;
    uint16_t distant_scale; /* a multiplication is the quicker way to shift two words */
    uint8_t recent_shift;
};

#define NO_FOOTPRINT ((struct footprint){.distant_scale = 1})

struct branch_history {
    uint64_t recent; /* a few branches, told well apart */
    uint64_t nearer; /* this and the next are one register, with a bit for each branch */
    uint64_t farther;
};

static inline struct footprint footprint_with(struct footprint before, uint16_t destination_key)
{
    return (struct footprint){before.recent << RECENT_BITS_PER_BRANCH ^ destination_key,
                              before.distant << 1 ^ destination_key,
                              (uint16_t)(before.distant_scale * 2),
                              (uint8_t)(before.recent_shift + RECENT_BITS_PER_BRANCH)};
}

static inline void history_add(struct branch_history *history, const struct footprint *footprint)
{
    const uint64_t scale = footprint->distant_scale;
    const uint64_t carried = (uint64_t)((unsigned __int128)history->nearer * scale >> 64);
    history->farther = history->farther * scale + carried;
    history->nearer = history->nearer * scale ^ footprint->distant;
    history->recent = history->recent << footprint->recent_shift ^ footprint->recent;
}
