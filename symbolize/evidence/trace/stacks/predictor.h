/*
 * A model of a good predictor of indirect branches, after Seznec's ITTAGE. Tables of tagged entries
 * are looked up by the site together with ever longer stretches of history, and the longest stretch
 * that has proved itself names the target. A miss makes entries for longer stretches, so each
 * branch comes to use as much history as it needs. Zero is a predictor that knows nothing.
 */
#pragma once

#include "core/base/base.h"
#include "symbolize/evidence/trace/history.h"

enum {
    PREDICTOR_TABLES = 4, /* for the last 4, 16, 48 and 128 branches */
    PREDICTOR_INDEX_BITS = 10,
    MAX_CONFIDENCE = 3,
};

struct predictor_entry {
    uint32_t target;
    uint16_t tag;
    uint8_t confidence;
};

struct predictor {
    struct predictor_entry tables[PREDICTOR_TABLES][1 << PREDICTOR_INDEX_BITS];
};

/* One run of an indirect branch. Targets are only compared, so they may be numbered in any way. */
struct branch_run {
    uint64_t site_hash;
    uint32_t last_target; /* the guess where no table has one */
    uint32_t target;
};

#define PREDICTOR_SPREAD UINT64_C(0x9e3779b97f4a7c15)

/* Only the high bits are well mixed. */
static inline uint64_t predictor_hash(const struct branch_history *history, uint64_t site_hash,
                                      unsigned table)
{
    const uint64_t sixteen = (history->recent ^ site_hash) * PREDICTOR_SPREAD;
    switch (table) {
    case 0:
        return ((uint16_t)history->recent ^ site_hash) * PREDICTOR_SPREAD;
    case 1:
        return sixteen;
    case 2:
        return (sixteen ^ history->nearer << 16) * PREDICTOR_SPREAD;
    default:
        return (sixteen ^ history->nearer ^
                __builtin_bswap64(history->farther * PREDICTOR_SPREAD)) *
               PREDICTOR_SPREAD;
    }
}

static inline struct predictor_entry *predictor_entry_at(struct predictor *predictor,
                                                         unsigned table, uint64_t hash)
{
    return &predictor->tables[table][hash >> (64 - PREDICTOR_INDEX_BITS)];
}

static inline uint16_t predictor_tag(uint64_t hash)
{
    return (uint16_t)(hash >> (64 - PREDICTOR_INDEX_BITS - 16));
}

/* The whole of predictor_misses(), for when that has something to learn. */
bool predictor_learn(struct predictor *predictor, const struct branch_history *history,
                     struct branch_run run);

/* Guesses the target, learns the true one, and tells whether the two differ. */
static ALWAYS_INLINE bool predictor_misses(struct predictor *predictor,
                                           const struct branch_history *history,
                                           struct branch_run run)
{
#pragma GCC unroll 4
    for (unsigned table = PREDICTOR_TABLES; table-- > 0;) {
        const uint64_t hash = predictor_hash(history, run.site_hash, table);
        const struct predictor_entry *entry = predictor_entry_at(predictor, table, hash);
        if (entry->tag != predictor_tag(hash))
            continue;
        if (entry->target == run.target && entry->confidence == MAX_CONFIDENCE)
            return false;
        return predictor_learn(predictor, history, run);
    }
    return run.target != run.last_target && predictor_learn(predictor, history, run);
}
