#include "core/analysis/comparison/pairing.h"

/* The first of the pairs are the first list's items, in order. */
static void pair_round(item_pairs *pairs, bool *is_paired, size_t second_count, unsigned round,
                       pairing_key *key_of, const void *context)
{
    CLEANUP(id_map_free) struct id_map first_waiting = {0};
    AUTO_FREE uint32_t *next_waiting = xcalloc(pairs->count, sizeof *next_waiting);
    for (uint32_t id = (uint32_t)pairs->count; id-- > 0;) {
        const uint64_t key =
            pairs->items[id].ids[1] == NO_ID ? key_of(context, round, 0, id) : NO_KEY;
        if (key != NO_KEY) {
            next_waiting[id] = id_map_get(&first_waiting, key);
            id_map_put(&first_waiting, key, id);
        }
    }
    for (uint32_t id = 0; pairs->items && id < second_count; id++) {
        const uint64_t key = is_paired[id] ? NO_KEY : key_of(context, round, 1, id);
        const uint32_t partner = id_map_get(&first_waiting, key);
        if (partner != NO_ID) {
            id_map_put(&first_waiting, key, next_waiting[partner]);
            pairs->items[partner].ids[1] = id;
            is_paired[id] = true;
        }
    }
}

item_pairs pair_items(size_t first_count, size_t second_count, unsigned rounds, pairing_key *key_of,
                      const void *context)
{
    item_pairs pairs = {0};
    for (uint32_t id = 0; id < first_count; id++)
        vec_push(&pairs, (struct item_pair){{id, NO_ID}});
    AUTO_FREE bool *is_paired = xcalloc(second_count, sizeof *is_paired);
    for (unsigned round = 0; round < rounds; round++)
        pair_round(&pairs, is_paired, second_count, round, key_of, context);
    for (uint32_t id = 0; id < second_count; id++)
        if (!is_paired[id])
            vec_push(&pairs, (struct item_pair){{NO_ID, id}});
    return pairs;
}
