#include "symbolize/evidence/trace/stacks/transfers.h"

void transfer_table_free(struct transfer_table *table)
{
    vec_free(&table->transfers);
    hash_index_free(&table->index);
    vec_free(&table->sites);
    id_map_free(&table->site_index);
    forecaster_free(&table->forecaster);
    vec_free(&table->pairs);
    id_map_free(&table->pair_index);
}

uint32_t transfer_find(struct transfer_table *table, uint32_t context,
                       const struct code_block *site, const struct code_block *target)
{
    struct hash_probe probe = {hash_combine(id_pair(context, site->id), target->id)};
    for (uint32_t id; (id = hash_index_next(&table->index, &probe)) != NO_ID;) {
        const struct transfer *known = &table->transfers.items[id];
        if (known->context == context && known->site == site && known->target == target)
            return id;
    }
    hash_index_add(&table->index, &probe, (uint32_t)table->transfers.count);
    vec_push(
        &table->transfers,
        (struct transfer){.context = context, .origin = NO_ID, .site = site, .target = target});
    return (uint32_t)table->transfers.count - 1;
}

void transfer_set_origin(struct transfer_table *table, struct transfer *transfer, uint32_t thread,
                         const struct code_block *origin)
{
    /* Blocks that start at different places can end in the same instruction. */
    const uint64_t place = code_block_end_place(origin);
    const uint64_t key = hash_combine(place, thread);
    transfer->origin = id_map_get(&table->site_index, key);
    if (transfer->origin == NO_ID) {
        transfer->origin = (uint32_t)table->sites.count;
        id_map_put(&table->site_index, key, transfer->origin);
        vec_push(&table->sites, (struct transfer_site){.thread = thread, .place = place});
    }
    if (transfer->enters_dispatcher)
        return;
    struct site_targets *targets = &table->sites.items[transfer->origin].targets[transfer->kind];
    targets->first = targets->first ?: transfer->target->id + 1;
    targets->has_varied |= targets->first != transfer->target->id + 1;
}

void transfer_add_verdict(struct transfer_table *table, struct transfer *transfer)
{
    struct transfer_site *site = &table->sites.items[transfer->origin];
    struct site_targets *targets = &site->targets[transfer->kind];
    if (!targets->forecast)
        targets->forecast =
            forecaster_add_site(&table->forecaster, site->thread,
                                hash_combine(site->place, transfer->kind), targets->first - 1);
    transfer->verdict =
        forecaster_add_target(&table->forecaster, targets->forecast, transfer->target->id);
}

void transfer_choose_pair(struct transfer_table *table, const struct code_block *first,
                          struct transfer *second)
{
    const uint32_t second_id = (uint32_t)(second - table->transfers.items);
    uint32_t id = id_map_get(&table->pair_index, id_pair(first->id, second_id));
    if (id == NO_ID) {
        id = (uint32_t)table->pairs.count;
        id_map_put(&table->pair_index, id_pair(first->id, second_id), id);
        vec_push(&table->pairs, (struct transfer_pair){first, second_id, 0});
    }
    second->recent_pair = id;
    second->recent_first = first;
}
