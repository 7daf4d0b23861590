/* Pairs the items of two lists by a series of ever looser keys. */
#pragma once

#include "core/base/hash.h"
#include "core/base/vec.h"

#define NO_KEY UINT64_C(0)

struct item_pair {
    uint32_t ids[2]; /* in each list; NO_ID for an item without a partner */
};

typedef VEC(struct item_pair) item_pairs;

/* An item's key in one round, or NO_KEY to sit it out. */
typedef uint64_t pairing_key(const void *context, unsigned round, unsigned list, uint32_t id);

/* Within a round, items with one key pair up in order. The caller frees the result. */
item_pairs pair_items(size_t first_count, size_t second_count, unsigned rounds, pairing_key *key_of,
                      const void *context);
